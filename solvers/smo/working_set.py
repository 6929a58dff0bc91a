"""The outer level: which few hundred variables to optimise next."""

from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import inline, jit

from .state import State


class Heaps(NamedTuple):
    """For each group, a heap of the best variables to increase and one of the best to decrease."""

    keys: Array
    items: Array
    worst: Array  # the greatest key that each heap has been offered
    taken: Array  # which variables are in the working set

    @staticmethod
    def empty(variables: int, groups: int, size: int) -> "Heaps":
        shape = (2 * groups, size // (2 * groups))
        taken = np.zeros(variables, bool)
        return Heaps(np.empty(shape), np.empty(shape, np.intp), np.empty(2 * groups), taken)


def working_set(state: State, kept: Array, size: int) -> tuple[Array, float]:
    """`kept`, filled up to `size` with the worst violators from both ends; and the violation.

    The most violating pair of each group is always in it, which is what makes SMO converge.
    """
    qp, chosen = state.qp, np.empty(size, np.intp)
    chosen[: len(kept)], heaps = kept, Heaps.empty(len(qp.rows), len(qp.members), size)
    variables = state.active, qp.rows, state.outputs, state.scores, qp.group
    count, violation = select(*variables, heaps, chosen, len(kept))
    return chosen[:count], violation


@inline
def _replace_least(keys: Array, items: Array, heap: int, size: int, key: float, item: int) -> None:
    """Row `heap` is a binary heap with its least key first."""
    at = 0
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
def select(
    active: Array,
    rows: Array,
    outputs: Array,
    scores: Array,
    group: Array,
    heaps: Heaps,
    chosen: Array,
    count: int,
) -> tuple[int, float]:
    """Fill `chosen` after its first `count`. Return how many it then has, and the violation."""
    keys, items, worst, taken = heaps
    size = (len(chosen) - count) // len(keys)
    for k in range(count):
        taken[chosen[k]] = True
    for heap in range(len(keys)):
        worst[heap] = -np.inf
        for k in range(size):
            keys[heap, k] = -np.inf

    for v in active:
        output, first = outputs[rows[v]], 2 * group[v]
        rise, fall = scores[v, 0] - output, scores[v, 1] + output
        if (rise <= keys[first, 0]) & (fall <= keys[first + 1, 0]):  # nearly always
            continue
        for heap, key in ((first, rise), (first + 1, fall)):
            worst[heap] = max(worst[heap], key)
            if key > keys[heap, 0] and not taken[v]:
                _replace_least(keys, items, heap, size, key, v)

    violation = 0.0
    for heap in range(len(keys)):
        violation = max(violation, worst[heap] + worst[heap ^ 1])
        for k in range(size):
            if keys[heap, k] > -np.inf and not taken[items[heap, k]]:
                taken[items[heap, k]], chosen[count] = True, items[heap, k]
                count += 1
    for k in range(count):
        taken[chosen[k]] = False
    return count, violation
