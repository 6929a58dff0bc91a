"""Which data sets are really one, such as the folds of one table, or two samples of it.

A test across data sets takes them to be independent, so each family may count only once.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import networkx
import numpy as np
import pandas as pd
from scipy import sparse

from marginlab.kernels.arrays import Array, is_frame

from .dataset import Dataset, plain_item

KEPT, FEWEST_SHARED = 256, 8  # rows in a sketch; and in two, before it is no coincidence


def sketch(data: Dataset) -> Array:
    """Return the least hashes of the rows: a random sample that any data set would draw alike."""
    parts = [(X, y) for X, y in ((data.X, data.y), (data.X_test, data.y_test)) if y is not None]
    each = (pd.DataFrame({"row": _row_keys(X), "target": y.astype(str)}) for X, y in parts)
    return np.unique(pd.util.hash_pandas_object(pd.concat(each), index=False))[:KEPT]


def _row_keys(X: Any) -> Any:
    if is_frame(X):
        return pd.util.hash_pandas_object(X, index=False).to_numpy()
    if sparse.issparse(X):
        terms = pd.util.hash_array(X.data.astype(float)) * (2 * X.indices.astype(np.uint64) + 1)
        return np.diff(np.r_[np.uint64(0), terms.cumsum()][X.indptr])
    if X.dtype.kind in "fiub":
        return [zlib.crc32(row.astype(float).tobytes()) for row in X]
    return [repr(plain_item(item)) for item in X]


def families(origins: Mapping[str, list[str]], sketches: Mapping[str, Array]) -> dict[str, str]:
    """Return, for each data set, the first that shares a label, a source or many rows with it."""
    graph: Any = networkx.Graph()
    holders: dict[int, list[str]] = defaultdict(list)
    for name, own in sketches.items():
        graph.add_node(name)
        graph.add_edges_from((name, ("origin", word)) for word in origins.get(name, ()))
        shared = Counter(other for key in own.tolist() for other in holders[key][:20])
        for other, count in shared.items():
            theirs = sketches[other]
            drawn = min(np.sum(own <= theirs[-1]), np.sum(theirs <= own[-1]))
            if count >= min(FEWEST_SHARED, len(own)) and 4 * count >= drawn:
                graph.add_edge(name, other)
        for key in own.tolist():
            holders[key].append(name)
    first: dict[Any, str] = {}
    for name in sketches:
        if name not in first:
            first |= dict.fromkeys(networkx.node_connected_component(graph, name), name)
    return {name: first[name] for name in sketches}
