"""The linear system that both ridge solvers solve."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from marginlab.kernels import Gram, Kernel
from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.work import computing_kernel

from ..clock import Clock
from ..interface import COUNTED, Solver
from ..problems.base import Solution
from ..problems.formulations import Problem
from ..problems.least_squares import LeastSquares, no_least_squares, residual_unit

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
        with computing_kernel():
            return gram.product(a, self.rows, self.rows) + self.ridge * a

    def residual(self, a: Array) -> Array:
        """In float64, and with the bias still in it."""
        return self.targets - (self.times(a, self.gram) if a.any() else 0.0)

    def without_bias(self, values: Array) -> Array:
        return values - values.mean() if self.intercept else values

    def error(self, residual: Array) -> float:
        unit = residual_unit(self.targets, self.intercept)
        return float(np.linalg.norm(self.without_bias(residual))) / unit


@dataclass(frozen=True)
class RidgeSolver(Solver):
    """Given an SVM's problem, it solves `LeastSquares` on the same rows, kernel and C."""

    intercept: bool = True

    _counted = COUNTED

    @abstractmethod
    def coefficients(self, system: System, tol: float, clock: Clock) -> Answer:
        """a, its residual, and the iterations that it took."""

    def declines(self, problem: Problem) -> str | None:
        return no_least_squares(problem)

    def solve(self, problem: Problem, tol: float, time_limit: float | None) -> Solution:
        clock, problem = Clock(time_limit), LeastSquares.of(problem, self.intercept)
        system = System.of(problem)
        a, residual, iterations = self.coefficients(system, tol, clock)
        coef = np.zeros(len(problem.weights))
        coef[system.rows] = a
        bias = problem.intercept * residual.mean() - problem.offset(system.kernel, coef)
        ending = "time_limit" if clock.expired else "stalled"
        return Solution(
            *(problem, coef, float(bias)),
            status="converged" if system.error(residual) <= tol else ending,
            iterations=iterations,
            kernel_evaluations=system.gram.evaluations,
        )
