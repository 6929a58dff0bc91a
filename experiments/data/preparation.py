"""Filling, encoding and scaling columns, with everything learned from the training rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from marginlab.kernels.arrays import Array, Items, is_frame
from marginlab.solvers.estimators.columns import preparation

from .dataset import take
from .splits import Folds


def prepared(X: Items, other: Items, scale: str) -> tuple[Items, Items]:
    """The training rows, and `other` rows if there are any."""
    for _, step in preparation(scale, X):
        X = step.fit(X).transform(X)
        other = None if other is None else step.transform(other)
    if sparse.issparse(X) and 2 * X.nnz > X.shape[0] * X.shape[1]:  # sparse only in its file format
        return X.toarray(), None if other is None else other.toarray()
    return X, other


def learns_from_rows(X: Items, scale: str) -> bool:
    """A category that a fold lacks does not count: its column is all zeros there anyway."""
    return scale != "none" or (is_frame(X) and bool(X.isna().any(axis=None)))


def scores_by_fold(
    X: Items, scale: str, folds: Folds, scores: Callable[[Items, Folds], Array]
) -> Array:
    """`scores` of prepared rows, with the folds last. No fold learns from its test rows."""
    if not learns_from_rows(X, scale):  # then the folds can share their kernel values
        return scores(prepared(X, None, scale)[0], folds)
    each = (scores(prepared(take(X, fold[0]), X, scale)[1], [fold]) for fold in folds)
    return np.concatenate(list(each), axis=-1)
