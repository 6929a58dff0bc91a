"""The two-level SMO with its outer loop compiled too, for many small QPs that share their kernel.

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
from marginlab.kernels.gram.panel import Panel, PanelGram, sweep

from ..clock import Clock
from ..problems.batch import Batch
from .block import STEPS_PER_VARIABLE, Block, pair_steps
from .working_set import Heaps, select

WHOLE = 256  # variables up to which a QP is one block
FIRST_BLOCK = 32  # variables in a working set of a larger one, which may double up to WHOLE
STEP_LIMIT = 2000  # a variable, after which a QP is left unfinished
WORK_BETWEEN_CLOCK_CHECKS = 5e7  # kernel values that are read
THREADED_WORK = 3e5  # kernel values in all QPs, below which another thread would wake too late


# Of one QP at one C. `violation` is infinite until its work has ended. `total_step` is Σ|Δβ|, to
# which the rounding error of Kβ is proportional. There is a multiplier for each group.
RESULT = np.dtype(
    [
        ("violation", float),
        ("multipliers", float, 2),
        ("total_step", float),
        ("steps", np.intp),
        ("computed", np.intp),  # kernel values, unless they are stored
    ]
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
    gram: Array | PanelGram,
    batch: Batch,
    groups: int,
    Cs: Array,
    tol: float,
    max_iter: int | None,
    clock: Clock,
) -> tuple[Array, Array]:
    """β and a `RESULT`, each with a row for each of the rising `Cs`.

    The batch is for C = 1, and its rows index `gram`: a stored K, or an operator whose values
    compiled code can compute as it needs them.
    """
    count, largest = len(batch.starts) - 1, max(batch.sizes.tolist())
    beta, results = np.zeros((len(Cs), len(batch.p))), np.zeros((len(Cs), count), RESULT)
    beta[0], results["violation"] = batch.start, np.inf
    paths = _Paths(beta, np.zeros(len(batch.p)), np.zeros(len(batch.p)), results)
    limit = STEP_LIMIT * max(largest, 128) if max_iter is None else int(max_iter)
    job = batch, groups, Cs, None if len(Cs) == 1 else Cs[:-1] / Cs[1:], tol, limit, paths

    def solve(share: slice) -> None:
        size, selection = min(largest, WHOLE), None
        if largest > WHOLE:
            heaps = Heaps.empty(largest, groups, size)
            selection = _Selection(np.arange(largest), np.empty((largest, 2)), heaps)
        block, cursor = _empty_block(size), np.array([(share.start, 0, 0, FIRST_BLOCK, 0)], _CURSOR)
        room = (
            block,
            np.empty(size, np.intp),
            np.empty(largest + 3, np.intp),
            np.empty(largest + 3),
            selection,
            cursor,
        )
        values = (None, gram.panel()) if isinstance(gram, PanelGram) else (gram, None)
        while cursor[0]["qp"] < share.stop and not clock.expired:
            check_cancelled()
            if _advance(*values, *job, *room, share.stop):
                with serial_blas:
                    block.newton_steps(cursor[0]["size"])

    if count == 1 or len(Cs) * len(batch.p) * largest < THREADED_WORK:
        solve(slice(0, count))
    else:
        parallel_map(solve, spans(count, -(-count // (4 * thread_count()))))
    return beta * Cs[:, None], results


def _empty_block(size: int) -> Block:
    width = size + -size % 32 + 8  # whole vectors, and a bit so that rows share no cache set
    rows = aligned_zeros((width + 11) * width, float).reshape(-1, width)
    return Block(rows[11:], rows[7], rows[8], rows[9], rows[10], np.zeros(width, np.intp), rows[:7])


@inline
def _update_outputs(
    K: Array | None,
    panel: Panel | None,
    block: Block,
    batch: Batch,
    paths: _Paths,
    q: int,
    c: int,
    rows: Array,
    steps: Array,
) -> int:
    """Bring Kβ up to date with β, and return how many variables had moved."""
    first, end, moved, total = batch.starts[q], batch.starts[q + 1], 0, 0.0
    for v in range(first, end):
        rows[moved], steps[moved] = batch.rows[v], paths.beta[c, v] - paths.applied[v]
        paths.applied[v], total = paths.beta[c, v], total + abs(steps[moved])
        moved += steps[moved] != 0
    paths.results[c, q]["total_step"] += total
    paths.results[c, q]["computed"] += moved * (end - first)
    own, outputs = batch.rows[first:end], paths.outputs[first:end]
    if panel is not None:
        sweep(panel, own, rows[:moved], steps[:moved], outputs, block.K, np.intp(-1))
    if K is not None:
        _add_rows(K, own, rows, steps, moved, outputs)
    return moved


@inline
def _add_rows(K: Array, columns: Array, rows: Array, steps: Array, count: int, out: Array) -> None:
    """Four rows of K at a time, to wait for memory only once."""
    for k in range(count, count + 3):
        rows[k], steps[k] = rows[0], 0.0
    for k in range(0, count, 4):
        i, j, m, n = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        a, b, c, d = steps[k], steps[k + 1], steps[k + 2], steps[k + 3]
        for u in range(len(out)):
            at = np.uintp(columns[u])
            out[u] += (a * K[i, at] + b * K[j, at]) + (c * K[m, at] + d * K[n, at])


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
    slow = paths.results[at["C"], at["qp"]]["steps"] > 10 * at["capacity"]
    if slow and free > 0.4 * at["capacity"] and at["capacity"] < WHOLE:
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
    K: Array | None,
    panel: Panel | None,
    batch: Batch,
    first: int,
    chosen: Array,
    size: int,
    rows: Array,
    steps: Array,
    block: Block,
) -> None:
    for k in range(size):
        v = first + chosen[k]
        block.low[k], block.high[k], block.group[k] = batch.low[v], batch.high[v], batch.group[v]
        rows[k] = batch.rows[v]
    if panel is not None:
        sweep(panel, rows[:size], rows[:size], steps[:0], steps[:0], block.K, np.intp(-1))
    if K is not None:
        for k in range(size):
            for m in range(size):
                block.K[k, m] = K[rows[k], np.uintp(rows[m])]


@jit
def _advance(
    K: Array | None,
    panel: Panel | None,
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
    steps: Array,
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
        work += (
            count
            * (1 if panel is None else 8)
            * (_update_outputs(K, panel, block, batch, paths, q, c, rows, steps) + 1)
        )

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
            _gather(K, panel, batch, first, chosen, size, rows, steps, block)
            paths.results[c, q]["computed"] += size * size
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
