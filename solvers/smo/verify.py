"""The proof of convergence, which computes again only the outputs whose error could decide it."""

from collections.abc import Iterable

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array

from .state import State

TRIED, FEW = 32, 128  # rows that show how large a bound is; and too few to need another tier


def verify_kkt(state: State, tol: float, tiers: Iterable[Gram] = ()) -> bool:
    """Is the violation at most `tol` in float64? No variable may be shrunk.

    Each output has a bound on its error. Any that could use up more than its `room` is computed
    again, which may change the others' room, until no such output is left. `tiers` are operators
    to try before float64, the cheapest first.
    """
    tiers = iter(tiers)
    while True:
        allowed, violation = room(state, tol)
        suspects = np.flatnonzero(~(state.errors <= allowed) & (state.errors != 0))
        if not len(suspects):
            return violation <= tol
        if len(suspects) > FEW and (tier := next(tiers, None)):
            _tighten(state, tier, suspects, allowed[suspects])
        else:
            state.recompute(suspects)


def room(state: State, tol: float) -> tuple[Array, float]:
    """Return how far each output could be off with the violation still within `tol`, and that.

    The violation is the greatest rate of descent on rising plus the greatest on falling. What it
    leaves of `tol` is shared between the two. If it leaves nothing, neither of them may grow.
    """
    qp, outputs = state.qp, state.outputs[state.qp.rows]
    rates = state.scores[:, 0] - outputs, state.scores[:, 1] + outputs
    allowed, violations = np.full(len(state.outputs), np.inf), [0.0]
    for member in qp.members:
        rise, fall = (rate[member] for rate in rates)
        most_rise, most_fall = rise.max(initial=-np.inf), fall.max(initial=-np.inf)
        if -np.inf in (most_rise, most_fall):
            continue  # no pair can move
        violations.append(most_rise + most_fall)
        spare = max(tol - violations[-1], 0.0) / 2
        gaps = np.minimum(most_rise - rise, most_fall - fall)
        np.minimum.at(allowed, qp.rows[member], gaps + spare)
    return allowed, float(np.max(violations))


def _tighten(state: State, gram: Gram, rows: Array, allowed: Array) -> None:
    """Compute again those rows that this operator's bound is likely to clear."""
    tried = rows[allowed.argpartition(-TRIED)[-TRIED:]]
    state.recompute(tried, gram)
    likely = 1.1 * np.median(state.errors[tried])
    state.recompute(np.setdiff1d(rows[allowed > likely], tried, assume_unique=True), gram)
