"""Solving on rounded rows first, and then finishing near the margin in full precision.

On wide rows nearly all the time goes into kernel values, and those of rounded rows cost a quarter
or a half as much as in float32. Their solution has nearly the right support vectors. The proof of
convergence needs the rows near the margin in float64 in any case, so their values are kept, and the
solver finishes on those.
"""

import numpy as np

from marginlab.kernels.gram.kept import KeptGram

from .rounds import Rounds
from .verify import room

NEAR = 5  # times the noise, within which a row may turn out to violate the KKT conditions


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
    state.compute_with(kept := KeptGram(qp.gram, rows, cache_mb), cache_mb)
    outputs = kept.first_product(coef[support], state.clock.check)
    state.confine(rows, outputs + state.product(qp.gram, rows, outside, coef[outside]))
    rounds.descend(tol)
    state.unshrink()
