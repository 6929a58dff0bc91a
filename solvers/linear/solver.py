"""The `linear-cd` solver: when to shrink, when to check, and when to give up."""

import math
from dataclasses import dataclass

from marginlab.kernels.arrays import Array, whole
from marginlab.kernels.compute.threads import check_cancelled, serial_blas
from marginlab.kernels.gram.linear import LinearGram

from ..clock import Clock
from ..dual_solver import DualSolver, Outcome
from ..errors import Declined
from ..problems.dual_qp import DualQP
from ..progress import Callback, Progress
from .descent import Descent

COORDINATE_DESCENT = "linear coordinate descent"  # the route
WORK_BETWEEN_CLOCK_CHECKS = 3e7  # entries of X that are read
PASSES_BETWEEN_UNSHRINKS = 6
PATIENCE, LEAST_WORK = 3000, 2e8  # passes over X, and entries, in which the violation must halve


@dataclass(frozen=True)
class LinearCD(DualSolver):
    """Dual coordinate descent for the linear kernel, with the bias free and not penalised."""

    max_iter: int | None = None

    name, order, gram_only = "linear-cd", 1, True
    remark = "linear-cd uses one thread for each two-class problem."

    def __post_init__(self) -> None:
        if self.max_iter is not None:
            whole("max_iter", self.max_iter, 0)

    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        if reason := unsuited(qp):
            raise Declined(f"{self.name} declines: {reason}; use smo")
        return descend(qp, beta, tol, clock, self.max_iter, PATIENCE, LEAST_WORK)


def unsuited(qp: DualQP) -> str | None:
    """Return the reason why coordinate descent cannot take this QP, or None."""
    if not isinstance(qp.gram, LinearGram):
        return "it takes only the linear kernel"
    if qp.start.any():
        return "it has no form with ν"
    return "it needs a finite C" if qp.hard else None


def descend(
    qp: DualQP,
    beta: Array,
    tol: float,
    clock: Clock,
    max_iter: int | None,
    passes: float,
    work: float = 0.0,
    callback: Callback | None = None,
) -> Outcome:
    """Run coordinate descent from β.

    It has stalled if the violation is not halved in `passes` over the data, nor in `work`.
    """
    assert isinstance(qp.gram, LinearGram)
    with serial_blas:
        descent, limit = Descent(qp, qp.gram.A, beta), 2**62 if max_iter is None else max_iter
        goal, least, since = tol, math.inf, 0.0
        violation = descent.epochs(math.inf, 0.0, limit)
        patience = max(passes * descent.pass_work, work)
        while descent.steps < limit and descent.work - since < patience and not clock.expired:
            _reduce(descent, max(violation / 10, goal / 2), clock, limit)
            if (violation := descent.unshrink()) < least / 2:
                least, since = violation, descent.work
            if callback:
                beta = descent.rows["beta"][qp.rows].clip(qp.low, qp.high)
                callback(Progress(descent.steps, violation, beta))
            if violation <= goal:  # but not yet on the equality
                beta, gradient = descent.feasible_point()
                if qp.violation(beta, gradient) <= tol:
                    return Outcome(beta, gradient, "converged", descent.steps, COORDINATE_DESCENT)
                goal /= 2
            elif violation > descent.drift:
                continue
            descent.fit_bias()
            violation = descent.unshrink()
        status = "time_limit" if clock.expired else "stalled"
        return Outcome(*descent.feasible_point(), status, descent.steps, COORDINATE_DESCENT)


def _reduce(descent: Descent, goal: float, clock: Clock, limit: int) -> None:
    """Work on the active rows, but not for long, since some of the shrunk ones may be wrong."""
    pause, steps = descent.work + PASSES_BETWEEN_UNSHRINKS * descent.pass_work, -1
    descent.gather()
    while steps < descent.steps < limit and descent.work < pause and not clock.expired:
        check_cancelled()
        steps, work = descent.steps, min(pause - descent.work, WORK_BETWEEN_CLOCK_CHECKS)
        if descent.epochs(goal, work, limit - steps) <= goal:
            break
