import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets, kernel_ridge, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

from helpers import clouds, wave
from marginlab import solvers
from marginlab.kernels import Normalized, Spectrum
from marginlab.solvers import SVC, SVCCV, SVR, KernelRidge, NuSVC, NuSVR, OneClassSVM


def real(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X), scale(y) if name == "diabetes" else y


@pytest.mark.parametrize("solver", ["smo", "qp", "libsvm"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("SVC", "breast_cancer"),
        ("SVC", "wine"),
        ("NuSVC", "breast_cancer"),
        ("NuSVC", "wine"),
        ("SVR", "diabetes"),
        ("NuSVR", "diabetes"),
        ("OneClassSVM", "wine"),
    ],
)
def test_values_and_attributes_match_scikit_learn(name, data, kernel, solver):
    X, y = real(data)
    X = X + (name == "OneClassSVM")  # around the origin, a linear one-class SVM has w = 0
    settings = {"kernel": kernel, "tol": 1e-6, "coef0": 1.0}
    ours = getattr(solvers, name)(**settings, solver=solver).fit(X, y)
    theirs = getattr(svm, name)(**settings).fit(X, y)
    method = "predict" if "SVR" in name else "decision_function"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)
    if kernel == "rbf":  # then the multipliers are unique
        assert np.array_equal(ours.support_, theirs.support_)
        assert np.array_equal(ours.n_support_, theirs.n_support_)
        np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-3)
    if kernel == "linear":
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


@pytest.mark.parametrize("solver", ["ridge", "ridge-cg"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "poly", "cosine"])
def test_kernel_ridge_matches_scikit_learn(kernel, solver):
    X, y = real("diabetes")
    Y, weights = np.column_stack([y, y**2]), 1 + np.arange(len(y)) % 3
    ours = KernelRidge(0.5, kernel=kernel, solver=solver, tol=1e-9).fit(X, Y, weights)
    theirs = kernel_ridge.KernelRidge(0.5, kernel=kernel).fit(X, Y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM, KernelRidge])
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(tol=1e-10, **{"nu": 0.2} if kind is NuSVC else {}), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert len(results) > 40
    assert failed <= ({"check_class_weight_classifiers"} if kind is NuSVC else set())


def test_class_weights_and_one_against_rest_match_scikit_learn():
    X, y = real("wine")
    for ours, theirs in (
        (SVC(class_weight={0: 5}, tol=1e-6), svm.SVC(class_weight={0: 5}, tol=1e-6)),
        (SVC(multiclass="ovr", tol=1e-6), OneVsRestClassifier(svm.SVC(tol=1e-6))),
    ):
        np.testing.assert_allclose(
            *(m.fit(X, y).decision_function(X) for m in (ours, theirs)), atol=1e-3
        )


def test_any_container_and_label_type_gives_the_same_model():
    X, y = clouds(classes=3)
    X = X.astype(np.float32)
    X.flags.writeable = False
    expected, names = SVC().fit(X.astype(float), y).predict(X), np.array(["a", "b", "c"])
    for form in (X, X.tolist(), sparse.csc_matrix(X), pd.DataFrame(X, columns=[*"uvw"])):
        model = pickle.loads(pickle.dumps(SVC().fit(form, pd.Series(names[y], dtype="category"))))
        assert list(model.predict(form)) == list(names[expected])


def test_zero_weights_with_a_precomputed_kernel_index_the_callers_rows():
    (X, y), weights = clouds(), np.arange(60) % 3
    ours = SVC(kernel="precomputed", tol=1e-8).fit(X @ X.T, y, weights)
    kept = SVC(kernel="linear", tol=1e-8).fit(X[weights > 0], y[weights > 0], weights[weights > 0])
    np.testing.assert_allclose(
        ours.decision_function(X @ X.T), kept.decision_function(X), atol=1e-6
    )
    assert np.array_equal(ours.support_, np.flatnonzero(weights)[kept.support_])


def test_it_works_inside_scikit_learns_tools():
    X, y = real("iris")
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.01, 10]}, n_jobs=2)
    assert search.fit(X, y).best_params_ == {"svc__C": 10}
    assert (CalibratedClassifierCV(SVC()).fit(X, y).predict_proba(X).argmax(1) == y).mean() > 0.9
    words = ["abab", "baba", "abba", "cdcd", "dcdc", "cddc"] * 2
    search = GridSearchCV(SVC(kernel=Normalized(Spectrum(2))), {"C": [1]}, cv=2)
    assert search.fit(words, ["a" in word for word in words]).best_score_ == 1


@pytest.mark.parametrize("data", [clouds(150), clouds(120, 130, classes=3, apart=4)])
def test_svccv_scores_equal_a_grid_searchs(data):
    grid = {"C": [0.1, 1, 10, 100], "gamma": [0.003, 0.02]}
    ours = SVCCV(Cs=grid["C"], gammas=grid["gamma"], tol=1e-7).fit(*data)
    theirs = GridSearchCV(svm.SVC(tol=1e-7), grid).fit(*data)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )
    assert ours.best_params_ == theirs.best_params_


def test_stopping_short_warns_and_verbose_shows_progress(capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        SVR(max_iter=3, verbose=True).fit(*wave())
    assert str(caught[0].message).count("max_iter") == 1
    assert "pair updates" in capsys.readouterr().err


def test_leave_one_out_chooses_a_lambda_that_generalises():
    (X, y), (Z, truth) = wave(200), wave(500, seed=1)
    scores = {a: KernelRidge(a, kernel="rbf").fit(X, y).score(Z, truth) for a in ("loo", 1e-8, 100)}
    assert max(scores, key=scores.get) == "loo"
