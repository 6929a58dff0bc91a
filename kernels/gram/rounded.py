"""Wide rows of real values, rounded so that the integer engine can take them.

Each row keeps its length, and turns by a small angle. So the result is the exact kernel matrix of
slightly different rows. With 8 bits it has about three right digits, and with 16 about five.
"""

from typing import Any

import numpy as np

from ..arrays import Array, Items, PackedRows, read_only, sample
from ..compute.jit import jit
from ..compute.processor import has_amx
from ..compute.threads import parallel_map
from .bounds import Errors
from .integer_gemm import IntegerGram
from .integer_sweep import Integers
from .operator import spans
from .wide import WideGram

LONGEST = 46_340  # steps in a row; its square, and so any dot product, fits in an int32


class RoundedGram(IntegerGram):
    """`exact` in float32, on rows of int8 or int16 that each have their own step."""

    dtype = np.float32

    def __init__(self, exact: WideGram, kind: Any) -> None:
        X, self.kind, self.half_norms = exact.right[0], np.dtype(kind), exact.right[-1]
        self.amx = kind is np.int8 and has_amx()
        self.moved = np.zeros(len(X))  # each row's distance from the true one, over its length
        super().__init__(X, X, exact.profile, X.shape[1] * self.kind.itemsize / 4)
        self.cost -= 0.75 * self.terms * self.amx
        self.tally, self.max_half_norm = exact.tally, exact.max_half_norm
        rows, columns = (sample(np.arange(first, len(X), 2), 48).copy() for first in (0, 1))
        errors = self.tile(rows, columns) - exact.tile(rows, columns)
        self.noise = float(np.sqrt(np.mean(errors**2)))

    def _errors(self, run: int | None = None) -> Errors:
        """With ‖e‖ ≤ η‖a‖ and ‖f‖ ≤ η‖b‖, (a + e)·(b + f) is within 2η‖a‖‖b‖ of a·b.

        No η² is needed, since ‖b + f‖ = ‖b‖.
        """
        errors = super()._errors(run)
        return errors._replace(dots=errors.dots + 2 * float(self.moved.max()))

    def _pack(self, X: Items) -> PackedRows:
        X, (count, features), (centre, scale, *_) = read_only(X), X.shape, self.profile
        items = Integers.empty(1, count, features, self.kind, float)
        (values,), _, terms, scales, _ = items
        lengths = np.sqrt(2 * self.half_norms)
        least_steps = lengths / scale / (LONGEST - features**0.5)  # rounding may lengthen a row

        def convert(part: slice) -> None:
            found = values[part], terms[part], scales[part], self.moved[part]
            _round(X[part], centre, least_steps[part], np.iinfo(self.kind).max, *found)

        parallel_map(convert, spans(count, 1024))
        terms *= -128 if self.kind == np.int8 and not self.amx else 0  # what VNNI's panel adds
        floats = (array.astype(np.float32) for array in (lengths * scales, self.half_norms))
        return Integers(*items[:3], *floats)


@jit
def _round(
    X: Array,
    centre: Array,
    least_steps: Array,
    most: int,
    values: Array,
    terms: Array,
    scales: Array,
    moved: Array,
) -> None:
    """Round each row to at most `most` steps. `scales` gets what would give it the length 1.

    Sums and maxima are taken in integers, since only those are vectorised.
    """
    for i in range(len(X)):
        if not least_steps[i] > 1e-300:
            continue
        fine, largest = 1000 / least_steps[i], np.int32(0)
        for k in range(len(centre)):
            largest = max(largest, np.int32(fine * abs(X[i, k] - centre[k])))
        factor = fine * min(0.001, most / (largest + 1))
        total = squares = errors = np.int32(0)
        for k in range(len(centre)):
            value = factor * (X[i, k] - centre[k])
            values[i, k] = whole = np.int32(np.rint(value))
            error = np.int32(64 * abs(value - whole)) + 1  # in 64ths of a step, rounded up
            total, squares, errors = total + whole, squares + whole * whole, errors + error * error
        terms[i, 0], scales[i] = total, squares**-0.5
        sine = min((errors / squares) ** 0.5 / 64, 1.0)  # bounds that of the angle between the two
        moved[i] = 2 * np.sin(np.arcsin(sine) / 2)
