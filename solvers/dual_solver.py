"""What the solvers of the dual QP share: from a problem to its QP, and back to a solution."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.threads import serial_blas

from .clock import Clock
from .interface import Solver
from .problems.base import ILL_SCALED, Problem, Solution
from .problems.certificate import certify
from .problems.dual_qp import EPSILON, DualQP, Outcome
from .problems.scaled_features import factorisation_flops
from .qp.scaled_primal import primal_optimum

STEPS_BEFORE_PRIMAL = 300  # a variable, that an ill-scaled dual is given
FLOPS_OF_A_STEP = 300  # of the primal's factorisation, which the dual may match before giving way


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
        has_primal = problem.balanced and getattr(self, "max_iter", None) is None
        if not (has_primal and (flops := factorisation_flops(problem))):
            return self._solution(problem, qp, beta, tol, clock)
        solver: Any = self
        if (ill_scaled := qp.scale > ILL_SCALED) and hasattr(self, "max_iter"):
            steps = max(STEPS_BEFORE_PRIMAL * len(beta), flops / FLOPS_OF_A_STEP)
            solver = replace(solver, max_iter=int(steps))
        found = solver._solution(problem, qp, beta, tol, clock)
        if found.status == "stalled" or (found.status == "infeasible" and ill_scaled):
            return solver._through_primal(found, qp, tol, clock)
        return found

    def _through_primal(self, found: Solution, qp: DualQP, tol: float, clock: Clock) -> Solution:
        """The scaled primal's optimum: as a dual point if float64 can hold it, and else as w."""
        problem, steps = found.problem, found.iterations or 0
        if not (optimum := primal_optimum(problem, qp, clock)):
            late = clock.expired and found.status == "stalled"
            return replace(found, status="time_limit") if late else found
        extras = found.extras | {"primal_iterations": optimum.iterations}
        if EPSILON * qp.scale * np.abs(optimum.beta).max() < tol:
            exact = self._solution(problem, qp, optimum.beta, tol, clock)
            if exact.status == "converged":
                return replace(exact, iterations=steps + (exact.iterations or 0), extras=extras)
        through_w = optimum.replacing(replace(found, extras=extras), qp)
        if (certificate := certify(problem, through_w)).meets(tol * min(1.0, problem.unit)):
            return replace(through_w, status="converged", message="")
        better = certificate.primal_objective <= certify(problem, found).primal_objective
        return through_w if better else found

    def _solution(
        self, problem: Problem, qp: DualQP, beta: Array, tol: float, clock: Clock
    ) -> Solution:
        end = self._to_scale(problem, qp, beta, tol, clock)
        with serial_blas:
            found = problem.solution(
                qp, end.beta, end.status, end.iterations, gradient=end.gradient, **end.extras
            )
        in_doubt = found.status == "converged" and qp.scale > ILL_SCALED  # rounding may be lucky
        if in_doubt and not certify(problem, found).meets(tol):
            return replace(found, status="stalled")
        return found

    def _to_scale(
        self, problem: Problem, qp: DualQP, beta: Array, tol: float, clock: Clock
    ) -> Outcome:
        """Minimise until `tol` holds, and holds relative to the size of f where that is below 1."""
        used = finest = tol * min(1.0, problem.unit)
        end = self.minimise(qp, beta, used, clock)
        while end.status == "converged" and end.gradient is not None:
            violation = problem.violation(qp, end.beta, end.gradient)
            size = problem.size(qp, end.beta, end.gradient)
            is_noise = not problem.resolved(qp, end.beta, end.gradient, used)  # the size may be 0
            patient = end.iterations < 25 * max(len(beta), 2000)
            if violation <= finest and (not patient if is_noise else violation <= tol * size):
                break
            used = used / 30 if is_noise or violation > used else 0.8 * tol * size
            if used < 100 * EPSILON * (qp.scale or 1) * min(1.0, np.abs(end.beta).max() or 1):
                end.status = "converged" if violation <= tol else "stalled"
                break
            spent, end = end.iterations, self.minimise(qp, end.beta, used, clock)
            end.iterations += spent
        refined = end.status == "stalled" and used < finest
        if refined and problem.violation(qp, end.beta, qp.gradient(end.beta)) <= finest:
            end.status = "converged"  # it fell short only of the finer tolerance
        return end
