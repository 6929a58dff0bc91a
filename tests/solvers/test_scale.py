"""The scale of the weights, of ν, of the targets and of the columns must not matter."""

import numpy as np
import pytest

from helpers import clouds, wave
from marginlab.solvers import SVC, SVR, NuSVC, NuSVR, OneClassSVM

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
