"""Cross-validation over a grid, without doing the same work twice.

A kernel is bound once for all folds, and a solver may take all of their fits in one go. Where its
values are expensive they are computed once, from distances that all Gaussian widths share. Along C
each fit starts from the one before.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.kernels import Gaussian, Kernel, Linear, Precomputed
from marginlab.kernels.arrays import Array, Items
from marginlab.kernels.compute.threads import parallel_map, serial_blas, thread_count
from marginlab.kernels.gram.dot import DotGram
from marginlab.kernels.gram.operator import spans
from marginlab.kernels.items import copy_items
from marginlab.kernels.shared import Shared

from ..clock import Clock
from ..errors import InfeasibleNu
from ..interface import Solver, solve_the_rest
from ..problems.base import STATUSES
from ..problems.formulations import PROBLEMS
from ..problems.inputs import as_weights
from ..problems.solutions import Solutions
from ..problems.task import Task
from ..registry import is_built_in
from ..smo.batch_grid import STORED_ROWS_OF_GRID
from ..solving import copy_kernel
from .fitted import model_of
from .scoring import score_model

# The practical guide's grid (Hsu, Chang and Lin).
DEFAULT_CS = tuple(2.0**power for power in range(-5, 16, 2))
DEFAULT_GAMMAS = tuple(2.0**power for power in range(-15, 4, 2))
BATCH_VALUES = 2**25  # stored kernel values, past which no further kernel is taken in hand
JOINED_VALUES = 2**21  # coefficients, past which no further fold is solved with the others


@dataclass(frozen=True)
class Search:
    """What stays fixed over the grid. `options` go to `Task`."""

    kind: str
    X: Items
    y: Array
    folds: Sequence[tuple[Array, Array]]
    solver: Solver
    tol: float
    clock: Clock
    options: dict[str, Any]
    weights: Any = None
    metric: str | None = None  # a scikit-learn scorer, which takes no account of `weights`

    def scores(self, kernels: Sequence[Kernel], settings: Sequence[dict[str, float]]) -> Array:
        """The metric, or else accuracy or minus the mean squared error: settings × kernels × folds.

        A cell that has no solution (an infeasible ν or hard margin, or no time left) is NaN.
        """
        scores = np.full((len(settings), len(kernels), len(self.folds)), np.nan)

        def score(job: tuple[int, Kernel, Items, slice]) -> None:
            column, kernel, X, some = job
            if not self.clock.expired:
                scores[:, column, some] = self._cross_validate(kernel, X, some, settings)

        for batch in self._batches(kernels):
            jobs = [(*one, some) for one in batch for some in self._together(one[1], settings)]
            if not self.solver.gram_only:
                list(map(score, jobs))
                continue
            with serial_blas:  # the largest γ takes longest, so it must not be left until last
                parallel_map(score, jobs[::-1])
        return scores

    def _batches(self, kernels: Sequence[Kernel]) -> Iterator[list[tuple[int, Kernel, Items]]]:
        """Each kernel with the items to give it, a few at a time so that memory stays bounded."""
        X, rows, batch = self.X, np.arange(self.X.shape[0]), []
        if not is_built_in(self.solver):
            X, kernels = copy_items(X), list(map(copy_kernel, kernels))
        distances = functools.cache(lambda: _squared_distances(X))
        stored, size = len(rows) <= STORED_ROWS_OF_GRID, 0
        for column, kernel in enumerate(kernels):
            if not (self.solver.gram_only and kernel.fitted):  # what it learns differs by fold
                batch.append((column, kernel, kernel.items(X)))
            elif (shared := Shared(kernel, kernel.items(X))).bound.costly and stored:
                if type(kernel) is Gaussian and isinstance(shared.bound, DotGram):
                    K = np.exp(-kernel.gamma * distances())
                else:
                    K = shared.bound.block()
                batch.append((column, Shared(Precomputed(), Precomputed().items(K)), rows))
                size += K.size
            else:
                batch.append((column, shared, rows))
            in_solvers = stored * min(len(batch), thread_count()) * len(rows) ** 2
            if size + in_solvers > BATCH_VALUES or len(batch) * len(rows) > 2**16:
                yield batch
                batch, size = [], 0
        yield batch

    def _together(self, kernel: Kernel, settings: Sequence[Any]) -> list[slice]:
        """The folds to solve in one go: those that share kernel values, as far as memory allows."""
        rows = len(self.y)
        if not isinstance(kernel, Shared) or rows > STORED_ROWS_OF_GRID:
            return spans(len(self.folds), 1)
        width = len(np.unique(self.y)) if PROBLEMS[self.kind].classifies else 2
        return spans(len(self.folds), 1 + JOINED_VALUES // (len(settings) * rows * width))

    def _cross_validate(
        self,
        kernel: Kernel,
        X: Items,
        some: slice,
        settings: Sequence[dict[str, float]],
    ) -> Array:
        """Scores: settings × folds."""
        folds, weights = self.folds[some], as_weights(self.weights, len(self.y))
        tasks = [self._task(kernel, X, train, weights, len(folds) > 1) for train, _ in folds]
        columns = [k for k, setting in enumerate(settings) if _feasible(tasks, setting)]
        grid = [[Solutions(task.with_settings(**settings[k])) for k in columns] for task in tasks]
        if columns:
            with contextlib.suppress(InfeasibleNu):
                self.solver._solve_together(grid, self.tol, self.clock)

        def score(fold: int) -> Array:
            scores, test = np.full(len(settings), np.nan), folds[fold][1]
            if fits := dict(self._finish(columns, grid[fold])):
                held_out = X[test], self.y[test], weights[test]
                scores[list(fits)] = _merit(list(fits.values()), *held_out, self.metric)
            return scores

        return np.transpose(parallel_map(score, range(len(folds))))

    def _task(self, kernel: Kernel, X: Items, train: Array, weights: Array, whole: bool) -> Task:
        """A fold's task. Folds that are solved together all have every row, some with no weight."""
        if whole:
            copies = np.bincount(np.arange(len(weights))[train], minlength=len(weights))
            return Task(self.kind, X, self.y, kernel, weights * copies, **self.options)
        return Task(self.kind, X[train], self.y[train], kernel, weights[train], **self.options)

    def _finish(self, columns: list[int], path: list[Solutions]) -> Iterator[tuple[int, Solutions]]:
        """Solve what is left of a fold, each fit from the one before; yield those with a model."""
        last = None
        for column, solutions in zip(columns, path):
            with contextlib.suppress(InfeasibleNu):
                if not self.clock.expired:
                    solve_the_rest(self.solver, solutions, self.tol, self.clock, last)
            usable = solutions.status.max() <= STATUSES.index("stalled")
            last = solutions if usable else None
            if usable:
                yield column, solutions


