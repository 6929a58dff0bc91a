"""What the solvers of the dual QP share: from a problem to its QP, and back to a solution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from marginlab.kernels.arrays import EPSILON, Array
from marginlab.kernels.compute.threads import serial_blas

from .clock import Clock
from .interface import COUNTED, Solver
from .problems.base import ILL_SCALED, Problem, Solution
from .problems.certify import confirmed
from .problems.dual_qp import DualQP


@dataclass
class Outcome:
    """Where `minimise` stopped, and by which route."""

    beta: Array
    gradient: Array | None
    status: str
    iterations: int
    route: str
    extras: dict[str, Any] = field(default_factory=dict)


class DualSolver(Solver, ABC):
    """A solver of the dual QP, and so of every formulation."""

    counted_columns: ClassVar[tuple[str, ...]] = COUNTED

    @abstractmethod
    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        """Descend from the feasible `beta`. "converged" means a float64 violation within `tol`."""

    def solve_from(
        self, problem: Problem, tol: float, time_limit: float | None, start: Array | None
    ) -> Solution:
        clock, qp = Clock(time_limit), problem.dual()
        beta = qp.start if start is None else qp.restore(qp.snap(problem.variables(qp, start)[0]))
        return self.solve_dual(problem, qp, beta, tol, clock)

    def solve_dual(
        self, problem: Problem, qp: DualQP, beta: Array, tol: float, clock: Clock
    ) -> Solution:
        """Return the solution that `minimise` reaches from `beta`."""
        end = self._minimise_to_scale(problem, qp, beta, tol, clock)
        with serial_blas:
            known: dict[str, Any] = {"gradient": end.gradient, "route": end.route} | end.extras
            found = problem.solution(qp, end.beta, end.status, end.iterations, **known)
        in_doubt = qp.scale > ILL_SCALED or found.primal is not None  # rounding may be lucky
        return confirmed(found, tol) if in_doubt else found

    def _minimise_to_scale(
        self, problem: Problem, qp: DualQP, beta: Array, tol: float, clock: Clock
    ) -> Outcome:
        """Minimise until `tol` holds, and holds relative to the size of f where that is below 1."""
        used = finest = tol * min(1.0, problem.units(qp.batch)[0])
        end = self.minimise(qp, beta, used, clock)
        while end.status == "converged" and end.gradient is not None:
            violation = problem.violation(qp, end.beta, end.gradient)
            size = problem.size(qp, end.beta, end.gradient)
            is_noise = not size > 4 * used  # then the true size may be 0
            patient = end.iterations < 25 * max(len(beta), 2000)
            patient = patient and not (is_noise and problem.has_no_size())
            if violation <= finest and (not patient if is_noise else violation <= tol * size):
                break
            used = used / 30 if is_noise or violation > used else 0.8 * tol * size
            if used < 100 * EPSILON * (qp.scale or 1) * min(1.0, np.abs(end.beta).max() or 1):
                end.status = "converged" if violation <= tol else "stalled"
                break
            last, end = end, self.minimise(qp, end.beta, used, clock)
            end.iterations, end.route = end.iterations + last.iterations, last.route
        refined = end.status == "stalled" and used < finest
        if refined and problem.violation(qp, end.beta, qp.gradient(end.beta)) <= finest:
            end.status = "converged"  # it fell short only of the finer tolerance
        return end
