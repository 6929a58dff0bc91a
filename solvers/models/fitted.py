"""From a task's solutions to one model that predicts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import jit
from marginlab.kernels.expansion import Machine

from ..problems.formulations import PROBLEMS
from ..problems.solutions import Solutions, machine_of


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
        return self.classes[
            (self._tally(values, False)[0].T if self.pairwise else values).argmax(1)
        ]

    def scores(self, values: Array) -> Array:
        """Return a column of scores for each class; for two classes, only the second's."""
        return self.class_scores(values) if self.pairwise else values

    def class_scores(self, values: Array) -> Array:
        """Return scikit-learn's scores: the pairs' votes, plus a confidence that breaks ties."""
        votes, confidence = self._tally(values)
        return (votes + confidence / (3 * (np.abs(confidence) + 1))).T

    def _tally(self, values: Array, confident: bool = True) -> tuple[Array, Array]:
        if values.shape[1] != math.comb(len(self.classes), 2):  # compiled code would not notice
            raise ValueError(
                f"{values.shape[1]} functions are not those of {len(self.classes)} classes"
            )
        count = len(self.classes)
        totals = np.zeros((count, len(values))), np.zeros((count * confident, len(values)))
        _count_votes(np.ascontiguousarray(values.T), *totals)
        return totals


@jit
def _count_votes(values: Array, votes: Array, confidence: Array) -> None:
    """Add up by class the pairs that it wins and, if there is room, their f. Items are last."""
    pair = 0
    for a in range(len(votes)):
        for b in range(a + 1, len(votes)):
            for item in range(values.shape[1]):
                won = 1.0 if values[pair, item] > 0 else 0.0
                votes[a, item] += won
                votes[b, item] += 1 - won
            for item in range(values.shape[1] if len(confidence) else 0):
                confidence[a, item] += values[pair, item]
                confidence[b, item] -= values[pair, item]
            pair += 1


def model_of(*fits: Solutions) -> Model:
    """Return a task's model. Given fits for several settings, it has their functions in turn."""
    task, (machine, support) = fits[0].task, machine_of(fits)
    return Model(task.kind, machine, task.classes, task.pairwise, support)
