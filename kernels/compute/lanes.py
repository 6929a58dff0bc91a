"""A SIMD value for Numba: several floats that arithmetic treats as one.

Numba vectorises neither `exp` nor an argmax, and will not keep an array in registers. With `Lanes`
the hot loops say what they mean, once for float32 and float64. LLVM splits a value over whatever
registers the CPU has, so the same source is right for SSE2, AVX2, AVX-512 and NEON.

Each operation is defined here in NumPy, which is what runs under NUMBA_DISABLE_JIT=1. Compiled
code gets the intrinsic of the same name.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..arrays import Array
from . import intrinsics

WIDE = 256  # bytes: eight AVX2 registers, enough independent sums to hide the latency of an FMA
NARROW = 64  # bytes: for loops that keep several values alive at once

Lanes = Any  # how jitted functions annotate such a value
Operation = Callable[..., Any]


def aligned_zeros(count: int, dtype: Any) -> Array:
    """An array that starts on a cache line, so that loading `Lanes` never straddles two."""
    raw = np.zeros(count + NARROW // 4, dtype)
    first = -raw.ctypes.data % NARROW // raw.itemsize
    return raw[first : first + count]


def _compiled_as(intrinsic: Operation) -> Callable[[Operation], Operation]:
    return lambda definition: definition if numba.config.DISABLE_JIT else intrinsic


@_compiled_as(intrinsics.loader(NARROW))
def load(array: Array, offset: int) -> Lanes:
    """NARROW bytes of a C-ordered array, from a flat offset. Bounds are not checked."""
    return array.flat[offset : offset + NARROW // array.itemsize]


@_compiled_as(intrinsics.loader(WIDE))
def load_wide(array: Array, offset: int) -> Lanes:
    return array.flat[offset : offset + WIDE // array.itemsize]


@_compiled_as(intrinsics.store)
def store(array: Array, offset: int, value: Lanes) -> None:
    array.flat[offset : offset + len(value)] = value


@_compiled_as(intrinsics.exp2)
def exp2(x: Lanes) -> Lanes:
    """2^min(x, 0). In float32 it stops at 2⁻⁶⁰."""
    return np.exp2(np.clip(x, -60 if x.itemsize == 4 else -np.inf, 0))


@_compiled_as(intrinsics.where_less)
def where_less(a: Lanes, b: Lanes, less: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(a < b, less, otherwise)


@_compiled_as(intrinsics.prefetch)
def prefetch(array: Array, offset: int) -> None:
    """A hint that this element will be read soon."""


full_like = _compiled_as(intrinsics.full_like)(np.full_like)
maximum = _compiled_as(intrinsics.maximum)(np.maximum)
total = _compiled_as(intrinsics.total)(np.sum)
largest = _compiled_as(intrinsics.largest)(np.max)
smallest = _compiled_as(intrinsics.smallest)(np.min)
