"""What the solvers of the dual QP share: from a problem to its QP, and back to a solution."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.threads import serial_blas

from .clock import Clock
from .interface import Solver
from .problems.base import Problem, Solution
from .problems.dual_qp import EPSILON, DualQP


@dataclass
class Outcome:
    """Where a QP solver stopped."""

    beta: Array
    gradient: Array | None
    status: str
    iterations: int
    extras: dict[str, Any] = field(default_factory=dict)


class DualSolver(Solver):
    """A solver of the dual QP, and so of every formulation."""

    @abstractmethod
    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        """From the feasible `beta`. "converged" must mean a float64 violation of at most `tol`."""

    def solve(self, problem: Problem, tol: float, time_limit: float | None) -> Solution:
        return self.solve_from(problem, tol, time_limit, None)

    def solve_from(
        self, problem: Problem, tol: float, time_limit: float | None, start: Array | None
    ) -> Solution:
        clock, qp = Clock(time_limit), problem.dual()
        beta = qp.start if start is None else qp.restore(qp.snap(problem.variables(qp, start)[0]))
        end = self._to_scale(problem, qp, beta, tol, clock)
        with serial_blas:
            return problem.solution(
                qp, end.beta, end.status, end.iterations, gradient=end.gradient, **end.extras
            )

    def _to_scale(
        self, problem: Problem, qp: DualQP, beta: Array, tol: float, clock: Clock
    ) -> Outcome:
        """Minimise until `tol` holds, and holds relative to the size of f where that is below 1."""
        used = finest = tol * min(1.0, problem.unit)
        end = self.minimise(qp, beta, used, clock)
        while end.status == "converged" and end.gradient is not None:
            violation = problem.violation(qp, end.beta, end.gradient)
            size = problem.size(qp, end.beta, end.gradient)
            is_noise = size <= 4 * used  # it may be 0, which no tolerance would resolve
            patient = end.iterations < 25 * max(len(beta), 2000)
            if violation <= finest and (not patient if is_noise else violation <= tol * size):
                break
            used = used / 30 if is_noise or violation > used else 0.8 * tol * size
            if used < 100 * EPSILON * (qp.scale or 1) * min(1.0, np.abs(end.beta).max() or 1):
                end.status = "converged" if violation <= tol else "stalled"
                break
            spent, end = end.iterations, self.minimise(qp, end.beta, used, clock)
            end.iterations += spent
        if end.status == "stalled" and used < tol:
            if problem.violation(qp, end.beta, qp.gradient(end.beta)) <= finest:
                end.status = "converged"  # it fell short only of the finer tolerance
        return end
