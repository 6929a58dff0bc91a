"""The maps of the kernels that are neither Gaussian nor polynomial.

Each rewrites one vector of arguments in place. For a function of the distance the argument is
g = −½‖a − b‖², and otherwise it is a·b.
"""

import functools
import inspect
import math
import numbers
import pickle
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

from ..compute.lanes import (
    angle_over_root,
    as_array,
    exp2,
    exp2m1,
    load_wide,
    maximum,
    minimum,
    sqrt,
    store,
    where_less,
)
from .profile import Formula

LOG2_E = math.log2(math.e)


def _matern(pointer: Any, nu: float) -> None:
    """With t = √−g, it is e^−t times 1, 1 + t or 1 + t + t²/3."""
    square = maximum(0 - load_wide(as_array(pointer), 0), 0)
    t = sqrt(square)
    K = exp2(t * -LOG2_E)
    if nu > 1:
        K = K * (1 + t + square * (1 / 3 if nu > 2 else 0.0))
    store(as_array(pointer), 0, K)


def _tanh(pointer: Any, constant: float) -> None:
    x = load_wide(as_array(pointer), 0) + constant
    m = exp2m1(minimum(x, 0 - x) * (2 * LOG2_E))
    store(as_array(pointer), 0, where_less(x, 0, m, 0 - m) / (2 + m))


def _tangent_kernel(pointer: Any, depth: float) -> None:
    """Rows of length 1 at the angle θ have −g = 1 − cos θ, which keeps its digits near θ = 0."""
    w = minimum(maximum(0 - load_wide(as_array(pointer), 0), 0), 2)
    K = 1 - w
    for _ in range(int(depth)):
        m = minimum(w, 2 - w)  # for whichever of θ and π − θ is acute
        root = sqrt(m)
        acute, sine = root * angle_over_root(m), root * sqrt(2 - m)
        share = where_less(w, 1, acute, math.pi - acute) * (1 / math.pi)  # θ / π
        w = maximum(w + (1 - w) * share - sine * (1 / math.pi), 0)
        K = K * (1 - share) + (1 - w)
    store(as_array(pointer), 0, K)


MATERN = {
    0.5: Formula(_matern, 1.0, rough=True),
    1.5: Formula(_matern, 1 / 2),
    2.5: Formula(_matern, 1 / 6),
}
TANH, TANGENT_KERNEL = Formula(_tanh, 1.0), Formula(_tangent_kernel, rough=True)


def users_formula(function: Callable[[float], float], of_distance: bool) -> Formula:
    """Return the formula for a function of ‖a − b‖ or of a·b, about which nothing is known.

    Numba takes outer variables as constants, so the function is compiled again when one changes.
    """
    plain = function.py_func if isinstance(function, Dispatcher) else function
    outer = inspect.getclosurevars(plain)[:2] if inspect.isfunction(plain) else ()
    values = [value for variables in outer for value in variables.values()]
    plainly = np.ndarray | np.generic | numbers.Number | tuple
    state = tuple(pickle.dumps(v) if isinstance(v, plainly) else id(v) for v in values)
    return _users_formula(plain, of_distance, state)


@functools.lru_cache(32)
def _users_formula(function: Callable[[float], float], of_distance: bool, _: Any) -> Formula:
    compiled = function
    if inspect.isfunction(function):  # and not one that Numba knows, such as np.tanh
        compiled = numba.njit(function, error_model="numpy", forceinline=True)

    def apply(pointer: Any, _: float) -> None:
        values = as_array(pointer)
        for k in range(len(values)):
            values[k] = compiled(math.sqrt(max(-2 * values[k], 0.0)) if of_distance else values[k])

    return Formula(apply, rough=of_distance, single=False)
