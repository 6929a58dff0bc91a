"""From a task's solutions to one model that predicts, and one certificate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.threads import parallel_map

from ..problems.base import STATUSES, Solution
from ..problems.certificate import Certificate, certify, combine
from ..problems.dual_qp import ROUNDING
from ..problems.formulations import PROBLEMS
from ..problems.task import Task
from .expansion import Machine


@dataclass(frozen=True, eq=False)
class Model:
    """A machine, and the rule that turns its values into predictions.

    With many classes and `pairwise`, the functions are for the pairs (0, 1), (0, 2), …, each
    positive for its first class, as in LIBSVM. `support` indexes the training rows.
    """

    kind: str
    machine: Machine
    classes: Array
    pairwise: bool
    support: Array

    def predict(self, Z: Any) -> Array:
        return self.decide(self.machine.values(Z))

    def decide(self, values: Array) -> Array:
        if PROBLEMS[self.kind].regresses:
            return values[:, 0]
        if not len(self.classes):
            return np.where(values[:, 0] > 0, 1, -1)
        if len(self.classes) == 2:
            return self.classes[(values[:, 0] > 0).astype(int)]
        return self.classes[
            (self.tally(values > 0, values <= 0) if self.pairwise else values).argmax(1)
        ]

    def tally(self, for_first: Array, for_second: Array) -> Array:
        """Add up, by class, what each pair gives to its first class and to its second."""
        totals = np.zeros((len(for_first), len(self.classes)))
        first, second = np.triu_indices(len(self.classes), 1)
        for c in range(len(self.classes)):
            totals[:, c] = for_first[:, first == c].sum(1) + for_second[:, second == c].sum(1)
        return totals


@dataclass(frozen=True, eq=False)
class Fit:
    """A task with one solution for each of its parts."""

    task: Task
    solutions: list[Solution]

    @property
    def status(self) -> str:
        return max((solution.status for solution in self.solutions), key=STATUSES.index)

    @property
    def message(self) -> str:
        return max(self.solutions, key=lambda s: (STATUSES.index(s.status), len(s.message))).message

    def total(self, counter: str) -> int | None:
        counts = [getattr(solution, counter) for solution in self.solutions]
        return None if None in counts else int(sum(counts))

    def _any(self, masks: list[Array]) -> Array:
        """The training rows that are marked in any part."""
        marked = np.zeros(len(self.task.weights), bool)
        for part, mask in zip(self.task.parts, masks):
            marked[slice(None) if part.rows is None else part.rows] |= mask
        return np.flatnonzero(marked)

    @cached_property
    def certificate(self) -> Certificate:
        parts = parallel_map(lambda solution: certify(solution.problem, solution), self.solutions)
        if len(parts) == 1:
            return parts[0]
        bound = [_at_bound(solution) for solution in self.solutions]
        return combine(parts, len(self.model.support), len(self._any(bound)))

    @cached_property
    def model(self) -> Model:
        task, solutions = self.task, self.solutions
        support = self._any([solution.coef != 0 for solution in solutions])
        if len(task.classes):  # grouped by class, as scikit-learn has them
            support = support[np.argsort(task.y[support], kind="stable")]
        items, balanced = task.X[support], all(s.balanced for s in solutions)
        bias = np.array([solution.bias for solution in solutions])
        if task.pairwise:
            coef, outputs = self._by_opponent(support)
            sizes = np.bincount(task.y[support], minlength=len(task.classes))
            machine = Machine(task.kernel, items, coef, bias, sizes, outputs, balanced)
        else:
            coef = np.column_stack([solution.coef[support] for solution in solutions])
            machine = Machine.plain(task.kernel, items, coef, bias, balanced)
        return Model(task.kind, machine, task.classes, task.pairwise, support)

    def _by_opponent(self, support: Array) -> tuple[Array, Array]:
        """LIBSVM's layout: a support vector has one coefficient for each of the other classes."""
        task, count = self.task, len(self.task.classes)
        coef, outputs = np.zeros((len(task.y), count - 1)), np.zeros((count, count - 1), np.intp)
        for pair, (a, b) in enumerate(zip(*np.triu_indices(count, 1))):
            rows = task.parts[pair].rows
            coef[rows, np.where(task.y[rows] == a, b - 1, a)] = self.solutions[pair].coef
            outputs[a, b - 1] = outputs[b, a] = pair
        return coef[support], outputs


def _at_bound(solution: Solution) -> Array:
    """Which support vectors have their multiplier at its upper bound."""
    if solution.loss != "svm":
        return np.zeros(len(solution.coef), bool)
    dual = solution.coef if solution.dual_coef is None else solution.dual_coef
    return (solution.coef != 0) & (np.abs(dual) >= solution.problem.limits(dual) * (1 - ROUNDING))
