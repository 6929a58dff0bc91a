"""Which tasks `smo` solves as a batch, and reading their solutions from it.

Only what has reached the tolerance is kept. The rest is left for the solver to take one at a time.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, cast

import numpy as np

from marginlab.kernels import Gram, Kernel
from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.threads import parallel_map
from marginlab.kernels.expansion import offsets
from marginlab.kernels.gram.linear import LinearGram
from marginlab.kernels.gram.operator import spans
from marginlab.kernels.gram.panel import PanelGram
from marginlab.kernels.gram.symmetric import symmetric_block

from ..clock import Clock, OutOfTime
from ..problems.base import ILL_SCALED, NEGLIGIBLE, offset_rounding, uncentred
from ..problems.batch import SMALL_PAIR, Batch, batch_of, contents, largest_part, positions, tiles
from ..problems.dual_qp import EPSILON, operator_on
from ..problems.formulations import Classification, NuClassification, Regression
from ..problems.inputs import target_range
from ..problems.solutions import Solutions
from ..problems.task import Task
from .batch import WHOLE, minimise_batch
from .block import whole_block
from .by_rows import minimise_by_rows

STORED_ROWS, STORED_ROWS_OF_GRID = 3000, 8000  # up to which all of K is stored: 72 MB, 512 MB
BY_ROWS, BY_ROWS_OF_MANY = 1000, 2500  # rows in one problem, and in each of several

Grid = Sequence[Sequence[Solutions]]


def solve_small(grid: Grid, tol: float, max_iter: int | None, clock: Clock) -> None:
    """Solve every path along C in the grid, if its problems are small enough."""
    tasks, every = [fold[0].task for fold in grid], [one for fold in grid for one in fold]
    task = tasks[0]
    if not _has_batch(task):
        return
    for solutions in every:
        solutions.task.check_settings()
    if not (paths := _paths(grid[0])):
        return
    largest, many = max(map(largest_part, tasks)), len(every) > 3
    if largest > BY_ROWS_OF_MANY and not _fits_stored(task, many):
        return  # before binding the kernel, which the large path would do again
    kernel = task.kernel.centred(task.X)
    gram = operator_on(kernel, task.X)
    job, way = _Job(gram, paths, tol, max_iter, clock), _way(task, gram, largest, many)
    with contextlib.suppress(OutOfTime):
        if way == "stored":
            job.solve_stored(grid, _used_rows(tasks), [np.arange(t.part_count) for t in tasks])
        for fold in grid:
            if way == "by rows":
                job.solve_unstored(fold, cast(PanelGram, _engine(gram)), largest)
            elif way == "tiled":
                parallel_map(partial(job.solve_tile, fold), tiles(fold[0].task))
    every[0].counts["kernel_evaluations"][0] = gram.evaluations
    for solutions in every if kernel is not task.kernel else ():
        _uncentre(solutions, kernel)


def _uncentre(solutions: Solutions, centred: Kernel) -> None:
    """`uncentred` for each part, and at once for all where none needs its w."""
    task, support = solutions.task, np.flatnonzero(solutions.kept)
    largest = np.abs(solutions.coef[support]).max(axis=1)
    if offset_rounding(task.kernel, centred, task.X[support], largest) <= NEGLIGIBLE:
        solutions.bias -= offsets(centred, task.X, solutions.coef, task.groups())
        return
    for index in np.flatnonzero(solutions.solved).tolist():
        one = replace(solutions[index], kernel_evaluations=0)
        solutions.put(index, uncentred(one, one.problem.working_kernel()))


def _way(
    task: Task, gram: Gram, largest: int, many: bool
) -> Literal["by rows", "stored", "tiled"] | None:
    """Where a batch's kernel values come from, or None if its problems go one at a time."""
    engine, tiled = _engine(gram), task.pairwise and largest <= SMALL_PAIR
    # Coordinate descent is faster on a linear kernel, but not once Python is paid for each pair.
    small = largest <= whole_block(engine if task.pairwise and len(task.classes) > 8 else gram)
    # Grids and tiny pairs read each value many times, and so store it.
    reuses = many or (task.part_count > 1 and largest <= WHOLE)
    if isinstance(engine, PanelGram) and engine.narrow and not reuses:
        # Beyond these sizes the large path wins, by shrinking. Regression gets there sooner.
        most = BY_ROWS_OF_MANY if task.part_count > 1 else BY_ROWS
        fits = largest <= (most if len(task.classes) else most // 3)
        return "by rows" if fits and (small or engine is gram) else None
    if _fits_stored(task, many) and (many or tiled or small):
        return "stored"
    return "tiled" if tiled else None


def _fits_stored(task: Task, many: bool) -> bool:
    return len(task.weights) <= (STORED_ROWS_OF_GRID if many else STORED_ROWS)


def _engine(gram: Gram) -> Gram:
    return gram.engine() if isinstance(gram, LinearGram) else gram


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


def _paths(fold: Sequence[Solutions]) -> list[list[tuple[float, int]]]:
    """The columns of a grid that differ only in a finite C, as (C, column) with C rising."""
    paths: dict[str, list[tuple[float, int]]] = {}
    for column, solutions in enumerate(fold):
        others = solutions.task.settings.copy()
        if (C := float(others.pop("C", 1.0))) < np.inf:
            paths.setdefault(repr(others), []).append((C, column))
    return list(map(sorted, paths.values()))


@dataclass(frozen=True)
class _Job:
    gram: Gram
    paths: list[list[tuple[float, int]]]
    tol: float
    max_iter: int | None
    clock: Clock

    def solve_tile(self, fold: Sequence[Solutions], tile: tuple[slice, slice]) -> None:
        rows, parts = contents(fold[0].task, tile)
        self.solve_stored([fold], rows, [parts])

    def solve_stored(self, grid: Grid, rows: Array, parts: list[Array]) -> None:
        """These parts of each fold, which use only these rows."""
        K = symmetric_block(self.gram, rows, self.clock.check)
        self.solve(grid, parts, K, positions(grid[0][0].task, rows))

    def solve_unstored(self, fold: Sequence[Solutions], engine: PanelGram, largest: int) -> None:
        parts = np.arange(fold[0].task.part_count)
        for some in spans(len(parts), 1 + 2**20 // largest):
            self.clock.check()
            self.solve([fold], [parts[some]], engine, None)

    def solve(
        self, grid: Grid, parts: list[Array], K: Array | PanelGram, position: Array | None
    ) -> None:
        """`position` says where each row of data is in K, if not at its own number."""
        if not (scale := float(np.abs(K.diagonal()).max())) <= ILL_SCALED:
            return  # solved one at a time, they come with advice to scale the features
        for path in self.paths:
            Cs, columns = zip(*path)
            tasks = [fold[columns[0]].task for fold in grid]
            batches, places = zip(*map(batch_of, tasks, parts))
            batch = Batch.join(batches)
            if position is not None:
                batch.rows[:] = position[batch.rows]
            coef, bias, steps, met = self._solve(K, scale, batch, np.array(Cs), tasks)
            first = q = 0
            for fold, own, where in zip(grid, parts, places):
                variables, qps = slice(first, first + len(where)), slice(q, q + len(own))
                for c, column in enumerate(columns):
                    np.add.at(fold[column].coef.reshape(-1), where, coef[c, variables])
                    kept = met[c, qps].nonzero()[0]
                    cells = c, kept + q
                    fold[column].put_many(own[kept], bias[cells], "converged", steps[cells])
                first, q = variables.stop, qps.stop

    def _solve(
        self, K: Array | PanelGram, scale: float, batch: Batch, Cs: Array, tasks: list[Task]
    ) -> tuple[Array, ...]:
        """Coefficients, biases, pair steps, and which QPs have surely reached the tolerance."""
        tol = self.tol * min(1.0, _unit(batch, tasks))
        if tasks[0].formulation is NuClassification:
            coef, bias, steps, met = self._solve_to_margin(K, scale, batch, tol)
        else:
            coef, found, violation = self._minimise(K, scale, batch, 1, Cs, tol)
            bias, steps, met = found["multipliers"][..., 0], found["steps"], violation <= tol
        met &= np.isfinite(bias)
        if not met.all():
            coef = np.where(batch.repeat(met), coef, 0.0)
        return coef, bias, steps, met

    def _solve_to_margin(
        self, K: Array | PanelGram, scale: float, batch: Batch, tol: float
    ) -> tuple[Array, ...]:
        """ν-SVC's f is divided by its margin, so a narrow one needs a finer tolerance."""
        coef, found, violation = self._minimise(K, scale, batch, 2, np.ones(1), tol)
        margin = np.diff(found["multipliers"])[..., 0] / 2
        if (again := ((margin > 4 * tol) & (violation > self.tol * margin))[0]).any():
            left, finer = batch.repeat(again), min(tol, 0.8 * self.tol * margin[0, again].min())
            rest, steps = batch._replace(start=coef[0]).only(left), found["steps"][:, again]
            coef[:, left], found[:, again], violation[:, again] = self._minimise(
                K, scale, rest, 2, np.ones(1), finer
            )
            found["steps"][:, again] += steps
            margin = np.diff(found["multipliers"])[..., 0] / 2
        rounding = 100 * EPSILON * scale * batch.sum(np.abs(coef))
        met = (margin > rounding) & (violation <= np.minimum(tol, self.tol * margin))
        margin[~met] = 1.0
        bias = found["multipliers"][..., 0] / margin + 1
        return coef / batch.repeat(margin), bias, found["steps"], met

    def _minimise(
        self, K: Array | PanelGram, scale: float, batch: Batch, groups: int, Cs: Array, tol: float
    ) -> tuple[Array, Array, Array]:
        """β, the results, and the most that the certificate can find each violation to be."""
        job = batch, groups, Cs, 0.9 * tol, self.max_iter, self.clock
        if isinstance(K, PanelGram) and len(Cs) == 1 and self.max_iter is None:
            coef, found = minimise_by_rows(K, *job)
        else:
            coef, found, _ = minimise_batch(K, *job)
        # How far the certificate's outputs may be from these, by rounding in sums and in K.
        in_sums = 100 * EPSILON * found["total_step"]
        in_values = 10 * self.gram.rounding * found["squares"] ** 0.5
        rounding = (in_sums + in_values) * (scale * Cs[:, None])
        return coef * Cs[:, None], found, found["violation"] + rounding


def _unit(batch: Batch, tasks: list[Task]) -> float:
    """The least `Problem.unit` among the batch's QPs."""
    if tasks[0].formulation is NuClassification:
        return float((batch.sum(batch.high - batch.low) / batch.sizes).min())
    if tasks[0].formulation is Regression:
        return min(target_range(np.asarray(task.y, float), task.weights) for task in tasks)
    return 1.0
