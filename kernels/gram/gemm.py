"""The engine for wide dense rows: one GEMM a tile, with the kernel applied while it is in cache."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Items, PackedRows, dense, read_only
from ..compute.jit import jit
from ..compute.processor import has_amx, has_avx2, has_vnni
from ..compute.threads import parallel_map, serial_blas
from .digits import DIGITS, MOST_FEATURES, DigitGram
from .operator import Gram, spans
from .profile import Profile, apply_shape
from .rounded import RoundedGram
from .wide import WideGram


class GemmGram(WideGram):
    """Packed rows are (rows, ½‖a‖²). In float64 they are the user's, centred when used."""

    def __init__(self, A: Items, B: Items, profile: Profile) -> None:
        super().__init__(A, B, profile, B.shape[1])

    def _roundings(self) -> tuple[Any, int]:
        return len(self.profile.centre), self.side  # BLAS may add in any order

    def tile(self, rows: Array, columns: Array) -> Array:
        own, others = self.left[-1], self.right[-1]
        padded = np.zeros(-(-len(columns) // self._lanes) * self._lanes, self.dtype)
        padded[: len(columns)] = others[columns]
        out = np.empty((len(rows), len(padded)), self.dtype)
        out[:, len(columns) :] = 0
        self._dots(rows, columns, out)
        apply_shape(out, own[rows], padded, self.profile.shape(self.dtype))
        return out[:, : len(columns)]

    def _dots(self, rows: Array, columns: Array, out: Array) -> None:
        A, B = self.left[0], self.right[0]
        first = self._take(A, rows)
        same = A is B and np.array_equal(rows, columns)  # then NumPy computes one triangle
        second = first if same else self._take(B, columns)
        with serial_blas:  # threads would change the order of its sums
            np.matmul(first, second.T, out=out[:, : len(columns)])

    def rounded(self, noise: float = np.inf) -> Gram | None:
        if self.left is not self.right or self.shape[0] < 2 or not has_avx2():
            return None
        if noise == np.inf:
            return self._in_bytes if has_vnni() else self._in_16_bits
        if not self._has_digits:
            return None
        return self._in_digits.leading(2 if self._in_bytes.noise / 180 <= noise else 3)

    def approximations(self) -> Iterator[Gram]:
        if self._has_digits:
            yield from map(self._in_digits.leading, range(2, DIGITS + 1))
        else:
            yield from [self._in_16_bits] if self.left is self.right and has_avx2() else []
            yield self.single()

    def within(self, error: float) -> Gram:
        precise = map(self._in_digits.leading, range(4, DIGITS + 1)) if self._has_digits else ()
        return next((gram for gram in precise if gram.error_bounds().max() <= error), self)

    def _single(self) -> Gram:
        return self._in_digits.leading(3) if self._has_digits else self._in_float32

    @property
    def _has_digits(self) -> bool:
        """A few rows on either side would not repay the work of splitting the other."""
        return min(self.shape) >= 256 and len(self.profile.centre) <= MOST_FEATURES and has_amx()

    @cached_property
    def _in_float32(self) -> Gram:
        return super()._single()

    @cached_property
    def _in_bytes(self) -> Gram:
        return RoundedGram(self, np.int8)

    @cached_property
    def _in_16_bits(self) -> Gram:
        return RoundedGram(self, np.int16)

    @cached_property
    def _in_digits(self) -> DigitGram:
        return DigitGram(self)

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
