"""The solutions of a task's parts, as arrays, since there may be half a million of them."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.gram.operator import spans

from .base import STALLED, STATUSES, Solution
from .batch import batch_of, largest_part
from .task import Task

COUNTERS = ("iterations", "kernel_evaluations")


class Expansion(NamedTuple):
    """Every part's f on the same few rows, which need not be among a class pair's own."""

    rows: Array
    coef: Array  # rows × parts
    loss: str = "svm"
    intercept: bool = True
    message: str = ""


class Solutions(Sequence[Solution]):
    """Filled in by a solver. A part that it has not solved is one that time ran out for.

    Attributes:
        coef: A row for each training row, and a column for each part. For one-against-one it is
            LIBSVM's layout, in which a row has a column for each of the other classes.
        status: Each part's index into `STATUSES`.
        counts: Each part's `COUNTERS`, NaN where the solver does not tell. Kernel values that
            many parts share are counted for the first of them.
        objects: The solutions that came one at a time, with what the arrays do not hold.
        expansion: An approximation's model. `coef` is then only its point of the dual.
    """

    def __init__(self, task: Task) -> None:
        self.task, count = task, task.part_count
        self.coef = np.zeros((len(task.weights), len(task.classes) - 1 if task.pairwise else count))
        self.bias, self.solved = np.zeros(count), np.zeros(count, bool)
        self.status = np.full(count, STATUSES.index("time_limit"))
        self.counts = {counter: np.zeros(count) for counter in COUNTERS}
        self.objects: dict[int, Solution] = {}
        self.expansion: Expansion | None = None

    def __len__(self) -> int:
        return len(self.bias)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[k] for k in index]
        if index in self.objects:
            return self.objects[index]
        coef, dual, others = self.coef[self._place(index)].copy(), None, self._others(index)
        if self.expansion:
            model, rows = np.zeros(len(self.coef)), self.rows_of(index)
            model[self.expansion.rows] = self.expansion.coef[:, index]
            coef, dual = model if rows is None else model[rows], np.pad(coef, (0, len(others)))
        problem, status = self.task.problem(index, True, others), STATUSES[self.status[index]]
        steps, values = (_count(self.counts[counter][index]) for counter in COUNTERS)
        return Solution(
            *(problem, coef, float(self.bias[index]), status, steps, values, self.loss),
            intercept=self.intercept,
            dual_coef=dual,
        )

    def rows_of(self, index: int) -> Array | None:
        """The training rows that a part's solution has coefficients for; None for all."""
        rows = self.task.part(index).rows
        return None if rows is None else np.concatenate([rows, self._others(index)])

    @property
    def kept(self) -> Array:
        """For each training row, does the model depend on it?"""
        if not self.expansion:
            return np.asarray(self.coef.any(axis=1))
        kept = np.zeros(len(self.coef), bool)
        kept[self.expansion.rows] = self.expansion.coef.any(axis=1)
        return kept

    def _others(self, index: int) -> Array:
        """The expansion's rows that are of neither of a pair's classes."""
        if not (self.expansion and self.task.pairwise):
            return np.empty(0, np.intp)
        rows = self.expansion.rows
        return rows[~np.isin(self.task.y[rows], self.task.pairs[index])]

    def put(self, index: int, solution: Solution) -> None:
        self.objects[index], self.coef[self._place(index)] = solution, solution.coef
        self.put_many(index, solution.bias, solution.status, solution.iterations)
        count = solution.kernel_evaluations
        self.counts["kernel_evaluations"][index] += math.nan if count is None else count

    def put_many(self, parts: Any, bias: Any, status: str, iterations: Any) -> None:
        """Record parts whose coefficients have been written into `coef`."""
        self.bias[parts], self.status[parts], self.solved[parts] = (
            bias,
            STATUSES.index(status),
            True,
        )
        self.counts["iterations"][parts] = iterations

    def rescale(self, factor: float, bias: Array) -> None:
        """Multiply each w by `factor` and replace the biases, for the certificate too."""
        self.bias = np.array(bias, float)
        if self.expansion:
            self.expansion = self.expansion._replace(coef=factor * self.expansion.coef)
        else:
            self.coef = factor * self.coef
        for index, one in self.objects.items():
            primal = None if one.primal is None else factor * one.primal
            self.objects[index] = dataclasses.replace(
                one, coef=factor * one.coef, bias=float(bias[index]), primal=primal
            )

    def start_unsolved(self) -> None:
        """Give the parts that were never begun a feasible point. Without a ν that is 0."""
        if "nu" not in self.task.settings or self.solved.all():
            return
        unsolved = np.flatnonzero(~self.solved)
        if not self.task.has_pairs:
            for index in unsolved:
                qp = self.task.problem(int(index)).dual()
                self.coef[:, index] = qp.collect(qp.start)
            return
        for part in spans(len(unsolved), 1 + 2**20 // largest_part(self.task)):
            batch, places = batch_of(self.task, unsolved[part])
            self.coef.flat[places] = batch.start

    def total(self, counter: str) -> int | None:
        return _count(self.counts[counter].sum())

    @property
    def _described(self) -> Iterable[Solution | Expansion]:
        return [self.expansion] if self.expansion else self.objects.values()

    @property
    def loss(self) -> str:
        return next((one.loss for one in self._described), "svm")

    @property
    def intercept(self) -> bool:
        return next((one.intercept for one in self._described), True)

    @property
    def balanced(self) -> bool:
        meant = self.task.formulation.balanced and not self.expansion
        return meant and all(solution.balanced for solution in self.objects.values())

    @property
    def message(self) -> str:
        """The longest among those of the parts that ended worst."""
        if self.expansion:
            return self.expansion.message
        worst = STATUSES[self.status.max()]
        found = [solution.message for solution in self.objects.values() if solution.status == worst]
        return max(found, key=len, default=STALLED if worst == "stalled" else "")

    def _place(self, index: int) -> tuple[Any, Any]:
        task = self.task
        if not task.pairwise:
            return slice(None), index
        rows, (a, b) = task.part(index).rows, task.pairs[index]
        return rows, np.where(task.y[rows] == a, b - 1, a)


def _count(value: float) -> int | None:
    return int(value) if math.isfinite(value) else None
