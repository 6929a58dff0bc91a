"""The `smo` solver: how it starts, in what precision it works, and when it has converged."""

from dataclasses import dataclass

import numpy as np

from marginlab.kernels.arrays import Array, positive, whole
from marginlab.kernels.compute.threads import serial_blas

from ..clock import Clock, OutOfTime
from ..dual_solver import DualSolver
from ..interface import COUNTED
from ..linear.solver import descend, unsuited
from ..problems.dual_qp import EPSILON, DualQP, Outcome
from .batch_grid import Grid, solve_small
from .block import whole_block
from .guess import warm_start_from_sample
from .progress import Callback, Reporter
from .rounds import Rounds
from .state import State
from .verify import verify_kkt

LINEAR_PATIENCE = 150  # passes over the data in which coordinate descent must halve the violation
RECHECKS = 6  # that may fail before float64 is taken to be exhausted


@dataclass(frozen=True)
class SMO(DualSolver):
    """The tuned SMO: two levels, threads, vectorised float32, and a float64 check."""

    shrinking: bool = True
    cache_mb: float = 512  # for kernel values that cost more to compute than to store
    max_iter: int | None = None  # by default, 20 million or 1,000 a variable, whichever is more
    callback: Callback | None = None

    name, gram_only = "smo", True
    counted_columns = COUNTED[
        :-1
    ]  # it computes kernel values inside its steps, and on other threads
    default_cache_mb = cache_mb

    def __post_init__(self) -> None:
        positive("cache_mb", self.cache_mb, zero=True)
        if self.max_iter is not None:
            whole("max_iter", self.max_iter, 0)

    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        if self.callback or unsuited(qp) or len(beta) <= whole_block(qp.gram):
            return self._two_levels(qp, Outcome(beta, None, "stalled", 0), tol, clock)
        end = descend(qp, beta, tol, clock, self.max_iter, LINEAR_PATIENCE)
        end.extras = {"first_phase": "linear-cd", "coordinate_steps": end.iterations}
        return self._two_levels(qp, end, tol, clock) if end.status == "stalled" else end

    def _two_levels(self, qp: DualQP, start: Outcome, tol: float, clock: Clock) -> Outcome:
        if (first := qp.gram.first_copies()) is not None:
            qp = qp.with_variables(rows=first[qp.rows])  # equal rows share one output
        state, reporter = State(qp, start.beta, clock), None
        state.compute_with(qp.gram.single() if _float32_is_safe(qp) else qp.gram, self.cache_mb)
        if self.callback:
            reporter = Reporter(self.callback, qp.gram, state.beta)
            clock.on_check = reporter.repeat
        usual = start.iterations + max(2 * 10**7, 1000 * len(qp.p))
        limit = usual if self.max_iter is None else self.max_iter
        rounds = Rounds(state, start.iterations, limit, self.shrinking, reporter)
        with serial_blas:
            try:
                if self.shrinking and self.max_iter is None:
                    warm_start_from_sample(rounds, 0.9 * tol)
                status, gradient = self._converge(rounds, tol), rounds.state.gradient()
            except OutOfTime:
                status, gradient = "time_limit", rounds.state.gradient_at_time_out()
        return Outcome(rounds.state.beta, gradient, status, rounds.iterations, start.extras)

    def _converge(self, rounds: Rounds, tol: float) -> str:
        state, qp, failures = rounds.state, rounds.state.qp, 0
        state.unshrink()
        while failures < RECHECKS:
            aim = (0.9 if state.exact else 0.75) * tol  # a failed check would have to be repeated
            done, goal = rounds.descend(aim), rounds.attainable(aim)
            if qp.unbounded(state.beta):
                return "infeasible"
            was_shrunk = state.is_shrunk
            state.unshrink()
            if done and was_shrunk and qp.violation(state.beta, state.gradient()) > goal:
                continue
            if verify_kkt(state, tol):
                return "converged"
            if rounds.iterations >= rounds.limit:
                break
            failures += 1
            if not state.exact and (not done or failures > 1 or goal > tol):
                state.compute_with(qp.gram, self.cache_mb)
        return "stalled"

    def _solve_together(self, grid: Grid, tol: float, clock: Clock) -> None:
        if not self.callback:
            solve_small(grid, tol, self.max_iter, clock)


def _float32_is_safe(qp: DualQP) -> bool:
    """Is float32's error small when a variable crosses its box? Small problems skip it."""
    rounding = qp.gram.rounding * float(np.finfo(np.float32).eps) / EPSILON
    return len(qp.p) > 384 and rounding * qp.scale * (qp.high - qp.low).max() < 0.05
