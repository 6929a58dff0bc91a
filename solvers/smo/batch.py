"""The two-level SMO with its outer loop compiled too, for many small QPs on one stored K.

Each QP is solved along a path of C. Dividing β by C turns that into a fixed box with p / C for p,
so a variable that is at a bound at one C starts exactly on it at the next.
"""

from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import inline, jit
from marginlab.kernels.compute.lanes import aligned_zeros
from marginlab.kernels.compute.threads import (
    check_cancelled,
    parallel_map,
    serial_blas,
    thread_count,
)
from marginlab.kernels.gram.operator import spans

from ..clock import Clock
from ..problems.batch import Batch
from .block import STEPS_PER_VARIABLE, Block, pair_steps
from .working_set import Heaps, select

WHOLE = 256  # variables up to which a QP is one block
FIRST_BLOCK, LARGEST_BLOCK = 32, 256  # variables in a working set of a larger one
STEP_LIMIT = 2000  # a variable, after which a QP is left unfinished
WORK_BETWEEN_CLOCK_CHECKS = 5e7  # kernel values that are read
THREADED_WORK = 3e5  # kernel values in all QPs, below which another thread would wake too late


# Of one QP at one C. `violation` is infinite until its work has ended. `total_step` is Σ|Δβ|, to
# which the rounding error of Kβ is proportional. There is a multiplier for each group.
RESULT = np.dtype(
    [("violation", float), ("multipliers", float, 2), ("steps", np.intp), ("total_step", float)]
)
# Where a thread has got to, so that it can return to Python and then go on as if it had not.
_CURSOR = np.dtype([(name, np.intp) for name in ("qp", "C", "size", "capacity", "ended")])


class _Paths(NamedTuple):
    beta: Array  # divided by C, with a row for each C
    applied: Array  # the β that `outputs` reflect, at the C that each QP has got to
    outputs: Array  # Kβ
    results: Array


class _Selection(NamedTuple):
    """Room for choosing working sets."""

    every: Array
    scores: Array
    heaps: Heaps


