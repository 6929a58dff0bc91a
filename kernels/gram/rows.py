"""One row of a small kernel matrix at a time, for compiled code that needs only some of them."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, PackedRows
from ..compute.jit import helper, inline, jit
from ..compute.lanes import NARROW, WIDE, aligned, item_size, load_wide, store
from .sweep import Panel, lay_out, values_of


class RowSource(NamedTuple):
    """Some items, laid out as a run of panels, and the rows of their K that have been asked for."""

    panel: Panel
    packed: PackedRows
    items: Array
    K: Array  # its lines are filled in the order in which they are needed
    line_of: Array  # each item's line, or −1 if it has none yet
    counts: Array  # of items, of lines, and of all the values that this source has computed

    @staticmethod
    def empty(panel: Panel, packed: PackedRows, count: int) -> "RowSource":
        items, line_of = np.empty((2, count), np.intp)
        K = padded_lines(count, count, panel.spare.dtype)
        K[0] = 0  # so that a step of length 0 may be taken along it
        return RowSource(panel, packed, items, K, line_of, np.zeros(3, np.intp))

    def of(self, items: Array) -> "RowSource":
        _set_items(self, items)
        return self

    @property
    def evaluations(self) -> int:
        return int(self.counts[2])


def padded_lines(count: int, width: int, dtype: Any, make: Any = np.empty) -> Array:
    """Return a matrix whose rows are padded past whole vectors, so that they share no cache set."""
    size = np.dtype(dtype).itemsize
    width += -width % (WIDE // size) + NARROW // size
    return aligned(count * width, dtype, make).reshape(count, width)


@inline
def set_items(source: RowSource, items: Array) -> None:
    panel, lanes = source.panel, WIDE // item_size(source.K)
    if not panel.full:
        for k in range((len(items) + -len(items) % lanes) * panel.height):
            panel.lines[k] = 0
    for k, i in enumerate(items):
        source.items[k], source.line_of[k], panel.half_norms[k] = i, -1, source.packed[3][i]
    for first in range(0, len(items), lanes):
        lay_out(panel, first * panel.height, source.packed, items[first : first + lanes])
    source.counts[0], source.counts[1] = len(items), 0


@jit
def _set_items(source: RowSource, items: Array) -> None:
    set_items(source, items)


@inline
def kernel_row(source: RowSource | None, k: int) -> int:
    """Return where in K item k's row is, computing it if it is new. Without a source, that is k."""
    if source is None:
        return k
    if source.line_of[k] < 0:
        _add_row(source, k)
    return source.line_of[k]


@helper
def _add_row(source: RowSource, k: int) -> None:
    panel, packed, items, K, line_of, counts = source
    line_of[k], counts[1], counts[2] = counts[1], counts[1] + 1, counts[2] + counts[0]
    for first in range(0, counts[0], WIDE // item_size(K)):
        others = load_wide(panel.half_norms, first)
        values = values_of(panel, first * panel.height, others, packed, items[k])
        store(K, line_of[k] * K.shape[1] + first, values)
