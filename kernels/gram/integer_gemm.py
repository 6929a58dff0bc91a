"""The engine for wide rows of small integers, whose dot products it takes exactly."""

from typing import Any

import numpy as np

from ..arrays import Array, Items, PackedRows, dense, read_only
from ..compute.jit import jit
from ..compute.lanes import has_vnni
from ..compute.threads import parallel_map
from .integer_sweep import HEIGHT, WIDTH, Integers, Panel, fill_tile, multiply
from .integers import as_multiples
from .operator import spans
from .profile import Profile
from .wide import WideGram


class NotIntegers(Exception):
    """Some row is not whole multiples of the step, or is too long for its sums to fit in int32."""


class IntegerGram(WideGram):
    """Packed rows are `Integers`, for the loops of `integer_sweep.py`."""

    side = 2048  # no tile is stored, and a panel should be laid out for many columns
    cached_above = 200.0  # without a tile to write and read, a product is nearer a cache's speed

    def _roundings(self) -> tuple[Any, int]:
        return 1, HEIGHT + 2  # the dot product is exact until it is converted

    def tile(self, rows: Array, columns: Array) -> Array:
        out = np.empty((len(rows), len(columns) + -len(columns) % WIDTH), self.dtype)
        panel, words = Panel.empty(self.profile, self.right), self.right.values.view(np.int32)
        fill_tile(panel, self.left, rows, self.right, words, columns, out)
        return out[:, : len(columns)]

    def _weighted_sums(
        self, rows: Array, columns: Array, weights: Array, row_weights: Array
    ) -> tuple[Array, Array]:
        if weights.ndim > 1:
            return super()._weighted_sums(rows, columns, weights, row_weights)
        down, across = np.zeros(len(rows)), np.zeros(len(columns) if len(row_weights) else 0)
        panel, words = Panel.empty(self.profile, self.left), self.left.values.view(np.int32)
        both_ways = weights, down, row_weights, across
        multiply(panel, self.left, words, rows, self.right, columns, *both_ways)
        return down, across

    def _to_float32(self, packed: PackedRows) -> Any:
        return Integers(*packed[:2], *(array.astype(np.float32) for array in packed[2:]))

    def _take_items(self, packed: PackedRows, rows: Array) -> Any:
        return Integers(*(array[rows] for array in packed))


class ExactIntegerGram(IntegerGram):
    """Rows that are whole multiples of one step, such as pixels."""

    def __init__(self, A: Items, B: Items, profile: Profile, step: float) -> None:
        self.step = step
        super().__init__(A, B, profile, B.shape[1] / 2)
        operands = [self.right] if A is B else [self.left, self.right]
        if has_vnni() and (narrowed := _in_bytes(operands)):
            self.left, self.right = narrowed[0], narrowed[-1]
            self.cost -= self.terms / 2

    def _rounding(self, dtype: Any, terms: float) -> float:
        return super()._rounding(dtype, terms if dtype is np.float64 else 0)

    def _pack(self, X: Items) -> PackedRows:
        (count, features), scale = X.shape, self.step * self.profile.scale
        whole, squares = np.zeros((count, features + -features % 4), np.int16), np.empty(count)

        def convert(part: slice) -> None:
            rows = read_only(dense(X[part]))
            if not as_multiples(rows, self.profile.centre, self.step, whole[part]):
                raise NotIntegers
            _squares(whole[part], squares[part])

        parallel_map(convert, spans(count, 1024))
        if squares.max(initial=0) >= 2**31:  # by Cauchy and Schwarz no dot product is larger
            raise NotIntegers
        terms = np.zeros((count, 2), np.int32)
        return Integers(whole, terms, np.full(count, scale), scale**2 * squares / 2)


def _in_bytes(operands: list[Integers]) -> list[Integers] | None:
    """Return the same items in bytes, if no feature spans more than 256 steps."""
    least = np.min([items.values.min(axis=0) for items in operands], axis=0).astype(np.int32)
    if any((items.values.max(axis=0) - least).max() > 255 for items in operands):
        return None
    narrowed = [items._replace(values=np.empty(items.values.shape, np.int8)) for items in operands]
    for items, out in zip(operands, narrowed):
        _narrow(items.values, least + 128, out.values, out.terms)
    return narrowed


@jit
def _narrow(X: Array, offsets: Array, out: Array, terms: Array) -> None:
    """With a = s + o and b = t + o, a·b is s·(t + 128) + s·(o − 128) + b·o.

    The terms may overflow. Their sum does not, so it comes out right all the same.
    """
    for i in range(len(X)):
        first = second = np.int32(0)
        for k in range(len(offsets)):
            out[i, k] = X[i, k] - offsets[k]
            first = np.int32(first + (X[i, k] - offsets[k]) * (offsets[k] - 128))
            second = np.int32(second + X[i, k] * offsets[k])
        terms[i, 0], terms[i, 1] = first, second


@jit
def _squares(X: Array, out: Array) -> None:
    for i in range(len(X)):
        found = 0
        for k in range(X.shape[1]):
            found += int(X[i, k]) ** 2
        out[i] = found
