"""What a solver tells a callback while it runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import compiling

QUIET = 1.0  # seconds before the first estimate, between estimates, and without a report


@dataclass(frozen=True)
class Progress:
    """The pair updates so far, the KKT violation before the latest, and a copy of the variables.

    `seconds_left` is a rough estimate, which `smo` gives once it has run for a second.
    """

    iterations: int
    violation: float
    beta: Array
    seconds_left: float | None = None


Callback = Callable[[Progress], None]


class Reporter:
    """Prices the kernel values that are left at the rate of those so far."""

    def __init__(self, callback: Callback, gram: Gram, beta: Array) -> None:
        self.callback, self.gram, self.last = callback, gram, Progress(0, math.inf, beta.copy())
        self.started = self.estimated = self.reported = compiling.other_seconds()
        self.before = self.expected = gram.evaluations

    def round(self, progress: Progress, values_left: Callable[[], int]) -> None:
        if (now := compiling.other_seconds()) - self.estimated >= QUIET:
            self.estimated, self.expected = now, self.gram.evaluations + values_left()
        self.last = progress
        self._report()

    def repeat(self) -> None:
        """Within a long pass over the rows, give the last round's report again."""
        if compiling.other_seconds() - self.reported >= QUIET:
            self._report()

    def _report(self) -> None:
        self.reported, done = compiling.other_seconds(), self.gram.evaluations
        rate = (self.reported - self.started) / max(done - self.before, 1)
        left = (self.expected - done) * rate
        self.callback(replace(self.last, seconds_left=left if left > 0 else None))
