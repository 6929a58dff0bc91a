"""A SIMD value for Numba: several numbers that arithmetic treats as one.

Numba vectorises neither `exp` nor an argmax, and will not keep an array in registers. With `Lanes`
the hot loops say what they mean, once for float32 and float64. LLVM splits a value over whatever
registers the CPU has, so the same source is right for SSE2, AVX2, AVX-512 and NEON.

Each operation is defined here in NumPy, which is what runs under NUMBA_DISABLE_JIT=1. Compiled
code gets the intrinsic of the same name.
"""

import math
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..arrays import Array
from . import elementary, intrinsics
from .processor import compiles_for

WIDE = 256  # bytes: eight AVX2 registers, enough independent sums to hide the latency of an FMA
NARROW = 64  # bytes: for loops that keep several values alive at once
TWO_REGISTERS = 128 if compiles_for("avx512bw") else 64  # bytes

Lanes = Any  # how jitted functions annotate such a value
Operation = Callable[..., Any]


def aligned(count: int, dtype: Any, make: Callable[..., Array] = np.empty) -> Array:
    """Return an array that starts on a cache line, so that loading `Lanes` never straddles two."""
    raw = make(count + NARROW, dtype)
    first = -raw.ctypes.data % NARROW // raw.itemsize
    return raw[first : first + count]


def aligned_zeros(count: int, dtype: Any) -> Array:
    return aligned(count, dtype, np.zeros)


def compiled_as(intrinsic: Operation) -> Callable[[Operation], Operation]:
    return lambda definition: definition if numba.config.DISABLE_JIT else intrinsic


@compiled_as(intrinsics.loader(NARROW))
def load(array: Array, offset: int) -> Lanes:
    """Return NARROW bytes of a C-ordered array, from a flat offset. Bounds are not checked."""
    return array.flat[offset : offset + NARROW // array.itemsize]


@compiled_as(intrinsics.loader(WIDE))
def load_wide(array: Array, offset: int) -> Lanes:
    return array.flat[offset : offset + WIDE // array.itemsize]


@compiled_as(intrinsics.loader(TWO_REGISTERS))
def load_two_registers(array: Array, offset: int) -> Lanes:
    return array.flat[offset : offset + TWO_REGISTERS // array.itemsize]


@compiled_as(intrinsics.load_like)
def load_like(array: Array, offset: int, like: Lanes) -> Lanes:
    """Load as many elements as `like` has, whatever their type."""
    return array.flat[offset : offset + len(like)]


@compiled_as(intrinsics.as_floats)
def as_floats(value: Lanes, like: Any) -> Lanes:
    """Convert integers or floats to the type of the scalar `like`."""
    return value.astype(like.dtype)


@compiled_as(intrinsics.add_products)
def add_products(sums: Lanes, line: Lanes, row: Array, word: int) -> Lanes:
    """Add to each int32 the dot product of one word of `row` and that lane's word of `line`.

    A word is two int16s; or four bytes, which are unsigned in `line`. Bytes need `has_vnni()`.
    """
    count = 4 // row.itemsize
    parts = line.view(np.uint8 if count == 4 else np.int16).reshape(-1, count)
    return sums + parts @ row[count * word : count * (word + 1)].astype(np.int32)


@compiled_as(intrinsics.store)
def store(array: Array, offset: int, value: Lanes) -> None:
    array.flat[offset : offset + len(value)] = value


@compiled_as(intrinsics.transpose)
def transpose(source: Array, rows: Array, first: int, target: Array, at: int, stride: int) -> None:
    """Write a square of NARROW bytes a side, mirrored, with its lines `stride` apart from `at`.

    The square is the first of `rows` of `source`, from the column `first` on.
    """
    side = np.arange(NARROW // source.itemsize)
    target.flat[at + stride * side + side[:, None]] = source[rows[side, None], first + side]


@compiled_as(elementary.exp2)
def exp2(x: Lanes) -> Lanes:
    """Return 2^x for x ≤ 0, up to rounding. float64 stops at 1, and float32 at 2⁻⁶⁰."""
    return np.exp2(np.maximum(x, -60) if x.itemsize == 4 else np.minimum(x, 0))


@compiled_as(elementary.exp2m1)
def exp2m1(x: Lanes) -> Lanes:
    """Return 2^x − 1 for x ≤ 0, with all its digits even near 0."""
    return np.expm1(x * math.log(2))


@compiled_as(elementary.angle_over_root)
def angle_over_root(m: Lanes) -> Lanes:
    """Return arccos(1 − m) / √m for m from 0 to 1. Unlike the angle itself, it is smooth."""
    root = np.sqrt(np.maximum(m, 1e-30))
    return 2 * np.arcsin(root / 2**0.5) / root


@compiled_as(intrinsics.call)
def call(function: Any, value: Lanes, parameter: float) -> Lanes:
    """Apply what `jit.address` returned, which rewrites WIDE bytes of values in place."""
    function(values := np.resize(value, WIDE // value.itemsize), parameter)
    return values[: len(value)]


@compiled_as(intrinsics.as_array)
def as_array(pointer: Any) -> Array:
    """Return the values that such a function has been called on."""
    return pointer


@compiled_as(intrinsics.where_less)
def where_less(a: Lanes, b: Lanes, less: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(a < b, less, otherwise)


@compiled_as(intrinsics.prefetch)
def prefetch(array: Array, offset: int) -> None:
    """Tell the processor that this element will be read soon."""


@compiled_as(intrinsics.item_size)
def item_size(array: Array) -> int:
    """Return the size of an element as a constant. Numba's own `itemsize` is read at run time."""
    return array.itemsize


_adding = threading.Lock()


@compiled_as(intrinsics.fetch_add)
def fetch_add(counters: Array, offset: int, amount: int) -> int:
    """Add to a counter and return what it was, in one step that no thread can come between."""
    with _adding:
        counters[offset] += amount
        return int(counters[offset]) - amount


full_like = compiled_as(intrinsics.full_like)(np.full_like)
maximum = compiled_as(intrinsics.maximum)(np.maximum)
minimum = compiled_as(intrinsics.minimum)(np.minimum)
sqrt = compiled_as(elementary.sqrt)(np.sqrt)
total = compiled_as(intrinsics.total)(np.sum)
largest = compiled_as(intrinsics.largest)(np.max)
smallest = compiled_as(intrinsics.smallest)(np.min)
