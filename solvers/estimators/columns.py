"""From a user's table to rows of numbers, with everything learned from the training rows only."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler

from marginlab.kernels.arrays import Array, Items, dense, is_frame

from ..linalg.guards import require_memory
from .spelling import caseless, finder, match_names

MAX_CATEGORIES = 10_000
FEW_CATEGORIES = 10
NUMERIC = "fiubMm"  # the kinds of dtype


class Columns(TransformerMixin, BaseEstimator):
    """Matches a DataFrame's columns by name, fills gaps, and one-hot encodes nominal columns.

    A missing number takes its column's median, and a missing category is a category of its own. A
    category that training never saw is all zeros. So is one that it saw once, if there are many
    such, since a model can learn nothing from them that holds for other rows.

    Args:
        densify: Make sparse rows dense. Anything else that is no DataFrame passes through.
        standardise: Give the numeric columns mean 0 and variance 1, and leave the others 0 or 1.
    """

    # What a model of format 1 or 2 lacks.
    standardise, minds_case_ = False, False

    def __init__(self, densify: bool = False, standardise: bool = False) -> None:
        self.densify, self.standardise = densify, standardise

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fills_: dict[str, Any] = {}
        self.categories_: dict[str, list[str]] = {}
        if not is_frame(X):
            return self
        self.minds_case_ = True
        values = _floats(X[numeric := X.columns[[kind.kind in NUMERIC for kind in X.dtypes]]])
        with warnings.catch_warnings(action="ignore"):  # that a column is all gaps
            medians = dict(zip(numeric, fills := np.nan_to_num(np.nanmedian(values, axis=0))))
        if self.standardise:
            self.scaler_ = StandardScaler().fit(np.where(np.isnan(values), fills, values))
        for name in X.columns:
            if name in medians:
                self.fills_[name] = float(medians[name])
                continue
            counts = X[name].astype(object).fillna("").value_counts()
            if (counts == 1).sum() > FEW_CATEGORIES and (counts > 1).any():
                counts = counts[counts > 1]
            if len(counts) > MAX_CATEGORIES:
                raise ValueError(
                    f"column {name!r} has {len(counts):,} categories, and the limit is "
                    f"{MAX_CATEGORIES:,}; if it is an identifier or free text, remove it"
                )
            self.categories_[name] = sorted(counts.index, key=lambda word: (word == "", word))
            self.fills_[name] = ""
        return self

    def transform(self, X: Any) -> Items:
        if self.fills_:
            X = self._encode(X)
        if self.densify and sparse.issparse(X):
            remedy = "scale it by maxabs, which keeps it sparse"
            require_memory(3 * X.shape[0] * X.shape[1], "scaling this data", remedy)
            return X.toarray()
        return X

    def _encode(self, X: Any) -> Items:
        X, categories = self._named(X), self.categories_
        numeric = [name for name in self.fills_ if name not in categories]
        values = _floats(X[numeric])
        if np.isnan(values).any():
            values = np.where(np.isnan(values), [self.fills_[name] for name in numeric], values)
        if self.standardise:
            values = self.scaler_.transform(values)
        if not categories:
            return values
        key = caseless if self.minds_case_ else _in_any_case
        columns = dict(zip(numeric, values.T))
        blocks = [
            _one_hot(X[name].astype(object).fillna(fill), categories[name], key)
            if name in categories
            else columns[name][:, None]
            for name, fill in self.fills_.items()
        ]
        if sum(map(len, categories.values())) > 1000:
            return sparse.hstack([sparse.coo_array(block) for block in blocks], format="csr")
        return np.hstack([dense(block) for block in blocks])

    def _named(self, X: Any) -> Any:
        """Return the columns under their training names. Unnamed ones are taken in that order."""
        import pandas as pd

        names = list(self.fills_)
        if not is_frame(X) or isinstance(X.columns, pd.RangeIndex):
            X = pd.DataFrame(dense(X) if sparse.issparse(X) else X)
            if X.shape[1] != len(names):
                raise ValueError(f"X has {X.shape[1]} features, but the model has {len(names)}")
            return X.set_axis(names, axis=1)
        found = match_names(names, list(X.columns))
        if absent := [name for name, own in zip(names, found) if own is None]:
            raise ValueError(f"the model needs the columns {absent}, which this data lacks")
        return X[found].set_axis(names, axis=1)


def _floats(X: Any) -> Array:
    """Return floats. Dates become days since 1970, as a file's do, and durations become days."""
    import pandas as pd

    for name in X.columns[[kind.kind == "M" for kind in X.dtypes]]:
        since = pd.to_datetime(X[name], utc=True) - pd.Timestamp(0, tz="UTC")
        X = X.assign(**{name: since / pd.Timedelta(days=1)})
    for name in X.columns[[kind.kind == "m" for kind in X.dtypes]]:
        X = X.assign(**{name: X[name] / pd.Timedelta(days=1)})
    return X.astype(float).to_numpy()


def _one_hot(values: Any, categories: list[Any], key: Callable[[Any], str]) -> Items:
    """Return a sparse column for each category."""
    codes, words = values.factorize()
    places = np.array([*map(finder(categories, key), words)], int)[codes]
    rows = np.flatnonzero(places >= 0)
    shape = len(values), len(categories)
    return sparse.csr_array((np.ones(len(rows)), (rows, places[rows])), shape)


def _in_any_case(word: Any) -> str:
    """Fold a word as models of formats 1 and 2 do, since they merged every case in training."""
    text = str(word).replace("\xa0", " ").replace("\u202f", " ")
    return text.casefold() if len(text) > 1 else text
