"""Class pairs in tiles, each of which has few enough rows to store their kernel values."""

from itertools import combinations

import numpy as np

from marginlab.kernels.arrays import Array

from .task import Task

TILE_ROWS = 512  # of a run of consecutive classes. A tile is two such runs.
SMALL_PAIR = 640  # rows, up to which Python would cost a class pair more than its arithmetic does
Tile = tuple[slice, slice]


def has_small_pairs(task: Task) -> bool:
    return task.pairwise and task.largest_part <= SMALL_PAIR


def tiles(task: Task, run_rows: int | None = None) -> list[Tile]:
    """Return tiles such that each class pair is in exactly one."""
    bounds, cuts = task.by_class[1], [0]
    for c in range(1, len(task.classes)):
        if bounds[c + 1] - bounds[cuts[-1]] > (run_rows or TILE_ROWS):
            cuts.append(c)
    runs = list(map(slice, cuts, [*cuts[1:], len(task.classes)]))
    return list(combinations(runs, 2)) or [(runs[0], slice(runs[0].stop, runs[0].stop))]


def rows_and_pairs(task: Task, tile: Tile) -> tuple[Array, Array]:
    """Return a tile's rows, sorted by class, and its class pairs.

    The pairs within a run go with the next run, and those within the last go with the one before.
    """
    (order, bounds), count, (first, second) = task.by_class, len(task.classes), tile
    rows = np.concatenate([order[bounds[run.start] : bounds[run.stop]] for run in tile])
    if first.stop == second.start:
        second = slice(first.start, second.stop)
        first = second if second.stop == count else first
    a, b = np.arange(count)[first, None], np.arange(count)[second]
    return rows, (a * (2 * count - a - 1) // 2 + b - a - 1)[a < b]


def positions(task: Task, rows: Array) -> Array:
    """Return an array that gives, for each of these rows, its place among them."""
    position = np.empty(len(task.weights), np.intp)
    position[rows] = np.arange(len(rows))
    return position
