"""What `state.py` is to one large QP, for a batch of small ones: β, Kβ, and keeping them in step.

Kernel values come from a stored `K`, or are computed by a `source`. One of the two is None, and
Numba compiles no branch for an argument that is None.
"""

from typing import Any, NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import inline
from marginlab.kernels.gram.cache import add_lines
from marginlab.kernels.gram.rows import RowSource, kernel_row, padded_lines

from ..problems.batch import Batch, grows_with_c
from .block import SCRATCH_ROWS, Block

# Of one QP at one C. `violation` is infinite until its work has ended. `total_step` is Σ|Δβ|, to
# which the rounding error of Kβ is proportional. There is a multiplier for each group.
RESULT = np.dtype(
    [
        ("violation", float),
        ("multipliers", float, 2),
        ("total_step", float),
        ("squares", float),  # Σβ²
        ("steps", np.intp),
    ]
)


class Paths(NamedTuple):
    beta: Array  # divided by C, with a row for each C
    applied: Array  # the β that `outputs` reflect, at the C that each QP has got to
    outputs: Array  # Kβ
    results: Array


class Workspace(NamedTuple):
    """One thread's arrays."""

    block: Block
    chosen: Array  # the block's variables, counted from the QP's first
    rows: Array
    steps: Array

    @staticmethod
    def empty(size: int, variables: int, source: RowSource | None) -> "Workspace":
        K = source.K if source else padded_lines(size, size, float, np.zeros)
        (g, beta, low, high, diagonal), group = np.zeros((5, size)), np.zeros(size, np.intp)
        scratch = padded_lines(SCRATCH_ROWS, size, K.dtype)
        line_of = source.line_of if source else np.arange(size)
        block = Block(K, g, beta, low, high, group, diagonal, scratch, line_of)
        moved = np.empty(variables, np.intp), np.empty(variables)
        return Workspace(block, np.empty(size, np.intp), *moved)


@inline
def fill_block(
    K: Array | None, diagonal: Array, batch: Batch, first: int, size: int, space: Workspace
) -> None:
    """Copy in the chosen variables' box, and their kernel values if those are stored."""
    block, chosen, rows, _ = space
    for k in range(size):
        v = first + chosen[k]
        block.low[k], block.high[k], block.group[k] = batch.low[v], batch.high[v], batch.group[v]
        rows[k], block.diagonal[k] = batch.rows[v], diagonal[batch.rows[v]]
    if K is not None:
        for k in range(size):
            for m in range(k + 1):  # K is seldom in cache, so each value is read only once
                block.K[k, m] = block.K[m, k] = K[rows[k], np.uintp(rows[m])]


@inline
def update_outputs(
    K: Array | None,
    source: RowSource | None,
    batch: Batch,
    paths: Paths,
    q: int,
    c: int,
    size: int,
    space: Workspace,
) -> int:
    """Bring Kβ up to date with β, and return how many kernel values that took.

    Only the first `size` chosen variables can have moved, or any if `size` is 0.
    """
    _, chosen, rows, steps = space
    first, end, total = batch.starts[q], batch.starts[q + 1], 0.0
    moved: Any = np.intp(0)
    for k in range(size or end - first):
        v = first + (chosen[k] if size else k)
        rows[moved] = batch.rows[v] if source is None else v - first
        steps[moved] = paths.beta[c, v] - paths.applied[v]
        paths.applied[v], total = paths.beta[c, v], total + abs(steps[moved])
        moved += steps[moved] != 0
    paths.results[c, q]["total_step"] += total
    outputs = paths.outputs[first:end]
    if source is not None:
        for k in range(moved):
            rows[k] = kernel_row(source, rows[k])
        add_lines(source.K, rows[:moved], steps, np.intp(0), None, outputs)
    if K is not None:
        add_lines(K, rows[:moved], steps, np.intp(0), batch.rows[first:end], outputs)
    return moved * (end - first)


@inline
def record(batch: Batch, groups: int, C: float, paths: Paths, q: int, result: Array) -> None:
    """Record what `DualQP` calls the violation and the multipliers."""
    result["violation"] = 0.0
    for group in range(groups):
        rise, fall, level, free = np.inf, -np.inf, 0.0, 0.0
        for v in range(batch.starts[q], batch.starts[q + 1]):
            g, beta = C * paths.outputs[v] + batch.p[v], paths.applied[v]
            member = batch.group[v] == group
            result["squares"] += member * beta * beta
            up, down = member & (beta < batch.high[v]), member & (beta > batch.low[v])
            rise, fall = min(rise, g if up else np.inf), max(fall, g if down else -np.inf)
            level, free = level + g * (up & down), free + (up & down)
        result["violation"] = max(result["violation"], fall - rise)
        middle = rise if fall == -np.inf else fall if rise == np.inf else (rise + fall) / 2
        result["multipliers"][group] = -level / free if free else -middle


@inline
def warm_start(batch: Batch, paths: Paths, q: int, c: int, ratio: float) -> None:
    """Start QP q at the next C. It holds β / C, so `ratio` keeps β as it was."""
    own = slice(batch.starts[q], batch.starts[q + 1])
    if grows_with_c(paths.applied[own], batch.low[own], batch.high[own]):
        ratio = 1.0
    for v in range(batch.starts[q], batch.starts[q + 1]):
        paths.beta[c, v] = paths.applied[v] = ratio * paths.applied[v]
        paths.outputs[v] *= ratio
    paths.results[c, q]["total_step"] = ratio * paths.results[c - 1, q]["total_step"]
