"""The solutions of a task's parts, as arrays, since there may be half a million of them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from marginlab.kernels.gram.operator import spans

from .base import STALLED, STATUSES, Solution
from .batch import batch_of, largest_part
from .task import Task

COUNTERS = ("iterations", "kernel_evaluations")


class Solutions(Sequence[Solution]):
    """Filled in by a solver. A part that it has not solved is one that time ran out for.

    Attributes:
        coef: A row for each training row, and a column for each part. For one-against-one it is
            LIBSVM's layout, in which a row has a column for each of the other classes.
        status: Each part's index into `STATUSES`.
        counts: Each part's `COUNTERS`, NaN where the solver does not tell. Kernel values that
            many parts share are counted for the first of them.
        objects: The solutions that came one at a time, with what the arrays do not hold.
    """

    def __init__(self, task: Task) -> None:
        self.task, count = task, task.part_count
        self.coef = np.zeros((len(task.weights), len(task.classes) - 1 if task.pairwise else count))
        self.bias, self.solved = np.zeros(count), np.zeros(count, bool)
        self.status = np.full(count, STATUSES.index("time_limit"))
        self.counts = {counter: np.zeros(count) for counter in COUNTERS}
        self.objects: dict[int, Solution] = {}

    def __len__(self) -> int:
        return len(self.bias)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[k] for k in index]
        if index in self.objects:
            return self.objects[index]
        problem, status = self.task.problem(index, shared=True), STATUSES[self.status[index]]
        model = self.coef[self._place(index)].copy(), float(self.bias[index])
        steps, values = (_count(self.counts[counter][index]) for counter in COUNTERS)
        return Solution(problem, *model, status, steps, values, self.loss, intercept=self.intercept)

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
    def loss(self) -> str:
        return next((solution.loss for solution in self.objects.values()), "svm")

    @property
    def intercept(self) -> bool:
        return next((solution.intercept for solution in self.objects.values()), True)

    @property
    def balanced(self) -> bool:
        return self.task.formulation.balanced and all(s.balanced for s in self.objects.values())

    @property
    def message(self) -> str:
        """The longest among those of the parts that ended worst."""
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
