"""The scale of the weights, of ν, of the targets and of the columns must not matter."""

import re
import warnings
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from helpers import clouds, wave
from marginlab.kernels import Linear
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
)

TOL = 1e-3


def fitted(kind, X, y, weights, factor, **options):
    """With the weights times `factor`, and C divided by it."""
    if "C" in kind().get_params():
        options["C"] = 3 / factor
    model = kind(**options).fit(X, y, sample_weight=weights * factor)
    assert model.status_ == "converged"
    values = getattr(model, "decision_function", model.predict)(X)
    return values / factor if kind is OneClassSVM else values  # its f is in units of weight


@pytest.mark.parametrize("solver, rows", [("smo", 90), ("smo", 1300), ("qp", 90)])
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_the_scale_of_the_weights_changes_no_prediction(kind, solver, rows):
    for seed in range(3):
        X, y = wave(rows, seed=seed) if kind in (SVR, NuSVR) else clouds(rows, seed=seed)
        weights = np.random.default_rng(seed).uniform(0.5, 2, rows)
        exact = fitted(kind, X, y, weights, 1.0, tol=1e-8)
        for factor in (1e-6, 1.0, 1e6):
            found = fitted(kind, X, y, weights, factor, solver=solver)
            assert np.abs(found - exact).max() < 5 * TOL


@pytest.mark.parametrize("nu", [1e-6, 1e-4, 1e-3, 0.01, 0.3])
@pytest.mark.parametrize("rows", [200, 2000])
def test_the_nu_property_of_a_one_class_svm(nu, rows):
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(rows, 2 + 2 * seed))
        model = OneClassSVM(nu=nu).fit(X)
        assert (model.predict(X) == -1).mean() <= nu <= len(model.support_) / rows
        exact = OneClassSVM(nu=nu, tol=1e-7).fit(X)
        error = np.abs(model.decision_function(X) - exact.decision_function(X)).max()
        assert error < 5 * TOL * abs(exact.offset_[0])


@pytest.mark.parametrize("nu", [1e-6, 1e-4, 0.01, 0.3])
@pytest.mark.parametrize("rows, classes", [(120, 2), (1500, 2), (300, 5)])
def test_the_nu_property_of_nu_svc(nu, rows, classes):
    X, y = clouds(rows, features=8, classes=classes, seed=rows)
    model = NuSVC(nu=nu, gamma=0.5).fit(X, y)
    for solution in model.solutions_:
        count = len(solution.coef)
        assert (solution.slacks > 2 * TOL).sum() <= nu * count <= len(solution.support)


@pytest.mark.parametrize("nu", [1e-6, 1e-3, 0.3])
def test_the_nu_property_of_nu_svr(nu):
    X, y = wave(400)
    (solution,) = NuSVR(nu=nu, C=10).fit(X, y).solutions_
    assert (solution.slacks > 2 * TOL).mean() <= nu <= len(solution.support) / 400


@pytest.mark.parametrize("rows", [100, 1200])
def test_tiny_targets_give_the_same_regression(rows):
    X, y = wave(rows)
    exact = SVR(tol=1e-8).fit(X, y).predict(X)
    found = SVR(C=1e-6, epsilon=1e-7).fit(X, 1e-6 * y).predict(X)
    assert np.abs(1e6 * found - exact).max() < 5 * TOL * np.ptp(y)


quiet = pytest.mark.filterwarnings("ignore")
SIZES, OFFSETS = np.array([1, 1e3, 1e8]), np.array([0, 1e4, 1.6e9])


def values_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@quiet
@pytest.mark.parametrize("solver", ["smo", "qp-primal"])
@pytest.mark.parametrize("kind, classes", [(SVC, 2), (SVC, 3), (NuSVC, 2), (SVR, 0), (NuSVR, 0)])
def test_raw_columns_reach_the_optimum(kind, classes, solver, tmp_path):
    """A column of size 10³ is as good as unpenalised, so the optimum is that of tamer columns."""
    options = {"nu": 0.7} if kind is NuSVC else {}
    for seed in range(12) if solver == "qp-primal" else (3, 4, 6):
        Z, y = clouds(150, classes=classes, seed=seed) if classes else wave(150, 3, seed)
        # The w of ν-classification goes wholly to the longest column.
        X = Z * ([1e7, 2e7, 3e7] if kind is NuSVC else SIZES) + OFFSETS
        model = kind(kernel="linear", solver=solver, **options).fit(X, y)
        found = model.certificate_
        assert abs(found.gap) < 1e-6, seed
        assert model.status_ == ("converged" if found.meets(TOL) else "stalled")
        tame = Z * ([1, 2, 3] if kind is NuSVC else [1, 1e3, 1e3])
        exact = kind(kernel="linear", tol=1e-6, **options).fit(tame, y)
        np.testing.assert_allclose(values_of(model, X), values_of(exact, tame), atol=5e-3)
    save_model(model, tmp_path / "m")
    np.testing.assert_array_equal(values_of(load_model(tmp_path / "m"), X), values_of(model, X))


