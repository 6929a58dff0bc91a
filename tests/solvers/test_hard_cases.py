"""Ordinary inputs on which common SVM solvers hang or go wrong without saying so."""

import runpy

import numpy as np
import pytest

from helpers import DATA, clouds
from marginlab.kernels import Gaussian, Linear, Polynomial, Sigmoid
from marginlab.solvers import (
    SVC,
    Classification,
    Novelty,
    NuClassification,
    certify,
    load_model,
    save_model,
    solve,
)

pytestmark = pytest.mark.filterwarnings("ignore")
KINDS = {
    "unscaled": (lambda X: X * [1, 300, 1e5] + [0, 2e3, 4e5], Linear(), 1),
    "unscaled cubic": (lambda X: X[:, :2] * 4 + 15, Polynomial(3), 1),
    "timestamp": (lambda X: X + np.array([1.8e9, 0, 0]), Gaussian(gamma=0.5), 1),
    "offset": (lambda X: X + 6e6, Linear(), 1),
    "large C": (lambda X: X, Gaussian(gamma=0.1), 2.0**19),
    "contradictions": (lambda X: np.r_[X[:-31], X[:31]], Gaussian(gamma=0.5), 10),
}


@pytest.mark.parametrize("rows", [150, 600])  # smo works in float64 alone on the smaller
@pytest.mark.parametrize("kind", KINDS)
def test_smo_reaches_the_optimum(kind, rows):
    change, kernel, C = KINDS[kind]
    X, y = clouds(rows, seed=rows)
    problem = Classification(change(X), y, kernel, C)
    solution = solve(problem)
    found = certify(problem, solution)
    assert found.feasible
    assert found.gap < 1e-3
    assert solution.status == ("converged" if found.meets(1e-3) else "stalled")
    # It may stall only where rounding each coefficient once moves an output by about tol.
    rounding = np.finfo(float).eps * problem.dual().scale * np.abs(solution.coef).sum()
    assert found.meets(max(1e-3, rounding))
    assert (kind, rows) == ("unscaled", 600) or found.meets(1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_estimator_reaches_it_on_ten_seeds(kind):
    change, kernel, C = KINDS[kind]
    for seed in range(10):
        X, y = clouds(150 if seed % 2 else 330, seed=seed)  # one block, or working sets
        model = SVC(kernel=kernel, C=C).fit(change(X), y)
        assert model.certificate_.gap < 1e-3
        assert model.status_ == ("converged" if model.certificate_.meets(1e-3) else "stalled")


@pytest.mark.parametrize("kind", ["timestamp", "offset"])
def test_an_offset_changes_no_prediction_even_after_saving(kind, tmp_path):
    (change, kernel, _), (X, y) = KINDS[kind], clouds(200)
    save_model(SVC(kernel=kernel, tol=1e-6).fit(change(X), y), tmp_path / "m")
    expected = SVC(kernel=kernel, tol=1e-6).fit(X, y).decision_function(X)
    np.testing.assert_allclose(
        load_model(tmp_path / "m").decision_function(change(X)), expected, atol=1e-4
    )


@pytest.mark.parametrize("solver", ["smo", "qp", "qp-primal"])
def test_hard_margins(solver):
    assert solve(Classification(*clouds(100), Linear(), np.inf), solver).status == "infeasible"
    with pytest.raises(ValueError, match="finite C"):
        SVC(kernel="linear", C=np.inf, solver=solver).fit(*clouds(100))
    solution = solve(Classification(*clouds(100, apart=9), Linear(), np.inf), solver, 1e-8)
    assert solution.slacks.max() < 1e-6


def test_with_no_free_support_vector_every_solver_gives_one_bias():
    problem = Classification(*clouds(40, apart=0.2), Gaussian(gamma=0.5), C=0.01)
    solutions = [solve(problem, s, 1e-8) for s in ("libsvm", "smo", "smo-textbook", "qp")]
    assert certify(problem, solutions[1]).n_free == 0
    assert [s.bias for s in solutions] == pytest.approx([solutions[0].bias] * 4, abs=1e-7)


def test_an_indefinite_kernel_ends_at_a_kkt_point_with_no_gap():
    problem = Classification(*clouds(500), Sigmoid(gamma=1.0, coef0=1.0))
    found = certify(problem, solve(problem))
    assert found.kkt <= 1e-3
    assert np.isnan(found.gap)


def test_degenerate_nu_is_finite():
    X, y = clouds(80, apart=0.1)
    for problem in (
        Novelty(X, Gaussian(gamma=1), nu=1.0),
        NuClassification(X, y, Linear(), nu=0.05),
    ):
        solution = solve(problem)
        assert np.isfinite(solution.decision_function(X)).all()
        assert certify(problem, solution).feasible


@pytest.mark.parametrize("solver", ["smo", "smo-textbook", "qp", "qp-primal"])
def test_rows_that_are_all_the_same(solver):
    X, y = np.full((10, 2), 3.0), np.arange(10) % 2
    assert solve(Classification(X, y, Linear(), np.inf), solver).status == "infeasible"
    for problem in (Classification(X, y, Linear()), NuClassification(X, y, Linear())):
        assert certify(problem, solve(problem, solver)).kkt <= 1e-3


COLLECTION = DATA.parent / "hard_cases.py"
OPTIMA = {
    "unscaled_linear": 70.850772,
    "unscaled_polynomial": 106.33443,
    "timestamp_gaussian": 24.477504,
    "offset_linear": 72.087687,
    "large_penalty": 68287075,
    "hard_margin_possible": 0.10292435,
    "contradictory_duplicates": 492.88926,
    "no_free_support_vector": 0.59790039,
}


@pytest.mark.skipif(not COLLECTION.exists(), reason="no hard_cases.py beside the data folder")
@pytest.mark.parametrize("name", OPTIMA)
def test_the_collected_hard_cases(name):
    make = runpy.run_path(str(COLLECTION))[name]
    for seed in range(10):
        X, y, parameters = make(seed)
        found = SVC(**parameters).fit(X, y).certificate_
        best = (
            SVC(**parameters, solver="qp").fit(X, y).certificate_.dual_objective
            if seed
            else OPTIMA[name]
        )
        assert found.feasible
        assert found.dual_objective == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("solver", ["qp", "qp-primal"])
@pytest.mark.parametrize("kind", [Classification, NuClassification])
def test_an_interior_point_whose_support_vectors_are_nearly_all_free(solver, kind):
    problem = kind(*clouds(300, 700), Linear(), 1 if kind is Classification else 0.01)
    found = certify(problem, solve(problem, solver))
    assert found.kkt < 1e-8
    assert found.n_free > 200