def minimise_batch(
    K: Array, batch: Batch, groups: int, Cs: Array, tol: float, max_iter: int | None, clock: Clock
) -> tuple[Array, Array]:
    """β and a `RESULT`, each with a row for each of the rising `Cs`.

    The batch is for C = 1, and its rows index K.
    """
    count, largest = len(batch.starts) - 1, max(batch.sizes.tolist())
    beta, results = np.zeros((len(Cs), len(batch.p))), np.zeros((len(Cs), count), RESULT)
    beta[0], results["violation"] = batch.start, np.inf
    paths = _Paths(beta, np.zeros(len(batch.p)), np.zeros(len(batch.p)), results)
    limit = STEP_LIMIT * max(largest, 128) if max_iter is None else int(max_iter)
    job = K, batch, groups, Cs, None if len(Cs) == 1 else Cs[:-1] / Cs[1:], tol, limit, paths

    def solve(share: slice) -> None:
        size, selection = min(largest, max(LARGEST_BLOCK, WHOLE)), None
        if largest > WHOLE:
            heaps = Heaps.empty(largest, groups, size)
            selection = _Selection(np.arange(largest), np.empty((largest, 2)), heaps)
        block, cursor = _empty_block(size), np.array([(share.start, 0, 0, FIRST_BLOCK, 0)], _CURSOR)
        room = block, np.empty(size, np.intp), np.empty(size, np.uintp), selection, cursor
        while cursor[0]["qp"] < share.stop and not clock.expired:
            check_cancelled()
            if _advance(*job, *room, share.stop):
                with serial_blas:
                    block.newton_steps(cursor[0]["size"])

    if count == 1 or len(Cs) * len(batch.p) * largest < THREADED_WORK:
        solve(slice(0, count))
    else:
        parallel_map(solve, spans(count, -(-count // (4 * thread_count()))))
    return beta * Cs[:, None], results


def _empty_block(size: int) -> Block:
    width = (size + 7) // 8 * 8 | 8  # whole vectors; an odd number, so that rows share no cache set
    rows = aligned_zeros((width + 11) * width, float).reshape(-1, width)
    return Block(rows[11:], rows[7], rows[8], rows[9], rows[10], np.zeros(width, np.intp), rows[:7])


@inline
def _update_outputs(K: Array, batch: Batch, paths: _Paths, q: int, c: int) -> int:
    """Bring Kβ up to date with β, and return how many variables had moved."""
    first, end, moved = np.uintp(batch.starts[q]), np.uintp(batch.starts[q + 1]), 0
    for v in range(first, end):
        step = paths.beta[c, v] - paths.applied[v]
        if step != 0:
            paths.applied[v], moved, row = paths.beta[c, v], moved + 1, batch.rows[v]
            paths.results[c, q]["total_step"] += abs(step)
            for u in range(first, end):
                paths.outputs[u] += step * K[row, np.uintp(batch.rows[u])]
    return moved


@inline
def _finish(batch: Batch, groups: int, C: float, paths: _Paths, q: int, result: Array) -> None:
    """Record what `DualQP` calls the violation and the multipliers."""
    result["violation"] = 0.0
    for group in range(groups):
        rise, fall, level, free = np.inf, -np.inf, 0.0, 0.0
        for v in range(batch.starts[q], batch.starts[q + 1]):
            g, beta, member = (
                C * paths.outputs[v] + batch.p[v],
                paths.applied[v],
                batch.group[v] == group,
            )
            up, down = member & (beta < batch.high[v]), member & (beta > batch.low[v])
            rise, fall = min(rise, g if up else np.inf), max(fall, g if down else -np.inf)
            level, free = level + g * (up & down), free + (up & down)
        result["violation"] = max(result["violation"], fall - rise)
        middle = rise if fall == -np.inf else fall if rise == np.inf else (rise + fall) / 2
        result["multipliers"][group] = -level / free if free else -middle


@inline
def _warm_start(batch: Batch, paths: _Paths, q: int, c: int, ratio: float) -> None:
    """β grows with C if some variables are at the bound, where they mostly stay."""
    for v in range(batch.starts[q], batch.starts[q + 1]):
        if abs(paths.applied[v]) == batch.high[v] - batch.low[v]:
            ratio = 1.0
    for v in range(batch.starts[q], batch.starts[q + 1]):
        paths.beta[c, v] = paths.applied[v] = ratio * paths.applied[v]
        paths.outputs[v] *= ratio
    paths.results[c, q]["total_step"] = ratio * paths.results[c - 1, q]["total_step"]


@inline
def _working_set(
    batch: Batch,
    C: float,
    paths: _Paths,
    block: Block,
    chosen: Array,
    selection: _Selection,
    at: Array,
) -> tuple[int, float]:
    """Fill `chosen` as the outer loop in `solver.py` would. Return its size, and the violation."""
    every, scores, heaps = selection
    first, end, free = batch.starts[at["qp"]], batch.starts[at["qp"] + 1], 0
    for k in range(at["size"]):
        chosen[free] = chosen[k]
        free += block.low[k] < block.beta[k] < block.high[k]
    if free > 0.4 * at["capacity"] and 2 * at["capacity"] <= len(chosen):
        at["capacity"] *= 2
    for v in range(first, end):
        beta, p = paths.applied[v], batch.p[v] / C
        scores[v - first, 0] = -p if beta < batch.high[v] else -np.inf
        scores[v - first, 1] = p if beta > batch.low[v] else -np.inf
    own, outputs = every[: end - first], paths.outputs[first:end]
    kept = min(free, at["capacity"] // 3)
    for k in range(kept):
        chosen[k] = chosen[free - kept + k]
    group = batch.group[first:end]
    return select(own, own, outputs, scores, group, heaps, chosen[: at["capacity"]], kept)


@inline
def _gather(
    K: Array, batch: Batch, first: int, chosen: Array, size: int, rows: Array, block: Block
) -> None:
    for k in range(size):
        v = first + chosen[k]
        block.low[k], block.high[k], block.group[k] = batch.low[v], batch.high[v], batch.group[v]
        rows[k] = batch.rows[v]
    for k in range(size):
        for m in range(size):
            block.K[k, m] = K[rows[k], rows[m]]


@jit
def _advance(
    K: Array,
    batch: Batch,
    groups: int,
    Cs: Array,
    ratios: Array | None,
    tol: float,
    limit: int,
    paths: _Paths,
    block: Block,
    chosen: Array,
    rows: Array,
    selection: _Selection | None,
    cursor: Array,
    last: int,
) -> bool:
    """Solve the QPs before `last`, for a while. True if it stopped at a block that needs Newton.

    Numba compiles no branch for an argument that is None, so one small fit waits for less.
    """
    at, work = cursor[0], 0.0
    while at["qp"] < last and work < WORK_BETWEEN_CLOCK_CHECKS:
        q, c = at["qp"], at["C"]
        first, count = batch.starts[q], batch.starts[q + 1] - batch.starts[q]
        for k in range(at["size"]):
            paths.beta[c, first + chosen[k]] = block.beta[k]
        work += count * (_update_outputs(K, batch, paths, q, c) + 1)

        size, goal = count, tol / Cs[c]
        if selection is not None:  # noqa: SIM102
            if count > WHOLE and not at["ended"]:
                size, violation = _working_set(batch, Cs[c], paths, block, chosen, selection, at)
                at["ended"], goal = not violation > goal, max(goal, violation / 10)
        if at["ended"]:
            _finish(batch, groups, Cs[c], paths, q, paths.results[c, q])
            at["ended"] = at["size"] = 0
            at["C"] = (c + 1) % len(Cs)
            if not at["C"]:
                at["qp"], at["capacity"] = q + 1, FIRST_BLOCK
            elif ratios is not None:
                _warm_start(batch, paths, q, c + 1, ratios[c])
            continue

        if count <= WHOLE:
            for k in range(size):
                chosen[k] = k
        if count > WHOLE or not (c or at["size"]):  # a whole QP's block serves every C
            _gather(K, batch, first, chosen, size, rows, block)
        for k in range(size):
            v = first + chosen[k]
            block.beta[k], block.gradient[k] = (
                paths.beta[c, v],
                paths.outputs[v] + batch.p[v] / Cs[c],
            )
        patience = STEPS_PER_VARIABLE * max(size, 128)
        taken = pair_steps(
            block, size, groups, goal, min(patience, limit - paths.results[c, q]["steps"])
        )
        paths.results[c, q]["steps"] += taken
        at["size"], at["ended"] = size, not taken or (count <= WHOLE and taken < patience)
        work += size * (size + 4 * taken)
        if taken == patience:
            return True
    return False
