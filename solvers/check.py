"""The contract that every solver keeps, as a check that users can run on theirs."""

import contextlib
import copy
from collections.abc import Iterator
from itertools import chain

import numpy as np

from marginlab.kernels import Gaussian, Linear
from marginlab.kernels.items import checksum

from .errors import Declined
from .interface import Solver, checked_answer, require_accepted
from .problems.base import Problem, Solution
from .problems.certificate import Certificate, close_tolerance
from .problems.certify import certify
from .problems.formulations import (
    Classification,
    Novelty,
    NuClassification,
    NuRegression,
    Regression,
)
from .problems.task import Task
from .registry import make_solver
from .solving import solve_grid, solve_task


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


def _tasks() -> Iterator[Task]:
    labels, kernel = np.arange(45) % 3, Gaussian(gamma=0.5)
    X = np.random.default_rng(0).normal(size=(45, 3)) + np.eye(3)[labels]
    yield Task("classification", X, labels, kernel)
    yield Task("classification", X, labels, kernel, multiclass="ovr")
    yield Task("regression", X, np.sin(X[:, :2]), kernel)


def check_solver(solver: str | Solver, tol: float = 1e-3) -> None:
    """Raise AssertionError unless the solver declines, or solves, each of some small tasks.

    A dozen are single problems. Three have several classes or targets, and also go through a grid.
    A solution must leave the data as it was, and have a certificate that bears out its status. If
    it converged, that is a violation of at most twice `tol`, which allows for a peer's float32, and
    the right bias. If it is approximate, any `dual_coef` must be feasible.
    """
    solver, solved = make_solver(solver), 0
    for given, problem in zip(_problems(), copy.deepcopy(list(_problems()))):
        try:
            require_accepted(solver, given)
            solution = checked_answer(solver, len(given.weights), solver.solve(given, tol, None))
        except Declined:
            continue
        except ValueError as error:
            raise AssertionError(f"{solver.name} on {problem}: {error}") from error
        except Exception as error:
            error.add_note(f"{solver.name} was given {problem}; `declines` can turn it down")
            raise
        if _state(given) != _state(problem):
            raise AssertionError(f"{solver.name} on {problem}: it changed the data")
        if fault := _fault(solution, certify(problem, solution), tol):
            raise AssertionError(f"{solver.name} on {problem}: {fault}")
        solved += 1
    if not solved:
        raise AssertionError(f"{solver.name} declined every problem")
    for task in _tasks():
        with contextlib.suppress(Declined):
            path = solve_grid([[task, task.with_settings(C=3.0)]], solver, tol)[0]
            if None in path:
                raise AssertionError(f"{solver.name} left a task of a grid without an answer")
            for solution in chain(solve_task(task, solver, tol), *filter(None, path)):
                if fault := _fault(solution, certify(solution.problem, solution), tol):
                    parts = f"a {task.kind} of {task.part_count} parts"
                    raise AssertionError(f"{solver.name} on {parts}: {fault}")


def _state(problem: Problem) -> tuple[object, ...]:
    return repr(problem), *map(checksum, (problem.X, problem.targets, problem.weights))


def _fault(solution: Solution, found: Certificate, tol: float) -> str | None:
    if solution.status == "approximate":
        return None if solution.dual_coef is None or found.feasible else "dual_coef is not feasible"
    if not found.feasible:
        return "its solution is not feasible"
    if solution.status != "converged":
        return f"it ended as {solution.status}"
    if found.kkt > 2 * tol:
        return f"it claims convergence at a violation of {found.kkt:.2g}"
    if found.gap > 50 * tol or found.bias_error > close_tolerance(tol):
        return f"its bias is wrong: the gap is {found.gap:.2g}, bias_error {found.bias_error:.2g}"
    return None
