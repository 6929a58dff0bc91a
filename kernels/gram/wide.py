"""What is common to the engines for wide rows: a value is expensive, so none is computed twice."""

import copy
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ..arrays import Array, PackedRows
from ..compute.threads import parallel_map, serial_blas
from .bounds import gaussian_bounds
from .dot import DotGram
from .operator import TILE, Gram, indices, spans
from .profile import GAUSSIAN
from .symmetric import STRIP, symmetric_block, symmetric_sums


class WideGram(DotGram):
    side = TILE  # the most columns that are multiplied by one vector at a time

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        if rows is not None and rows is columns and self.left is self.right and len(rows) > STRIP:
            return symmetric_block(self, rows)
        return super().block(rows, columns)

    def product(
        self, weights: Array, rows: Array | None = None, columns: Array | None = None
    ) -> Array:
        """Multiply by K. Where rows and columns overlap, symmetry saves half of the values."""
        rows, columns = indices(rows, self.shape[0]), indices(columns, self.shape[1])
        if self.left is not self.right or len(weights) != len(columns):
            return super().product(weights, rows, columns)
        both, r, c = np.intersect1d(rows, columns, return_indices=True)
        if len(both) < TILE // 2:
            return super().product(weights, rows, columns)
        out, rest = np.empty((len(rows), *weights.shape[1:])), np.delete(np.arange(len(rows)), r)
        out[rest] = super().product(weights, rows[rest], columns)
        out[r] = super().product(np.delete(weights, c, axis=0), both, np.delete(columns, c))
        out[r] += self._symmetric_product(weights[c].astype(self.dtype), both)
        return out

    def bounded_product(self, weights: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
        """A Gaussian's error is in proportion to its value, and most values are far below 1."""
        if self.profile.degree != GAUSSIAN:
            return super().bounded_product(weights, rows, columns)
        sizes, lengths = np.abs(weights), np.sqrt(2.0 * self.right[-1][columns])
        sums, *totals = self.product(np.c_[weights, sizes, sizes * lengths], rows, columns).T
        return sums, gaussian_bounds(self.left[-1][rows], self._errors(TILE), sizes.sum(), *totals)

    def gathered(self, rows: Array) -> Gram:
        part = copy.copy(self)
        part.left = part.right = self._take_items(self.right, rows)
        part.shape = (len(rows), len(rows))
        return part

    def _take_items(self, packed: PackedRows, rows: Array) -> Any:
        return tuple(array[rows] for array in packed)

    def _weighted_sums(
        self, rows: Array, columns: Array, weights: Array, row_weights: Array
    ) -> tuple[Array, Array]:
        """For one piece K, return K @ weights, and Kᵀ @ row_weights unless those are empty."""
        K = self.tile(rows, columns)
        return K @ weights, K.T @ row_weights if len(row_weights) else row_weights

    def _multiply(self, out: Array, rows: Array, columns: Array, weights: Array) -> None:
        weights = np.array(weights, self.dtype)

        def add(part: slice) -> None:
            for side in spans(len(columns), self.side if weights.ndim == 1 else TILE):
                piece = rows[part], columns[side]
                out[part] += self._weighted_sums(*piece, weights[side], weights[:0])[0]

        with serial_blas:
            parallel_map(add, self._tasks(len(rows), len(columns)))

    def _symmetric_product(self, weights: Array, rows: Array) -> Array:
        def both_ways(a: slice, b: slice) -> tuple[Array, Array]:
            mirrored = weights[a] if a != b else weights[:0]
            return self._weighted_sums(rows[a], rows[b], weights[b], mirrored)

        tiles = combinations_with_replacement(spans(len(rows), TILE), 2)
        return symmetric_sums(self, tiles, both_ways, weights.shape)
