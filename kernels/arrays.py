"""The containers that kernels work on, and the checks that let data into them."""

import math
import sys
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

EPSILON = float(np.finfo(float).eps)
Array = NDArray[Any]
Items = Any  # anything with `shape[0]` and `items[rows]`: an array, CSR rows, or objects
PackedRows = Any  # a tuple of arrays, which holds rows in the form that one Gram operator reads


def positive(name: str, value: Any, *, zero: bool = False, infinite: bool = False) -> float:
    """Return `value` as a float if it is above zero, or is zero or infinite where allowed."""
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    number = float(value) if is_number else math.nan
    if not (number > 0 or (zero and number == 0)) or (math.isinf(number) and not infinite):
        kind = "a number" if infinite else "a finite number"
        raise ValueError(f"{name} must be {kind} {'≥' if zero else '>'} 0, not {value!r}")
    return number


def whole(name: str, value: Any, least: int) -> int:
    """Return `value` as an int, if it is a whole number no less than `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number ≥ {least}, not {value!r}")
    return int(value)


def is_frame(X: Any) -> bool:
    pandas = sys.modules.get("pandas")  # slow to import, and no DataFrame exists without it
    return pandas is not None and isinstance(X, pandas.DataFrame)


@runtime_checkable
class Shaped(Protocol):
    """An array of any library."""

    @property
    def ndim(self) -> int: ...


def is_table(X: Any) -> bool:
    return isinstance(X, Shaped) and X.ndim == 2


def is_vectors(X: Items) -> bool:
    """Are these checked items rows of numbers?"""
    return isinstance(X, np.ndarray | sparse.csr_array) and X.ndim == 2 and X.dtype == float


def as_vectors(X: Any) -> Items:
    """Return finite float64 rows: a C-ordered array, or canonical CSR."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.float64)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        values = X.data
    else:
        try:
            X = values = np.ascontiguousarray(X, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                "this kernel takes rows of numbers; for text use bag-of-words, spectrum, "
                f"subsequence or subsets, and for graphs a graph kernel ({str(error)[:80]})"
            ) from None
    if X.ndim != 2 or X.shape[1] == 0:
        raise ValueError(f"X must have rows and at least one column, but its shape is {X.shape}")
    if not np.isfinite(values).all():
        raise ValueError("X contains NaN or infinity; remove or impute those values")
    return X


def as_objects(items: Any, kinds: Any = object, what: str = "items") -> Array:
    """Return a one-dimensional array of arbitrary items, each an instance of `kinds`."""
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise ValueError(f"this kernel takes a list of {what}, not one {type(items).__name__}")
    if sparse.issparse(items):
        items = dense(items)
    elif is_table(items):  # its rows, or the cells of its only column
        items = np.asarray(items)
        items = items[:, 0] if items.shape[1] == 1 and items.dtype.kind in "OUT" else items
    objects = np.fromiter(items, dtype=object)
    for row, item in enumerate(objects):
        if not isinstance(item, kinds):
            raise ValueError(f"this kernel takes {what}, but item {row} is {type(item).__name__}")
    return objects


def dense(X: Items) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def squared_norms(X: Items) -> Array:
    if not sparse.issparse(X):
        return np.einsum("ij,ij->i", X, X)
    X, norms = X.tocsr(), np.zeros(X.shape[0])
    filled = (X.indptr[1:] > X.indptr[:-1]).nonzero()[0]
    norms[filled] = np.add.reduceat(np.square(X.data[: X.nnz], dtype=float), X.indptr[filled])
    return norms


def used_columns(*matrices: Items) -> list[Items]:
    """Return sparse matrices without the columns that are empty in all of them."""
    used = np.unique(np.concatenate([[0], *(X.indices for X in matrices)]))
    return [
        sparse.csr_array(
            (X.data, np.searchsorted(used, X.indices), X.indptr), shape=(X.shape[0], len(used))
        )
        for X in matrices
    ]


def sample(X: Items, count: int = 63) -> Items:
    """Return at most `count` evenly spaced rows."""
    return X[:: X.shape[0] // count + 1]


def centre_of(X: Items) -> Array:
    """Return each column's median, from a sample of rows.

    Like the mean it removes a large offset. Unlike the mean it keeps sparse columns sparse.
    """
    rows, centre = sample(X), np.zeros(X.shape[1])
    count = rows.shape[0]
    if count and sparse.issparse(X):
        full = np.flatnonzero(2 * np.bincount(rows.indices) >= count)
        centre[full] = np.sort(rows[:, full].toarray(), axis=0)[count // 2]
    elif count:
        centre = np.sort(rows, axis=0)[count // 2]
    return centre


def shifted(X: Items, centre: Array) -> Items:
    """Return X − centre, as sparse as it can stay."""
    if not centre.any():
        return X
    if not sparse.issparse(X):
        return X - centre
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])


def read_only(array: Array) -> Array:
    """Return a view that has the same Numba type whether or not the array was writable."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
