"""A learning task of any kind, with any number of classes, as a list of problems."""

import copy
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array, Items, positive
from marginlab.kernels.shared import Shared

from .formulations import PROBLEMS, Problem
from .inputs import as_labels, as_weights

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
            self.weights = plain * self.class_weights[self.y]
            if not self.class_weights.all():
                self.classes, self.y = as_labels(y, self.weights)
                self.class_weights = self.class_weights[self.class_weights > 0]
        self.kernel = kernel.fit(self.X, self.y if len(self.classes) else None, plain)
        self.parts, self._shared = self._split(), Shared(self.kernel, self.X)

    @property
    def pairwise(self) -> bool:
        return len(self.classes) > 2 and self.multiclass == "ovo"

    def with_settings(self, **settings: float) -> "Task":
        """The same data and kernel, with another C, ν or ε."""
        task = copy.copy(self)
        task.settings = self.settings | settings
        return task

    def with_data(self, X: Items, kernel: Kernel) -> "Task":
        """The task on a copy of its items and kernel. The two then share nothing."""
        replaced = {id(self.X): X, id(self.kernel): kernel, id(self._shared): Shared(kernel, X)}
        return copy.deepcopy(self, replaced)

    def problem(self, index: int, shared: bool = False) -> Problem:
        """A part as a problem. If `shared`, a pair's items are row numbers into one operator."""
        part, X, kernel, weights = self.parts[index], self.X, self.kernel, self.weights
        y = self.y == part.positive if len(self.classes) else self.y
        if part.rows is not None:
            X, kernel = (part.rows, self._shared) if shared else (X[part.rows], kernel)
            y, weights = y[part.rows], weights[part.rows]
        data = (X, y) if self.formulation.classifies or self.formulation.regresses else (X,)
        return self.formulation(*data, kernel, weights=weights, **self.settings)

    def _split(self) -> list[Part]:
        count = len(self.classes)
        if count > MAX_CLASSES:
            raise ValueError(
                f"y has {count:,} classes, and the limit is {MAX_CLASSES:,}; is this regression?"
            )
        if not self.pairwise:
            return [Part(None, c) for c in range(count)] if count > 2 else [Part()]
        members = [np.flatnonzero((self.y == c) & (self.weights > 0)) for c in range(count)]
        pairs = combinations(range(count), 2)
        return [Part(np.concatenate([members[a], members[b]]), a) for a, b in pairs]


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
