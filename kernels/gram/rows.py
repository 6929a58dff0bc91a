"""One row of a small kernel matrix at a time, for compiled code that needs only some of them."""

from typing import Any, NamedTuple

from ..arrays import Array
from ..compute.jit import inline, jit
from ..compute.lanes import WIDE, item_size, load_wide, store
from .sweep import Panel, lay_out, values_of


class RowSource(NamedTuple):
    """All the items of a small problem, laid out as a run of panels."""

    panel: Panel
    side: Any
    items: Array

    def of(self, items: Array) -> "RowSource":
        _set_items(self, items)
        return self


@inline
def set_items(source: RowSource, items: Array) -> None:
    panel, lanes = source.panel, WIDE // item_size(source.panel.spare)
    if not panel.full:
        for k in range((len(items) + -len(items) % lanes) * panel.height):
            panel.lines[k] = 0
    for k, i in enumerate(items):
        source.items[k], panel.half_norms[k] = i, source.side[3][i]
    for first in range(0, len(items), lanes):
        lay_out(panel, first * panel.height, source.side, items[first : first + lanes])


@jit
def _set_items(source: RowSource, items: Array) -> None:
    set_items(source, items)


@inline
def compute_row(source: RowSource, item: int, count: int, K: Array, line: int) -> None:
    """Write the values between one item and the first `count` into this line of K."""
    panel, side, items = source
    for first in range(0, count, WIDE // item_size(K)):
        others, lines = load_wide(panel.half_norms, first), first * panel.height
        store(K, line * K.shape[1] + first, values_of(panel, lines, others, side, items[item]))
