"""Guessing from a sample which variables end on a bound (after Portnoy and Koenker, 1997).

On noisy data most support vectors are bound ones. Rounds find them a few hundred at a time, and
move the free variables again each time. A sample's solution places them all at once, and then only
a band of variables near the margin is in doubt.
"""

from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array

from ..problems.base import fill_up_to
from ..problems.dual_qp import DualQP

SHARE = 1 / 8  # of the rows, in the sample
BAND = 0.5  # the share of the guessed support vectors that is in doubt
FEWEST_ROWS = 6000
FEWEST_BOUND, BOUND_PER_FREE = 768, 4  # support vectors. With fewer, a guess loses up to a third.


class Guess(NamedTuple):
    beta: Array
    band: Array  # the variables in doubt
    width: float  # of the band, as a difference of gradients


def mostly_bound(qp: DualQP, beta: Array) -> bool:
    free = np.count_nonzero(qp.free(beta))
    return np.count_nonzero(beta) - free >= max(FEWEST_BOUND, BOUND_PER_FREE * free)


def on_sample(qp: DualQP) -> DualQP:
    """The QP on random rows, each with the weight of those that it stands for."""
    kept = (np.random.default_rng(len(qp.p)).random(qp.X.shape[0]) < SHARE)[qp.rows]
    box = {name: getattr(qp, name)[kept] / SHARE for name in ("low", "high", "start")}
    return qp.with_variables(rows=qp.rows[kept], p=qp.p[kept], group=qp.group[kept], **box)


def guess_from(qp: DualQP, gradient: Array) -> Guess:
    """The feasible point that is lowest on this plane: the least gradients get their `high`."""
    beta, distance = qp.low.copy(), np.zeros(len(gradient))
    for member in qp.members:
        order = np.flatnonzero(member)
        order = order[gradient[order].argsort(kind="stable")]
        room, total = (qp.high - qp.low)[order], (qp.start - qp.low)[order].sum()
        filled = room.cumsum()
        beta[order] += fill_up_to(total, room, filled - room)
        distance[order] = np.abs(gradient[order] - gradient[order[filled[:-1].searchsorted(total)]])
    beta = qp.restore(qp.snap(beta))
    width = float(np.quantile(distance[beta != 0], BAND)) if beta.any() else np.inf
    return Guess(beta, np.flatnonzero((distance <= width) | qp.free(beta)), width)
