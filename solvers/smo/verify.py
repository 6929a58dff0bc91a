"""The float64 check, which computes again only the outputs whose error could decide it."""

import numpy as np

from marginlab.kernels.arrays import Array, sample
from marginlab.kernels.compute.jit import jit

from .state import State

MARGIN = 16  # times the worst error in a sample, which any other row is allowed


def verify_kkt(state: State, tol: float) -> bool:
    """Is the violation at most `tol` in float64? No variable may be shrunk.

    The state's estimate lets all columns' errors add up, where they mostly cancel, so a sample's
    errors stand in for it. If a row then comes near what it was allowed, all are computed again.
    """
    estimate, errors = state.error_estimate, state.errors
    if _violation(state) + 100 * (estimate + errors.max()) <= tol:
        return True
    rows, state.error_estimate = _sample(state), 0.0
    worst = _recompute(state, rows).max()
    errors += MARGIN * worst or estimate
    errors[rows] = 0.0
    rows = _suspects(state, tol)
    allowed = errors[rows]
    if not (_recompute(state, rows) <= allowed / 2).all():
        _recompute(state, state.all_rows[errors[state.all_rows] > 0])
    return _violation(state) <= tol


def _sample(state: State) -> Array:
    """Return evenly spaced rows, and those likely to be worst: far out, or heavily weighted."""
    qp, support = state.qp, np.flatnonzero(state.beta)
    free, rows = qp.rows[qp.free(state.beta)], qp.rows[support]
    found = [sample(free, 64), sample(rows, 16), sample(state.all_rows, 16)]
    for some, size in (
        (rows, np.abs(state.beta[support])),
        (rows, qp.gram.error_sizes(rows)),
        (free, qp.gram.error_sizes(free)),
        (state.all_rows, qp.gram.error_sizes(state.all_rows)),
    ):
        found.append(some[size.argpartition(-10)[-10:]] if len(some) > 10 else some)
    return np.unique(np.concatenate(found))


def _violation(state: State) -> float:
    worst = _worst_rates(state, np.zeros(len(state.outputs)))
    return float(worst.reshape(-1, 2).sum(axis=1).max())


def _suspects(state: State, tol: float) -> Array:
    """Return the rows that, within their estimated errors, could violate by `tol`."""
    qp, suspect = state.qp, np.zeros(len(state.outputs), bool)
    least = tol - _worst_rates(state, state.errors).reshape(-1, 2)[:, ::-1]
    _mark(qp.rows, qp.group, state.scores, state.outputs, state.errors, least, suspect)
    return np.flatnonzero(suspect & (state.errors > 0))


def _recompute(state: State, rows: Array) -> Array:
    """Compute these outputs again in float64, and return how far off each was."""
    before = state.outputs[rows]
    if len(rows):
        state.outputs[rows], state.errors[rows] = state.compute(state.qp.gram, rows), 0.0
    return np.abs(state.outputs[rows] - before)


def _worst_rates(state: State, error: Array) -> Array:
    """Return each group's greatest rates of descent that these errors allow, up and down."""
    qp, worst = state.qp, np.full(2 * len(state.qp.members), -np.inf)
    _find_worst(qp.rows, qp.group, state.scores, state.outputs, error, worst)
    return worst


@jit
def _find_worst(
    rows: Array, group: Array, scores: Array, outputs: Array, error: Array, worst: Array
) -> None:
    for v, row in enumerate(rows):
        for way, rate in enumerate((scores[v, 0] - outputs[row], scores[v, 1] + outputs[row])):
            if not rate + error[row] <= worst[2 * group[v] + way]:
                worst[2 * group[v] + way] = rate + error[row] if rate == rate else np.inf


@jit
def _mark(
    rows: Array,
    group: Array,
    scores: Array,
    outputs: Array,
    error: Array,
    least: Array,
    suspect: Array,
) -> None:
    for v, row in enumerate(rows):
        rise, fall = scores[v, 0] - outputs[row], scores[v, 1] + outputs[row]
        if rise + error[row] > least[group[v], 0] or fall + error[row] > least[group[v], 1]:
            suspect[row] = True
