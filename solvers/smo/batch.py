"""The two-level SMO with its outer loop compiled too, for many small QPs that share their kernel.

Each QP is solved along a path of C. Dividing β by C turns that into a fixed box with p / C for p,
so a variable that is at a bound at one C starts exactly on it at the next.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import inline, jit
from marginlab.kernels.compute.lanes import item_size
from marginlab.kernels.compute.threads import (
    check_cancelled,
    parallel_map,
    serial_blas,
    thread_count,
)
from marginlab.kernels.compute.work import count as count_flops
from marginlab.kernels.gram.operator import spans
from marginlab.kernels.gram.panel import PanelGram
from marginlab.kernels.gram.rows import RowSource, set_items

from ..clock import Clock
from ..problems.batch import Batch
from ..progress import Progress
from .batch_state import RESULT, Paths, Workspace, fill_block, record, update_outputs, warm_start
from .block import STEP_FLOPS, STEPS_PER_VARIABLE, pair_steps
from .working_set import Heaps, select

WHOLE = 256  # variables up to which a QP is one block
STEPS_TO_GROW = 30  # for each variable of the working set
FIRST_BLOCK = 32  # variables in a working set of a larger one, which may double up to WHOLE
STEP_LIMIT = 2000  # a variable, after which a QP is left unfinished
WORK_BETWEEN_CLOCK_CHECKS = 2e7  # kernel values
THREADED_WORK = 3e5  # kernel values in all QPs, below which another thread would wake too late


# Where a thread has got to, so that it can return to Python and then go on as if it had not.
_CURSOR = np.dtype([(name, np.intp) for name in ("qp", "C", "size", "capacity", "ended", "flops")])


class _Selection(NamedTuple):
    """Room for choosing working sets."""

    every: Array
    scores: Array
    heaps: Heaps


class Limits(NamedTuple):
    """What ends a batch early, and what is told of its progress along with a QP's variables."""

    max_iter: int | None
    clock: Clock
    report: Callable[[slice, Progress], None] | None = None


