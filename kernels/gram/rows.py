"""One row of a small kernel matrix at a time, for compiled code that needs only some of them."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..compute.jit import inline
from ..compute.lanes import WIDE, aligned_zeros, full_like, load_wide, store
from .dot import kernel_values
from .panel import PanelGram

MOST_FEATURES = 512  # since the items are written out densely


class RowSource(NamedTuple):
    """A panel that is as wide as a whole problem, in float64."""

    side: Any
    degree: int
    constant: float
    diagonal: Array
    items: Array  # the problem's rows of data
    features: Array  # a line for each feature, and a column for each item
    half_norms: Array

    @staticmethod
    def of(gram: PanelGram, diagonal: Array, width: int) -> "RowSource":
        """With room for this many items, which must include padding to whole vectors."""
        centre, _, degree, constant = gram.profile
        room = aligned_zeros((len(centre) + 1) * width, float).reshape(-1, width)
        items = np.empty(width, np.intp)
        return RowSource(gram.left, degree, constant, diagonal, items, room[1:], room[0])


@inline
def lay_out(source: RowSource, items: Array) -> None:
    starts, indices, values, half_norms = source.side
    for feature in range(len(source.features)):
        for k in range(len(items)):
            source.features[feature, k] = 0.0
    for k in range(len(items)):
        i = source.items[k] = items[k]
        source.half_norms[k] = half_norms[i]
        for at in range(starts[i], starts[i + 1]):
            source.features[indices[at], k] = values[at]


@inline
def compute_row(source: RowSource, item: int, count: int, K: Array, line: int) -> None:
    """Write the values between one item and the first `count` into this line of K."""
    (starts, indices, values, _), degree, constant, _, items, features, half_norms = source
    i, width = items[item], np.uintp(features.shape[1])
    for first in range(0, count, WIDE // 8):
        others = load_wide(half_norms, first)
        dots = full_like(others, 0.0)
        for at in range(starts[i], starts[i + 1]):
            dots = dots + values[at] * load_wide(features, indices[at] * width + np.uintp(first))
        found = kernel_values(dots, half_norms[item], others, degree, constant)
        store(K, line * K.shape[1] + first, found)
