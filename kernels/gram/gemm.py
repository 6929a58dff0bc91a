"""The engine for wide dense rows: one GEMM a tile, with the kernel applied while it is in cache."""

import copy
from itertools import combinations_with_replacement, islice
from typing import Any

import numpy as np

from ..arrays import Array, Items, PackedRows, dense, read_only
from ..compute.jit import jit
from ..compute.lanes import WIDE, item_size, load_wide, store
from ..compute.threads import parallel_map, serial_blas
from .dot import DotGram
from .operator import TILE, Gram, indices, spans
from .profile import kernel_values
from .symmetric import STRIP, symmetric_block


class GemmGram(DotGram):
    """Packed rows are (rows, ½‖a‖²). In float64 they are the user's, centred when used."""

    def tile(self, rows: Array, columns: Array) -> Array:
        own, others = self.left[-1], self.right[-1]
        padded = np.zeros(-(-len(columns) // self._lanes) * self._lanes, self.dtype)
        padded[: len(columns)] = others[columns]
        out = np.empty((len(rows), len(padded)), self.dtype)
        out[:, len(columns) :] = 0
        self._dots(rows, columns, out)
        _apply(out, own[rows], padded, self.profile.degree, self.profile.constant)
        return out[:, : len(columns)]

    def _dots(self, rows: Array, columns: Array, out: Array) -> None:
        A, B = self.left[0], self.right[0]
        first = self._take(A, rows)
        same = A is B and np.array_equal(rows, columns)  # then NumPy computes one triangle
        second = first if same else self._take(B, columns)
        with serial_blas:  # threads would change the order of its sums
            np.matmul(first, second.T, out=out[:, : len(columns)])

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        if rows is not None and rows is columns and self.left is self.right and len(rows) > STRIP:
            return symmetric_block(self, rows)
        return super().block(rows, columns)

    def product(
        self, weights: Array, rows: Array | None = None, columns: Array | None = None
    ) -> Array:
        """Multiply by K. Where rows and columns overlap, symmetry saves half of the values."""
        rows, columns = indices(rows, self.shape[0]), indices(columns, self.shape[1])
        if self.left is not self.right or weights.shape != columns.shape:
            return super().product(weights, rows, columns)
        both, r, c = np.intersect1d(rows, columns, return_indices=True)
        if len(both) < TILE // 2:
            return super().product(weights, rows, columns)
        out, rest = np.empty(len(rows)), np.delete(np.arange(len(rows)), r)
        out[rest] = super().product(weights, rows[rest], columns)
        out[r] = super().product(np.delete(weights, c), both, np.delete(columns, c))
        out[r] += self._symmetric_product(weights[c].astype(self.dtype), both)
        return out

    def _symmetric_product(self, weights: Array, rows: Array) -> Array:
        def both_ways(pair: tuple[slice, slice]) -> tuple[Array, Array]:
            K = self.tile(rows[pair[0]], rows[pair[1]])
            return K @ weights[pair[1]], weights[pair[0]] @ K

        out, pairs = np.zeros(len(rows)), combinations_with_replacement(spans(len(rows), TILE), 2)
        with serial_blas:
            while batch := list(islice(pairs, 64)):  # summed in a fixed order, in bounded memory
                for (a, b), (down, across) in zip(batch, parallel_map(both_ways, batch)):
                    out[a] += down
                    out[b] += across if a != b else 0
                    self.tally[0] += len(down) * len(across)
        return out

    def gathered(self, rows: Array) -> Gram:
        part = copy.copy(self)
        part.left = part.right = tuple(array[rows] for array in self.right)
        part.shape = (len(rows), len(rows))
        return part

    def _take(self, X: Array, rows: Array) -> Array:
        if X.dtype == np.float64:
            return self._centred(X, rows, np.empty((len(rows), X.shape[1])))
        consecutive = len(rows) and (rows[1:] - rows[:-1] == 1).all()
        return X[rows[0] : rows[-1] + 1] if consecutive else X[rows]

    def _centred(self, X: Array, rows: Array, out: Array) -> Array:
        _gather(read_only(X), rows, self.profile.centre, self.profile.scale, out)
        return out

    def _pack(self, X: Items) -> PackedRows:
        X = dense(X)
        every, half_norms = np.arange(len(X)), np.empty(len(X))

        def measure(part: slice) -> None:
            rows = self._take(X, every[part])
            half_norms[part] = np.einsum("ij,ij->i", rows, rows) / 2

        parallel_map(measure, spans(len(X), 128))
        return X, half_norms

    def _to_float32(self, packed: PackedRows) -> Any:
        X, half_norms = packed
        every, out = np.arange(len(X)), np.empty(X.shape, np.float32)
        parallel_map(lambda part: self._centred(X, every[part], out[part]), spans(len(X), 1024))
        return out, half_norms.astype(np.float32)


@jit
def _gather(X: Array, rows: Array, centre: Array, scale: float, out: Array) -> None:
    for r, i in enumerate(rows):
        for k in range(len(centre)):
            out[r, k] = scale * (X[i, k] - centre[k])


@jit
def _apply(dots: Array, own: Array, others: Array, degree: int, constant: float) -> None:
    for i in range(len(own)):
        for j in range(0, len(others), WIDE // item_size(dots)):
            at = i * len(others) + j
            K = kernel_values(
                load_wide(dots, at), 1, own[i], load_wide(others, j), degree, constant
            )
            store(dots, at, K)
