"""Letting a solver show where it has got to, so that one run gives a whole curve."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from .problems.base import Solution

Iterate = Solution | Sequence[Solution]
Listener = Callable[[Callable[[], Iterate]], None]
_listeners: list[Listener] = []  # not by thread, since a solver may report from any of its own


def report_iterate(iterate: Iterate | Callable[[], Iterate]) -> None:
    """Report a solution on the way, or one for each part of a task. It costs the solver no time.

    Outside a study with `anytime`, nothing happens.

    Args:
        iterate: The solution, or a function that makes it, which is then not timed either.
    """
    for listener in _listeners[-1:]:
        listener(iterate if callable(iterate) else lambda: iterate)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()
