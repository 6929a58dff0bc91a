"""Bounds on the rounding errors of the dot-product engines. They hold for any data.

With the unit roundoff u, n roundings in a row are off by a factor of at most 1 + nu / (1 − nu)
(Higham, Accuracy and Stability of Numerical Algorithms, 2002, chapter 3). So a dot product is off
by about nu‖a‖‖b‖ at most. Each bound has a factor of slack for the terms of second order, and is
infinite where the errors are too large for that to cover them.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .profile import GAUSSIAN, Formula, Profile

SLACK, SMALL = 1.1, 0.05  # the factor, and the relative errors up to which it is enough
REACH = 11.0  # the distance at which a Gaussian falls to where float32's `exp2` stops, 2⁻⁶⁰
FLOOR = 2.0**-50  # more than any such value is off by, or than underflow can lose


class Errors(NamedTuple):
    """The most that each part of the work can be off by."""

    dots: Any  # a row's dot products, relative to ‖a‖‖b‖
    norms: float  # subtracting the ½‖a‖² and ½‖b‖² from them, relative to their sum
    sums: float  # turning that into kernel values, weighting them, and adding them up


def product_bounds(profile: Profile, own: Array, largest: float, errors: Errors) -> Array:
    """Bound each row's error for a unit of weight, from its ½‖a‖² and the largest ½‖b‖²."""
    if profile.degree == GAUSSIAN:
        return gaussian_bounds(own, largest, errors, 1.0, 1.0)
    if formula := profile.formula:
        lengths = 2 * np.sqrt(own.astype(float) * largest)
        in_argument = errors.dots * lengths + errors.norms * (own + largest + abs(profile.constant))
        return formula_bounds(formula, in_argument, errors)
    size = (2 * np.sqrt(own.astype(float) * largest) + abs(profile.constant)) ** profile.degree
    relative = profile.degree * (errors.dots + errors.norms) + errors.sums
    return np.where(relative < SMALL, SLACK * relative * size + FLOOR, np.inf)


def formula_bounds(formula: Formula, in_argument: Array, errors: Errors) -> Array:
    """Bound each row's error from that of the formula's argument. Its own adds 9 more roundings."""
    in_values = formula.slope * (in_argument + FLOOR) + 3 * errors.norms
    return SLACK * (in_values + errors.sums)


def gaussian_bounds(own: Array, largest: float, errors: Errors, total: float, sizes: Any) -> Array:
    """Bound each row's error from Σ|weight|, and from its `sizes`, Σ|weight|·k.

    An error δ in the exponent multiplies a value by 2^δ, which is about 1 + δ ln 2. At the distance
    t the value k is 2^(−t²/2), and ‖b‖ ≤ ‖a‖ + t. So kt ≤ 0.73, and kt is concave in k.
    """
    length = np.sqrt(2 * own.astype(float))
    mean = np.clip(sizes / (total or 1.0), FLOOR, 0.6)  # kt is greatest at about 0.6
    distances = total * mean * np.sqrt(-2 * np.log2(mean))  # the most of Σ|weight|·kt, by Jensen
    long = np.minimum(sizes * length + distances, sizes * (2 * largest) ** 0.5)  # Σ|weight|·k·‖b‖
    half_norms = total * (length**2 + 0.73 * length + 0.54)  # the most of k·½(‖a‖² + ‖b‖²)
    half_norms = np.minimum(half_norms, sizes * (own + largest))
    in_exponents = errors.dots * length * long + errors.norms * half_norms
    worst = (errors.dots * length + errors.norms * (length + REACH)) * (length + REACH)
    bounds = SLACK * (np.log(2) * in_exponents + errors.sums * sizes) + FLOOR * total
    return np.where(worst + errors.sums < SMALL, bounds, np.inf)
