"""Coordinate descent, against solvers that share nothing with it."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm

from helpers import clouds
from marginlab.kernels import BagOfWords, Gaussian, Linear
from marginlab.solvers import (
    SVC,
    Classification,
    Declined,
    NuClassification,
    Regression,
    Solver,
    certify,
    register_solver,
    solve,
)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.integers(-6, 1))
def test_it_finds_the_interior_point_solvers_optimum(seed, regression, is_sparse, power):
    rng = np.random.default_rng(seed)
    rows, features = rng.integers(6, 60), rng.integers(1, 20)
    X = (rng.normal(size=(rows, features)) + rng.choice([0, 3])) * (
        rng.random((rows, features)) < 0.6
    )
    f = X @ rng.normal(size=features) + rng.normal(size=rows)
    X, C = sparse.csr_array(X) if is_sparse else X, 10.0**power
    weights = np.where(np.isin(f, [f.min(), f.max()]), 1, rng.choice([0, 1, 2.5], rows))
    if regression:
        problem = Regression(X, f + 50, Linear(), C, rng.choice([0, 0.3]), weights)
    else:
        problem = Classification(X, f > np.quantile(f, 0.7), Linear(), C, weights)
    solution = solve(problem, "linear-cd", 1e-5)
    found, best = certify(problem, solution), certify(problem, solve(problem, "qp", 1e-7))
    assert solution.status == "converged"
    assert found.meets(1e-5)
    assert found.dual_objective == pytest.approx(best.dual_objective, rel=1e-5)


@pytest.mark.parametrize("solver", ["linear-cd", "smo"])
def test_the_bias_is_libsvms_and_not_liblinears(solver):
    X, y = clouds(2400, 5, classes=3)
    X, y = X + 3, y == 0
    ours = SVC(kernel="linear", C=0.01, solver=solver, tol=1e-6).fit(X, y)
    exact = svm.SVC(kernel="linear", C=0.01, tol=1e-6).fit(X, y)
    penalised = svm.LinearSVC(loss="hinge", C=0.01, max_iter=10**5).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), exact.decision_function(X), atol=1e-3)
    assert abs(ours.intercept_ - penalised.intercept_) > 0.1
    assert ours.route_ == "linear coordinate descent"


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_many_classes(multiclass):
    X, y = clouds(300, 5, classes=4)
    ours, theirs = (
        SVC(kernel="linear", solver=solver, multiclass=multiclass, tol=1e-6).fit(X + 100, y)
        for solver in ("linear-cd", "qp")
    )
    assert ours.certificate_.meets(1e-6)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)


def test_smo_finishes_what_descent_leaves_on_unscaled_rows():
    X, y = clouds(1500)
    problem = Classification(X * [1, 30, 1000], y, Linear())
    solution = solve(problem)
    assert solution.iterations > solution.extras["coordinate_steps"] > 0
    assert certify(problem, solution).meets(1e-3)


@pytest.mark.parametrize("solver", ["linear-cd", "smo"])
@pytest.mark.parametrize(
    ("limit", "status"), [({"time_limit": 0}, "time_limit"), ({"max_iter": 50}, "stalled")]
)
def test_it_is_feasible_when_it_stops_early(solver, limit, status):
    problem = Classification(*clouds(3000), Linear())
    solution = solve(problem, solver, **limit)
    assert (solution.status, certify(problem, solution).feasible) == (status, True)
    assert solution.iterations <= limit.get("max_iter", 3000)


def test_sparse_rows_are_never_made_dense():
    X = sparse.random_array((4000, 100_000), density=2e-4, rng=0, format="csr")
    model, y = SVC(kernel="linear"), np.arange(4000) % 2
    model.fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * (X.nnz + X.shape[1])  # dense rows would take 3.2 GB
    assert model.certificate_.meets(1e-3)


def test_it_takes_any_kernel_that_is_a_dot_product_of_stored_features():
    problem = Classification(["a b", "a c", "d e", "d b"], [0, 0, 1, 1], BagOfWords())
    assert certify(problem, solve(problem, "linear-cd")).meets(1e-3)


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (Classification(*clouds(), Gaussian(gamma=1)), "only the linear kernel"),
        (NuClassification(*clouds(), Linear()), "ν"),
        (Classification(*clouds(), Linear(), np.inf), "finite C"),
    ],
)
def test_what_it_declines(problem, reason):
    with pytest.raises(Declined, match=reason):
        solve(problem, "linear-cd")


def test_a_users_solver_cannot_take_its_name():
    with pytest.raises(ValueError, match="rename yours"):
        register_solver(type("Mine", (Solver,), {"name": "linear-cd", "solve": None}))
