"""The scalar map that turns a dot product into a kernel value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..compute.jit import address, inline, jit
from ..compute.lanes import WIDE, Lanes, call, exp2, full_like, item_size, load_wide, store

GAUSSIAN, OF_DISTANCE, OF_DOT = -1, -2, -3  # in place of a degree


@dataclass(frozen=True)
class Formula:
    """A function that is compiled apart from the loops that call it. See `formulas.py`."""

    apply: Callable[[Any, float], None]
    slope: float = np.inf  # the most, if it is known and no value is larger than 1
    rough: bool = False  # is it a function of the distance, whose square must then be accurate?
    single: bool = True  # may it run in float32?


class Shape(NamedTuple):
    """What compiled code needs of a `Profile`."""

    degree: int
    constant: float
    function: Any


class Profile(NamedTuple):
    """With a = scale·(x − centre) and b likewise for z, k(x, z) is (a·b + constant)^degree.

    With g = a·b − ½‖a‖² − ½‖b‖², which is −½‖a − b‖², it is 2^g if `degree` is GAUSSIAN. If that is
    OF_DISTANCE it is the formula of g and the constant, and if OF_DOT that of a·b and the constant.
    """

    centre: Array
    scale: float
    degree: int
    constant: float = 0.0
    formula: Formula | None = None

    @property
    def radial(self) -> bool:
        return self.degree in (GAUSSIAN, OF_DISTANCE)

    def shape(self, dtype: Any) -> Shape:
        function = address(self.formula.apply, dtype) if self.formula else 0
        return Shape(self.degree, self.constant, function)

    def diagonal(self, half_norms: Array) -> Array:
        """Return k(x, x) from each ½‖a‖²."""
        return self.values(np.zeros(len(half_norms)) if self.radial else 2.0 * half_norms)

    def values(self, arguments: Array) -> Array:
        """Return kernel values in float64, from a vector of g if it is radial, and else of a·b."""
        if self.degree == GAUSSIAN:
            return np.exp2(arguments)
        if not self.formula:
            with np.errstate(over="ignore"):
                return (arguments + self.constant) ** self.degree
        padded = np.zeros((2, len(arguments) + -len(arguments) % WIDE))
        padded[0, : len(arguments)] = arguments
        apply_shape(padded[:1], np.zeros(1), padded[1], self.shape(np.float64))
        return padded[0, : len(arguments)]


@inline
def kernel_values(dots: Lanes, unit: float, own: float, others: Lanes, shape: Shape) -> Lanes:
    """Return kernel values, from dot products in this unit and the two operands' ½‖a‖²."""
    if shape.degree == GAUSSIAN:
        return exp2(dots * unit - (others + own))
    if shape.degree < 0:
        argument = dots * unit - (others + own) if shape.degree == OF_DISTANCE else dots * unit
        return call(shape.function, argument, shape.constant)
    power = full_like(dots, 1.0)
    for _ in range(shape.degree):
        power = power * (dots * unit + shape.constant)
    return power


@jit
def apply_shape(dots: Array, own: Array, others: Array, shape: Shape) -> None:
    """Turn a tile of dot products, which is padded to whole vectors, into kernel values."""
    for i in range(len(own)):
        for j in range(0, len(others), WIDE // item_size(dots)):
            at = i * len(others) + j
            K = kernel_values(load_wide(dots, at), 1, own[i], load_wide(others, j), shape)
            store(dots, at, K)
