"""A kernel whose values the user has already computed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .arrays import Array, Items, as_vectors, dense, read_only, sample
from .base import Kernel
from .compute.jit import jit
from .compute.threads import parallel_map, serial_blas
from .gram.cache import line_sums
from .gram.operator import Gram, spans


@dataclass(frozen=True, eq=False)
class MatrixRows:
    """Items known only by their rows of a kernel matrix. Taking some copies no values."""

    matrix: Array
    rows: Array
    probed: Array | None = None  # what `probe` gave for a square matrix, when it was checked

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.matrix.shape[1]

    def __getitem__(self, chosen: Any) -> "MatrixRows":
        return MatrixRows(self.matrix, self.rows[chosen], self.probed)


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is K(train, train) when fitting, and K(new, train) when predicting."""

    name, takes_vectors = "precomputed", True

    def items(self, X: Any) -> Items:
        if isinstance(X, MatrixRows):
            return X
        if type(X) is np.ndarray and X.ndim == 2 and len(X) == X.shape[1] and X.dtype.kind == "f":
            matrix = np.ascontiguousarray(X, float)
            if matrix.size and np.isfinite(probed := probe(matrix)).all():  # then so is each value
                return MatrixRows(matrix, np.arange(len(matrix)), probed)
        matrix = dense(as_vectors(X))
        return MatrixRows(matrix, np.arange(len(matrix)))

    def fit(self, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        """Check that a training matrix is square and symmetric. Nothing is learned from it."""
        K = _square(items := self.items(X))
        down, across = probe(K) if items.probed is None else items.probed
        if not np.allclose(down, across, atol=1e-5 * len(K) ** 0.5 * np.ptp(sample(K)) + 1e-12):
            raise ValueError("a precomputed training matrix must be symmetric; try (K + K.T) / 2")
        return self

    def operator(self, A: Items, B: Items) -> Gram:
        if A is B:
            _square(A)
        return _Lookup(A, B)

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        raise ValueError("K(new, train) lacks k(new, new): normalise the matrix before passing it")


def probe(K: Array) -> Array:
    """Return K v and v K for a fixed random v. A large matrix is read from memory only once."""
    v, height = np.random.default_rng(0).normal(size=len(K)), 2**17 // len(K) + 1

    def both_ways(part: slice) -> Array:
        found = np.zeros((2, len(K)))
        with np.errstate(all="ignore"):
            for first in range(part.start, part.stop, height):
                rows = slice(first, min(first + height, part.stop))
                found[0, rows] = K[rows] @ v
                found[1] += v[rows] @ K[rows]
        return found

    with serial_blas, np.errstate(all="ignore"):
        return np.sum(parallel_map(both_ways, spans(len(K), 1024)), axis=0)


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
        self.symmetric = False  # to float64's rounding, so that a row may stand for a column
        if A is B and A.probed is not None:
            apart = np.abs(A.probed[0] - A.probed[1]).max()
            self.symmetric = bool(apart <= 1e-13 * np.abs(A.probed).max())

    def tile(self, rows: Array, columns: Array) -> Array:
        out = np.empty((len(rows), len(columns)))
        _gather(self.matrix, self.A[rows], self.B[columns], out)
        return out

    def _multiply(self, out: Array, rows: Array, columns: Array, weights: Array) -> None:
        if not self.symmetric or weights.ndim > 1:
            return super()._multiply(out, rows, columns, weights)
        out += line_sums(self.matrix, self.B[columns], np.array(weights, float), self.A[rows])

    def diagonal(self) -> Array:
        return self.matrix[self.A, self.B]


@jit
def _gather(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    for a, i in enumerate(rows):
        for b, j in enumerate(columns):
            out[a, b] = matrix[i, np.uintp(j)]
