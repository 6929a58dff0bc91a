"""The time that a solver has left."""

import math
from collections.abc import Callable

from marginlab.kernels.compute.jit import compiling


class OutOfTime(Exception):
    """The clock ran out."""


class Clock:
    """It stands still while Numba compiles, which happens once and is no part of solving."""

    def __init__(self, seconds: float | None) -> None:
        self.deadline = math.inf if seconds is None else compiling.other_seconds() + seconds
        self.on_check: Callable[[], None] | None = None  # called by `check`, to report progress

    @property
    def watched(self) -> bool:
        """Is there a reason to call `check` in the middle of long work?"""
        return self.deadline < math.inf or self.on_check is not None

    @property
    def expired(self) -> bool:
        return self.deadline < math.inf and compiling.other_seconds() >= self.deadline

    @property
    def remaining(self) -> float | None:
        if math.isinf(self.deadline):
            return None
        return max(self.deadline - compiling.other_seconds(), 1e-9)

    def check(self) -> None:
        if self.on_check:
            self.on_check()
        if self.expired:
            raise OutOfTime
