"""Seeded, stratified folds and nested subsets.

scikit-learn's splitters draw other folds from a seed, so they would change every stored study.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.solvers.problems.inputs import stratified_order

Folds = Sequence[tuple[Array, Array]]


def _strata(y: Array, stratify: bool) -> Array:
    return np.unique(y, return_inverse=True)[1] if stratify else np.zeros(len(y), int)


def folds_of(y: Array, stratify: bool, count: int, seed: Any) -> list[tuple[Array, Array]]:
    """(train, test) rows. Each class is shuffled and assigned to the folds in rotation."""
    shuffled = np.random.default_rng(seed).permutation(len(y))
    by_class = shuffled[np.argsort(_strata(y, stratify)[shuffled], kind="stable")]
    fold_of = np.empty(len(y), int)
    fold_of[by_class] = np.arange(len(y)) % count
    return [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(count)]


def subset(y: Array, stratify: bool, size: int, seed: Any) -> Array:
    """The first `size` rows of `stratified_order`, so that a smaller subset lies in a larger."""
    return np.sort(stratified_order(_strata(y, stratify), seed)[:size])
