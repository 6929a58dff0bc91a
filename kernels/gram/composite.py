"""Operators made of others, which keep their speed, their float32 and their error bounds."""

import numpy as np

from ..arrays import EPSILON, Array
from ..compute.jit import jit
from ..compute.lanes import WIDE, full_like, item_size, load_wide, total
from ..compute.threads import parallel_map, serial_blas
from .linear import LinearGram
from .operator import TILE, Gram, checked, checked_tile


def _roundoff(gram: Gram) -> float:
    return float(np.finfo(gram.dtype).eps)


def _times(bounds: Array, factors: Array | float) -> Array:
    """Multiply bounds, which may be infinite, by factors that may be 0."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(bounds * factors, nan=np.inf, posinf=np.inf)


def _cost(gram: Gram) -> float:
    return 16.0 if isinstance(gram, LinearGram) else gram.cost  # its products need no values


class _Composite(Gram):
    def __init__(self, *parts: Gram) -> None:
        super().__init__(parts[0].shape)
        self.parts, self.cost = parts, sum(map(_cost, parts))
        self.dtype = np.float32 if any(part.dtype is np.float32 for part in parts) else np.float64
        self.rounding = sum(part.rounding for part in parts) + _roundoff(self)

    def _of(self, *parts: Gram) -> Gram:
        return type(self)(*parts)

    def single(self) -> Gram:
        parts = [part.single() for part in self.parts]
        if all(part.dtype is np.float64 for part in parts) or not 1e-8 < self.largest() < 1e8:
            return self
        single = self._of(*parts)
        single.tally = self.tally
        return single

    def _tiles(self, rows: Array, columns: Array) -> list[Array]:
        return [
            checked_tile(part, rows, columns).astype(self.dtype, copy=False) for part in self.parts
        ]


class ScaledGram(_Composite):
    """left[i] · K[i, j] · right[j], for factors that are not negative."""

    def __init__(self, gram: Gram, left: Array, right: Array) -> None:
        super().__init__(gram)
        self.gram, self.left, self.right = gram, left, right

    def _of(self, *parts: Gram) -> Gram:
        return ScaledGram(parts[0], self.left, self.right)

    def tile(self, rows: Array, columns: Array) -> Array:
        K = checked_tile(self.gram, rows, columns) * self.left[rows, None].astype(self.dtype)
        K *= self.right[columns].astype(self.dtype)
        return K

    def diagonal(self) -> Array:
        return self.left * self.gram.diagonal() * self.right

    def largest(self) -> float:
        return float(self.left.max() * self.right.max()) * self.gram.largest()

    def _multiply(self, out: Array, rows: Array, columns: Array, weights: Array) -> None:
        sums = self.gram.product((weights.T * self.right[columns]).T, rows, columns)
        out += (checked(sums, out.shape, "product").T * self.left[rows]).T

    def error_bounds(self) -> Array:
        inherited = _times(self.gram.error_bounds(), self.left * self.right.max())
        return inherited + 3 * _roundoff(self) * self.largest()


class SumGram(_Composite):
    def tile(self, rows: Array, columns: Array) -> Array:
        return np.add(*self._tiles(rows, columns))

    def diagonal(self) -> Array:
        return np.add(*(part.diagonal() for part in self.parts))

    def largest(self) -> float:
        return sum(part.largest() for part in self.parts)

    def _multiply(self, out: Array, rows: Array, columns: Array, weights: Array) -> None:
        for part in self.parts:
            out += checked(part.product(weights, rows, columns), out.shape, "product")

    def error_bounds(self) -> Array:
        first, second = (part.error_bounds() for part in self.parts)
        return first + second + 2 * _roundoff(self) * self.largest()


class ProductGram(_Composite):
    def tile(self, rows: Array, columns: Array) -> Array:
        return np.multiply(*self._tiles(rows, columns))

    def _multiply(self, out: Array, rows: Array, columns: Array, weights: Array) -> None:
        if weights.ndim > 1:
            return super()._multiply(out, rows, columns, weights)
        padding = np.zeros(-len(columns) % WIDE, np.intp)  # so that tiles are whole vectors
        columns, weights = np.r_[columns, padding], np.r_[weights, padding].astype(self.dtype)

        def add(part: slice) -> None:
            for side in (slice(k, k + WIDE) for k in range(0, len(columns), WIDE)):
                tiles = (np.ascontiguousarray(K) for K in self._tiles(rows[part], columns[side]))
                _add_products(*tiles, weights[side], out[part])

        with serial_blas:
            parallel_map(add, self._tasks(len(rows), len(columns)))

    def diagonal(self) -> Array:
        return np.multiply(*(part.diagonal() for part in self.parts))

    def largest(self) -> float:
        return self.parts[0].largest() * self.parts[1].largest()

    def error_bounds(self) -> Array:
        """Its own sums have a tile's side of terms, in any order."""
        (a, e), (b, f) = ((part.largest(), part.error_bounds()) for part in self.parts)
        in_sums = (TILE + 8) * _roundoff(self) / 2 + self.shape[1] * EPSILON
        return _times(f, a + e) + _times(e, b) + 1.01 * in_sums * a * b


@jit
def _add_products(first: Array, second: Array, weights: Array, out: Array) -> None:
    for i in range(len(out)):
        sums = full_like(load_wide(weights, 0), 0)
        for j in range(0, len(weights), WIDE // item_size(weights)):
            at = i * len(weights) + j
            sums = sums + load_wide(first, at) * load_wide(second, at) * load_wide(weights, j)
        out[i] += total(sums)
