"""The kernel matrix of some rows, computed once in float64 and kept in float32."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from .cache import CachedGram
from .operator import TILE, Gram, spans
from .symmetric import mirror, symmetric_sums


class KeptGram(Gram):
    """Stands in for `exact` wherever both the rows and the columns are among `items`.

    Each value is off by one rounding, where one computed in float32 may be off by hundreds.
    """

    dtype = np.float32
    cached_above = np.inf  # it has a cache of its own

    def __init__(self, exact: Gram, items: Array, megabytes: float) -> None:
        super().__init__(exact.shape)
        self.exact, self.items, self.tally, self.cost = exact, items, exact.tally, exact.cost
        self.place = np.zeros(exact.shape[0], np.intp)
        self.place[items] = np.arange(len(items))
        self.cache = CachedGram(_Subset(exact, items), megabytes)

    def first_product(self, weights: Array, check: Callable[[], None]) -> Array:
        """Multiply by the first items' columns in float64, and keep as many of those as fit.

        `check` is called between pieces, and may raise to stop it.
        """
        items, lines = self.items, self.cache.claim_first(count := len(weights))
        weights = np.r_[weights, np.zeros(len(items) - count)]

        def both_ways(a: slice, b: slice) -> tuple[Array, Array]:
            K = self.exact.tile(items[a], items[b])
            lines[a, b] = K[: max(len(lines) - a.start, 0)]
            mirror(lines, a, slice(max(a.stop, b.start), min(b.stop, len(lines))))
            return K @ weights[b], weights[a] @ K

        rest = [slice(count + s.start, count + s.stop) for s in spans(len(items) - count, TILE)]
        pieces = (first := spans(count, TILE)) + rest
        pairs = ((a, b) for k, a in enumerate(first) for b in pieces[k:])
        return symmetric_sums(self, pairs, both_ways, weights.shape, check)

    def tile(self, rows: Array, columns: Array) -> Array:
        return self.exact.tile(rows, columns)

    def block(self, rows: Any = None, columns: Any = None) -> Array:
        places = self.place[rows]
        return self.cache.block(places, places if rows is columns else self.place[columns])

    def product(self, weights: Array, rows: Any = None, columns: Any = None) -> Array:
        return self.cache.product(weights, self.place[rows], self.place[columns])

    def error_bounds(self) -> Array:
        one_rounding = float(np.finfo(np.float32).eps) / 2 * self.exact.largest()
        return self.exact.error_bounds() + 1.01 * one_rounding


class _Subset(Gram):
    """K[items, items], for a cache whose lines are float32."""

    dtype = np.float32

    def __init__(self, exact: Gram, items: Array) -> None:
        super().__init__((len(items), len(items)))
        self.exact, self.items, self.tally, self.cost = exact, items, exact.tally, exact.cost

    def tile(self, rows: Array, columns: Array) -> Array:
        return self.exact.tile(self.items[rows], self.items[columns])

    def product(self, weights: Array, rows: Any = None, columns: Any = None) -> Array:
        return self.exact.product(weights, self.items[rows], self.items[columns])
