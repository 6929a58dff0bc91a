"""The inner level: second-order SMO on one working set, whose kernel block stays in cache."""

import math
from typing import Any, NamedTuple

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array, read_only
from marginlab.kernels.compute.jit import inline, jit
from marginlab.kernels.compute.lanes import (
    NARROW,
    WIDE,
    Lanes,
    aligned,
    full_like,
    item_size,
    largest,
    load,
    maximum,
    smallest,
    store,
    where_less,
)
from marginlab.kernels.compute.work import count
from marginlab.kernels.gram.cache import sum_lines
from marginlab.kernels.gram.operator import checked
from marginlab.kernels.gram.rows import RowSource, kernel_row

from ..linalg.newton import newton_steps
from .state import State
from .working_set import LARGEST

WHOLE_BLOCK_COST = 1.2e8  # multiply-adds for which one block over all active variables is worth it
STEPS_PER_VARIABLE = 8  # pair steps a variable, after which Newton steps are tried
STEP_FLOPS = 14  # for each variable of a block, in one pair step
RELAXATION = 1.3  # later steps go this far times the way to their minimum, which saves a sixth
ATTEMPTS = 10  # rounds of pair steps and Newton steps, before a block is given back unfinished

# The rows of `Block.scratch`. The gradient is START + CHANGE. RISE and FALL have a row for each
# group: ∓START where a variable can move that way, or −∞, since a branch would not vectorise.
CHANGE, START, DIAGONAL, INDEX, RISE, FALL, SCRATCH_ROWS = 0, 1, 2, 3, 4, 6, 8
# For float32 and float64: the least curvature that is trusted, relative to k(x, x) and absolute.
RESOLUTION = tuple(4 * float(np.finfo(kind).eps) for kind in (np.float32, np.float64))
LEAST = tuple(float(np.finfo(kind).tiny) ** 0.5 for kind in (np.float32, np.float64))


class Block(NamedTuple):
    """A working set's QP, in the first entries of arrays that are padded to whole vectors."""

    K: Array
    gradient: Array
    beta: Array
    low: Array
    high: Array
    group: Array
    diagonal: Array
    scratch: Array  # rows like K's, for `pair_steps`
    line_of: Array  # each variable's line of K, which a `RowSource` gives it when it first moves

    def newton_steps(self, size: int, most: float = math.inf) -> None:
        """Minimise over the free variables, if at most `most`, where pair steps converge slowly."""
        g, beta, low, high, group = (array[:size] for array in self[1:6])
        if 2 < len(free := np.flatnonzero((beta > low) & (beta < high))) <= most:
            lines, before = self.K[self.line_of[free], :size], beta[free]
            part = (g[free], before, low[free], high[free], group[free])
            beta[free] = newton_steps(np.ascontiguousarray(lines[:, free]), *part)
            g += (beta[free] - before) @ lines


def whole_block(gram: Gram) -> int:
    """Return the most variables that are better solved as one block than by working sets."""
    return whole_block_at(gram.cost)


def whole_block_at(cost: float) -> int:
    return min(int(math.sqrt(WHOLE_BLOCK_COST / cost)), LARGEST)


class Solved(NamedTuple):
    values: Array
    added: Array  # to the variables' outputs, by their move
    steps: int
    reached: bool  # the goal


def solve_block(state: State, chosen: Array, goal: float, budget: int) -> Solved:
    """Minimise over the chosen variables to a violation of `goal`, in at most `budget` steps."""
    qp, size, rows = state.qp, len(chosen), state.qp.rows[chosen]
    source = state.gram.row_source(rows)
    K, line_of = (source.K, source.line_of) if source else _all_lines(state.gram, rows)
    variables = state.beta[chosen], qp.low[chosen], qp.high[chosen], qp.group[chosen]
    scratch = aligned(SCRATCH_ROWS * K.shape[1], K.dtype).reshape(SCRATCH_ROWS, -1)
    diagonal = qp.diagonal[rows] if source else K.diagonal().astype(float)
    block = Block(K, state.gradient(chosen), *variables, diagonal, scratch, line_of)
    steps, step_limit = 0, STEPS_PER_VARIABLE * max(size, 128)
    for _ in range(ATTEMPTS):
        limit = min(step_limit, budget - steps)
        taken = _pair_steps(block, source, size, len(qp.members), goal, limit)
        steps += taken
        if taken < step_limit:
            break
        if state.exact:
            block.newton_steps(size)
        if qp.unbounded(block.beta):
            break
    count(STEP_FLOPS * size * steps)
    if source:
        state.gram.tally[0] += source.evaluations
    change, added = block.beta - state.beta[chosen], np.zeros(size)
    moved = change.nonzero()[0]  # the steps' own sum has rounding errors that have no good bound
    sum_lines(read_only(K), line_of[moved], change[moved], 0, None, added)
    return Solved(block.beta, added, steps, taken < step_limit)


