"""Distances, and the rules that read a kernel's width from the training rows."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from .arrays import Array, Items, dense, used_columns
from .compute.threads import parallel_map
from .gram.operator import TILE, spans

GAMMA_RULES = ("scale", "auto")
SIGMA_RULES = ("closest", "median")
MEDIAN_ROWS = 3000  # beyond this many rows, the median is that of a seeded sample


def distances(A: Items, B: Items, power: int) -> Array:
    """Return Σ|a − b|^power between each row of A and each of B, for power 1 or 2."""
    if sparse.issparse(A) and sparse.issparse(B):
        A, B = used_columns(A, B)
    out = np.zeros((A.shape[0], B.shape[0]))
    for side in spans(A.shape[1], 4096):  # so that wide sparse rows are never dense all at once
        out += cdist(dense(A[:, side]), dense(B[:, side]), ("cityblock", "sqeuclidean")[power - 1])
    return out


def gamma_from(rule: str, X: Items, weights: Array | None) -> float:
    """Return 1 / features for "auto". For "scale", divide that by the weighted variance."""
    rows, features = X.shape
    if rule == "auto":
        return 1 / features
    share = np.full(rows, 1 / rows) if weights is None else weights / weights.sum()
    mean = share @ X.sum(axis=1) / features
    if sparse.issparse(X):
        counts = np.diff(X.indptr)
        variance = np.repeat(share, counts) @ (X.data - mean) ** 2
        variance += share @ (features - counts) * mean**2
    else:
        deviations = X - mean
        variance = share @ np.einsum("ij,ij->i", deviations, deviations)
    return float(1 / variance) if variance > (1e-14 * mean) ** 2 * features else 1.0


def sigma_from(rule: str, X: Items, y: Any, weights: Array | None, power: int) -> float:
    """Return the distance that `rule` names, in the kernel's own metric.

    Rows of weight 0 are ignored.
    """
    kept = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
    if rule == "median":
        found = _median(X, kept, power)
    elif y is None:
        raise ValueError('sigma="closest" is a distance between classes, and there are none here')
    else:
        found = _closest(X[kept], np.asarray(y)[kept], power)
    if not np.isfinite(found):
        raise ValueError(f'sigma="{rule}" needs rows that differ; give sigma as a number')
    return float(found ** (1 / power))


def _median(X: Items, rows: Array, power: int) -> float:
    if len(rows) > MEDIAN_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, MEDIAN_ROWS, replace=False))
    X = X[rows]

    def above_diagonal(part: slice) -> Array:
        values = np.triu(distances(X[part], X[part.start :], power), 1)
        return values[values > 0] ** (1 / power)

    values: Array = np.concatenate(parallel_map(above_diagonal, spans(len(rows), 128)))
    return float(np.median(values)) ** power if len(values) else np.inf


def _closest(X: Items, y: Array, power: int) -> float:
    labels = np.unique(y, return_inverse=True)[1]
    order = np.argsort(labels, kind="stable")
    X, labels = X[order], labels[order]

    def least(part: slice) -> float:
        best, first = np.inf, int(np.searchsorted(labels, labels[part.start], "right"))
        for start in range(first, len(labels), TILE):
            side = slice(start, start + TILE)
            values = distances(X[part], X[side], power)
            apart = (labels[part, None] != labels[side]) & (values > 0)
            best = values.min(where=apart, initial=best)
        return best

    return min(parallel_map(least, spans(len(labels), 128)))
