"""The compiled loops of the integer engine.

A word is four features in bytes, or two in 16 bits. A few items are laid side by side in a panel,
one line a word and one lane an item. They meet a few dozen other items at a time, and that block of
dot products becomes kernel values, and is used, while it is in the first-level cache.

A value may have several digits, in base 256, each of which AMX multiplies as a byte. Products of
digits whose places add up to the same level are summed exactly, and the levels past the last place
are left out (Ozaki and others, 2012; Ootomo, Ozaki and Yokota, 2024).
"""

import functools
import math
import threading
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..compute.amx import SIDE, STEP, claim_tiles, multiply_tiles, release_tiles, take_sums
from ..compute.jit import inline, jit_unrolled
from ..compute.lanes import (
    TWO_REGISTERS,
    add_products,
    aligned,
    as_floats,
    full_like,
    item_size,
    load,
    load_like,
    load_two_registers,
    prefetch,
    store,
    total,
    transpose,
)
from .profile import Shape, kernel_values

WIDTH, IN_REGISTERS = TWO_REGISTERS // 4, 6  # twelve registers of sums: AVX2 has only sixteen
WORDS = STEP // 4  # in a cache line, and in one step of AMX
SIDE_BYTES = 2**20
TOP_BITS = int(np.uint32(0x80808080).view(np.int32))  # flipping them adds 128 to each byte