def _all_lines(gram: Gram, rows: Array) -> tuple[Array, Array]:
    """Return K, padded to whole vectors."""
    padded = np.zeros(len(rows) + -len(rows) % (WIDE // np.dtype(gram.dtype).itemsize), np.intp)
    padded[: len(rows)] = rows
    K = checked(gram.block(padded, padded), (len(padded),) * 2, "block", gram.dtype)
    return np.ascontiguousarray(K), np.arange(len(rows))


@inline
def _argmax(values: Lanes, places: Lanes) -> tuple[Any, float]:
    """Return the best place and value across the lanes, each of which has tracked its own."""
    best = largest(values)
    return np.intp(smallest(where_less(values, best, np.inf, places))), best


@inline
def _update_and_select_first(
    K: Array, scratch: Array, size: int, turn: int, i: int, j: int, step: float
) -> tuple[int, float]:
    """Apply the last step, from lines i and j; return the argmax of −g over those that can rise."""
    n, best = K.shape[1], full_like(load(K, 0), -np.inf)
    places, index = full_like(best, 0.0), load(scratch, INDEX * n)
    for k in range(0, size, NARROW // item_size(K)):
        change = load(scratch, CHANGE * n + k) + step * (load(K, i * n + k) - load(K, j * n + k))
        store(scratch, CHANGE * n + k, change)
        score = load(scratch, (RISE + turn) * n + k) - change
        best, places = maximum(score, best), where_less(best, score, index, places)
        index = index + NARROW // item_size(K)
    return _argmax(best, places)


@inline
def _select_second(
    K: Array, scratch: Array, size: int, turn: int, i: int, line_i: int, least_curvature: float
) -> tuple[int, float]:
    """Return the j of largest second-order gain (Fan, Chen and Lin, 2005), and the violation."""
    n, zero, index = K.shape[1], full_like(load(K, 0), 0.0), load(scratch, INDEX * K.shape[1])
    best, places, steepest = zero, zero, zero
    own_g, own_k = scratch[START, i] + scratch[CHANGE, i], scratch[DIAGONAL, i]
    for k in range(0, size, NARROW // item_size(K)):
        g = load(scratch, CHANGE * n + k) + load(scratch, (FALL + turn) * n + k)
        slope = maximum(g - own_g, zero)
        curvature = load(scratch, DIAGONAL * n + k) + own_k - 2 * load(K, line_i * n + k)
        gain = slope * slope / maximum(curvature, least_curvature)
        best, places = maximum(gain, best), where_less(best, gain, index, places)
        steepest, index = maximum(slope, steepest), index + NARROW // item_size(K)
    return _argmax(best, places)[0], largest(steepest)


@inline
def _move(block: Block, k: int, value: float) -> None:
    block.beta[k], start = value, block.scratch[START, k]
    block.scratch[RISE + block.group[k], k] = -start if value < block.high[k] else -np.inf
    block.scratch[FALL + block.group[k], k] = start if value > block.low[k] else -np.inf


@inline
def _fill_scratch(block: Block, size: int) -> None:
    _, gradient, beta, low, high, group, diagonal, scratch, _ = block
    level = other_level = 0.0  # float32 keeps its digits if g is measured from a free variable's
    for k in range(size):
        free = low[k] < beta[k] < high[k]
        if group[k]:
            other_level = gradient[k] if free or other_level == 0 else other_level
        else:
            level = gradient[k] if free or level == 0 else level
    for row in range(SCRATCH_ROWS):
        for k in range(size + -size % (NARROW // item_size(scratch))):
            scratch[row, k] = k if row == INDEX else 0.0 if row < RISE else -np.inf
    for k in range(size):
        scratch[START, k] = gradient[k] - (other_level if group[k] else level)
        scratch[DIAGONAL, k] = diagonal[k]
        _move(block, k, beta[k])


@inline
def pair_steps(
    block: Block, source: RowSource | None, size: int, groups: int, goal: float, limit: int
) -> int:
    """Update `beta` and `gradient` until the violation is below `goal`; return the steps taken."""
    K, gradient, beta, low, high, _, _, scratch, _ = block
    _fill_scratch(block, size)
    resolution, least = RESOLUTION[item_size(K) // 8], LEAST[item_size(K) // 8]
    zero: Any = np.intp(0)  # for a literal 0, Numba would compile each helper a second time
    steps = finished = turn = line_i = line_j = zero
    step = 0.0
    while finished < groups:
        turn = groups - 1 - turn  # a pair is within one group, so two groups take turns
        i, score = _update_and_select_first(K, scratch, size, turn, line_i, line_j, step)
        if steps == limit:
            break
        line_i, own = kernel_row(source, i), np.float64(scratch[DIAGONAL, i])
        least_curvature = resolution * abs(own) + least
        j, violation = _select_second(K, scratch, size, turn, i, line_i, least_curvature)
        slope = scratch[CHANGE, j] + scratch[FALL + turn, j] + score
        noise = 2 * resolution * abs(scratch[CHANGE, i])
        if score == -np.inf or not violation > max(goal, noise) or not slope > 0:
            finished, step = finished + 1, 0.0
            continue
        line_j = kernel_row(source, j)
        curvature = max(own + scratch[DIAGONAL, j] - 2.0 * K[line_i, j], least_curvature)
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        relaxation = RELAXATION if steps > size // 2 + 32 else 1.0
        step = min(relaxation * slope / curvature, room_i, room_j)
        rounding = 1e-13 * max(step, abs(beta[i]), abs(beta[j]))
        _move(block, i, high[i] if room_i - step <= rounding else beta[i] + step)
        _move(block, j, low[j] if room_j - step <= rounding else beta[j] - step)
        steps, finished = steps + 1, 0
    for k in range(size):
        if steps == limit and low[k] < beta[k] < high[k]:
            kernel_row(source, k)  # for Newton steps
        gradient[k] += scratch[CHANGE, k]
    return steps


@jit
def _pair_steps(
    block: Block, source: RowSource | None, size: int, groups: int, goal: float, limit: int
) -> int:
    """Call `pair_steps` from Python. Compiled callers need not wait for this to be built."""
    return pair_steps(block, source, size, groups, goal, limit)
