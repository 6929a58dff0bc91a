"""Cross-validation over a grid, without doing the same work twice.

A kernel is bound once for all folds. Where its values are expensive they are computed once, from
distances that all Gaussian widths share. Along C each fit starts from the one before.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.kernels import Gaussian, Kernel, Linear, Precomputed
from marginlab.kernels.arrays import Array, Items
from marginlab.kernels.compute.threads import parallel_map
from marginlab.kernels.gram.dot import DotGram
from marginlab.kernels.items import copy_items
from marginlab.kernels.shared import Shared

from ..errors import InfeasibleNu
from ..interface import Clock, Solver, run
from ..problems.base import Solution
from ..problems.inputs import as_weights
from ..problems.task import Task
from ..registry import is_built_in
from ..training import copy_kernel
from .fitted import Fit

# The practical guide's grid (Hsu, Chang and Lin).
DEFAULT_CS = tuple(2.0**power for power in range(-5, 16, 2))
DEFAULT_GAMMAS = tuple(2.0**power for power in range(-15, 4, 2))
MAX_STORED_ROWS = 8000  # up to here an expensive K is stored: 512 MB, as are distances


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

    def scores(
        self,
        kernels: Sequence[Kernel],
        settings: Sequence[dict[str, float]],
        advance: Callable[[], None] = lambda: None,
    ) -> Array:
        """Accuracy, or minus the mean squared error: settings × kernels × folds.

        A cell that has no solution (an infeasible ν or hard margin, or no time left) is NaN.
        """

        def path(job: tuple[tuple[Kernel, Items], tuple[Array, Array]]) -> list[float]:
            scores = self._path(*job[0], *job[1], settings)
            advance()
            return scores

        paths: list[list[float]] = []
        for batch in self._batches(kernels):
            jobs = [(bound, fold) for bound in batch for fold in self.folds]
            paths += parallel_map(path, jobs) if self.solver.gram_only else map(path, jobs)
        return np.reshape(paths, (len(kernels), len(self.folds), -1)).transpose(2, 0, 1)

    def _batches(self, kernels: Sequence[Kernel]) -> Iterator[list[tuple[Kernel, Items]]]:
        """Each kernel with the items to give it, a few at a time so that memory stays bounded."""
        X, rows, batch = self.X, np.arange(self.X.shape[0]), []
        if not is_built_in(self.solver):
            X, kernels = copy_items(X), list(map(copy_kernel, kernels))
        distances = functools.cache(lambda: _squared_distances(X))
        for kernel in kernels:
            if not (self.solver.gram_only and kernel.fitted):  # what it learns differs by fold
                batch.append((kernel, kernel.items(X)))
            elif (shared := Shared(kernel, kernel.items(X))).bound.costly and (
                len(rows) <= MAX_STORED_ROWS
            ):
                if type(kernel) is Gaussian and isinstance(shared.bound, DotGram):
                    K = np.exp(-kernel.gamma * distances())
                else:
                    K = shared.bound.block()
                yield [*batch, (Shared(Precomputed(), Precomputed().items(K)), rows)]
                batch = []
            else:
                batch.append((shared, rows))
            if len(batch) * len(rows) > 2**16:
                yield batch
                batch = []
        yield batch

    def _path(
        self,
        kernel: Kernel,
        X: Items,
        train: Array,
        test: Array,
        settings: Sequence[dict[str, float]],
    ) -> list[float]:
        weights = as_weights(self.weights, len(self.y))
        base = Task(self.kind, X[train], self.y[train], kernel, weights[train], **self.options)
        scores, last = [], None
        for setting in settings:
            task, score = base.with_settings(**setting), np.nan
            last = None if self.clock.expired else self._fit(task, last)
            if last is not None:
                guess, truth = last.model.predict(X[test]), self.y[test]
                merit = guess == truth if len(task.classes) else -((guess - truth) ** 2)
                score = np.average(merit, weights=weights[test]) if weights[test].any() else 0.0
            scores.append(score)
        return scores

    def _fit(self, task: Task, last: Fit | None) -> Fit | None:
        solutions = []
        for index in range(len(task.parts)):
            try:
                problem = task.problem(index, self.solver.gram_only)
                start = _warm_start(last.solutions[index], last.task, task) if last else None
                solutions.append(run(self.solver, problem, self.tol, self.clock.remaining, start))
            except InfeasibleNu:
                return None
        fit = Fit(task, solutions)
        return fit if fit.status in ("converged", "approximate", "stalled") else None


def _warm_start(solution: Solution, before: Task, now: Task) -> Array | None:
    """The last coefficients, scaled with C if some were at the bound, where they mostly stay."""
    C, last_C = now.settings.get("C", np.nan), before.settings.get("C", np.nan)
    if now.settings | {"C": last_C} != before.settings or not last_C < C < np.inf:
        return None
    if solution.dual_coef is not None or solution.status == "approximate":
        return None  # coef need not be feasible
    bound = (solution.alpha >= last_C * solution.problem.weights * (1 - 1e-10)) & (
        solution.coef != 0
    )
    return solution.coef * (C / last_C if bound.any() or "nu" in now.settings else 1.0)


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
