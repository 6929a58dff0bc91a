"""Solving on rounded rows first, and then finishing near the margin in more precision.

On wide rows nearly all the time goes into kernel values, and those of rounded rows cost from a
tenth to a half as much as in float32. Their solution has nearly the right support vectors. With AMX
the fit is finished on rows that are rounded more finely. Otherwise the values near the margin are
computed in float64, as the proof of convergence needs in any case, and are kept to finish on.
"""

import numpy as np

from marginlab.kernels.gram.kept import KeptGram

from .rounds import Rounds
from .verify import room

NEAR = 5  # times the noise, within which a row may turn out to violate the KKT conditions
NOISE = 0.1  # the share of `tol` that the noise may be when the fit is finished


def solve_on_rounded_rows(rounds: Rounds, tol: float, cache_mb: float) -> None:
    """Bring the violation near the margin within `tol`. The state starts with a rounded operator.

    The other rows are left with rough outputs, and bounds to match, for `verify_kkt` to settle.
    """
    state, qp = rounds.state, rounds.state.qp
    state.unshrink()
    rounds.descend(tol)
    state.unshrink()
    (allowed, violation), coef = room(state, tol), qp.collect(state.beta)
    near = ~(allowed > violation / 2 + NEAR * state.noise)
    support, outside = np.flatnonzero(near & (coef != 0)), np.flatnonzero(~near & (coef != 0))
    rows = np.r_[support, np.flatnonzero(near & (coef == 0))]
    if not len(rows):
        return
    if finer := qp.gram.rounded(NOISE * tol / (float(np.linalg.norm(coef)) or 1.0)):
        state.compute_with(finer, cache_mb)
        state.recompute(rows, finer)
    else:
        state.compute_with(kept := KeptGram(qp.gram, rows, cache_mb), cache_mb)
        outputs = kept.first_product(coef[support], state.clock.check)
        state.outputs[rows] = outputs + state.product(qp.gram, rows, outside, coef[outside])
        state.errors[rows] = 0.0
    state.confine(rows)
    rounds.descend(tol)
    state.unshrink()
