"""The inner level: second-order SMO on one working set, whose kernel block stays in cache."""

from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import inline, jit
from marginlab.kernels.compute.lanes import (
    NARROW,
    WIDE,
    Lanes,
    full_like,
    largest,
    load,
    maximum,
    smallest,
    store,
    where_less,
)
from marginlab.kernels.gram.operator import checked

from ..linalg.newton import newton_steps
from .state import State

STEPS_PER_VARIABLE = 8  # pair steps a variable, after which Newton steps are tried
ATTEMPTS = 10  # rounds of pair steps and Newton steps, before a block is given back unfinished


def solve_block(state: State, chosen: Array, goal: float, budget: int) -> tuple[Array, int, bool]:
    """New values for the chosen variables, the pair steps taken, and whether `goal` was reached."""
    qp, size = state.qp, len(chosen)
    rows = np.zeros(size + -size % (WIDE // np.dtype(state.gram.dtype).itemsize), np.intp)
    rows[:size] = qp.rows[chosen]  # padded to whole vectors
    K = checked(state.gram.block(rows, rows), (len(rows),) * 2, "block", state.gram.dtype)
    K = np.ascontiguousarray(K)
    g, beta = state.gradient(chosen), state.beta[chosen]
    low, high, group = qp.low[chosen], qp.high[chosen], qp.group[chosen]
    steps, step_limit = 0, STEPS_PER_VARIABLE * max(size, 128)
    for _ in range(ATTEMPTS):
        limit = min(step_limit, budget - steps)
        taken = _pair_steps(K, g, beta, low, high, group, len(qp.members), goal, limit)
        steps += taken
        if taken < step_limit:
            return beta, steps, True
        if state.exact and len(free := np.flatnonzero((beta > low) & (beta < high))) > 2:
            lines, before = K[free, :size], beta[free]
            part = (g[free], before, low[free], high[free], group[free])
            beta[free] = newton_steps(np.ascontiguousarray(lines[:, free]), *part)
            g += (beta[free] - before) @ lines
        if qp.unbounded(beta):
            break
    return beta, steps, False


@inline
def _argmax(values: Lanes, places: Lanes) -> tuple[Any, float]:
    """Each lane has tracked its own best value and where it was; this finishes across lanes."""
    best = largest(values)
    return np.intp(smallest(where_less(values, best, np.inf, places))), best


@inline
def _update_and_select_first(
    K: Array, g: Array, index: Array, mask: Array, at: int, i: int, j: int, step: float
) -> tuple[int, float]:
    """Apply the last step to the gradient; return the argmax of −g among those that can rise."""
    n, best = len(g), full_like(load(g, 0), -np.inf)
    places = full_like(best, 0.0)
    for k in range(0, n, NARROW // g.itemsize):
        moved = load(g, k) + step * (load(K, i * n + k) - load(K, j * n + k))
        store(g, k, moved)
        score = load(mask, at + k) - moved
        best, places = maximum(score, best), where_less(best, score, load(index, k), places)
    return _argmax(best, places)


@inline
def _select_second(
    K: Array,
    diagonal: Array,
    g: Array,
    index: Array,
    mask: Array,
    at: int,
    i: int,
    least_curvature: float,
) -> tuple[int, float]:
    """The j with the largest second-order gain (Fan, Chen and Lin, 2005), and the violation."""
    n, zero = len(g), full_like(load(g, 0), 0.0)
    best, places, steepest, own_g, own_k = zero, zero, zero, g[i], diagonal[i]
    for k in range(0, n, NARROW // g.itemsize):
        slope = maximum(load(g, k) + load(mask, at + k) - own_g, zero)
        curvature = maximum(load(diagonal, k) + own_k - 2 * load(K, i * n + k), least_curvature)
        gain, steepest = slope * slope / curvature, maximum(slope, steepest)
        best, places = maximum(gain, best), where_less(best, gain, load(index, k), places)
    return _argmax(best, places)[0], largest(steepest)


@inline
def _mask_bounds(mask: Any, k: int, beta: Array, low: Array, high: Array, group: Array) -> None:
    """Adding −∞ keeps a variable at a bound out of a loop, where a branch would not vectorise."""
    mask[group[k], 0, k] = 0.0 if beta[k] < high[k] else -np.inf
    mask[group[k], 1, k] = 0.0 if beta[k] > low[k] else -np.inf


@jit
def _pair_steps(
    K: Array,
    gradient: Array,
    beta: Array,
    low: Array,
    high: Array,
    group: Array,
    groups: int,
    goal: float,
    limit: int,
) -> int:
    """Update `beta` and `gradient` until the violation is below `goal`; return the steps taken."""
    n, level = len(K), np.zeros(2)
    g, diagonal, index = np.zeros(n, K.dtype), np.ones(n, K.dtype), np.zeros(n, K.dtype)
    mask = np.empty((groups, 2, n), K.dtype)
    mask[:] = -np.inf
    for k in range(len(beta)):  # float32 keeps its digits if g is measured from a free variable's
        if level[group[k]] == 0 or low[k] < beta[k] < high[k]:
            level[group[k]] = gradient[k]
    for k in range(len(beta)):
        g[k], diagonal[k], index[k] = gradient[k] - level[group[k]], K[k, k], k
        _mask_bounds(mask, k, beta, low, high, group)

    resolution, least = 4 * np.finfo(K.dtype).eps, np.sqrt(np.finfo(K.dtype).tiny)
    steps, finished, turn, i, j, step = 0, 0, 0, 0, 0, 0.0
    while finished < groups:
        turn = groups - 1 - turn  # a pair is within one group, so two groups take turns
        i, score = _update_and_select_first(K, g, index, mask, 2 * turn * n, i, j, step)
        if steps == limit:
            break
        least_curvature = resolution * abs(diagonal[i]) + least
        j, violation = _select_second(
            K, diagonal, g, index, mask, (2 * turn + 1) * n, i, least_curvature
        )
        if score == -np.inf or not violation > goal or not g[j] + mask[turn, 1, j] > g[i]:
            finished, step = finished + 1, 0.0
            continue
        curvature = max(np.float64(diagonal[i]) + diagonal[j] - 2.0 * K[i, j], least_curvature)
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        step = min((g[j] - g[i]) / curvature, room_i, room_j)
        rounding = 1e-13 * max(step, abs(beta[i]), abs(beta[j]))
        beta[i] = high[i] if room_i - step <= rounding else beta[i] + step
        beta[j] = low[j] if room_j - step <= rounding else beta[j] - step
        _mask_bounds(mask, i, beta, low, high, group)
        _mask_bounds(mask, j, beta, low, high, group)
        steps, finished = steps + 1, 0
    for k in range(len(beta)):
        gradient[k] = g[k] + level[group[k]]
    return steps
