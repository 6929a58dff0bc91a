"""Copying items of any kind, and noticing that they have changed."""

import sys
import zlib
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import Items, is_frame
from .custom import Given
from .precomputed import MatrixRows, probe


def is_graph(item: Any) -> bool:
    networkx = sys.modules.get("networkx")  # slow to import, and no graph exists without it
    return networkx is not None and isinstance(item, networkx.Graph)


def copy_items(X: Items) -> Items:
    """Return a copy of the items.

    Items of a class that we do not know are shared, since their identity may matter.
    """
    if isinstance(X, MatrixRows):
        return MatrixRows(X.matrix.copy(), X.rows.copy(), X.probed)
    if isinstance(X, Given):
        return Given(X.data.copy() if is_frame(X.data) else copy_items(X.data))
    if isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1:
        return np.fromiter(map(copy_items, X), object, len(X))
    mutable = isinstance(X, np.ndarray | list | set | dict) or sparse.issparse(X) or is_graph(X)
    return X.copy() if mutable else X


def checksum(X: Items, now: bool = True) -> int:
    """Return a number that changes if the items do, within one process.

    Unless it is wanted `now`, it may be for the items as they were when they were checked.
    """
    if isinstance(X, MatrixRows):
        return checksum(X.matrix if X.probed is None else probe(X.matrix) if now else X.probed)
    if isinstance(X, Given):
        if isinstance(X.data, list | tuple):
            return hash(tuple(map(checksum, X.data)))
        return checksum(X.data if sparse.issparse(X.data) else np.asarray(X.data))
    if sparse.issparse(X):
        return hash((checksum(X.data), checksum(X.indices), checksum(X.indptr)))
    if isinstance(X, np.ndarray):
        if X.dtype == object:
            return hash(tuple(map(checksum, X.flat)))
        if X.ndim == 2 and X.dtype == float and X.shape[1] >= 32:  # four times as fast as its bytes
            X = np.einsum("ij,j->i", X, np.cos(np.arange(X.shape[1]) ** 2) + 2)
        return zlib.crc32(np.ascontiguousarray(X).view(np.uint8).data)
    if is_graph(X):
        return hash(repr((list(X.nodes(data=True)), list(X.edges))))
    return hash(X) if isinstance(X, str | frozenset) else hash(repr(X))
