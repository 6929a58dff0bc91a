"""The outer level: which few hundred variables to optimise next."""

from typing import Any, NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import inline, jit

from .state import State

SMALLEST, FIRST, LARGEST = 256, 512, 2048  # variables in a working set
OFFSETS = 4096  # into the random factors, so that each round gives a variable another


class Heaps(NamedTuple):
    """For each group, a heap of the best variables to increase and one of the best to decrease."""

    keys: Array
    items: Array
    level: Array  # the rate of descent that is no violation: b for rising, and −b for falling
    worst: Array  # the greatest rate that each heap has been offered
    steepest: Array  # the variable that had it
    taken: Array  # which variables are in the working set

    @staticmethod
    def empty(variables: int, groups: int, size: int) -> "Heaps":
        keys, (level, worst) = (
            np.empty((2 * groups, size // (2 * groups))),
            np.zeros((2, 2 * groups)),
        )
        items, steepest = np.empty(keys.shape, np.intp), np.empty(2 * groups, np.intp)
        return Heaps(keys, items, level, worst, steepest, np.zeros(variables, bool))


class WorkingSets:
    """Each holds some free variables of the last, and is filled up with violators from both ends.

    The worst violators are mostly neighbours, and moving a few of them satisfies the rest. So each
    violation is multiplied by a random factor, which on noisy data saves up to 3 rounds in 4.
    The most violating pair of each group is always in the set, which is what makes SMO converge.
    """

    def __init__(self, state: State) -> None:
        variables, self.state, self.kept = len(state.beta), state, np.empty(0, np.intp)
        share = 2 if state.gram.costly else 4  # there a block's values cost no more than others
        self.largest = min(LARGEST, max(variables // share, SMALLEST))
        self.size = FIRST if self.largest >= FIRST else SMALLEST
        self.heaps = Heaps.empty(variables, len(state.qp.members), LARGEST)
        self.age = np.zeros(variables, np.int32)  # rounds in the working set
        self.random = np.random.default_rng(0)
        self.factors = (1 - self.random.random(variables + OFFSETS)) ** -0.5

    def choose(self) -> tuple[Array, float]:
        """Return the next working set, and the violation over the active variables."""
        state, qp, chosen = self.state, self.state.qp, np.empty(self.size, np.intp)
        chosen[: len(self.kept)] = self.kept
        variables = state.current, qp.rows, state.outputs, state.scores, qp.group
        factors = self.factors[self.random.integers(OFFSETS) :]
        count, violation = select(*variables, factors, self.heaps, chosen, len(self.kept))
        return np.sort(chosen[:count]), violation  # so that memory is read in order

    def violators(self) -> int:
        """Return how many active variables violate the KKT conditions at the last set's bias."""
        state, qp, active = self.state, self.state.qp, self.state.active
        rates = state.scores[active] + np.outer(state.outputs[qp.rows[active]], [-1, 1])
        return int((rates > self.heaps.level.reshape(-1, 2)[qp.group[active]]).any(axis=1).sum())

    def adapt(self, chosen: Array, moved: int) -> None:
        """Double the size if most of a solved set is free, and halve it if little of it moved."""
        state, qp, free = self.state, self.state.qp, np.empty(len(chosen), np.intp)
        variables = chosen, qp.rows, state.outputs, state.scores, qp.group
        free = free[: _read_solved(*variables, self.heaps.level, free)]
        if moved < 0.15 * self.size:
            self.size = max(self.size // 2, SMALLEST)
        elif len(free) > 0.55 * self.size and moved > 0.3 * self.size:
            self.size *= 2 if 2 * self.size <= self.largest else 1
        self.age[chosen] += 1  # the newest stay, so that all get their turn
        self.kept = free[self.age[free].argsort(kind="stable")[: int(0.55 * self.size)]]
        ages = self.age[self.kept]
        self.age[chosen], self.age[self.kept] = 0, ages


@jit
def _read_solved(
    chosen: Array,
    rows: Array,
    outputs: Array,
    scores: Array,
    group: Array,
    level: Array,
    free: Array,
) -> int:
    """Set `level` from the bias of a solved set. List its free variables, and return how many."""
    count = 0
    for k in range(len(level) // 2):
        rise = fall = -np.inf
        for v in chosen:
            if group[v] == k:
                rise = max(rise, scores[v, 0] - outputs[rows[v]])
                fall = max(fall, scores[v, 1] + outputs[rows[v]])
        if rise + fall > -np.inf:
            level[2 * k], level[2 * k + 1] = (rise - fall) / 2, (fall - rise) / 2
    for v in chosen:
        free[count] = v
        count += scores[v, 0] + scores[v, 1] > -np.inf
    return count


@inline
def _replace_least(keys: Array, items: Array, heap: int, size: int, key: float, item: int) -> None:
    """Replace the least key in row `heap`, which is a binary heap with that key first."""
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
    factors: Array | None,
    heaps: Heaps,
    chosen: Array,
    count: int,
) -> tuple[int, float]:
    """Fill `chosen` after its first `count`. Return how many it then has, and the violation."""
    keys, items, level, worst, steepest, taken = heaps
    size = (len(chosen) - count) // len(keys) - (factors is not None)
    for k in range(count):
        taken[chosen[k]] = True
    for heap in range(len(keys)):
        worst[heap] = -np.inf
        for k in range(size):
            keys[heap, k] = -np.inf

    for k in range(len(active)):
        v: Any = np.uintp(active[k])
        output, up = outputs[np.uintp(rows[v])], np.uintp(2 * group[v])
        down = up + np.uintp(1)
        rise_key = rise = scores[v, 0] - output
        fall_key = fall = scores[v, 1] + output
        wanted = False
        if factors is not None:
            rise_key, fall_key = (rise - level[up]) * factors[k], (fall - level[down]) * factors[k]
            wanted = (rise > worst[up]) | (fall > worst[down])
        if not (wanted | (rise_key > keys[up, 0]) | (fall_key > keys[down, 0])):  # nearly always
            continue
        for heap, rate, key in ((2 * group[v], rise, rise_key), (2 * group[v] + 1, fall, fall_key)):
            if rate > worst[heap]:
                worst[heap], steepest[heap] = rate, v
            if key > keys[heap, 0] and not taken[v]:
                _replace_least(keys, items, heap, size, key, active[k])

    violation = 0.0
    for heap in range(len(keys)):
        violation = max(violation, worst[heap] + worst[heap ^ 1])
        for k in range(size + 1):
            key, v = (keys[heap, k], items[heap, k]) if k < size else (worst[heap], steepest[heap])
            if key > -np.inf and not taken[np.uintp(v)]:
                taken[np.uintp(v)], chosen[count] = True, v
                count += 1
    for k in range(count):
        taken[chosen[k]] = False
    return count, violation
