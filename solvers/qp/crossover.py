"""From an interior point, where no multiplier is ever 0, to exact support vectors."""

import numpy as np

from marginlab.kernels.arrays import Array

from ..clock import Clock
from ..linalg.newton import newton_steps
from ..problems.dual_qp import DualQP, Outcome

ROUNDS = 200


def onto_bounds(
    qp: DualQP, beta: Array, at_low: Array, at_high: Array, gradient_size: float
) -> Array:
    """`at_low` and `at_high` are the multipliers of the bounds.

    By complementarity either a bound's multiplier or the distance to it is zero, so the smaller is
    taken to be.
    """
    typical_distance = np.minimum(
        qp.high - qp.low, max(np.abs(beta).max(), 1e-3 / max(qp.scale, 1e-300))
    )
    typical_gradient = max(np.median(at_low + at_high), gradient_size)
    beta = np.where((beta - qp.low) * typical_gradient < at_low * typical_distance, qp.low, beta)
    return qp.restore(
        np.where((qp.high - beta) * typical_gradient < at_high * typical_distance, qp.high, beta)
    )


def cross_over(
    qp: DualQP, beta: Array, at_low: Array, at_high: Array, tol: float, clock: Clock, steps: int
) -> Outcome:
    """Put variables `onto_bounds`. Newton steps then solve the KKT equations of those that remain
    free, and free any that was put on a bound wrongly.
    """
    gradient_size = qp.p.std() or np.median(np.abs(qp.gradient(beta)))
    beta = onto_bounds(qp, beta, at_low, at_high, gradient_size)
    for round_ in range(ROUNDS):
        g = qp.gradient(beta)
        if qp.unbounded(beta):
            return Outcome(beta, g, "infeasible", steps)
        if qp.violation(beta, g) <= (tol if round_ else min(tol, 1e-9)):
            return Outcome(beta, g, "converged", steps)
        if clock.expired:
            return Outcome(beta, g, "time_limit", steps)
        beta = qp.restore(_improve(qp, beta, g, release=round_ % 2 == 1))
    return Outcome(beta, qp.gradient(beta), "stalled", steps)


def _improve(qp: DualQP, beta: Array, g: Array, release: bool) -> Array:
    moving = qp.free(beta)
    if release:
        for member, (least, most) in zip(qp.members, qp.extremes(beta, g)):
            if least < most:
                moving[np.argmax(member & (g == least) & (beta < qp.high))] = True
                moving[np.argmax(member & (g == most) & (beta > qp.low))] = True
    if np.count_nonzero(moving) > 1:
        K, beta = qp.gram.block(qp.rows[moving], qp.rows[moving]), beta.copy()
        part = (g[moving], beta[moving], qp.low[moving], qp.high[moving], qp.group[moving])
        beta[moving] = newton_steps(K, *part)
    return beta


def without_point(qp: DualQP, tol: float, clock: Clock) -> Outcome:
    """When the interior-point method has nothing to give: time ran out, or it diverged."""
    if clock.expired:
        return Outcome(qp.start, None, "time_limit", 0)
    nothing = np.zeros(len(qp.p))
    return cross_over(qp, qp.start, nothing, nothing, tol, clock, 0)
