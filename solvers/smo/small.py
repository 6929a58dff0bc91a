"""Which tasks `smo` solves as a batch, and reading their solutions from it.

Only what has reached the tolerance is kept. The rest is left for the solver to take one at a time.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.threads import parallel_map

from ..clock import Clock, OutOfTime, matrix_in_time
from ..models.expansion import offsets
from ..problems.base import ILL_SCALED
from ..problems.batch import SMALL_PAIR, Batch, batch_of, contents, largest_part, renumbered, tiles
from ..problems.dual_qp import EPSILON, operator_on
from ..problems.formulations import Classification, NuClassification, Regression
from ..problems.solutions import Solutions
from ..problems.task import Task
from .batch import minimise_batch
from .block import whole_block

STORED_ROWS, STORED_ROWS_OF_GRID = 2048, 8000  # up to which all of K is stored: 34 MB, 512 MB

Grid = Sequence[Sequence[Solutions]]


def solve_small(grid: Grid, tol: float, max_iter: int | None, clock: Clock) -> None:
    """Solve every path along C in the grid, if its problems are small enough."""
    task = grid[0][0].task
    if not _has_batch(task):
        return
    for fold in grid:
        for solutions in fold:
            solutions.task.check_settings()
    rows, largest = task.X.shape[0], max(largest_part(fold[0].task) for fold in grid)
    many, tiled = len(grid) * len(grid[0]) > 3, task.pairwise and largest <= SMALL_PAIR
    stored = rows <= (STORED_ROWS_OF_GRID if many else STORED_ROWS)
    if not (stored or tiled):
        return
    kernel = task.kernel.centred(task.X)
    gram = operator_on(kernel, task.X)
    if not (many or tiled or largest <= whole_block(gram)):
        return
    job = _Job(gram, tol, max_iter, clock)
    with contextlib.suppress(OutOfTime):
        if stored:
            tasks = [fold[0].task for fold in grid]
            job.solve(grid, _used_rows(tasks), [np.arange(task.part_count) for task in tasks])
        for fold in () if stored else grid:
            parallel_map(lambda tile, fold=fold: job.solve_tile(fold, tile), tiles(fold[0].task))
    for solutions in (solutions for fold in grid for solutions in fold):
        solutions.counts["kernel_evaluations"][0] = gram.evaluations
        if kernel is not task.kernel:
            solutions.bias -= offsets(kernel, task.X, solutions.coef, solutions.task.groups())


def _has_batch(task: Task) -> bool:
    if task.formulation is NuClassification:
        return task.has_pairs
    return task.formulation in (Classification, Regression)


def _used_rows(tasks: list[Task]) -> Array:
    """Sorted by class, so that a class pair reads two runs of each row of K."""
    if len(tasks) == 1 and len(tasks[0].classes):
        return tasks[0].by_class[0]
    rows = np.flatnonzero(sum(task.weights for task in tasks))
    if not len(tasks[0].classes):
        return rows
    return rows[np.max([task.y[rows] for task in tasks], axis=0).argsort(kind="stable")]


def _paths(row: Sequence[Solutions]) -> list[list[int]]:
    """The columns of a grid that differ only in a finite C, with C rising."""
    paths: dict[tuple[object, ...], list[int]] = {}
    for column, solutions in enumerate(row):
        settings = solutions.task.settings
        if not solutions.task.hard_margin:
            paths.setdefault(tuple(repr(v) for k, v in settings.items() if k != "C"), []).append(
                column
            )
    return [sorted(path, key=lambda column: _C(row[column])) for path in paths.values()]


def _C(solutions: Solutions) -> float:
    return float(solutions.task.settings.get("C", 1.0))


@dataclass(frozen=True)
class _Job:
    gram: Gram
    tol: float
    max_iter: int | None
    clock: Clock

    def solve_tile(self, fold: Sequence[Solutions], tile: tuple[slice, slice]) -> None:
        rows, parts = contents(fold[0].task, tile)
        self.solve([fold], rows, [parts])

    def solve(self, grid: Grid, rows: Array, parts: list[Array]) -> None:
        """These parts of each fold, which use only these rows."""
        if not (paths := _paths(grid[0])):
            return
        K = matrix_in_time(self.gram, rows, self.clock)
        if not (scale := float(np.abs(K.diagonal()).max())) <= ILL_SCALED:
            return
        for path in paths:
            batches, places = zip(
                *(batch_of(fold[path[0]].task, own) for fold, own in zip(grid, parts))
            )
            batch, Cs = (
                renumbered(Batch.join(batches), rows),
                np.array([_C(grid[0][k]) for k in path]),
            )
            coef, bias, steps, met = self._solve(K, scale, batch, Cs)
            first = q = 0
            for fold, own, where in zip(grid, parts, places):
                variables, qps = slice(first, first + len(where)), slice(q, q + len(own))
                for c, column in enumerate(path):
                    solutions, kept = fold[column], met[c, qps]
                    np.add.at(solutions.coef.reshape(-1), where, coef[c, variables])
                    solutions.put_many(
                        own[kept], bias[c, qps][kept], "converged", steps[c, qps][kept]
                    )
                first, q = variables.stop, qps.stop

    def _solve(self, K: Array, scale: float, batch: Batch, Cs: Array) -> tuple[Array, ...]:
        """Coefficients, biases, pair steps, and which QPs have surely reached the tolerance."""
        paths = minimise_batch(K, batch, Cs, 0.9 * self.tol, self.max_iter, self.clock)
        C = Cs[:, None]
        with np.errstate(all="ignore"):  # what is not finite is not kept
            violation, multipliers = batch.optimality(paths.beta, C * paths.outputs + batch.p)
            error = self.gram.rounding * scale * C * paths.total_step
            met = paths.finished & (violation + 100 * error <= self.tol)
            coef, bias = C * paths.beta, sum(multipliers) / len(multipliers)
            if len(multipliers) == 2:  # ν-SVC, whose f is divided by its margin
                margin = (multipliers[1] - multipliers[0]) / 2
                rounding = 100 * EPSILON * scale * batch.sum(np.abs(coef))
                met &= margin > np.maximum(4 * self.tol, rounding)
                coef, bias = coef / batch.repeat(margin), bias / margin
        return coef if met.all() else np.where(batch.repeat(met), coef, 0.0), bias, paths.steps, met
