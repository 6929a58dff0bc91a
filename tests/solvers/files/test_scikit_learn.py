import json
import pickle

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils import estimator_html_repr

from helpers import clouds, wave
from marginlab.kernels import Gaussian
from marginlab.solvers import (
    SVC,
    SVCCV,
    SVR,
    KernelRidge,
    NuSVC,
    NuSVR,
    OneClassSVM,
    load_model,
    save_model,
    to_sklearn,
)

X, y = clouds(80, classes=4, features=4)
NAMES, t = np.array(["d", "c", "b", "a"])[y], wave(80, 4)[1]


@pytest.mark.parametrize(
    ("model", "items", "targets"),
    [
        (SVC(), X, y == 1),
        (SVC(kernel=Gaussian(sigma=2), break_ties=True), X, NAMES),
        (SVC(kernel="poly", coef0=1, decision_function_shape="ovo"), sparse.csr_array(X), y),
        (SVC(kernel="linear"), X + 5e6, y),
        (SVC(kernel="linear"), X + 5e6, y == 1),
        (SVCCV(Cs=[1, 2], gammas=[0.1]), X, y),
        (make_pipeline(StandardScaler(), NuSVC()), 50 * X, NAMES),
        (SVR(), X, t),
        (NuSVR(kernel="sigmoid", gamma=0.1), X, t),
        (OneClassSVM(), X, None),
        (KernelRidge(kernel="rbf"), X, np.c_[t, y]),
    ],
)
def test_scikit_learns_own_class_predicts_the_same(model, items, targets):
    theirs = pickle.loads(pickle.dumps(to_sklearn(model.fit(items, targets))))
    last = theirs[-1] if isinstance(theirs, Pipeline) else theirs
    assert type(last).__module__.startswith("sklearn.")
    new = (items.toarray() if sparse.issparse(items) else items) + 0.3
    for name in "predict", "decision_function", "score_samples":
        if hasattr(model, name):
            expected = getattr(model, name)(new).ravel().tolist()
            assert getattr(theirs, name)(new).ravel().tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True),
        SVC(multiclass="ovr"),
        SVC(kernel="laplacian"),
        SVC(solver="nystroem"),
        KernelRidge(fit_intercept=True),
    ],
)
def test_what_scikit_learn_cannot_express_is_refused(model):
    with pytest.raises(ValueError, match=r"scikit-learn|to_sklearn|LIBSVM"):
        to_sklearn(model.fit(X, y))


def test_probabilities_work_under_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        found = SVC(probability=True).fit(X, y).predict_proba(X)
    assert found == pytest.approx(SVC(probability=True).fit(X, y).predict_proba(X))


def test_displaying_a_model_computes_no_certificate():
    model = SVC().fit(rows := X.copy(), y)
    rows += 1  # so that computing it would raise
    assert "SVC" in estimator_html_repr(model)


@pytest.mark.parametrize("value", [False, True])
def test_a_parameter_of_another_version_matters_only_if_it_was_set(value, tmp_path):
    model = make_pipeline(MaxAbsScaler(), SVC()).fit(X, y)
    save_model(model, path := tmp_path / "m.npz")
    arrays = dict(np.load(path))
    text, empty = arrays["header"].tobytes().decode(), '["MaxAbsScaler", {"dict": []}'
    assert empty in text
    text = text.replace(empty, f'["MaxAbsScaler", {json.dumps({"dict": [["later", value]]})}')
    np.savez(path, **arrays | {"header": np.frombuffer(text.encode(), np.uint8)})
    if value:
        with pytest.raises(ValueError, match="`later`, which this version of scikit-learn lacks"):
            load_model(path)
    else:
        assert list(load_model(path).predict(X)) == list(model.predict(X))


@pytest.mark.parametrize("targets", [y, 1000 * t])
def test_a_model_from_the_command_line_converts(cli, targets):
    np.savetxt("table.csv", np.c_[X * [1, 10, 100, 1000], targets], delimiter=",")
    assert cli("fit", "table.csv", "--target", 5, "--model", "m").code == 0
    model, rows = load_model("m"), X * [2, 20, 200, 2000]
    converted = to_sklearn(model)
    assert all(type(step).__module__.startswith("sklearn") for step in converted)
    assert converted.predict(rows) == pytest.approx(model.predict(rows))
