"""Class pairs in tiles, each of which has few enough rows to store their kernel values."""

from itertools import combinations_with_replacement

import numpy as np

from marginlab.kernels.arrays import Array

from .task import Task

TILE_ROWS = 512  # of a run of consecutive classes. A tile is two such runs.
SMALL_PAIR = 640  # rows, up to which Python would cost a class pair more than its arithmetic does
Tile = tuple[slice, slice]


def has_small_pairs(task: Task) -> bool:
    return task.pairwise and task.largest_part <= SMALL_PAIR


def tiles(task: Task) -> list[Tile]:
    """Return tiles such that each class pair is in exactly one."""
    bounds, cuts = task.by_class[1], [0]
    for c in range(1, len(task.classes)):
        if bounds[c + 1] - bounds[cuts[-1]] > TILE_ROWS:
            cuts.append(c)
    runs = list(map(slice, cuts, [*cuts[1:], len(task.classes)]))
    both = combinations_with_replacement(runs, 2)
    return [(a, b) for a, b in both if b.stop - a.start > 1]


def rows_and_pairs(task: Task, tile: Tile) -> tuple[Array, Array]:
    """Return a tile's rows, sorted by class, and its class pairs."""
    (order, bounds), count = task.by_class, len(task.classes)
    runs = tile[:1] if tile[0] == tile[1] else tile
    rows = np.concatenate([order[bounds[run.start] : bounds[run.stop]] for run in runs])
    a, b = np.arange(count)[tile[0], None], np.arange(count)[tile[1]]
    return rows, (a * (2 * count - a - 1) // 2 + b - a - 1)[a < b]


def positions(task: Task, rows: Array) -> Array:
    """Return an array that gives, for each of these rows, its place among them."""
    position = np.empty(len(task.weights), np.intp)
    position[rows] = np.arange(len(rows))
    return position
