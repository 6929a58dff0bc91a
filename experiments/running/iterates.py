"""The solutions that a solver reports on its way. They are copied at once, and judged later."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.solvers import Solution, Task
from marginlab.solvers.iterates import Iterate
from marginlab.solvers.problems.solutions import Solutions

from .meter import Meter

GROWTH = 1.15  # of the time from one that is kept to the next, which makes 16 for each factor of 10


class Kept(NamedTuple):
    number: int  # among all that were reported, from 1
    seconds: float
    parts: list[tuple[Array, float, int | None]]  # each one's coefficients, bias and iterations


class Iterates:
    """A listener for `report_iterate`. The meter stands still while it works."""

    def __init__(self, meter: Meter) -> None:
        self.meter, self.start, self.lock = meter, meter.elapsed, threading.Lock()
        self.kept: list[Kept] = []
        self.count = 0

    def __call__(self, make: Callable[[], Iterate]) -> None:
        with self.lock:
            self.count, seconds = self.count + 1, self.meter.elapsed - self.start
            if self.kept and seconds < GROWTH * self.kept[-1].seconds:
                return
            with self.meter.paused():
                given = make()
                each = [given] if isinstance(given, Solution) else given
                parts = [(np.array(one.coef), float(one.bias), one.iterations) for one in each]
                self.kept.append(Kept(self.count, seconds, parts))


def as_solutions(kept: Kept, task: Task) -> Solutions | None:
    """Return None for an iterate of only some of the task's parts, which is no model."""
    if len(kept.parts) != task.part_count:
        return None
    solutions = Solutions(task)
    for index, (coef, bias, iterations) in enumerate(kept.parts):
        if coef.shape != task.rows(index).shape or not np.isfinite([*coef, bias]).all():
            return None
        solutions.put(index, Solution(task.problem(index), coef, bias, "approximate", iterations))
    return solutions
