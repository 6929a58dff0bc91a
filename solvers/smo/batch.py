"""The two-level SMO with its outer loop compiled too, for many small QPs on one stored K.

Each QP is solved along a path of C. Dividing β by C turns that into a fixed box with p / C for p,
so a variable that is at a bound at one C starts exactly on it at the next.
"""

from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import inline, jit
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

WHOLE = 512  # variables up to which a QP is one block, and the most in a working set
FIRST_BLOCK = 64
STEP_LIMIT = 2000  # a variable, after which a QP is left unfinished
WORK_BETWEEN_CLOCK_CHECKS = 5e7  # kernel values that are read
THREADED_WORK = 3e5  # kernel values in all QPs, below which another thread would wake too late


class Paths(NamedTuple):
    """A row for each C. `finished` says only that the work ended, not that it reached `tol`."""

    beta: Array  # divided by C
    outputs: Array  # Kβ
    applied: Array  # the β that `outputs` reflect, at the C that a QP has got to
    steps: Array
    total_step: Array  # Σ|Δβ|, to which the rounding error of `outputs` is proportional
    finished: Array


class _Selection(NamedTuple):
    """Room for choosing working sets."""

    every: Array
    scores: Array
    heaps: Heaps


# Where a thread has got to, so that it can return to Python and then go on as if it had not.
_CURSOR = np.dtype([(name, np.intp) for name in ("qp", "C", "size", "capacity", "ended")])


def minimise_batch(
    K: Array, batch: Batch, Cs: Array, tol: float, max_iter: int | None, clock: Clock
) -> Paths:
    """`Cs` rise. The batch is for C = 1, and its rows index K."""
    sizes, groups = batch.sizes, len(batch.members)
    per_variable, per_qp = (len(Cs), len(batch.p)), (len(Cs), len(sizes))
    counts = np.zeros(per_qp, np.intp), np.zeros(per_qp), np.zeros(per_qp, bool)
    paths = Paths(np.zeros(per_variable), np.zeros(per_variable), np.zeros(len(batch.p)), *counts)
    paths.beta[0], largest = batch.start, int(sizes.max())
    limit = STEP_LIMIT * max(largest, 128) if max_iter is None else max_iter

    def solve(share: slice) -> None:
        block, chosen = _empty_block(min(largest, WHOLE)), np.arange(min(largest, WHOLE))
        selection = None
        if largest > WHOLE:
            heaps = Heaps.empty(largest, groups, WHOLE)
            selection = _Selection(np.arange(largest), np.empty((largest, 2)), heaps)
        cursor = np.array([(share.start, 0, 0, FIRST_BLOCK, 0)], _CURSOR)
        job = K, batch, groups, Cs, None if len(Cs) == 1 else Cs[:-1] / Cs[1:], tol, limit
        slow = False
        while slow or (cursor[0]["qp"] < share.stop and not clock.expired):
            check_cancelled()
            if slow:
                block.newton_steps(cursor[0]["size"])
            slow = _advance(*job, paths, block, chosen, selection, cursor, share.stop)
            slow = slow and not clock.expired

    threaded = len(sizes) > 1 and len(Cs) * (sizes @ sizes) > THREADED_WORK
    with serial_blas:
        shares = 4 * thread_count() if threaded else 1
        parallel_map(solve, spans(len(sizes), -(-len(sizes) // shares)))
    return paths


def _empty_block(size: int) -> Block:
    width = (size + 7) // 8 * 8 | 8  # whole vectors; an odd number, so that rows share no cache set
    variables = *np.zeros((4, width)), np.zeros(width, np.intp)
    return Block(np.zeros((width, width)), *variables, np.zeros((7, width)))


@inline
def _update_outputs(K: Array, batch: Batch, paths: Paths, q: int, c: int) -> int:
    """Bring Kβ up to date with β, and return how many variables had moved."""
    first, end, moved = batch.starts[q], batch.starts[q + 1], 0
    for v in range(first, end):
        step = paths.beta[c, v] - paths.applied[v]
        if step != 0:
            paths.applied[v], moved, row = paths.beta[c, v], moved + 1, batch.rows[v]
            paths.total_step[c, q] += abs(step)
            for u in range(np.uintp(first), np.uintp(end)):
                paths.outputs[c, u] += step * K[row, np.uintp(batch.rows[u])]
    return moved


@inline
def _warm_start(batch: Batch, paths: Paths, q: int, c: int, ratio: float) -> None:
    """β grows with C if some variables are at the bound, where they mostly stay."""
    for v in range(batch.starts[q], batch.starts[q + 1]):
        if abs(paths.applied[v]) == batch.high[v] - batch.low[v]:
            ratio = 1.0
    for v in range(batch.starts[q], batch.starts[q + 1]):
        paths.beta[c, v] = paths.applied[v] = ratio * paths.applied[v]
        paths.outputs[c, v] = ratio * paths.outputs[c - 1, v]
    paths.total_step[c, q] = ratio * paths.total_step[c - 1, q]


@inline
def _working_set(
    batch: Batch,
    C: float,
    paths: Paths,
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
    if free > 0.4 * at["capacity"] and 2 * at["capacity"] <= WHOLE:
        at["capacity"] *= 2
    for v in range(first, end):
        beta, p = paths.applied[v], batch.p[v] / C
        scores[v - first, 0] = -p if beta < batch.high[v] else -np.inf
        scores[v - first, 1] = p if beta > batch.low[v] else -np.inf
    own, outputs = every[: end - first], paths.outputs[at["C"], first:end]
    kept = min(free, at["capacity"] // 3)
    for k in range(kept):
        chosen[k] = chosen[free - kept + k]
    group = batch.group[first:end]
    return select(own, own, outputs, scores, group, heaps, chosen[: at["capacity"]], kept)


@inline
def _gather(K: Array, batch: Batch, first: int, chosen: Array, size: int, block: Block) -> None:
    for k in range(size):
        v = first + chosen[k]
        block.low[k], block.high[k], block.group[k] = batch.low[v], batch.high[v], batch.group[v]
        row = batch.rows[v]
        for m in range(size):
            block.K[k, m] = K[row, np.uintp(batch.rows[np.uintp(first + chosen[m])])]


@jit
def _advance(
    K: Array,
    batch: Batch,
    groups: int,
    Cs: Array,
    ratios: Array | None,
    tol: float,
    limit: int,
    paths: Paths,
    block: Block,
    chosen: Array,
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
            paths.finished[c, q], at["ended"], at["size"] = True, 0, 0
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
            _gather(K, batch, first, chosen, size, block)
        for k in range(size):
            v = first + chosen[k]
            block.beta[k], block.gradient[k] = (
                paths.beta[c, v],
                paths.outputs[c, v] + batch.p[v] / Cs[c],
            )
        patience = STEPS_PER_VARIABLE * max(size, 128)
        taken = pair_steps(block, size, groups, goal, min(patience, limit - paths.steps[c, q]))
        paths.steps[c, q] += taken
        at["size"], at["ended"] = size, not taken or (count <= WHOLE and taken < patience)
        work += size * (size + 4 * taken)
        if taken == patience:
            return True
    return False
