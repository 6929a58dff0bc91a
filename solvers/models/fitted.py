"""From a task's solutions to one model that predicts, and one certificate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import jit
from marginlab.kernels.expansion import Machine

from ..problems.base import STATUSES
from ..problems.certificate import Certificate
from ..problems.formulations import PROBLEMS
from ..problems.solutions import Expansion, Solutions
from ..problems.task import Task
from ..problems.task_certificate import certify_all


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
        return self.machine.map(Z, self.decide)

    def decide(self, values: Array) -> Array:
        if PROBLEMS[self.kind].regresses:
            return values[:, 0]
        if not len(self.classes):
            return np.where(values[:, 0] > 0, 1, -1)
        if len(self.classes) == 2:
            return self.classes[(values[:, 0] > 0).astype(int)]
        return self.classes[(self._tally(values)[0].T if self.pairwise else values).argmax(1)]

    def scores(self, values: Array) -> Array:
        """A column for each class; for two classes, only the second's."""
        return self.class_scores(values) if self.pairwise else values

    def class_scores(self, values: Array) -> Array:
        """As in scikit-learn: the pairs' votes, plus a confidence too small to overturn one."""
        votes, confidence = self._tally(values)
        return (votes + confidence / (3 * (np.abs(confidence) + 1))).T

    def _tally(self, values: Array) -> Array:
        if values.shape[1] != math.comb(len(self.classes), 2):  # compiled code would not notice
            raise ValueError(
                f"{values.shape[1]} functions are not those of {len(self.classes)} classes"
            )
        totals = np.zeros((2, len(self.classes), len(values)))
        _count_votes(np.ascontiguousarray(values.T), *totals)
        return totals


@jit
def _count_votes(values: Array, votes: Array, confidence: Array) -> None:
    """Add up by class the pairs that it wins, and their f. Items are the last axis."""
    pair = 0
    for a in range(len(votes)):
        for b in range(a + 1, len(votes)):
            for item in range(values.shape[1]):
                f = values[pair, item]
                votes[a, item] += f > 0
                votes[b, item] += f <= 0
                confidence[a, item] += f
                confidence[b, item] -= f
            pair += 1


@dataclass(frozen=True, eq=False)
class Fit:
    """A task with one solution for each of its parts."""

    solutions: Solutions

    @property
    def task(self) -> Task:
        return self.solutions.task

    @property
    def status(self) -> str:
        return STATUSES[self.solutions.status.max()]

    @property
    def message(self) -> str:
        return self.solutions.message

    @cached_property
    def certificate(self) -> Certificate:
        return certify_all(self.solutions)

    @cached_property
    def model(self) -> Model:
        return model_of([self.solutions])


def model_of(fits: Sequence[Solutions]) -> Model:
    """One task's fits under several settings share a machine, with their functions in turn."""
    task = fits[0].task
    if expansions := [fit.expansion for fit in fits if fit.expansion]:
        return _on_few_rows(task, expansions, np.hstack([fit.bias for fit in fits]))
    coef, bias, outputs = fits[0].coef, fits[0].bias, task.outputs
    if len(fits) > 1:
        coef, bias = np.hstack([fit.coef for fit in fits]), np.hstack([fit.bias for fit in fits])
        outputs = np.hstack([outputs + k * task.part_count for k in range(len(fits))])
    # Rows are grouped by class, as scikit-learn has them.
    rows = task.by_class[0] if len(task.classes) else np.arange(len(coef))
    support = rows[np.asarray(coef.any(axis=1))[rows]]
    sizes = np.array([len(support)])
    if task.pairwise:
        sizes = np.bincount(task.y[support], minlength=len(task.classes))
    balanced = all(fit.balanced for fit in fits)
    machine = Machine(task.kernel, task.X[support], coef[support], bias, sizes, outputs, balanced)
    if primal := {
        k * task.part_count + index: solution.primal
        for k, fit in enumerate(fits)
        for index, solution in fit.objects.items()
        if solution.primal is not None
    }:
        machine = machine.with_primal_weights(primal)
    return Model(task.kind, machine, task.classes, task.pairwise, support)


def _on_few_rows(task: Task, expansions: list[Expansion], bias: Array) -> Model:
    """The expansions are all on the same rows, each of which feeds every function."""
    rows, coef = expansions[0].rows, np.hstack([expansion.coef for expansion in expansions])
    order = task.y[rows].argsort(kind="stable") if len(task.classes) else rows.argsort()
    machine = Machine.plain(task.kernel, task.X[rows[order]], coef[order], bias, False)
    return Model(task.kind, machine, task.classes, task.pairwise, rows[order])