def minimise_batch(
    gram: Array | PanelGram, batch: Batch, Cs: Array, tol: float, limits: Limits
) -> tuple[Array, Array, Array]:
    """Return β / C and a `RESULT`, each with a row for each of the rising `Cs`; and the last Kβ.

    The batch is for C = 1, and its rows index `gram`: a stored K, or an operator whose rows
    compiled code can compute as it needs them. Then each QP is one block, whatever its size.
    """
    (max_iter, clock, report), groups = limits, batch.groups
    count, largest = len(batch.starts) - 1, max(batch.sizes.tolist())
    beta, results = np.zeros((len(Cs), len(batch.p))), np.zeros((len(Cs), count), RESULT)
    beta[0], results["violation"] = batch.start, np.inf
    paths = Paths(beta, np.zeros(len(batch.p)), np.zeros(len(batch.p)), results)
    limit = STEP_LIMIT * max(largest, 128) if max_iter is None else int(max_iter)
    pause = 1.0 if report and count == 1 else WORK_BETWEEN_CLOCK_CHECKS  # it changes no result
    K, diagonal = None if isinstance(gram, PanelGram) else gram, gram.diagonal()
    ratios = None if K is None and len(Cs) == 1 else Cs[:-1] / Cs[1:]
    job = batch, groups, Cs, ratios, tol, limit, pause, paths

    computed: list[int] = []

    def solve(share: slice) -> None:
        size, selection = largest if K is None else min(largest, WHOLE), None
        source = gram.room_for_rows(size, gram.float_rows) if isinstance(gram, PanelGram) else None
        space = Workspace.empty(size, largest, source)
        if largest > size:
            heaps = Heaps.empty(largest, groups, WHOLE)
            selection = _Selection(np.arange(largest), np.empty((largest, 2)), heaps)
        cursor = np.array([(share.start, 0, 0, FIRST_BLOCK, 0, 0)], _CURSOR)
        while cursor[0]["qp"] < share.stop and not clock.expired:
            check_cancelled()
            q = cursor[0]["qp"]
            if _advance(K, source, diagonal, *job, space, selection, cursor, share.stop):
                stuck, c, size, *_ = cursor[0].tolist()
                affordable = np.cbrt(2 * results["steps"][c, stuck] * size)  # their cost is cubic
                with serial_blas:
                    space.block.newton_steps(size, max(affordable, WHOLE))
            if report:
                report(*_progress(batch, Cs, paths, space, cursor[0], q))
        count_flops(int(cursor[0]["flops"]))
        computed.append(source.evaluations if source else 0)

    if count == 1 or len(Cs) * len(batch.p) * largest < THREADED_WORK:
        solve(slice(0, count))
    else:
        parallel_map(solve, spans(count, -(-count // (4 * thread_count()))))
    if isinstance(gram, PanelGram):
        gram.tally[0] += sum(computed)
    return beta, results, paths.outputs * Cs[-1]


def _progress(
    batch: Batch, Cs: Array, paths: Paths, space: Workspace, at: Array, q: int
) -> tuple[slice, Progress]:
    """Return the variables and the progress of QP q, which the cursor is at or has passed."""
    own = slice(batch.starts[q], batch.starts[q + 1])
    c, size = (at["C"], at["size"]) if at["qp"] == q else (len(Cs) - 1, 0)
    beta, gradient = paths.beta[c, own].copy(), Cs[c] * paths.outputs[own] + batch.p[own]
    beta[space.chosen[:size]] = space.block.beta[:size]
    alone = Batch(np.array([0, len(beta)]), *(array[own] for array in batch[1:]))
    violation = float(alone.violation(paths.applied[own], gradient)[0])
    return own, Progress(int(paths.results["steps"][c, q]), violation, Cs[c] * beta)


@inline
def _working_set(
    batch: Batch,
    C: float,
    paths: Paths,
    space: Workspace,
    selection: _Selection,
    at: Array,
    grow: bool,
) -> tuple[int, float]:
    """Fill `chosen` as the outer loop in `rounds.py` would. Return its size, and the violation."""
    (block, chosen, _, _), (every, scores, heaps) = space, selection
    first, end, free = batch.starts[at["qp"]], batch.starts[at["qp"] + 1], 0
    for k in range(at["size"] or end - first):  # the last block, or all at a new C
        v = first + (chosen[k] if at["size"] else k)
        beta, p = paths.applied[v], batch.p[v] * (1 / C)
        scores[v - first, 0] = -p if beta < batch.high[v] else -np.inf
        scores[v - first, 1] = p if beta > batch.low[v] else -np.inf
    for k in range(at["size"]):
        chosen[free] = chosen[k]
        free += block.low[k] < block.beta[k] < block.high[k]
    if grow and free > 0.7 * at["capacity"] and at["capacity"] < WHOLE:
        at["capacity"] *= 2
    own, outputs = every[: end - first], paths.outputs[first:end]
    kept = min(free, 2 * at["capacity"] // 3)
    for k in range(kept):
        chosen[k] = chosen[free - kept + k]
    group = batch.group[first:end]
    return select(own, own, outputs, scores, group, None, heaps, chosen[: at["capacity"]], kept)


@jit
def _advance(
    K: Array | None,
    source: RowSource | None,
    diagonal: Array,
    batch: Batch,
    groups: int,
    Cs: Array,
    ratios: Array | None,
    tol: float,
    limit: int,
    pause: float,
    paths: Paths,
    space: Workspace,
    selection: _Selection | None,
    cursor: Array,
    last: int,
) -> bool:
    """Solve the QPs before `last`, for a while. True if it stopped at a block that needs Newton.

    A first small fit has None for `ratios` and `selection`, which spares compiling their branches.
    """
    at, block, chosen, work = cursor[0], space.block, space.chosen, 0
    rough = item_size(block.K) == 4  # one run of pair steps, for float64 to finish
    while at["qp"] < last and work < pause:
        q, c = at["qp"], at["C"]
        first, count, result = (
            batch.starts[q],
            batch.starts[q + 1] - batch.starts[q],
            paths.results[c, q],
        )
        for k in range(at["size"]):
            paths.beta[c, first + chosen[k]] = block.beta[k]
        whole, fresh = selection is None or count <= WHOLE, not (c or at["size"])
        if source is not None:  # noqa: SIM102
            if fresh:
                set_items(source, batch.rows[first : first + count])
        read = update_outputs(K, source, batch, paths, q, c, at["size"], space)
        work += count + read
        at["flops"] += 4 * count + 2 * read

        size, goal = count, tol / Cs[c]
        if selection is not None:  # noqa: SIM102
            if not whole and not at["ended"]:
                grow = result["steps"] > STEPS_TO_GROW * at["capacity"]
                size, violation = _working_set(batch, Cs[c], paths, space, selection, at, grow)
                at["ended"], goal = not violation > goal, max(goal, violation / 100)
        if at["ended"]:
            record(batch, groups, Cs[c], paths, q, result)
            at["C"], at["ended"], at["size"] = (c + 1) % len(Cs), 0, 0
            if not at["C"]:
                at["qp"], at["capacity"] = q + 1, FIRST_BLOCK
            elif ratios is not None:
                warm_start(batch, paths, q, c + 1, ratios[c])
            continue

        for k in range(size):
            chosen[k] = k if whole else chosen[k]
            block.beta[k] = paths.beta[c, first + chosen[k]]
            block.gradient[k] = (
                paths.outputs[first + chosen[k]] + batch.p[first + chosen[k]] / Cs[c]
            )
        if fresh or not whole:  # a whole QP's block serves every C
            fill_block(K, diagonal, batch, first, size, space)
        patience = STEPS_PER_VARIABLE * max(size, 128)
        taken = pair_steps(
            block, source, size, groups, goal, min(patience, limit - result["steps"])
        )
        result["steps"] += taken
        at["flops"] += STEP_FLOPS * size * taken
        at["size"], at["ended"] = size, not taken or (whole and taken < patience) or rough
        work += size * (size + 4 * taken)
        if taken == patience and not rough:
            return True
    return False
