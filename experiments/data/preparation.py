"""Filling, encoding and scaling columns, with everything learned from the training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from marginlab.kernels.arrays import Array, Items, is_frame
from marginlab.solvers.estimators.columns import NUMERIC, Columns

from .dataset import take
from .splits import Folds

SCALES = ("none", "standard", "minmax", "maxabs")


def has_categories(X: Any) -> bool:
    return is_frame(X) and any(kind.kind not in NUMERIC for kind in X.dtypes)


def preparation(scale: str, X: Any = None) -> list[tuple[str, Any]]:
    """Return the steps of a pipeline that encodes and scales rows such as `X`."""
    if scale == "standard" and has_categories(X):  # standardised, a rare one would outweigh all
        return [("columns", Columns(standardise=any(kind.kind in NUMERIC for kind in X.dtypes)))]
    scalers = {
        "standard": StandardScaler(),
        "minmax": MinMaxScaler((-1, 1)),
        "maxabs": MaxAbsScaler(),
    }
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}")
    columns = ("columns", Columns(densify=scale in ("standard", "minmax")))
    return [columns] if scale == "none" else [columns, ("scale", scalers[scale])]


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
