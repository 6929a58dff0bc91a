"""A learning task of any kind, with any number of classes, as a list of problems."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array, Items, positive
from marginlab.kernels.shared import Shared

from .formulations import PROBLEMS, Problem
from .inputs import as_labels, as_weights, fraction

SCHEMES = ("ovo", "ovr")
MAX_CLASSES = 1000  # one-against-one then has half a million problems


@dataclass(frozen=True)
class Part:
    """One problem's rows (None for all), and the class that is +1 in it."""

    rows: Array | None = None
    positive: int = 1


class Task:
    """Checked data, a fitted kernel and a formulation. Many classes become two-class `parts`."""

    def __init__(
        self,
        kind: str,
        X: Any,
        y: Any,
        kernel: Kernel,
        weights: Any = None,
        class_weight: Any = None,
        multiclass: str = "ovo",
        **settings: float,
    ) -> None:
        if multiclass not in SCHEMES:
            raise ValueError(f"multiclass must be one of {SCHEMES}, not {multiclass!r}")
        self.kind, self.formulation = kind, PROBLEMS[kind]
        self.settings, self.multiclass = settings, multiclass
        self.X, self.y, self.classes = kernel.items(X), y, np.empty(0)
        self.weights = plain = as_weights(weights, self.X.shape[0])
        if self.formulation.classifies:
            self.classes, self.y = as_labels(y, plain)
            self.class_weights = _class_weights(class_weight, self.classes, self.y, plain)
            if class_weight is not None:
                self.weights = plain * self.class_weights[self.y]
            if class_weight is not None and not self.class_weights.all():
                self.classes, self.y = as_labels(y, self.weights)
                self.class_weights = self.class_weights[self.class_weights > 0]
        check_class_count(len(self.classes))
        self.kernel = kernel.fit(self.X, self.y if len(self.classes) else None, plain)
        self.shared = Shared(self.kernel, self.X)

    @property
    def pairwise(self) -> bool:
        return len(self.classes) > 2 and self.multiclass == "ovo"

    @property
    def has_pairs(self) -> bool:
        """Is each part one class against one other?"""
        return self.pairwise or len(self.classes) == 2

    @property
    def hard_margin(self) -> bool:
        return self.settings.get("C") == np.inf

    @property
    def part_count(self) -> int:
        count = len(self.classes)
        return count * (count - 1) // 2 if self.pairwise else count if count > 2 else 1

    @cached_property
    def parts(self) -> list[Part]:
        return [self.part(index) for index in range(self.part_count)]

    @cached_property
    def pairs(self) -> Array:
        """The positive and the negative class of each pair: (0, 1), (0, 2), …, or just (1, 0)."""
        if len(self.classes) == 2:
            return np.array([[1, 0]])
        classes = np.arange(len(self.classes))
        return np.array((classes[:, None] < classes).nonzero()).T.copy()

    @cached_property
    def by_class(self) -> tuple[Array, Array]:
        """The rows that have weight, sorted by class, and where in them each class starts."""
        rows = self.weights.nonzero()[0]
        rows = rows[self.y[rows].argsort(kind="stable")]
        return rows, self.y[rows].searchsorted(np.arange(len(self.classes) + 1))

    @cached_property
    def outputs(self) -> Array:
        """The part that each column of coefficients is for. One-against-one has a row a class."""
        if not self.pairwise:
            return np.arange(self.part_count)[None]
        (a, b), count = self.pairs.T, len(self.classes)
        outputs = np.empty((count, count - 1), np.intp)
        outputs[a, b - 1] = outputs[b, a] = np.arange(len(a))
        return outputs

    def groups(self) -> list[tuple[Array, Array]]:
        """The rows for each row of `outputs`, with it."""
        if not self.pairwise:
            return [(np.arange(len(self.weights)), self.outputs[0])]
        return list(zip(np.split(self.by_class[0], self.by_class[1][1:-1]), self.outputs))

    def part(self, index: int) -> Part:
        if not self.pairwise:
            return Part(None, index if len(self.classes) > 2 else 1)
        (rows, starts), (a, b) = self.by_class, self.pairs[index]
        return Part(np.concatenate([rows[starts[c] : starts[c + 1]] for c in (a, b)]), int(a))

    def check_settings(self) -> None:
        """Raise if C, or ν for some class pair, is not allowed, without making every problem."""
        if "C" in self.settings:
            positive("C", self.settings["C"], infinite=True)
        elif self.has_pairs:
            totals = np.bincount(self.y, self.weights)
            first, second = totals[self.pairs].T
            largest = 2 * np.minimum(first, second) / (first + second)
            if fraction("nu", self.settings["nu"]) > largest.min():
                self.problem(int(largest.argmin()), shared=True)

    def with_settings(self, **settings: float) -> "Task":
        """The same data and kernel, with another C, ν or ε."""
        task = copy.copy(self)
        task.settings = self.settings | settings
        return task

    def with_targets(self, y: Array) -> "Task":
        """The same regression, for other targets."""
        task = copy.copy(self)
        task.y = y
        return task

    def with_data(self, X: Items, kernel: Kernel) -> "Task":
        """The task on a copy of its items and kernel. The two then share nothing."""
        replaced = {id(self.X): X, id(self.kernel): kernel, id(self.shared): Shared(kernel, X)}
        return copy.deepcopy(self, replaced)

    def problem(self, index: int, shared: bool = False, others: Any = ()) -> Problem:
        """A part as a problem. If `shared`, a pair's items are row numbers into one operator.

        `others` are rows to add to a pair's, with no weight.
        """
        part, X, kernel, weights = self.part(index), self.X, self.kernel, self.weights
        y = self.y == part.positive if len(self.classes) else self.y
        if part.rows is not None:
            rows = np.concatenate([part.rows, others]) if len(others) else part.rows
            X, kernel = (rows, self.shared) if shared else (X[rows], kernel)
            y, weights = y[rows], weights[rows]
            weights[len(part.rows) :] = 0
        data = (X, y) if self.formulation.classifies or self.formulation.regresses else (X,)
        return self.formulation(*data, kernel, weights=weights, **self.settings)


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise ValueError(
            f"the targets have {count:,} classes, and the limit is {MAX_CLASSES:,}; "
            "if they are quantities, make the problem regression"
        )


def _class_weights(given: Any, classes: Array, labels: Array, weights: Array) -> Array:
    if given is None:
        return np.ones(len(classes))
    if isinstance(given, str) and given == "balanced":
        return weights.sum() / (len(classes) * np.bincount(labels, weights))
    if not isinstance(given, dict):
        raise ValueError(f'class_weight must be "balanced" or weights by class, not {given!r}')
    names = classes.tolist()
    if (strange := [key for key in given if key not in names]) and not {*names} <= {*given}:
        raise ValueError(f"class_weight names {strange}, but the classes are {names}")
    return np.array([positive("a class weight", given.get(c, 1.0), zero=True) for c in names])
