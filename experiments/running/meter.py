"""The time and memory of one piece of work, without what is not the solver's."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, TypeVar

from numba.core import event

from marginlab.kernels.compute.work import harness

from .host import PeakMemory

UNTIMED = 600.0  # seconds for preparing, compiling or scoring, unless the time limit is longer
Result = TypeVar("Result")


class Meter(event.Listener):
    """`allow` tells whoever can kill this process how many seconds it may take from now."""

    def __init__(self, allow: Callable[[float], None], allowed: float) -> None:
        self.allow, self.allowed = allow, allowed
        self.seconds = 0.0
        self.megabytes: float | None = None
        self.depth, self.compiled, self.running = 0, False, False

    def start(self) -> None:
        self.allow(max(self.allowed - self.seconds, 0.0))
        self.memory, self.running = PeakMemory(), True
        self.since = perf_counter() - harness.seconds

    @property
    def elapsed(self) -> float:
        """The seconds so far, while it runs."""
        return self.seconds + perf_counter() - harness.seconds - self.since

    def stop(self) -> None:
        self.seconds = self.elapsed
        if (rise := self.memory.megabytes) is not None:
            self.megabytes = max(self.megabytes or 0.0, rise)
        self.running = False

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.stop()
        self.allow(UNTIMED)
        yield
        self.start()

    def on_start(self, _: Any) -> None:
        """Numba is compiling or loading code, which is not charged to the limit."""
        self.depth, self.compiled = self.depth + 1, self.compiled or self.running
        if self.depth == 1 and self.running:
            self.allow(UNTIMED + self.allowed)

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if not self.depth and self.running:
            self.allow(self.allowed)


def metered(
    work: Callable[[Meter], Result], allow: Callable[[float], None], allowed: float
) -> tuple[Result, Meter]:
    """If anything was compiled meanwhile, the figures are thrown away and the work done again."""
    attempts_left = 3
    while True:
        meter, attempts_left = Meter(allow, allowed), attempts_left - 1
        with event.install_listener("numba:compiler_lock", meter):
            meter.start()
            result = work(meter)
            meter.stop()
        if not (meter.compiled and attempts_left):
            return result, meter
        del result
        gc.freeze()  # the compiler's objects would add a tenth of a second to a collection
