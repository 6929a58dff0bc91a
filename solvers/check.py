"""The contract that every solver keeps, as a check that users can run on theirs."""

from collections.abc import Iterator

import numpy as np

from marginlab.kernels import Gaussian, Linear

from .interface import Declined, Solver
from .problems.certificate import certify
from .problems.formulations import (
    Classification,
    Novelty,
    NuClassification,
    NuRegression,
    Problem,
    Regression,
)
from .registry import make_solver, solve


def _problems() -> Iterator[Problem]:
    rng = np.random.default_rng(0)
    labels = np.arange(40) % 2
    X, weights = rng.normal(size=(40, 3)) + labels[:, None], rng.integers(0, 3, 40)
    targets = np.sin(X[:, 0]) + 0.1 * rng.normal(size=40)
    for kernel in (Gaussian(gamma=0.5), Linear()):
        yield Classification(X, labels, kernel)
        yield Classification(X, np.where(labels, "a", "b"), kernel, C=2.0, weights=weights)
        yield NuClassification(X, labels, kernel, nu=0.7)
        yield Regression(X, targets, kernel)
        yield NuRegression(X, targets, kernel)
        yield Novelty(X + 2, kernel)


def check_solver(solver: str | Solver, tol: float = 1e-3) -> None:
    """Raise AssertionError unless the solver declines, or solves, each of a dozen small problems.

    A solution must be feasible, have converged, leave the data as it was, and have a certificate
    that bears this out: a violation of at most twice `tol`, which allows for a peer's float32, and
    a gap that shows the bias to be right.
    """
    solver, solved = make_solver(solver), 0
    for problem in _problems():
        before = problem.X.copy()
        try:
            solution = solve(problem, solver, tol)
        except Declined:
            continue
        except ValueError as error:
            raise AssertionError(f"{solver.name} on {problem}: {error}") from error
        certificate, solved = certify(problem, solution), solved + 1
        broken = {
            "it changed the data": not np.array_equal(before, problem.X),
            "its solution is not feasible": not certificate.feasible,
            f"it ended as {solution.status}": solution.status != "converged",
            f"it claims convergence at a violation of {certificate.kkt:.2g}": certificate.kkt
            > 2 * tol,
            f"its gap is {certificate.gap:.2g}, so its bias is wrong": certificate.gap > 50 * tol,
        }
        for fault, found in broken.items():
            if found:
                raise AssertionError(f"{solver.name} on {problem}: {fault}")
    if not solved:
        raise AssertionError(f"{solver.name} declined every problem")
