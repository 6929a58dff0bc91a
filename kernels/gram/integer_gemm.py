"""The engine for wide rows of small integers, whose dot products it takes exactly."""

import math
from typing import Any

import numpy as np

from ..arrays import Array, Items, PackedRows, dense, read_only
from ..compute.jit import jit
from ..compute.processor import has_amx, has_vnni
from ..compute.threads import parallel_map, thread_count
from .integer_sweep import WIDTH, Integers, Sums, room_for, sweep
from .integers import as_multiples
from .operator import THREADED_WORK, spans
from .profile import Profile
from .wide import WideGram


class NotIntegers(Exception):
    """Some row is not whole multiples of the step, or is too long for its sums to fit in int32."""


class IntegerGram(WideGram):
    """Packed rows are `Integers`, for the loops of `integer_sweep.py`."""

    side, square = 2**30, 1024  # no tile is stored
    cached_above = 200.0  # without a tile to write and read, a product is nearer a cache's speed
    amx = False  # does AMX take the dot products?

    def _roundings(self) -> tuple[Any, int]:
        return 1, 32  # the dot product is exact until it is converted; a block has 32 rows at most

    def tile(self, rows: Array, columns: Array) -> Array:
        self._write(out := np.empty((len(rows), len(columns)), self.dtype), 0, 0, rows, columns)
        return out

    def _write(self, out: Array, top: int, left: int, rows: Array, columns: Array) -> None:
        none = Sums(*(np.empty((0, 0), kind) for kind in (self.dtype, float) * 2))
        self._sweep(self.right, columns, self.left, rows, none, out, top * out.shape[1] + left)

    def _weighted_sums(
        self, rows: Array, columns: Array, weights: Array, row_weights: Array
    ) -> tuple[Array, Array]:
        shape, vectors = (-1, *weights.shape[1:]), math.prod(weights.shape[1:])
        down = np.zeros((vectors, len(rows) + -len(rows) % WIDTH))
        across = np.zeros((vectors if len(row_weights) else 0, len(columns)))
        padded = np.zeros(down.shape, self.dtype)
        padded[:, : len(row_weights)] = row_weights.T
        sums = Sums(np.array(weights.T, order="C", ndmin=2), down, padded, across)
        self._sweep(self.left, rows, self.right, columns, sums, padded[:0], 0)
        return down.T[: len(rows)].reshape(shape), across.T.reshape(shape)

    def _tasks(self, rows: int, columns: int) -> list[slice]:
        """Each task packs all the columns, so there are few. No sum depends on the split."""
        work = rows * columns * self.cost
        threads = thread_count() if work > THREADED_WORK else 1
        return spans(rows, max(-(-rows // (threads * (1 + int(work / threads / 2e9)))), 64))

    def _sweep(self, A: Integers, *others: Any) -> None:
        room = room_for(A, len(self.profile.centre), self.amx)
        sweep(self.profile.shape(self.dtype), *room, A, *others)

    def _to_float32(self, packed: PackedRows) -> Any:
        return Integers(*packed[:3], *(array.astype(np.float32) for array in packed[3:]))


class ExactIntegerGram(IntegerGram):
    """Rows that are whole multiples of one step, such as pixels."""

    def __init__(self, A: Items, B: Items, profile: Profile, step: float) -> None:
        self.step, self.extremes = step, list[Array]()  # each part's least and greatest values
        super().__init__(A, B, profile, B.shape[1] / 2)
        extremes = np.vstack(self.extremes)[:, : B.shape[1]].astype(np.int32)
        if has_vnni() and np.ptp(extremes, axis=0).max() <= 255:
            offsets, self.amx = extremes.min(axis=0) + 128, has_amx()
            self.right = _in_bytes(self.right, offsets)
            self.left = self.right if A is B else _in_bytes(self.left, offsets)
            self.cost -= self.terms * (7 / 8 if self.amx else 1 / 2)

    def _rounding(self, dtype: Any, terms: float) -> float:
        return super()._rounding(dtype, terms if dtype is np.float64 else 0)

    def _pack(self, X: Items) -> PackedRows:
        items = Integers.empty(1, X.shape[0], X.shape[1], np.int16, float)
        (whole,), squares, scale = items.values, items.half_norms, self.step * self.profile.scale

        def convert(part: slice) -> Array:
            rows, extremes = read_only(dense(X[part])), np.empty((2, whole.shape[1]), np.int16)
            if not as_multiples(rows, self.profile.centre, self.step, whole[part]):
                raise NotIntegers
            _measure(whole[part], squares[part], extremes)
            return extremes

        self.extremes += parallel_map(convert, spans(len(whole), 512))
        if squares.max(initial=0) >= 2**31:  # by Cauchy and Schwarz no dot product is larger
            raise NotIntegers
        return items._replace(scales=items.scales + scale, half_norms=scale**2 * squares / 2)


def _in_bytes(items: Integers, offsets: Array) -> Integers:
    (whole,), added = items.values, 0 if has_amx() else 128
    out = Integers.empty(1, len(whole), len(offsets), np.int8, float)

    def convert(part: slice) -> None:
        _narrow(whole[part], offsets, added, out.values[0, part], out.terms[part])

    parallel_map(convert, spans(len(whole), 1024))
    return Integers(*out[:3], *items[3:])


@jit
def _narrow(X: Array, offsets: Array, added: int, out: Array, terms: Array) -> None:
    """With a = s + o, b = t + o and p `added` in a panel, a·b is s·(t + p) + s·(o − p) + b·o.

    The terms may overflow. Their sum does not, so it comes out right all the same.
    """
    for i in range(len(X)):
        first = second = np.int32(0)
        for k in range(len(offsets)):
            value, offset = X[i, k], offsets[k]
            out[i, k] = byte = np.int8(value - offset)
            first = np.int32(first + byte * np.int32(offset - added))
            second = np.int32(second + value * offset)
        terms[i, 0], terms[i, 1] = first, second


@jit
def _measure(X: Array, squares: Array, extremes: Array) -> None:
    """Find each row's sum of squares, and each feature's least and greatest value."""
    least, most = extremes[0], extremes[1]
    for k in range(len(least)):
        least[k] = most[k] = X[0, k]
    for i in range(len(X)):
        found = 0
        for k in range(len(least)):
            found += int(X[i, k]) * int(X[i, k])
            least[k], most[k] = min(least[k], X[i, k]), max(most[k], X[i, k])
        squares[i] = found
