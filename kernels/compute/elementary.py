"""The intrinsics for elementary functions of lanes. Each series is cut to its type's precision."""

import functools
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .intrinsics import arithmetic, lanewise, larger, smaller


def _economised(taylor: Any, interval: list[float], terms: int) -> list[float]:
    """Shorten a Taylor series, so that its error is spread evenly over the interval."""
    series = np.polynomial.Polynomial(taylor).convert(interval, np.polynomial.Chebyshev)
    return list(map(float, series.truncate(terms).convert(kind=np.polynomial.Polynomial).coef))


@functools.cache
def _exp2_series(bits: int) -> list[float]:
    """That of (2^r − 1) / r on [−½, ½], so that 2^0 is exactly 1."""
    taylor = np.cumprod(np.log(2) / np.arange(1, 16))
    return _economised(taylor, [-0.5, 0.5], 5 if bits == 32 else 11)


@functools.cache
def _angle_series(bits: int) -> list[float]:
    """That of arccos(1 − m) / √m on [0, 1]."""
    taylor = [2**0.5 * (math.comb(2 * n, n) / 8**n) / (2 * n + 1) for n in range(56)]
    return _economised(taylor, [0, 1], 8 if bits == 32 else 19)


def _constant(like: Any, number: float) -> Any:
    return ir.Constant(like.type, [number] * like.type.count)


def _horner(builder: Any, series: list[float], x: Any) -> Any:
    *rest, found = (_constant(x, coefficient) for coefficient in series)
    for coefficient in reversed(rest):
        found = arithmetic("fadd")(builder, arithmetic("fmul")(builder, found, x), coefficient)
    return found


def _whole_and_rest(builder: Any, x: Any, bits: int, bias: int) -> tuple[Any, Any]:
    """Split x into the nearest whole number, as the bits of an exponent, and the rest."""
    # float32 stops at 2^-60, so that no product with it is a slow subnormal; float64 reaches 0.
    mantissa, floor = (23, -60.0) if bits == 32 else (52, -1023.0)
    x = larger(builder, x, _constant(x, floor))
    x = x if bits == 32 else smaller(builder, x, _constant(x, 0.0))
    rounder = _constant(x, 1.5 * 2**mantissa + bias)  # adding it leaves no room for a fraction
    rounded = builder.fadd(x, rounder)
    whole = builder.bitcast(rounded, ir.VectorType(ir.IntType(bits), x.type.count))
    rest = builder.fsub(x, builder.fsub(rounded, rounder))
    return builder.shl(whole, _constant(whole, mantissa)), rest


@intrinsic
def exp2(_: Any, x: Any) -> Any:
    """Compute 2^x as 2^whole · 2^r, writing the first factor straight into the exponent bits."""
    bits = x.dtype.bitwidth

    def emit(builder: Any, value: Any) -> Any:
        exponent, r = _whole_and_rest(builder, value, bits, 0 if bits == 32 else 1023)
        power = _horner(builder, [1.0, *_exp2_series(bits)], r)
        if bits == 32:  # the result is normal, so its exponent can be added to
            sum_ = builder.add(builder.bitcast(power, exponent.type), exponent)
            return builder.bitcast(sum_, value.type)
        return builder.fmul(power, builder.bitcast(exponent, value.type))

    return lanewise(emit, x)


@intrinsic
def exp2m1(_: Any, x: Any) -> Any:
    bits = x.dtype.bitwidth

    def emit(builder: Any, value: Any) -> Any:
        exponent, r = _whole_and_rest(builder, value, bits, 127 if bits == 32 else 1023)
        power = builder.bitcast(exponent, value.type)
        rest = builder.fmul(builder.fmul(power, r), _horner(builder, _exp2_series(bits), r))
        return builder.fadd(builder.fsub(power, _constant(value, 1.0)), rest)

    return lanewise(emit, x)


@intrinsic
def angle_over_root(_: Any, m: Any) -> Any:
    series = _angle_series(m.dtype.bitwidth)
    return lanewise(lambda builder, value: _horner(builder, series, value), m)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        name, kind = f"llvm.sqrt.v{x.count}f{x.dtype.bitwidth}", value.type
        root = builder.module.declare_intrinsic(name, (), ir.FunctionType(kind, [kind]))
        return builder.call(root, [value])

    return lanewise(emit, x)
