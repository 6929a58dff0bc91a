"""What an SMO tells a callback while it runs."""

from collections.abc import Callable
from dataclasses import dataclass

from marginlab.kernels.arrays import Array


@dataclass(frozen=True)
class Progress:
    """The pair updates so far, the KKT violation before the latest, and a copy of the variables."""

    iterations: int
    violation: float
    beta: Array


Callback = Callable[[Progress], None]
