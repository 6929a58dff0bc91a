"""Wide rows of real values as digits in base 256, which AMX multiplies as bytes.

With n digits a dot product takes n(n + 1) / 2 products of bytes, and has about 8n − 4 right bits.
Even five digits are twice as fast as float64.
"""

import copy
from typing import Any

import numpy as np

from ..arrays import Array, Items, PackedRows, read_only
from ..compute.jit import jit
from ..compute.threads import parallel_map
from .bounds import Errors
from .integer_gemm import IntegerGram
from .integer_sweep import Integers
from .operator import spans
from .wide import WideGram

DIGITS = 5
MOST_FEATURES = 2**31 // (DIGITS * 128**2) - 64  # for which a level's sum fits in an int32
HALVES = int.from_bytes([128] * (DIGITS - 1))  # adding it makes each lower digit run from −128


class DigitGram(IntegerGram):
    """`exact` on the leading digits of its rows, each of which has its own step."""

    amx = True

    def __init__(self, exact: WideGram) -> None:
        (A, own), (B, others) = exact.left, exact.right
        self.sizes = np.zeros(DIGITS + 1)  # the most of a row's length in each digit, and past them
        self.half_norms = {id(A): own, id(B): others}
        super().__init__(A, B, exact.profile, B.shape[1])
        self.tally, self.exact_errors = exact.tally, exact._errors()

    def leading(self, digits: int) -> "DigitGram":
        """Return the operator on this many digits. float32 is enough for up to three."""
        short = copy.copy(self)
        short.dtype = np.float32 if digits <= 3 else np.float64
        short.cost = self.terms * digits * (digits + 1) / 40 + 16

        def cut(items: Integers) -> Integers:
            floats = (array.astype(short.dtype) for array in items[3:])
            return Integers(items.values[:digits], items.words[:digits], items.terms, *floats)

        short.right = cut(self.right)
        short.left = short.right if self.left is self.right else cut(self.left)
        return short

    def _errors(self, run: int | None = None) -> Errors:
        """Each digit of a misses the digits of b past the last level; the rest of a misses all."""
        errors, digits = super()._errors(run), len(self.right.values)
        rest = self.sizes[::-1].cumsum()[::-1]
        missed = self.sizes[:digits] @ rest[digits:0:-1] + rest[digits]
        in_norms = errors.norms + self.exact_errors.dots
        return errors._replace(dots=errors.dots + missed, norms=in_norms)

    def _roundings(self) -> tuple[Any, int]:
        return 4, super()._roundings()[1]  # adding up the levels

    def _pack(self, X: Items) -> PackedRows:
        half_norms, X, (centre, scale, *_) = self.half_norms[id(X)], read_only(X), self.profile
        items = Integers.empty(DIGITS, len(X), len(centre), np.int8, float)
        squares = np.full((len(X), DIGITS + 1), 128.0**2 * len(centre))

        def convert(part: slice) -> None:
            room = np.empty(len(centre)), np.empty(len(centre), np.int64)
            _split(X, part.start, part.stop, centre, items.values, items.scales, squares, *room)

        parallel_map(convert, spans(len(X), 1024))
        steps, lengths = scale * items.scales, np.sqrt(2 * half_norms)
        shares = np.divide(steps, lengths, out=np.zeros(len(X)), where=lengths > 0)
        largest = (np.sqrt(squares) * shares[:, None]).max(axis=0, initial=0)
        self.sizes = np.maximum(self.sizes, 1.001 * largest / 256.0 ** np.arange(DIGITS + 1))
        return items._replace(scales=steps, half_norms=half_norms)


@jit
def _split(
    X: Array,
    first: int,
    end: int,
    centre: Array,
    digits: Array,
    steps: Array,
    squares: Array,
    row: Array,
    whole: Array,
) -> None:
    """Write the digits of some centred rows, their steps, and each digit's sum of squares."""
    for i in range(first, end):
        largest: Any = 0
        for k in range(len(row)):
            row[k] = X[i, k] - centre[k]
            largest = max(largest, np.float64(abs(row[k])).view(np.int64))  # to be vectorised
        steps[i] = max(np.int64(largest).view(np.float64), 1e-280) / 127
        factor = 256.0 ** (DIGITS - 1) / steps[i]
        for k in range(len(row)):
            whole[k] = (np.int64(np.rint(factor * row[k])) + HALVES) ^ HALVES
        for place in range(DIGITS):
            line, shift, found = digits[place, i], 8 * (DIGITS - 1 - place), np.int32(0)
            for k in range(len(row)):
                line[k] = whole[k] >> shift
            for k in range(len(row)):
                found = np.int32(found + np.int32(line[k]) * np.int32(line[k]))
            squares[i, place] = found
