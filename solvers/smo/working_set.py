"""The outer level: which few hundred variables to optimise next."""

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import inline, jit

from .state import State


def working_set(state: State, kept: Array, size: int) -> tuple[Array, float]:
    """`kept`, filled up to `size` with the worst violators from both ends; and the violation.

    The most violating pair of each group is always in it, which is what makes SMO converge.
    """
    qp = state.qp
    variables = (state.active, qp.rows, state.outputs, state.scores, qp.group, len(qp.members))
    chosen = np.empty(size, np.intp)
    count, violation = _select(*variables, kept, chosen)
    return chosen[:count], violation


@inline
def _replace_least(keys: Array, items: Array, heap: int, key: float, item: int) -> None:
    """Row `heap` is a binary heap with its least key first."""
    at, size = 0, keys.shape[1]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += keys[heap, child + 1] < keys[heap, child]
        if keys[heap, child] >= key:
            break
        keys[heap, at], items[heap, at] = keys[heap, child], items[heap, child]
        at = child
    keys[heap, at], items[heap, at] = key, item


@jit
def _select(
    active: Array,
    rows: Array,
    outputs: Array,
    scores: Array,
    group: Array,
    groups: int,
    kept: Array,
    chosen: Array,
) -> tuple[int, float]:
    taken, size, count = np.zeros(len(rows), np.uint8), len(chosen), len(kept)
    for k in range(count):
        taken[kept[k]], chosen[k] = 1, kept[k]

    # For each group, one heap of the best variables to increase and one of the best to decrease.
    shape = (2 * groups, (size - count) // (2 * groups))
    keys, items = np.full(shape, -np.inf), np.empty(shape, np.intp)
    worst = np.full(2 * groups, -np.inf)
    for v in active:
        output, first = outputs[rows[v]], 2 * group[v]
        rise, fall = scores[v, 0] - output, scores[v, 1] + output
        if (rise <= keys[first, 0]) & (fall <= keys[first + 1, 0]):  # nearly always
            continue
        for heap, key in ((first, rise), (first + 1, fall)):
            worst[heap] = max(worst[heap], key)
            if key > keys[heap, 0] and not taken[v]:
                _replace_least(keys, items, heap, key, v)

    violation = 0.0
    for heap in range(2 * groups):
        violation = max(violation, worst[heap] + worst[heap ^ 1])
        for k in range(shape[1]):
            if keys[heap, k] > -np.inf and not taken[items[heap, k]]:
                taken[items[heap, k]], chosen[count] = 1, items[heap, k]
                count += 1
    return count, violation
