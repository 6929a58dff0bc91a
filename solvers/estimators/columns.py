"""From a user's table to rows of numbers, with everything learned from the training rows only."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from marginlab.kernels.arrays import Array, Items, dense, is_frame

from ..linalg.guards import require_memory

SCALES = ("none", "standard", "minmax", "maxabs")
MAX_CATEGORIES = 10_000


class Columns(TransformerMixin, BaseEstimator):
    """Matches a DataFrame's columns by name, fills gaps, and one-hot encodes nominal columns.

    A gap takes the column's median, or its commonest category. A category that training never saw
    is all zeros. Anything but a DataFrame passes through, made dense if `densify`.
    """

    def __init__(self, densify: bool = False) -> None:
        self.densify = densify

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fills_: dict[str, Any] = {}
        self.categories_: dict[str, list[str]] = {}
        if not is_frame(X):
            return self
        numeric = X.columns[[kind.kind in "fiubM" for kind in X.dtypes]]
        with warnings.catch_warnings(action="ignore"):  # that a column is all gaps
            medians = dict(zip(numeric, np.nan_to_num(np.nanmedian(_floats(X[numeric]), axis=0))))
        for name in X.columns:
            if name in medians:
                self.fills_[name] = float(medians[name])
                continue
            counts = X[name].astype(object).value_counts()
            if len(counts) > MAX_CATEGORIES:
                raise ValueError(
                    f"column {name!r} has {len(counts):,} categories, and the limit is "
                    f"{MAX_CATEGORIES:,}; if it is an identifier or free text, remove it"
                )
            self.categories_[name] = sorted(counts.index)
            self.fills_[name] = min(counts.index[counts == counts.max()], default="")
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
        if not categories:
            return values
        columns = dict(zip(numeric, values.T))
        blocks = [
            _one_hot(X[name].astype(object).fillna(fill), categories[name])
            if name in categories
            else columns[name][:, None]
            for name, fill in self.fills_.items()
        ]
        if sum(map(len, categories.values())) > 1000:
            return sparse.hstack([sparse.coo_array(block) for block in blocks], format="csr")
        return np.hstack([dense(block) for block in blocks])

    def _named(self, X: Any) -> Any:
        """The columns under their training names. Without names they are in the training order."""
        import pandas as pd

        names = list(self.fills_)
        if not is_frame(X) or isinstance(X.columns, pd.RangeIndex):
            X = pd.DataFrame(dense(X) if sparse.issparse(X) else X)
            if X.shape[1] != len(names):
                raise ValueError(f"X has {X.shape[1]} features, but the model has {len(names)}")
            return X.set_axis(names, axis=1)
        spelled = {folded(name): name for name in X.columns}
        found = [name if name in X.columns else spelled.get(folded(name)) for name in names]
        if absent := [name for name, own in zip(names, found) if own is None]:
            raise ValueError(f"the model needs the columns {absent}, which this data lacks")
        return X[found].set_axis(names, axis=1)


def folded(word: Any) -> str:
    """What two spellings of a name or a category have in common."""
    return str(word).casefold().replace("\xa0", " ").replace("\u202f", " ")


def _floats(X: Any) -> Array:
    """Times become days since 1970, as a file's dates do."""
    import pandas as pd

    for name in X.columns[[kind.kind == "M" for kind in X.dtypes]]:
        since = pd.to_datetime(X[name], utc=True) - pd.Timestamp(0, tz="UTC")
        X = X.assign(**{name: since / pd.Timedelta(days=1)})
    return X.astype(float).to_numpy()


def _one_hot(values: Any, categories: list[Any]) -> Items:
    """A sparse column for each category. A word that is none matches in another letter case."""
    exact = {word: k for k, word in enumerate(categories)}
    loose = {folded(word): k for word, k in exact.items() if len(str(word)) > 1}
    codes, words = values.factorize()
    places = np.array([exact.get(word, loose.get(folded(word), -1)) for word in words], int)[codes]
    rows = np.flatnonzero(places >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, places[rows])), (len(values), len(exact)))


def preparation(scale: str) -> list[tuple[str, Any]]:
    """The steps of a pipeline that encodes a table and scales it."""
    scalers = {
        "standard": StandardScaler(),
        "minmax": MinMaxScaler((-1, 1)),
        "maxabs": MaxAbsScaler(),
    }
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}")
    columns = ("columns", Columns(densify=scale in ("standard", "minmax")))
    return [columns] if scale == "none" else [columns, ("scale", scalers[scale])]
