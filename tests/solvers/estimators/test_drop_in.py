"""What scikit-learn's estimators take and give, ours do."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import kernel_ridge, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern, WhiteKernel
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold

from helpers import clouds, wave
from marginlab import solvers
from marginlab.solvers import SVC, SVCCV, KernelRidge, OneClassSVM, load_model, save_model
from marginlab.solvers.ridge import direct

X, y = clouds(60, 4, classes=3)
K = rbf_kernel(X)
NAMES = [f"row {k}" for k in range(60)]
TABLE = pd.DataFrame(K, NAMES, NAMES)
WITH_GAPS = np.where(np.abs(X) < 0.1, np.nan, X)

CALLABLES = {
    "row numbers": (np.arange(60)[:, None], lambda A, B: K[np.ix_(A[:, 0], B[:, 0])]),
    "flat row numbers": (np.arange(60), lambda A, B: K[np.ix_(A, B)]),
    "columns by name": (
        pd.DataFrame(X, columns=list("abcd")).assign(kind=np.where(y, "p", "q")),
        lambda A, B: (
            np.minimum.outer([*A.a + 9], [*B.a + 9]) + np.equal.outer([*A.kind], [*B.kind])
        ),
    ),
    "an index": (pd.DataFrame(X, NAMES), lambda A, B: TABLE.loc[A.index, B.index]),
    "a series": (pd.Series(NAMES), lambda A, B: TABLE.loc[A.str.lower(), B.str.lower()]),
    "images": (X.reshape(60, 2, 2), lambda A, B: np.einsum("aij,bij->ab", A, B)),
    "lists": (NAMES, lambda A, B: TABLE.loc[[] + A, [] + B]),  # noqa: RUF005
    "bits": ((X > 0).astype(np.uint8), lambda A, B: (A[:, None] & B).sum(axis=2)),
    "gaps": (WITH_GAPS, lambda A, B: np.nan_to_num(A) @ np.nan_to_num(B).T),
    "a sparse matrix": (sparse.csr_matrix(X), lambda A, B: (A * B.T).toarray()),
    "a Gaussian process's": (X, 2 * Matern(1.5) + WhiteKernel()),
}


@pytest.mark.parametrize("name", CALLABLES)
def test_a_callable_kernel_gets_what_the_user_passed(name, tmp_path):
    (items, kernel), exact = CALLABLES[name], {"tol": 1e-8, "decision_function_shape": "ovo"}
    matrix = np.asarray(kernel(items, items), float)
    expected = svm.SVC(kernel="precomputed", **exact).fit(matrix, y).decision_function(matrix)
    model = SVC(kernel=kernel, **exact).fit(items, y)
    assert model.certificate_.meets(1e-8)
    save_model(model, tmp_path / "m")
    for fitted in model, load_model(tmp_path / "m", kernel=kernel):
        np.testing.assert_allclose(fitted.decision_function(items), expected, atol=1e-4)
    assert SVCCV(kernel=kernel, Cs=[1], cv=2).fit(items, y).best_score_ > 0.35


def test_a_callable_that_takes_floats_still_gets_them_and_its_own_error_is_shown():
    seen = set()
    SVC(kernel=lambda A, B: seen.add((type(A), A.dtype.name)) or A @ B.T).fit(pd.DataFrame(X), y)
    assert seen == {(np.ndarray, "float64")}
    with pytest.raises(KeyError, match="absent"):
        SVC(kernel=lambda A, B: A["absent"]).fit(pd.DataFrame(X), y)


RIDGE_OPTIONS = [
    {"kernel": RBF(1.5)},
    {"kernel": DotProduct() ** 2 + WhiteKernel()},
    {"kernel": lambda x, z, by: np.exp(-by * np.abs(x - z).sum()), "kernel_params": {"by": 0.3}},
    *({"kernel": name} for name in ("sigmoid", "additive_chi2", "cosine", "laplacian")),
    *({"kernel": name, "gamma": 0.0} for name in ("rbf", "poly", "sigmoid", "laplacian")),
    *({"kernel": "poly", "degree": degree} for degree in (0, 2.0, np.float32(3), 1.5)),
    {"kernel": "poly", "coef0": -1},
    {"kernel": "chi2", "gamma": 0.5},
    {"alpha": 0},
    {"alpha": 0.0, "kernel": "rbf", "gamma": 2},
    {"alpha": np.array([0.5])},
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", RIDGE_OPTIONS, ids=lambda options: "-".join(options))
def test_ridge_takes_every_parameter_that_scikit_learns_does(options, tmp_path):
    rows, targets = np.abs(X), X[:, 0] * X[:, 1]
    expected = kernel_ridge.KernelRidge(**options).fit(rows, targets).predict(rows + 0.01)
    save_model(model := KernelRidge(**options).fit(rows, targets), tmp_path / "m")
    own = options["kernel"] if callable(options.get("kernel")) else None
    for fitted in model, load_model(tmp_path / "m", kernel=own):
        np.testing.assert_allclose(fitted.predict(rows + 0.01), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("SVC", {"gamma": 0, "kernel": name}) for name in ("rbf", "poly", "sigmoid", "linear")),
        ("SVC", {"degree": 0, "kernel": "poly", "shrinking": np.False_, "max_iter": np.int8(-1)}),
        ("SVR", {"C": np.inf, "gamma": 1.0}),
        ("SVR", {"epsilon": 0, "cache_size": 1e-3}),
        ("NuSVR", {"nu": 1}),
    ],
)
def test_the_svms_take_every_parameter_that_scikit_learns_do(name, options):
    data = (X[:50], y[:50] > 0) if name == "SVC" else wave(30)
    ours, theirs = (getattr(m, name)(tol=1e-7, **options).fit(*data) for m in (solvers, svm))
    np.testing.assert_allclose(ours.predict(data[0]), theirs.predict(data[0]), atol=1e-3)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_probabilities_are_scikit_learns_and_survive_saving(name, classes, weighted, tmp_path):
    rows, labels = clouds(120, 4, classes=classes)
    labels, options = np.array(list("dcba"))[labels], {"tol": 1e-8}
    weights = np.random.default_rng(0).uniform(0.5, 2, 120) if weighted else None
    options |= {"gamma": 0.2} if weighted else {}  # ours weighs the rows for "scale"
    reference = CalibratedClassifierCV(getattr(svm, name)(**options), ensemble=False)
    expected = reference.fit(rows, labels, weights).predict_proba(rows)
    model = getattr(solvers, name)(probability=True, **options).fit(rows, labels, weights)
    save_model(model, tmp_path / "m")
    for fitted in model, load_model(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(fitted.predict_proba(rows), expected, atol=1e-3)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(rows)), expected, atol=1e-3)


def test_probabilities_with_a_matrix_a_tiny_class_and_a_class_of_no_weight():
    expected = SVC(gamma=0.25, probability=True, tol=1e-8).fit(X, y).predict_proba(X)
    found = SVC(kernel="precomputed", probability=True, tol=1e-8).fit(K, y).predict_proba(K)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    for rows in 4, 7:
        assert SVC(probability=True).fit(X[:rows], y[:rows]).predict_proba(X).shape == (60, 3)
    assert SVC(probability=True).fit(X, y, y != 1).predict_proba(X).shape == (60, 2)


def test_there_are_no_probabilities_unless_they_were_asked_for():
    model = SVC(probability=True).fit(X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)


def test_folds_by_group():
    groups, grid = np.arange(60) // 10, {"C": [0.1, 10], "gamma": [0.1, 1]}
    theirs = GridSearchCV(svm.SVC(), grid, cv=GroupKFold(3)).fit(X, y, groups=groups)
    ours = SVCCV(Cs=grid["C"], gammas=grid["gamma"], cv=GroupKFold(3)).fit(X, y, groups=groups)
    expected = theirs.cv_results_["mean_test_score"]
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], expected)


def test_assigning_the_intercept_moves_the_model_and_its_certificate():
    model = SVC(decision_function_shape="ovo").fit(X, y)
    before = model.decision_function(X)
    assert model.certificate_.meets(1e-3)
    model.intercept_ = model.intercept_ + np.array([0.5, 0, 0])
    np.testing.assert_allclose(model.decision_function(X) - before, [[0.5, 0, 0]] * 60, atol=1e-12)
    assert model.certificate_.bias_error == pytest.approx(0.5, abs=1e-3)
    with pytest.raises(ValueError, match="3 finite numbers"):
        model.intercept_ = [1, 2]
    novelty = OneClassSVM().fit(X)
    scores, novelty.offset_ = novelty.score_samples(X), 0.0
    np.testing.assert_allclose(novelty.decision_function(X), scores)
    ridge = KernelRidge().fit(X, X[:, :2])
    before, ridge.intercept_ = ridge.predict(X), [1, 2]
    np.testing.assert_allclose(ridge.predict(X), before + np.array([1, 2]))


def test_several_targets_share_a_factorisation(monkeypatch):
    sizes, factorise = [], direct.factorise
    monkeypatch.setattr(
        direct, "factorise", lambda A, **k: sizes.append(len(A)) or factorise(A, **k)
    )
    options = {"kernel": "rbf", "alpha": np.array([1, 0.1, 1, 1])}
    expected = kernel_ridge.KernelRidge(**options).fit(X, X**2).predict(X)
    model = KernelRidge(**options).fit(X, X**2)
    assert sizes == [60, 60]
    assert model.certificate_.meets(1e-9)
    np.testing.assert_allclose(model.predict(X), expected)
    chosen = [KernelRidge("loo", kernel="rbf").fit(X, target).alpha_ for target in (X**2).T]
    assert KernelRidge("loo", kernel="rbf").fit(X, X**2).alpha_.tolist() == chosen


@pytest.mark.parametrize("kind", [SVC, solvers.SVR, OneClassSVM, KernelRidge])
def test_a_pickle_leaves_out_the_precomputed_matrix(kind):
    rows, labels = clouds(400)
    matrix = rbf_kernel(rows)
    model = kind(kernel="precomputed").fit(matrix, labels)
    stored = pickle.dumps(model)
    assert len(stored) < 20_000
    np.testing.assert_array_equal(pickle.loads(stored).predict(matrix), model.predict(matrix))
