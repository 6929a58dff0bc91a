"""The engine for wide dense rows of small integers, whose dot products it takes exactly."""

from typing import Any

import numpy as np

from ..arrays import Array, Items, PackedRows, dense, read_only
from ..compute.jit import jit
from ..compute.lanes import (
    TWO_REGISTERS,
    aligned_zeros,
    as_floats,
    full_like,
    load_two_registers,
    pair_sums,
    store,
)
from ..compute.threads import parallel_map
from .gemm import GemmGram
from .integers import as_multiples
from .operator import spans
from .profile import Profile

WIDTH, HEIGHT = TWO_REGISTERS // 4, 6  # twelve registers of sums: AVX2 has only sixteen


class NotIntegers(Exception):
    """Some row is not whole multiples of the step, or is too long for its sums to fit in int32."""


class IntegerGemmGram(GemmGram):
    """Packed rows are (rows, ½‖a‖²), where each int32 of a row is two features in int16."""

    def __init__(self, A: Items, B: Items, profile: Profile, step: float) -> None:
        self.step, self.unit = step, (step * profile.scale) ** 2
        super().__init__(A, B, profile, B.shape[1] / 2)

    def _rounding(self, dtype: Any, terms: float) -> float:
        return super()._rounding(dtype, terms if dtype is np.float64 else 0)

    def _dots(self, rows: Array, columns: Array, out: Array) -> None:
        A, B = self.left[0], self.right[0]
        panel = aligned_zeros(B.shape[1] * WIDTH, np.int32)
        _multiply(A, rows, B, columns, self.unit, panel, out)

    def _pack(self, X: Items) -> PackedRows:
        X = read_only(dense(X))
        whole = np.zeros((len(X), X.shape[1] + X.shape[1] % 2), np.int16)
        squares = np.empty(len(X))

        def convert(part: slice) -> None:
            if not as_multiples(X[part], self.profile.centre, self.step, whole[part]):
                raise NotIntegers
            _squares(whole[part], squares[part])

        parallel_map(convert, spans(len(X), 1024))
        if squares.max(initial=0) >= 2**31:  # by Cauchy and Schwarz no dot product is larger
            raise NotIntegers
        return whole.view(np.int32), self.unit * squares / 2

    def _to_float32(self, packed: PackedRows) -> Any:
        return packed[0], packed[1].astype(np.float32)


@jit
def _squares(X: Array, out: Array) -> None:
    for i in range(len(X)):
        found = 0
        for k in range(X.shape[1]):
            found += int(X[i, k]) ** 2
        out[i] = found


@jit
def _multiply(
    A: Array, rows: Array, B: Array, columns: Array, unit: float, panel: Array, out: Array
) -> None:
    """Write `unit` times the dot products into `out`, which is padded to whole vectors."""
    pairs, stride, last, like = A.shape[1], out.shape[1], len(rows) - 1, out.dtype.type(0)
    for first in range(0, len(columns), WIDTH):
        for lane in range(min(WIDTH, len(columns) - first)):
            column = B[columns[first + lane]]
            for k in range(pairs):
                panel[np.uintp(k * WIDTH + lane)] = column[k]
        for r in range(0, len(rows), HEIGHT):
            a, b, c = A[rows[r]], A[rows[min(r + 1, last)]], A[rows[min(r + 2, last)]]
            d, e = A[rows[min(r + 3, last)]], A[rows[min(r + 4, last)]]
            f = A[rows[min(r + 5, last)]]
            s = t = u = v = w = x = full_like(load_two_registers(panel, 0), 0)
            for k in range(pairs):
                line = load_two_registers(panel, k * WIDTH)
                s, t = s + pair_sums(line, a[k]), t + pair_sums(line, b[k])
                u, v = u + pair_sums(line, c[k]), v + pair_sums(line, d[k])
                w, x = w + pair_sums(line, e[k]), x + pair_sums(line, f[k])
            for m, sums in enumerate((s, t, u, v, w, x)):
                if r + m < len(rows):
                    store(out, (r + m) * stride + first, as_floats(sums, like) * unit)
