"""A count of the work that one fit does, kept by the code that does it.

Kernel values are counted by their operator. Here is the rest, in floating-point operations, of
which a multiply-add is two. Outside `counting`, nothing is kept.
"""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter


@dataclass
class Work:
    """Seconds add over the threads that solve class pairs side by side.

    Attributes:
        factor_flops: Of factorisations, and of the matrix products that prepare them.
        other_flops: Of pair steps, triangular solves, and products with vectors.
    """

    factor_flops: float = 0.0
    other_flops: float = 0.0
    factor_seconds: float = 0.0
    kernel_seconds: float = 0.0
    lock: threading.Lock = field(default_factory=threading.Lock, repr=False)


current: ContextVar[Work | None] = ContextVar("work", default=None)


@contextlib.contextmanager
def counting() -> Iterator[Work]:
    token = current.set(work := Work())
    try:
        yield work
    finally:
        current.reset(token)


def count(flops: float) -> None:
    if work := current.get():
        with work.lock:
            work.other_flops += flops


@contextlib.contextmanager
def factorising(flops: float) -> Iterator[None]:
    start = perf_counter()
    yield
    if work := current.get():
        with work.lock:
            work.factor_flops += flops
            work.factor_seconds += perf_counter() - start


@contextlib.contextmanager
def computing_kernel() -> Iterator[None]:
    start = perf_counter()
    yield
    if work := current.get():
        with work.lock:
            work.kernel_seconds += perf_counter() - start


class HarnessTime:
    """The `seconds` in which marginlab worked between a solver's calls, and no call was running.

    A study takes them off the solver's time.
    """

    def __init__(self) -> None:
        self.lock, self.seconds, self.since = threading.Lock(), 0.0, 0.0
        self.entries = {"working": 0, "waiting": 0}

    def working(self) -> contextlib.AbstractContextManager[None]:
        """Mark marginlab's own work, such as making each class pair's problem."""
        return self._entered("working")

    def waiting(self) -> contextlib.AbstractContextManager[None]:
        """Mark a call of the solver within that work."""
        return self._entered("waiting")

    @contextlib.contextmanager
    def _entered(self, state: str) -> Iterator[None]:
        self._count(state, 1)
        try:
            yield
        finally:
            self._count(state, -1)

    def _count(self, state: str, change: int) -> None:
        with self.lock:
            now = perf_counter()
            if self.entries["working"] and not self.entries["waiting"]:
                self.seconds += now - self.since
            self.entries[state], self.since = self.entries[state] + change, now


harness = HarnessTime()
