"""A kernel from the user's own function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import Array, Items, as_objects, as_vectors, dense, sample
from .base import Kernel
from .gram.operator import TILE, Gram, TileGram, spans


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


class _Calls(TileGram):
    """Asks for large tiles, since a function that checks its input takes long over each call."""

    strip, along_diagonal = TILE, 192

    def _tasks(self, rows: int, columns: int) -> list[slice]:
        return spans(rows, max(TILE**2 // min(max(columns, 1), TILE), 1))


@dataclass(frozen=True)
class MatrixFunction(Kernel):
    """scikit-learn's kind of callable kernel, which maps two sets of items to their matrix."""

    function: Callable[[Any, Any], Any]

    name = "callable"

    def items(self, X: Any) -> Items:
        return as_vectors(X) if sparse.issparse(X) or _is_table(X) else as_objects(X)

    def operator(self, A: Items, B: Items) -> Gram:
        def tile(rows: Array, columns: Array) -> Array:
            values = np.array(dense(self._call(A[rows], B[columns])), float)
            if values.shape != (len(rows), len(columns)) or not np.isfinite(values).all():
                raise ValueError("kernel(X, Z) must return a finite matrix of len(X) × len(Z)")
            return values

        return _Calls((A.shape[0], B.shape[0]), tile)

    def _call(self, A: Items, B: Items) -> Any:
        return self.function(A, B)


@dataclass(frozen=True, eq=False)
class Given:
    """The user's items in the user's own container, which taking some rows keeps."""

    data: Any

    @property
    def shape(self) -> tuple[int]:
        return (self.data.shape[0] if hasattr(self.data, "shape") else len(self.data),)

    def __getitem__(self, chosen: Any) -> "Given":
        from sklearn.utils import _safe_indexing  # public, despite its name

        rows = np.arange(self.shape[0])[chosen] if isinstance(chosen, slice) else chosen
        return Given(_safe_indexing(self.data, rows))


@dataclass(frozen=True)
class GivenFunction(MatrixFunction):
    """One that gets its items as the user passed them: integers, a DataFrame, images, a list."""

    name = "callable-as-given"

    def items(self, X: Any) -> Items:
        if isinstance(X, Given):
            return X
        return Given(X.tocsr() if sparse.issparse(X) else X)

    def _call(self, A: Items, B: Items) -> Any:
        return self.function(A.data, B.data)


def matrix_function(function: Callable[[Any, Any], Any], X: Any) -> MatrixFunction:
    """Wrap a function of two matrices. It gets float rows if a few of X show that it takes them."""
    kernel = MatrixFunction(function)
    try:
        items = kernel.items(X)
        kernel.gram(sample(items, 5), sample(items, 2))
    except Exception:  # the user's code may raise anything; if it does again, the user sees it
        return GivenFunction(function)
    return kernel


@dataclass(frozen=True)
class Pairwise(Kernel):
    """scikit-learn's own kernel of this name, for names and parameters that ours do not take."""

    metric: str
    gamma: float | None = None
    degree: float = 3
    coef0: float = 1

    name = "scikit-learn"

    def operator(self, A: Items, B: Items) -> Gram:
        from sklearn.metrics import pairwise_kernels

        settings = {key: value for key, value in self.parameters().items() if value is not None}
        function = partial(pairwise_kernels, filter_params=True, **settings)
        return MatrixFunction(function).operator(A, B)


def _is_table(X: Any) -> bool:
    try:
        return np.asarray(X, float).ndim == 2
    except (TypeError, ValueError):
        return False
