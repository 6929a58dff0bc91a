import numpy as np
import pytest

from helpers import clouds, wave
from marginlab.kernels import Gaussian, Polynomial
from marginlab.solvers import Classification, NuClassification, Regression, certify, solve

KERNELS = {"qp": Gaussian(gamma=2), "qp-primal": Polynomial(3, 0.5)}


@pytest.mark.parametrize("solver", KERNELS)
@pytest.mark.parametrize(
    ("kind", "saved"), [(Classification, 3), (Regression, 3), (NuClassification, 0)]
)
def test_an_interior_point_solver_stops_at_the_tol_that_it_is_given(solver, kind, saved):
    for seed in range(3):
        data = wave(200, 2, seed) if kind is Regression else clouds(300, 2, seed)
        problem, steps = kind(*data, KERNELS[solver], 0.8 if kind is NuClassification else 10), []
        for tol in (0.5, 0.03, 1e-3):
            solution = solve(problem, solver, tol)
            assert (solution.status, certify(problem, solution).meets(tol)) == ("converged", True)
            steps.append(solution.iterations)
        assert steps[0] <= steps[2] - saved


@pytest.mark.parametrize("seed", range(5))
def test_the_default_tol_gives_the_exact_support_vectors(seed):
    problem = Classification(*clouds(300, 3, seed), Gaussian(gamma=0.5), C=10)
    assert np.array_equal(solve(problem, "qp").support, solve(problem, "libsvm", 1e-9).support)