def _feasible(tasks: list[Task], setting: dict[str, float]) -> bool:
    try:
        for task in tasks:
            task.with_settings(**setting).check_settings()
    except InfeasibleNu:
        return False
    return True


def _merit(
    fits: list[Solutions], Z: Items, truth: Array, weights: Array, metric: str | None
) -> Array:
    """Each fit's score. They share their kernel values with the test rows."""
    if not weights.any():
        return np.zeros(len(fits))
    model, count = model_of(fits), len(fits[0])
    if metric:
        each = np.hsplit(model.machine.values(Z), len(fits))
        return np.array([score_model(metric, model, values, truth) for values in each])

    def decide(values: Array) -> Array:
        each = (values[:, k * count : (k + 1) * count] for k in range(len(fits)))
        return np.column_stack(list(map(model.decide, each)))

    guess, truth = model.machine.map(Z, decide), truth[:, None]
    merit = guess == truth if len(model.classes) else -((guess - truth) ** 2)
    return np.average(merit, axis=0, weights=weights)


def _squared_distances(X: Items) -> Array:
    D = Linear().centred(X).gram(X)
    norms = D.diagonal().copy()
    D *= -2
    D += norms
    D += norms[:, None]
    return np.maximum(D, 0.0, out=D)


def best_cell(scores: Array) -> tuple[int, int]:
    """The setting and kernel with the best mean score; among equals the first, so the least C."""
    means = scores.mean(axis=2)
    if np.isnan(means).all():
        raise ValueError("no cell of the grid could be fitted on every fold; try other values")
    setting, kernel = np.unravel_index(np.nanargmax(means), means.shape)
    return int(setting), int(kernel)