@quiet
@pytest.mark.parametrize("seed", range(4))
def test_a_hard_margin_on_raw_columns_is_found(seed):
    Z = np.random.default_rng(seed).normal(size=(200, 3))
    X, y = Z * SIZES + OFFSETS, Z.sum(axis=1) > 0
    model = SVC(kernel="linear", C=np.inf).fit(X, y)
    assert (np.where(y, 1, -1) * model.decision_function(X)).min() == pytest.approx(1, abs=1e-5)
    with pytest.raises(ValueError, match="no hard margin"):
        SVC(kernel="linear", C=np.inf).fit(X, np.arange(200) % 2)


@quiet
@pytest.mark.parametrize("spread", [30, 1e3, 4e4, 1e6])
@pytest.mark.parametrize("rows", [80, 1200])
@pytest.mark.parametrize("kernel", [{"kernel": "linear"}, {"kernel": "poly", "degree": 1}])
def test_a_far_origin_changes_no_linear_prediction(kernel, rows, spread):
    (Z, y), gamma = clouds(rows, classes=3), {"gamma": 1.0, "coef0": 1.0}
    X = np.round(Z * [spread, 1, 1], 3)
    for model in SVC(decision_function_shape="ovo"), SVR(), KernelRidge(fit_intercept=True):
        model.set_params(tol=1e-5, **kernel, **gamma)
        expected, far = values_of(model.fit(X, y), X), X + np.array([1.6e9, 0, 0])
        np.testing.assert_allclose(values_of(model.fit(far, y), far), expected, atol=2e-3)


@quiet
@pytest.mark.parametrize("seed", range(4))
def test_a_sparse_table_with_a_time_column(seed):
    Z, y = clouds(200, features=6, seed=seed)
    X = Z * (np.abs(Z) > 1)
    X[:, 0] = Z[:, 0] * 1e6 + 1.6e9
    expected = SVC(kernel="linear").fit(X, y).decision_function(X)
    model = SVC(kernel="linear").fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(model.decision_function(sparse.csr_array(X)), expected, atol=5e-3)
    assert abs(model.certificate_.gap) < 1e-3


@quiet
def test_a_search_on_raw_columns_scores_the_optimal_models():
    Z, y = clouds(90, apart=4)
    assert SVCCV(Cs=[1, 10], kernel=Linear(), cv=3).fit(Z * SIZES + OFFSETS, y).best_score_ > 0.95


@quiet
@pytest.mark.parametrize("solver", ["ridge", "ridge-cg"])
def test_polynomial_ridge_on_unix_times_against_exact_fractions(solver):
    x, y = 1_600_000_000 + 86_400 * np.arange(12), np.sin(np.arange(12) / 3)
    rows = [
        [Fraction((int(a) * int(b) + 1) ** 2 + (a == b).item()) for b in x] + [Fraction(target)]
        for a, target in zip(x, y)
    ]
    for k in range(len(rows)):  # Gauss-Jordan on (K + I) a = y
        rows[k] = [value / rows[k][k] for value in rows[k]]
        for row in rows[:k] + rows[k + 1 :]:
            row[:] = [value - row[k] * pivot for value, pivot in zip(row, rows[k])]
    exact = y - [float(row[-1]) for row in rows]  # f = y − λa
    model = KernelRidge(kernel="poly", degree=2, solver=solver).fit(x[:, None] * 1.0, y)
    np.testing.assert_allclose(model.predict(x[:, None] * 1.0), exact, atol=1e-8)


def test_cubic_ridge_on_the_raw_breast_cancer_columns():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="predicts through w"):
        model = KernelRidge(kernel="poly").fit(X, y)
    assert (model.status_, round(model.score(X, y), 3)) == ("stalled", 0.976)


@quiet
def test_linear_regression_on_unix_times():
    days = np.arange(250)
    price = 100 + 0.1 * days + np.random.default_rng(0).normal(size=250).cumsum()
    seconds = 1.6e9 + 86400.0 * days[:, None]
    model = SVR(kernel="linear", C=100).fit(seconds, price)
    assert model.score(seconds, price) == pytest.approx(0.7297, abs=1e-4)
    assert abs(model.certificate_.gap) < 1e-9


@quiet
@pytest.mark.parametrize("solver", ["smo", "libsvm"])
@pytest.mark.parametrize("max_iter", [1, 3, 40])
def test_a_fit_that_falls_short_is_no_worse_than_a_constant(solver, max_iter):
    for seed in range(4):
        rng, short = np.random.default_rng(seed), {"solver": solver, "max_iter": max_iter}
        X, options = rng.normal(size=(120, 3)) * SIZES, {"kernel": "linear", **short}
        for kind in SVR, NuSVR:
            y = rng.normal(size=120)
            assert kind(**options).fit(X, y).score(X, y) > -1e-6
        for scheme, classes in ("ovo", 2), ("ovo", 4), ("ovr", 4):
            y = rng.integers(classes, size=120) * (rng.random(120) < 0.5)
            model = SVC(multiclass=scheme, **options).fit(X, y)
            assert model.score(X, y) >= np.bincount(y).max() / 120


@pytest.mark.parametrize(
    "model",
    [SVR(max_iter=3), SVR(tol=1e-30), KernelRidge(kernel="rbf", tol=1e-30), SVR(time_limit=0)],
    ids=repr,
)
def test_advice_names_only_parameters_that_exist_and_would_help(model):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(*wave(60))
    named = set(re.findall(r"raise (\w+)", str(caught[0].message)))
    assert named
    assert all(model.get_params()[name] not in (-1, None) for name in named)
