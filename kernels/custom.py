"""A kernel from the user's own function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import Array, Items, as_objects, as_vectors, dense
from .base import Kernel
from .gram.operator import Gram, TileGram


@dataclass(frozen=True)
class Custom(Kernel):
    """k(x, z) = function(x, z), on items of any kind. `check_mercer` says whether it is valid."""

    function: Callable[[Any, Any], float]

    name = "custom"

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(f"Custom takes a function of two items, not {self.function!r}")

    def items(self, X: Any) -> Items:
        return as_objects(X)

    def operator(self, A: Items, B: Items) -> Gram:
        def tile(rows: Array, columns: Array) -> Array:
            values = self._values((x, z) for x in A[rows] for z in B[columns])
            return values.reshape(len(rows), len(columns))

        return TileGram((len(A), len(B)), tile, lambda: self._values(zip(A, A)))

    def _values(self, pairs: Any) -> Array:
        values = np.fromiter((self.function(x, z) for x, z in pairs), float)
        if not np.isfinite(values).all():
            raise ValueError("the custom kernel returned NaN or infinity")
        return values


@dataclass(frozen=True)
class MatrixFunction(Kernel):
    """scikit-learn's kind of callable kernel, which maps two sets of items to their matrix."""

    function: Callable[[Any, Any], Any]

    name = "callable"

    def items(self, X: Any) -> Items:
        return as_vectors(X) if sparse.issparse(X) or _is_table(X) else as_objects(X)

    def operator(self, A: Items, B: Items) -> Gram:
        def tile(rows: Array, columns: Array) -> Array:
            values = np.array(dense(self.function(A[rows], B[columns])), float)
            if values.shape != (len(rows), len(columns)) or not np.isfinite(values).all():
                raise ValueError("kernel(X, Z) must return a finite matrix of len(X) × len(Z)")
            return values

        return TileGram((A.shape[0], B.shape[0]), tile)


def _is_table(X: Any) -> bool:
    try:
        return np.asarray(X, float).ndim == 2
    except (TypeError, ValueError):
        return False
