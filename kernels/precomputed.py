"""A kernel whose values the user has already computed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .arrays import Array, Items, as_vectors, dense, read_only
from .base import Kernel
from .compute.jit import jit
from .gram.operator import Gram


@dataclass(frozen=True, eq=False)
class MatrixRows:
    """Items known only by their rows of a kernel matrix. Taking some copies no values."""

    matrix: Array
    rows: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.matrix.shape[1]

    def __getitem__(self, chosen: Any) -> "MatrixRows":
        return MatrixRows(self.matrix, self.rows[chosen])


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is K(train, train) when fitting, and K(new, train) when predicting."""

    name, takes_vectors = "precomputed", True

    def items(self, X: Any) -> Items:
        if isinstance(X, MatrixRows):
            return X
        matrix = dense(as_vectors(X))
        return MatrixRows(matrix, np.arange(len(matrix)))

    def fit(self, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        """Check that a training matrix is square and symmetric. Nothing is learned from it."""
        K = _square(self.items(X))
        probe = np.random.default_rng(0).normal(size=len(K))
        if not np.allclose(K @ probe, probe @ K, atol=1e-5 * len(K) ** 0.5 * np.ptp(K) + 1e-12):
            raise ValueError("a precomputed training matrix must be symmetric; try (K + K.T) / 2")
        return self

    def operator(self, A: Items, B: Items) -> Gram:
        if A is B:
            _square(A)
        return _Lookup(A, B)

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        raise ValueError("K(new, train) lacks k(new, new): normalise the matrix before passing it")


def _square(items: MatrixRows) -> Array:
    rows, columns = items.matrix.shape
    if rows != columns:
        raise ValueError(
            f"a precomputed training matrix must be square, not {rows} × {columns}; "
            "pass K(train, train), or choose a kernel to compute it"
        )
    return items.matrix


class _Lookup(Gram):
    cost = 40.0

    def __init__(self, A: MatrixRows, B: MatrixRows) -> None:
        super().__init__((A.shape[0], B.shape[0]))
        self.matrix, self.A, self.B = read_only(A.matrix), A.rows, B.rows

    def tile(self, rows: Array, columns: Array) -> Array:
        out = np.empty((len(rows), len(columns)))
        _gather(self.matrix, self.A[rows], self.B[columns], out)
        return out

    def diagonal(self) -> Array:
        return self.matrix[self.A, self.B]


@jit
def _gather(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    for a, i in enumerate(rows):
        for b, j in enumerate(columns):
            out[a, b] = matrix[i, j]
