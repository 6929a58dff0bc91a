"""Progress on standard error: a bar on a terminal, and plain lines in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

LINE_EVERY = 5.0  # seconds


@contextlib.contextmanager
def progress(total: int, what: str = "trials") -> Iterator[Callable[..., None]]:
    """Gives a function to call as each one ends, with True if it failed."""
    start = printed = time.monotonic()
    done = failed = 0
    early = min(total // 10 + 1, 10)  # these also pay for compiling, so they predict nothing
    terminal = sys.stderr.isatty()
    columns = (BarColumn(), TextColumn("{task.description}"))
    bar = Progress(*columns, console=Console(stderr=True), disable=not terminal)
    task = bar.add_task(f"0/{total:,} {what}", total=total)

    def advance(failure: bool = False) -> None:
        nonlocal done, failed, printed, start
        done, failed, now = done + 1, failed + failure, time.monotonic()
        text = f"{done:,}/{total:,} {what} done, {failed:,} failed"
        if done <= early:
            start = now
        else:
            left = (now - start) / (done - early) * (total - done)
            text += f", {timedelta(seconds=round(left))} left"
        bar.update(task, completed=done, description=text)
        if not terminal and (now - printed > LINE_EVERY or done in (1, total)):
            printed = now
            print(text, file=sys.stderr, flush=True)

    with bar if terminal else contextlib.nullcontext():
        yield advance
