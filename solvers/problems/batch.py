"""Many small dual QPs end to end, so that NumPy and compiled code can treat them all at once."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import jit

from .base import fill_up_to
from .task import Task

TILE_ROWS = 512  # of a run of classes. The kernel values of two runs are stored together.
SMALL_PAIR = 640  # rows, up to which Python would cost a class pair more than its arithmetic does


class Batch(NamedTuple):
    """QP q has the variables from `starts[q]` up to `starts[q + 1]`. The rest is as in `DualQP`.

    Methods take arrays whose last axis runs over all variables, and give one value for each QP.
    """

    starts: Array
    rows: Array
    p: Array
    low: Array
    high: Array
    group: Array
    start: Array

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        sizes = np.concatenate([[0], *(batch.sizes for batch in batches)])
        return Batch(sizes.cumsum(), *map(np.concatenate, list(zip(*batches))[1:]))

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def members(self) -> list[Array]:
        """For each group, a mask of its variables."""
        return [self.group == 0, self.group == 1] if self.group.any() else [self.group == 0]

    def only(self, kept: Array) -> "Batch":
        """The variables of this mask. A QP that has none of them is left out."""
        sizes = self.sum(kept.astype(np.intp))
        return Batch(np.append(0, sizes[sizes > 0].cumsum()), *(array[kept] for array in self[1:]))

    def reduce(self, operation: np.ufunc, values: Array) -> Array:
        return operation.reduceat(values, self.starts[:-1], axis=-1)

    def sum(self, values: Array) -> Array:
        return self.reduce(np.add, values)

    def repeat(self, values: Array) -> Array:
        """Each QP's value, once for each of its variables."""
        return values.repeat(self.sizes, axis=-1)

    def extremes(self, beta: Array, gradient: Array, member: Array) -> tuple[Array, Array]:
        """In a group, the least gradient that can rise and the greatest that can fall."""
        rising = np.where(member & (beta < self.high), gradient, np.inf)
        falling = np.where(member & (beta > self.low), gradient, -np.inf)
        return self.reduce(np.minimum, rising), self.reduce(np.maximum, falling)


def batch_of(task: Task, parts: Array) -> tuple[Batch, Array]:
    """These parts' QPs at C = 1, and where each variable goes in `Solutions.coef`, flattened."""
    if task.has_pairs:
        return _class_pairs(task, parts)
    qps = [task.with_settings(C=1.0).problem(int(part)).dual() for part in parts]
    batch = Batch.join(
        [
            Batch(np.array([0, len(qp.p)]), qp.rows, qp.p, qp.low, qp.high, qp.group, qp.start)
            for qp in qps
        ]
    )
    return batch, batch.rows * task.part_count + batch.repeat(parts)


def _class_pairs(task: Task, parts: Array) -> tuple[Batch, Array]:
    """`Classification.dual` or `NuClassification.dual`, for all of these pairs in one go."""
    (order, bounds), pairs = task.by_class, task.pairs.take(parts, axis=0)
    count = int((bounds[1:] - bounds[:-1])[pairs].sum())
    (rows, group, places), (p, low, high, start) = (
        np.zeros((3, count), np.intp),
        np.zeros((4, count)),
    )
    starts = np.zeros(len(parts) + 1, np.intp)
    _lay_out(pairs, order, bounds, task.weights, starts, rows, p, low, high, places)
    batch = Batch(starts, rows, p, low, high, group, start)
    if "nu" not in task.settings:
        return batch, places

    before = np.zeros(len(task.weights))
    for c in np.unique(pairs):
        run = order[bounds[c] : bounds[c + 1]]
        before[run] = task.weights[run].cumsum() - task.weights[run]
    half = batch.repeat(task.settings["nu"] * batch.sum(high - low) / 2)
    group[:], start[:], p[:] = p > 0, -p * fill_up_to(half, high - low, before[rows]), 0.0
    return batch, places


@jit
def _lay_out(
    pairs: Array,
    order: Array,
    bounds: Array,
    weights: Array,
    starts: Array,
    rows: Array,
    p: Array,
    low: Array,
    high: Array,
    places: Array,
) -> None:
    """A pair's QP has the rows of its positive class, and then those of its negative class."""
    v, columns = starts[0], len(bounds) - 2
    for q in range(len(pairs)):
        for side in range(2):
            own, other, t = pairs[q, side], pairs[q, 1 - side], 1.0 - 2.0 * side
            for k in range(bounds[own], bounds[own + 1]):
                row = rows[v] = order[k]
                p[v], low[v], high[v] = -t, (t - 1) / 2 * weights[row], (t + 1) / 2 * weights[row]
                places[v] = row * columns + other - (other > own)
                v += 1
        starts[q + 1] = v


def largest_part(task: Task) -> int:
    """The most rows that one of the task's problems has."""
    if not task.pairwise:
        return int(np.count_nonzero(task.weights))
    bounds = task.by_class[1]
    return sum(sorted((bounds[1:] - bounds[:-1]).tolist())[-2:])


def tiles(task: Task) -> list[tuple[slice, slice]]:
    """Runs of consecutive classes, two at a time, so that each class pair is in one tile."""
    bounds, cuts = task.by_class[1], [0]
    for c in range(1, len(task.classes)):
        if bounds[c + 1] - bounds[cuts[-1]] > TILE_ROWS:
            cuts.append(c)
    runs = list(map(slice, cuts, [*cuts[1:], len(task.classes)]))
    both = combinations_with_replacement(runs, 2)
    return [(a, b) for a, b in both if b.stop - a.start > 1]


def contents(task: Task, tile: tuple[slice, slice]) -> tuple[Array, Array]:
    """A tile's rows, sorted by class, and its class pairs."""
    (order, bounds), count = task.by_class, len(task.classes)
    runs = tile[:1] if tile[0] == tile[1] else tile
    rows = np.concatenate([order[bounds[run.start] : bounds[run.stop]] for run in runs])
    a, b = np.arange(count)[tile[0], None], np.arange(count)[tile[1]]
    return rows, (a * (2 * count - a - 1) // 2 + b - a - 1)[a < b]


def positions(task: Task, rows: Array) -> Array:
    """Where in `rows` each of them is."""
    position = np.empty(len(task.weights), np.intp)
    position[rows] = np.arange(len(rows))
    return position
