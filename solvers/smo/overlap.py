"""Which rows' outputs may be updated late, so that other threads have work between products.

Choosing and solving a working set is serial. But it is chosen from rows near the margin, so the
half of the rows that is furthest from violating the KKT conditions can be updated meanwhile.
The split depends only on the data, so the result is the same for any number of threads.
"""

from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array, sample
from marginlab.kernels.compute.jit import jit

from ..problems.dual_qp import DualQP


class Split(NamedTuple):
    rows: Array  # those near the margin, and then the far ones
    near: int  # how many rows are near
    variables: Array  # those whose rows are not far


def split(
    qp: DualQP, active: Array, rows: Array, outputs: Array, scores: Array, level: Array
) -> Split:
    """Split `rows`, which are some of the `active` variables'. `level` is as in `Heaps`."""
    rates = np.full(len(outputs), -np.inf)
    _greatest_rates(active, qp.rows, qp.group, outputs, scores, level, rates)
    some = np.sort(rates[sample(rows)])
    ordered, variables = np.empty(len(rows) + 1, np.intp), np.empty(len(active), np.intp)
    far = np.zeros(len(outputs), bool)
    near, count = _partition(
        active, qp.rows, rows, rates, some[len(some) // 2], far, ordered, variables
    )
    return Split(ordered[:-1], near, variables[:count])


@jit
def _greatest_rates(
    active: Array,
    rows: Array,
    group: Array,
    outputs: Array,
    scores: Array,
    level: Array,
    rates: Array,
) -> None:
    for k in range(len(active)):
        v = np.uintp(active[k])
        row, up = np.uintp(rows[v]), np.uintp(2 * group[v])
        output = outputs[row] + level[up]
        rates[row] = max(rates[row], scores[v, 0] - output, scores[v, 1] + output)


@jit
def _partition(
    active: Array,
    row_of: Array,
    rows: Array,
    rates: Array,
    median: float,
    far: Array,
    ordered: Array,
    variables: Array,
) -> tuple[int, int]:
    """Put the near rows before the far ones.

    Each loop writes every item and moves on only for those it keeps, which needs no branch.
    """
    count = 0
    for row in rows:
        far[np.uintp(row)] = rates[np.uintp(row)] < median
        ordered[np.uintp(count)] = row
        count += not far[np.uintp(row)]
    near = count
    for row in rows:
        ordered[np.uintp(count)] = row
        count += far[np.uintp(row)]
    count = 0
    for v in active:
        variables[np.uintp(count)] = v
        count += not far[np.uintp(row_of[np.uintp(v)])]
    return near, count