class Integers(NamedTuple):
    """Items as whole numbers, where a·b is (a's values · b's panel + both terms) × both scales.

    The terms undo what was added to the values so that they would fit into bytes.
    """

    values: Array  # int8 or int16, as digits × items × features, padded to whole cache lines
    words: Array  # the same memory, as int32
    terms: Array  # for when an item multiplies a panel, and for when it lies in one
    scales: Array
    half_norms: Array

    @staticmethod
    def empty(digits: int, count: int, features: int, kind: Any, dtype: Any) -> "Integers":
        width = features + -features % (STEP // np.dtype(kind).itemsize)
        values = aligned(digits * count * width, kind, np.zeros).reshape(digits, count, width)
        terms, floats = np.zeros((count, 2), np.int32), np.zeros((2, count), dtype)
        return Integers(values, values.view(np.int32), terms, *floats)


class Panel(NamedTuple):
    """One thread's room to work in."""

    length: int  # the words of an item that are not padding
    side: int  # the items that meet one panel after another, from the second-level cache
    items: Array
    lines: Array  # for each digit, from the last to the first
    terms: Array
    scales: Array
    half_norms: Array
    dots: Array  # of a block, for each level
    K: Array  # the block's kernel values


def room_for(items: Integers, features: int, amx: bool) -> tuple[Panel, Array | None]:
    """Return this thread's panel and, for AMX, a strip: a `side` of items as it reads them."""
    length = -(-features * items.values.itemsize // 4)
    return _room(threading.get_ident(), len(items.words), length, items.scales.dtype, amx)


@functools.lru_cache(64)
def _room(_: int, digits: int, length: int, kind: Any, amx: bool) -> tuple[Panel, Array | None]:
    def lines(dtype: Any, *shape: int) -> Array:
        return aligned(math.prod(shape) * WIDTH, dtype).reshape(*shape, WIDTH)

    words = digits * (length + -length % WORDS)
    height = SIDE if amx else SIDE - SIDE % IN_REGISTERS
    side = height * max(SIDE_BYTES // (4 * words * height), 4)
    layout = lines(np.intp), lines(np.int32, words).ravel(), lines(np.int32)
    block = lines(np.int32, digits, SIDE), lines(kind, height)
    panel = Panel(length, side, *layout, lines(kind), lines(kind), *block)
    return panel, aligned(side * words, np.int32) if amx else None


@inline
def _fill_strip(strip: Array | None, items: Integers, chosen: Array) -> None:
    if strip is not None:
        digits, count, words = items.words.shape
        for c, i in enumerate(chosen):
            at = (c - c % SIDE) * digits * words + c % SIDE * WORDS
            for digit in range(digits):
                for k in range(0, words, WORDS):
                    step = load(items.words, (digit * count + i) * words + k)
                    store(strip, at + (digit * words + k) * SIDE, step)


@inline
def _lay_out(panel: Panel, strip: Array | None, items: Integers, chosen: Array) -> None:
    """The last item fills any gap. VNNI wants one side unsigned, so there bytes have 128 added."""
    digits, _, words = items.words.shape
    for lane in range(WIDTH):
        panel.items[lane] = i = chosen[min(lane, len(chosen) - 1)]
        panel.terms[lane], panel.scales[lane] = items.terms[i, 1], items.scales[i]
        panel.half_norms[lane] = items.half_norms[i]
    for digit in range(digits):
        for lane in range(0, WIDTH, WORDS):
            for k in range(0, words, WORDS):
                at = ((digits - 1 - digit) * words + k) * WIDTH + lane
                transpose(items.words[digit], panel.items[lane:], k, panel.lines, at, WIDTH)
    if strip is None and item_size(items.values) == 1:
        for k in range(len(panel.lines)):
            panel.lines[k] ^= TOP_BITS


@inline
def _dots_in_registers(panel: Panel, strip: Array | None, values: Array, rows: Array) -> None:
    if strip is None:
        last = len(rows) - 1
        for r in range(0, len(rows), IN_REGISTERS):
            a, b = values[rows[r]], values[rows[min(r + 1, last)]]
            c, d = values[rows[min(r + 2, last)]], values[rows[min(r + 3, last)]]
            e, f = values[rows[min(r + 4, last)]], values[rows[min(r + 5, last)]]
            s = t = u = v = w = x = full_like(load_two_registers(panel.terms, 0), 0)
            for k in range(panel.length):
                line = load_two_registers(panel.lines, k * WIDTH)
                s, t = add_products(s, line, a, k), add_products(t, line, b, k)
                u, v = add_products(u, line, c, k), add_products(v, line, d, k)
                w, x = add_products(w, line, e, k), add_products(x, line, f, k)
            for m, sums in enumerate((s, t, u, v, w, x)):
                store(panel.dots, (r + m) * WIDTH, sums)


@inline
def _dots_in_tiles(panel: Panel, strip: Array | None, first: int) -> None:
    if strip is not None:
        digits, size = len(panel.dots), len(panel.lines) // len(panel.dots)
        for level in range(digits):
            left, right = first // SIDE * len(panel.lines), (digits - 1 - level) * size
            for k in range(0, (level + 1) * size, WORDS * SIDE):
                multiply_tiles(strip, left + k, panel.lines, right + k)
            take_sums(panel.dots, level * SIDE * WIDTH)


@inline
def _fill_block(shape: Shape, panel: Panel, items: Integers, rows: Array) -> None:
    """Turn the dot products of the panel and these rows into kernel values."""
    terms = load_two_registers(panel.terms, 0)
    scales, others = load_like(panel.scales, 0, terms), load_like(panel.half_norms, 0, terms)
    like, lower = panel.scales[0], len(panel.dots) > 1
    for level in range(len(panel.dots) - 1, 0, -1):
        for at in range(0, len(rows) * WIDTH, WIDTH):
            sums = as_floats(load_like(panel.dots, level * SIDE * WIDTH + at, terms), like)
            if level < len(panel.dots) - 1:
                sums = sums + load_like(panel.K, at, terms)
            store(panel.K, at, sums * (1 / 256))
    for r in range(len(rows)):
        i = np.uintp(rows[r])
        sums = as_floats(load_like(panel.dots, r * WIDTH, terms) + terms + items.terms[i, 0], like)
        if lower:
            sums = sums + load_like(panel.K, r * WIDTH, terms)
        K = kernel_values(sums * scales, items.scales[i], items.half_norms[i], others, shape)
        store(panel.K, r * WIDTH, K)


class Sums(NamedTuple):
    """K @ weights is added to `down`, and row_weights @ K to `across` unless that is empty.

    Each has a line for each vector. Only the sums within a block are not in float64.
    """

    weights: Array
    down: Array  # padded to whole panels, as `row_weights` is
    row_weights: Array
    across: Array


@inline
def _add(sums: Sums, panel: Panel, row: int, column: int, count: int) -> None:
    weights, down, row_weights, across = sums
    like = load_like(panel.scales, 0, load_two_registers(panel.terms, 0))
    for v in range(len(weights)):
        run, at = full_like(like, 0), v * down.shape[1] + row
        for c in range(count):
            run = run + weights[v, np.uintp(column + c)] * load_like(panel.K, c * WIDTH, like)
        store(down, at, load_like(down, at, like) + as_floats(run, down[0, 0]))
        for c in range(count if len(across) else 0):
            terms = load_like(row_weights, at, like) * load_like(panel.K, c * WIDTH, like)
            across[v, np.uintp(column + c)] += total(terms)


@inline
def _write(tile: Array, panel: Panel, at: int, lanes: int, count: int) -> None:
    like, stride = load_two_registers(panel.terms, 0), tile.shape[1]
    for r in range(count):
        if lanes >= WIDTH:
            store(tile, at + r * stride, load_like(panel.K, r * WIDTH, like))
            for lane in range(0, WIDTH, STEP // item_size(tile)):  # too far apart to be foreseen
                prefetch(tile, at + (r + len(panel.K)) * stride + lane)
        else:
            for lane in range(lanes):
                tile[at // stride + r, at % stride + lane] = panel.K[r, lane]


@jit_unrolled
def sweep(
    shape: Shape,
    panel: Panel,
    strip: Array | None,
    A: Integers,
    in_lanes: Array,
    B: Integers,
    others: Array,
    sums: Sums,
    tile: Array,
    corner: int,
) -> None:
    """Compute the kernel between these items of A and of B, and add it to `sums`.

    Unless `tile` is empty, also write it there from the flat offset `corner`, with a row for each
    of B's. AMX takes the dot products if there is a `strip`, and otherwise vector registers do.
    """
    if strip is not None:
        claim_tiles()
    for start in range(0, len(others), panel.side):
        side, height = others[start : start + panel.side], len(panel.K)
        _fill_strip(strip, B, side)
        for first in range(0, len(in_lanes), WIDTH):
            _lay_out(panel, strip, A, in_lanes[first : first + WIDTH])
            for top in range(0, len(side), height):
                block, count = side[top : top + height], min(height, len(side) - top)
                _dots_in_registers(panel, strip, B.values[0], block)
                _dots_in_tiles(panel, strip, top)
                _fill_block(shape, panel, B, block)
                _add(sums, panel, first, start + top, count)
                at = corner + (start + top) * tile.shape[1] + first
                _write(tile, panel, at, len(in_lanes) - first, count if len(tile) else 0)
    if strip is not None:
        release_tiles()
