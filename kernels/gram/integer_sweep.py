"""The compiled loops of the integer engine.

A word is four features in bytes, or two in 16 bits. A few items are laid side by side in a panel,
one line a word and one lane an item. Each word of another item then multiplies one line, in a
single instruction, and the sums never leave the registers.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..compute.jit import inline, jit
from ..compute.lanes import (
    TWO_REGISTERS,
    Lanes,
    add_products,
    aligned_zeros,
    as_floats,
    full_like,
    item_size,
    load_like,
    load_two_registers,
    store,
    total,
)
from .profile import Profile, kernel_values

WIDTH, HEIGHT = TWO_REGISTERS // 4, 6  # twelve registers of sums: AVX2 has only sixteen
TOP_BITS = int(np.uint32(0x80808080).view(np.int32))  # flipping them adds 128 to each byte


class Integers(NamedTuple):
    """Items as whole numbers, where a·b is (a's values · b's panel + both terms) × both scales.

    The terms undo what was added to the values so that they would fit into bytes.
    """

    values: Array  # int8 or int16, padded to whole words
    terms: Array  # for when an item multiplies a panel, and for when it lies in one
    scales: Array
    half_norms: Array


class Panel(NamedTuple):
    """The kernel, and one thread's room to lay out items in."""

    degree: int
    constant: float
    lines: Array
    terms: Array
    scales: Array
    half_norms: Array
    weights: Array
    sums: Array

    @staticmethod
    def empty(profile: Profile, items: Integers) -> "Panel":
        lines = aligned_zeros((items.values.strides[0] // 4 + 1) * WIDTH, np.int32)
        floats = np.zeros((3, WIDTH), items.scales.dtype)
        layout = lines[WIDTH:], lines[:WIDTH], *floats, np.zeros(WIDTH)
        return Panel(profile.degree, profile.constant, *layout)


@inline
def _lay_out(panel: Panel, items: Integers, words: Array, chosen: Array) -> None:
    """The instruction for bytes wants one side unsigned, so there the panel has 128 added."""
    flip = TOP_BITS if item_size(items.values) == 1 else 0
    for lane, i in enumerate(chosen):
        row = words[i]
        for k in range(len(row)):
            panel.lines[np.uintp(k * WIDTH + lane)] = row[k] ^ flip
        panel.terms[lane], panel.scales[lane] = items.terms[i, 1], items.scales[i]
        panel.half_norms[lane] = items.half_norms[i]


@inline
def _sums(panel: Panel, values: Array, rows: Array, first: int) -> Any:
    """Multiply the panel by the HEIGHT rows from `first` on. The last row fills any gap."""
    last = len(rows) - 1
    a, b = values[rows[first]], values[rows[min(first + 1, last)]]
    c, d = values[rows[min(first + 2, last)]], values[rows[min(first + 3, last)]]
    e, f = values[rows[min(first + 4, last)]], values[rows[min(first + 5, last)]]
    s = t = u = v = w = x = load_two_registers(panel.terms, 0)
    for k in range(len(panel.lines) // WIDTH):
        line = load_two_registers(panel.lines, k * WIDTH)
        s, t = add_products(s, line, a, k), add_products(t, line, b, k)
        u, v = add_products(u, line, c, k), add_products(v, line, d, k)
        w, x = add_products(w, line, e, k), add_products(x, line, f, k)
    return s, t, u, v, w, x


@inline
def _values(panel: Panel, sums: Lanes, items: Integers, item: int) -> Lanes:
    i = np.uintp(item)
    scale, own, others = items.scales[i], items.half_norms[i], load_like(panel.half_norms, 0, sums)
    dots = as_floats(sums + items.terms[i, 0], own) * load_like(panel.scales, 0, sums)
    return kernel_values(dots, scale, own, others, panel.degree, panel.constant)


@jit
def fill_tile(
    panel: Panel,
    left: Integers,
    rows: Array,
    right: Integers,
    words: Array,
    columns: Array,
    tile: Array,
) -> None:
    """Write K[rows, columns] into `tile`, which is padded to whole vectors. A lane is a column."""
    for first in range(0, len(columns), WIDTH):
        _lay_out(panel, right, words, columns[first : first + WIDTH])
        for r in range(0, len(rows), HEIGHT):
            for m, sums in enumerate(_sums(panel, left.values, rows, r)):
                if r + m < len(rows):
                    K = _values(panel, sums, left, rows[r + m])
                    store(tile, (r + m) * tile.shape[1] + first, K)


@jit
def multiply(
    panel: Panel,
    left: Integers,
    words: Array,
    rows: Array,
    right: Integers,
    columns: Array,
    weights: Array,
    down: Array,
    row_weights: Array,
    across: Array,
) -> None:
    """Add K @ weights to `down`, and row_weights @ K to `across` unless that is empty.

    K is K[rows, columns], and a lane is a row. All but the shortest sums are in float64.
    """
    for first in range(0, len(rows), WIDTH):
        chosen = rows[first : first + WIDTH]
        _lay_out(panel, left, words, chosen)
        for lane in range(WIDTH if len(across) else 0):
            panel.weights[lane] = row_weights[first + lane] if lane < len(chosen) else 0.0
        own = load_like(panel.weights, 0, load_two_registers(panel.terms, 0))
        found = full_like(load_like(panel.sums, 0, own), 0)
        for c in range(0, len(columns), HEIGHT):
            run = full_like(own, 0)
            for m, sums in enumerate(_sums(panel, right.values, columns, c)):
                if c + m < len(columns):
                    K = _values(panel, sums, right, columns[c + m])
                    run = run + weights[c + m] * K
                    if len(across):
                        across[c + m] += total(own * K)
            found = found + as_floats(run, down[0])
        store(panel.sums, 0, found)
        for lane in range(len(chosen)):
            down[first + lane] += panel.sums[lane]
