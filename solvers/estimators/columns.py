"""From a user's table to rows of numbers, with everything learned from the training rows only."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, StandardScaler

from marginlab.kernels.arrays import Items, dense, is_frame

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
        for name in X.columns if is_frame(X) else ():
            present = X[name].dropna()
            if present.dtype.kind in "fiub":
                self.fills_[name] = float(present.median()) if len(present) else 0.0
            else:
                if (count := present.nunique()) > MAX_CATEGORIES:
                    raise ValueError(
                        f"column {name!r} has {count:,} categories, and the limit is "
                        f"{MAX_CATEGORIES:,}; if it is an identifier or free text, remove it"
                    )
                self.categories_[name] = sorted(present.unique())
                self.fills_[name] = min(present.mode(), default="")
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
        import pandas as pd

        if not is_frame(X):  # columns in the training order
            X = pd.DataFrame(dense(X), columns=list(self.fills_))
        if absent := [name for name in self.fills_ if name not in X.columns]:
            raise ValueError(f"the model needs the columns {absent}, which this data lacks")
        blocks = []
        for name, fill in self.fills_.items():
            if name in self.categories_:
                blocks.append(_one_hot(X[name].astype(object).fillna(fill), self.categories_[name]))
            else:
                blocks.append(X[name].astype(float).fillna(fill).to_numpy()[:, None])
        if sum(map(len, self.categories_.values())) > 1000:
            return sparse.hstack([sparse.coo_array(block) for block in blocks], format="csr")
        return np.hstack([dense(block) for block in blocks])


def _one_hot(values: Any, categories: list[Any]) -> Items:
    """A sparse column for each category. A word matches in any letter case."""
    if not categories:
        return np.zeros((len(values), 0))
    folded = {str(word).casefold(): word for word in categories if len(str(word)) > 1}
    known = np.array(categories, object)
    values = values.where(values.isin(known), values.astype(str).str.casefold().map(folded))
    encoder = OneHotEncoder(categories=[known], handle_unknown="ignore").fit(known[:, None])
    return encoder.transform(values.to_numpy(object)[:, None])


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
