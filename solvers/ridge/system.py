"""The linear system that both ridge solvers solve."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from marginlab.kernels import Gram, Kernel
from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.work import computing_kernel

from ..clock import Clock
from ..interface import COUNTED, Answers, Solver
from ..problems.base import THEN, THROUGH_W, Problem, Solution, uncentred
from ..problems.certify import confirmed
from ..problems.least_squares import LeastSquares, no_least_squares, residual_unit
from ..problems.scaled_features import factorisation_flops
from ..problems.task import Task
from .primal import ridge_in_primal

Answer = tuple[Array, Array, int | None]


@dataclass(frozen=True)
class System:
    """(K + diag(ridge)) a + b = t over `rows`. With an intercept Σa = 0; without, b = 0."""

    kernel: Kernel
    gram: Gram
    rows: Array
    targets: Array
    ridge: Array
    intercept: bool

    @classmethod
    def of(cls, problem: LeastSquares) -> "System":
        kernel, rows = problem.working_kernel(), np.flatnonzero(problem.weights)
        ridge = 1 / (problem.C * problem.weights[rows])
        gram = kernel.operator(problem.X, problem.X)
        return cls(kernel, gram, rows, problem.targets[rows], ridge, problem.intercept)

    def times(self, a: Array, gram: Gram) -> Array:
        """Multiply a vector, or each column of a matrix, by K + diag(ridge)."""
        with computing_kernel():
            values = gram.product(a[:, 0] if a.shape[1:] == (1,) else a, self.rows, self.rows)
        return values.reshape(a.shape) + (self.ridge * a.T).T

    def residual(self, a: Array) -> Array:
        """Return the residual in float64, with the bias still in it."""
        return self.targets - (self.times(a, self.gram) if a.any() else 0.0)

    def without_bias(self, values: Array) -> Array:
        return values - values.mean() if self.intercept else values

    def error(self, residual: Array) -> float:
        unit = residual_unit(self.targets, self.intercept)
        return float(np.linalg.norm(self.without_bias(residual))) / unit


@dataclass(frozen=True)
class RidgeSolver(Solver, ABC):
    """Given an SVM's problem, it solves `LeastSquares` on the same rows, kernel and C."""

    intercept: bool = True

    counted_columns = COUNTED
    method: ClassVar[str]  # its route

    @abstractmethod
    def coefficients(self, systems: list[System], tol: float, clock: Clock) -> list[Answer]:
        """Return a, its residual and the iterations, for systems that differ only in targets."""

    def declines(self, problem: Problem) -> str | None:
        return no_least_squares(problem)

    def solve_task(self, task: Task, tol: float, time_limit: float | None) -> Answers:
        """Solve with one factorisation for all parts that have the same rows and the same C."""
        if task.pairwise:
            return super().solve_task(task, tol, time_limit)
        clock, parts = Clock(time_limit), range(task.part_count)
        found: dict[int, Solution] = {}
        problems = [LeastSquares.of(task.problem(k), self.intercept) for k in parts]
        for C in {problem.C for problem in problems}:
            alike = {k: problem for k, problem in enumerate(problems) if C == problem.C}
            found.update(zip(alike, self._solve_targets([*alike.values()], tol, clock)))
        return [found[k] for k in range(len(problems))]

    def _solve_targets(
        self, problems: list[LeastSquares], tol: float, clock: Clock
    ) -> list[Solution]:
        first = System.of(problems[0])
        systems = [replace(first, targets=problem.targets[first.rows]) for problem in problems]
        answers = self.coefficients(systems, tol, clock)
        ending = "time_limit" if clock.expired else "stalled"
        solutions: list[Solution] = []
        for problem, system, (a, residual, iterations) in zip(problems, systems, answers):
            coef = np.zeros(len(problem.weights))
            coef[system.rows] = a
            bias = float(problem.intercept * residual.mean())
            status = "converged" if system.error(residual) <= tol else ending
            counts = iterations, 0 if solutions else system.gram.evaluations
            found = Solution(problem, coef, bias, status, *counts, route=self.method)
            found = uncentred(found, system.kernel)
            solutions.append(found if found.primal is None else confirmed(found, tol))
        stalled = [k for k, solution in enumerate(solutions) if solution.status == "stalled"]
        if stalled and factorisation_flops(problems[0]):
            targets = np.column_stack([problems[k].targets for k in stalled])
            coefs, biases, ws = ridge_in_primal(problems[0], targets)
            for k, coef, bias, w in zip(stalled, coefs.T, biases.tolist(), ws.T):
                through_w = replace(solutions[k], coef=coef, bias=bias, primal=w, message=THROUGH_W)
                solutions[k] = replace(through_w, route=f"{self.method}{THEN}the scaled primal")
        return solutions
