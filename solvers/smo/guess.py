"""Guessing from a sample which variables end on a bound (after Portnoy and Koenker, 1997).

On noisy data most support vectors are bound ones. Rounds find them a few hundred at a time, and
move the free variables again each time. A sample's solution places them all at once, and then only
a band of variables near the margin is in doubt. That is 1.5× as fast on a9a and on noisy
two-dimensional data.
"""

from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array

from ..problems.batch import fill_up_to
from ..problems.dual_qp import DualQP
from .rounds import Rounds
from .route import may_use_sample, mostly_bound, mostly_free

SHARE = 1 / 8  # of the rows, in the sample
BAND = 0.5  # the share of the guessed support vectors that is in doubt


class Guess(NamedTuple):
    beta: Array
    band: Array  # the variables in doubt
    width: float  # of the band, as a difference of gradients


def warm_start_from_sample(rounds: Rounds, tol: float) -> bool:
    """Run the first rounds, and start again from a guess if that suits. Return whether it did."""
    state, qp = rounds.state, rounds.state.qp
    cold = np.array_equal(state.beta, qp.start)
    if not (cold and may_use_sample(len(state.all_rows), state.gram)):
        return False
    if not state.beta.any():  # a ν form starts with its share of variables on their bounds
        rounds.descend(tol, until=lambda: state.is_shrunk or mostly_bound(qp, state.beta))
    if mostly_bound(qp, state.beta) and not state.is_shrunk:
        _restart(rounds, tol)
    return rounds.state is not state


def _restart(rounds: Rounds, tol: float) -> None:
    """Give `rounds` the guess, but only once its band is solved: until then it is far off."""
    state, qp = rounds.state, rounds.state.qp
    part, rough = _on_sample(qp), max(tol, 0.05 * float(qp.p.std()))
    if not all((part.high > part.low)[part.group == k].any() for k in range(len(qp.members))):
        return
    sample = Rounds(state.at(part, part.start), rounds.iterations, rounds.limit, True, None)
    warm_start_from_sample(sample, rough)
    sample.state.unshrink()
    sample.descend(rough, until=lambda: mostly_free(part, sample.state.beta))
    rounds.iterations = sample.iterations
    if mostly_free(part, sample.state.beta):
        return
    sample.state.recompute(state.all_rows, state.gram)
    guess = guess_from(qp, sample.state.outputs[qp.rows] + qp.p)
    band = Rounds(state.at(qp, guess.beta), rounds.iterations, rounds.limit, True, rounds.reporter)
    band.state.start_on(guess.band)
    band.descend(max(tol, guess.width / 2))
    rounds.state, rounds.sets, rounds.iterations = band.state, band.sets, band.iterations


def _on_sample(qp: DualQP) -> DualQP:
    """Return the QP on random rows, each with the weight of those that it stands for."""
    kept = (np.random.default_rng(len(qp.p)).random(qp.X.shape[0]) < SHARE)[qp.rows]
    box = {name: getattr(qp, name)[kept] / SHARE for name in ("low", "high", "start")}
    return qp.with_variables(rows=qp.rows[kept], p=qp.p[kept], group=qp.group[kept], **box)


def guess_from(qp: DualQP, gradient: Array) -> Guess:
    """Return the feasible point that is lowest on this plane: the least gradients get `high`."""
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
