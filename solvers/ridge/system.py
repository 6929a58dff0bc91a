"""The linear system that both ridge solvers solve."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from marginlab.kernels import Gram, Kernel
from marginlab.kernels.arrays import Array

from ..interface import Clock, Solver
from ..problems.certificate import relative_residual
from ..problems.formulations import Classification, Problem, Regression
from ..problems.solution import Solution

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
    def of(cls, problem: Problem, intercept: bool) -> "System":
        kernel, rows = problem.working_kernel(intercept), np.flatnonzero(problem.weights)
        ridge = 1 / (vars(problem)["C"] * problem.weights[rows])
        gram = kernel.operator(problem.X, problem.X)
        return cls(kernel, gram, rows, problem.targets[rows], ridge, intercept)

    def times(self, a: Array, gram: Gram) -> Array:
        return gram.product(a, self.rows, self.rows) + self.ridge * a

    def residual(self, a: Array) -> Array:
        """In float64, and with the bias still in it."""
        return self.targets - (self.times(a, self.gram) if a.any() else 0.0)

    def without_bias(self, values: Array) -> Array:
        return values - values.mean() if self.intercept else values

    def error(self, residual: Array) -> float:
        return relative_residual(self.without_bias(residual), self.targets, self.intercept)


@dataclass(frozen=True)
class RidgeSolver(Solver):
    intercept: bool = True

    @abstractmethod
    def coefficients(self, system: System, tol: float, clock: Clock) -> Answer:
        """a, its residual, and the iterations that it took."""

    def declines(self, problem: Problem) -> str | None:
        if not isinstance(problem, Classification | Regression):
            return f"least squares has no form for {problem.name}; use smo, qp or libsvm"
        return "C = inf would make λ = 0; use a finite C" if math.isinf(problem.C) else None

    def solve(self, problem: Problem, tol: float, time_limit: float | None) -> Solution:
        clock, system = Clock(time_limit), System.of(problem, self.intercept)
        a, residual, iterations = self.coefficients(system, tol, clock)
        coef = np.zeros(len(problem.weights))
        coef[system.rows] = a
        bias = self.intercept * residual.mean() - problem.offset(system.kernel, coef)
        ending = "time_limit" if clock.expired else "stalled"
        return Solution(
            *(problem, coef, float(bias)),
            status="converged" if system.error(residual) <= tol else ending,
            iterations=iterations,
            kernel_evaluations=system.gram.evaluations,
            loss="squared",
            intercept=self.intercept,
        )
