"""Intel's matrix unit, AMX, which multiplies two tiles of 16 × 64 bytes in one instruction.

As in `lanes.py`, each operation is defined in NumPy, and compiled code gets its intrinsic.
"""

import threading
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.ir import IntType
from numba import types
from numba.extending import intrinsic

from ..arrays import Array
from .lanes import compiled_as

SIDE = 32  # items on each side of a product, which is 2 × 2 tiles of sums
STEP = 64  # features that one instruction takes

# Palette 1, with eight tiles of 16 rows of 64 bytes. The layout is that of LDTILECFG's operand.
_CONFIGURATION = bytes([1, *[0] * 15, *[64, 0] * 8, *[0] * 16, *[16] * 8, *[0] * 8])
_SUMS, _LEFT, _RIGHT = ((0, 1), (2, 3)), (4, 5), (6, 7)  # what each tile register holds
_QUARTERS = [(0, 0), (0, 1), (1, 0), (1, 1)]
_registers = threading.local()  # what stands for them when nothing is compiled
_BYTE, _SIZE = IntType(8), IntType(64)


def _call(builder: Any, name: str, *arguments: Any) -> None:
    """Emit an instruction. An int stands for the tile register of that number."""
    values = [_BYTE(value) if isinstance(value, int) else value for value in arguments]
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(builder.module.declare_intrinsic(f"llvm.x86.{name}", (), kind), values)


def _address(context: Any, builder: Any, kind: Any, place: Any, offset: int) -> Any:
    """Return the address that is `offset` bytes past an array's flat element, its `place`."""
    array, at = place
    element = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return builder.gep(builder.bitcast(element, _BYTE.as_pointer()), [_SIZE(offset)])


@intrinsic
def _claim_tiles(_: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> None:
        data = context.insert_const_bytes(builder.module, _CONFIGURATION)
        _call(builder, "ldtilecfg", builder.bitcast(data, _BYTE.as_pointer()))

    return types.none(), generate


@intrinsic
def _release_tiles(_: Any) -> Any:
    return types.none(), lambda _, builder, *__: _call(builder, "tilerelease")


@intrinsic
def _multiply_tiles(_: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        for a, b in _QUARTERS:
            if not b:  # the hint keeps these rows, which are read once, from evicting the others
                rows = _address(context, builder, left, arguments[:2], a * 16 * STEP)
                _call(builder, "tileloaddt164", _LEFT[a], rows, _SIZE(STEP))
            if not a:
                lines = _address(context, builder, right, arguments[2:], b * 64)
                _call(builder, "tileloadd64", _RIGHT[b], lines, _SIZE(4 * SIDE))
            _call(builder, "tdpbssd", _SUMS[a][b], _LEFT[a], _RIGHT[b])

    return types.none(left, types.intp, right, types.intp), generate


@intrinsic
def _take_sums(_: Any, out: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        for a, b in _QUARTERS:
            quarter = _address(context, builder, out, arguments, 64 * (a * SIDE + b))
            _call(builder, "tilestored64", _SUMS[a][b], quarter, _SIZE(4 * SIDE))
            _call(builder, "tilezero", _SUMS[a][b])

    return types.none(out, types.intp), generate


@compiled_as(_claim_tiles)
def claim_tiles() -> None:
    """Set up this thread's tile registers, with sums of 0. It needs `has_amx()`."""
    _registers.sums = np.zeros((SIDE, SIDE), np.int32)


@compiled_as(_release_tiles)
def release_tiles() -> None:
    """Give them up, so that the system need not save them."""


@compiled_as(_multiply_tiles)
def multiply_tiles(left: Array, i: int, right: Array, j: int) -> None:
    """Add SIDE × SIDE dot products of STEP signed bytes to the sums. Both arrays are int32.

    From `i` on, `left` has one item after another. From `j` on, `right` has lines that hold four
    features of every item.
    """
    a, b = (side[: SIDE * STEP // 4].view(np.int8) for side in (left[i:], right[j:]))
    a, b = a.reshape(SIDE, -1, 4), b.reshape(-1, SIDE, 4)
    _registers.sums += np.einsum("ikb,kjb->ij", a, b, dtype=np.int32)


@compiled_as(_take_sums)
def take_sums(out: Array, at: int) -> None:
    """Write the sums from a flat offset on, with a line for each left item, and set them to 0."""
    out.flat[at : at + SIDE * SIDE], _registers.sums[:] = _registers.sums.copy(), 0
