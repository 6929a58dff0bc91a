"""What is common to the engines for wide rows: a value is expensive, so none is computed twice."""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

import numpy as np

from ..arrays import Array
from ..compute.threads import parallel_map, serial_blas
from .bounds import gaussian_bounds
from .dot import DotGram
from .operator import TILE, Gram, indices, spans
from .profile import GAUSSIAN
from .symmetric import mirror, symmetric_block, symmetric_sums


class WideGram(DotGram):
    side = TILE  # the most columns that are multiplied by one vector at a time
    strip, square = 256, TILE  # the latter is the side of a piece of a symmetric product

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        if rows is not None and rows is columns and self.left is self.right and len(rows) > 128:
            return symmetric_block(self, rows)
        return super().block(rows, columns)

    def fill_mirrored(self, K: Array, rows: Array, strip: slice, check: Callable[[], None]) -> None:
        strip = slice(*strip.indices(len(rows)))
        for first in range(strip.start, len(rows), TILE):
            check()
            end = min(first + TILE, len(rows))
            self._write(K, strip.start, first, rows[strip], rows[first:end])
            mirror(K, strip, slice(max(first, strip.stop), end))

    def _write(self, out: Array, top: int, left: int, rows: Array, columns: Array) -> None:
        """Write K[rows, columns] into `out`, with its corner at this place."""
        out[top : top + len(rows), left : left + len(columns)] = self.tile(rows, columns)

    def product(
        self, weights: Array, rows: Array | None = None, columns: Array | None = None
    ) -> Array:
        """Multiply by K. Where rows and columns overlap, symmetry saves half of the values."""
        rows, columns = indices(rows, self.shape[0]), indices(columns, self.shape[1])
        few = min(len(rows), len(columns)) < self.square // 2
        if few or self.left is not self.right or len(weights) != len(columns):
            return super().product(weights, rows, columns)
        place = np.full(self.shape[1], -1)
        place[columns] = np.arange(len(columns))
        if len(r := np.flatnonzero(place[rows] >= 0)) < self.square // 2:
            return super().product(weights, rows, columns)
        both, first = np.unique(rows[r], return_index=True)
        r, c = r[first], place[both]
        out, rest = np.empty((len(rows), *weights.shape[1:])), np.delete(np.arange(len(rows)), r)
        out[rest] = super().product(weights, rows[rest], columns)
        out[r] = super().product(np.delete(weights, c, axis=0), both, np.delete(columns, c))
        out[r] += self._symmetric_product(weights[c].astype(self.dtype), both)
        return out

    def bounded_product(self, weights: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
        """A Gaussian's error is in proportion to its value, and most values are far below 1."""
        if self.profile.degree != GAUSSIAN:
            return super().bounded_product(weights, rows, columns)
        sums, sizes = self.product(np.c_[weights, np.abs(weights)], rows, columns).T
        own, total = self.left[-1][rows], np.abs(weights).sum()
        return sums, gaussian_bounds(own, self.max_half_norm, self._errors(), total, sizes)

    def approximations(self) -> Iterator[Gram]:
        yield self.single()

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

        tiles = combinations_with_replacement(spans(len(rows), self.square), 2)
        return symmetric_sums(self, tiles, both_ways, weights.shape)
