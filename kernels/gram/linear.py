"""The linear kernel's Gram operator, whose products go through the weight vector."""

import functools
from collections.abc import Callable

import numpy as np

from ..arrays import Array, Items, dense, squared_norms
from ..compute.threads import serial_blas
from ..compute.work import count
from .choose import dot_gram
from .direct import few_dots, is_few
from .operator import Gram
from .profile import Profile


class LinearGram(Gram):
    """K = A Bᵀ, so K v = A (Bᵀ v): a product costs one pass over the data and no kernel value."""

    cost = 100.0  # of a value in a block; products need none, so nothing is worth caching

    def __init__(self, A: Items, B: Items) -> None:
        super().__init__((A.shape[0], B.shape[0]))
        self.A, self.B = A, B
        # What computes blocks. Prediction needs none, so it is made on first use.
        self.engine = functools.cache(lambda: dot_gram(A, B, Profile(np.zeros(B.shape[1]), 1.0, 1)))

    def tile(self, rows: Array, columns: Array) -> Array:
        if is_few(self.A, self.B):
            return few_dots(self.A, self.B).take(rows, 0).take(columns, 1)
        return self.engine().tile(rows, columns)

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        values = self.engine().block(rows, columns)
        self.tally[0] += values.size
        return values

    def fill_mirrored(self, K: Array, rows: Array, strip: slice, check: Callable[[], None]) -> None:
        self.engine().fill_mirrored(K, rows, strip, check)

    def diagonal(self) -> Array:
        return squared_norms(self.A)

    def product(
        self, weights: Array, rows: Array | None = None, columns: Array | None = None
    ) -> Array:
        used = self.shape[1] if columns is None else len(columns)
        count(2 * (self.A.size + self.B.size * used / max(self.shape[1], 1)) * weights[:1].size)
        with serial_blas:
            w = (self.B if columns is None else self.B[columns]).T @ weights
            if rows is not None and 4 * len(rows) < self.shape[0]:
                return dense(self.A[rows] @ w)
            return dense(self.A @ w)[slice(None) if rows is None else rows]
