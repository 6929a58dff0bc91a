"""The time that a solver has left."""

import math
import time

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import compiling
from marginlab.kernels.gram.operator import checked


class OutOfTime(Exception):
    """The clock ran out."""


class Clock:
    """It stands still while Numba compiles, which happens once and is no part of solving."""

    def __init__(self, seconds: float | None) -> None:
        self.deadline = math.inf if seconds is None else compiling.other_seconds() + seconds

    @property
    def expired(self) -> bool:
        return self.deadline < math.inf and compiling.other_seconds() >= self.deadline

    @property
    def remaining(self) -> float | None:
        if math.isinf(self.deadline):
            return None
        return max(self.deadline - compiling.other_seconds(), 1e-9)


def matrix_in_time(gram: Gram, rows: Array, clock: Clock) -> Array:
    """K[rows, rows], or `OutOfTime`. Stripes grow for as long as each takes little time."""
    if clock.remaining is None:
        return np.ascontiguousarray(checked(gram.block(rows, rows), (len(rows),) * 2, "block"))
    K, done, height = np.empty((len(rows), len(rows))), 0, 1 + 2**15 // len(rows)
    while done < len(rows):
        if clock.expired:
            raise OutOfTime
        began, stripe = time.monotonic(), K[done : done + height]
        stripe[:] = checked(gram.block(rows[done : done + height], rows), stripe.shape, "block")
        done, height = done + height, height * (4 if time.monotonic() - began < 0.05 else 1)
    return K
