"""Work off the server's thread, of which only the newest request counts."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

Job = Callable[[], Iterator[Callable[[], None] | None]]


class Latest:
    """A job yields what to draw, and waits until that is drawn. Any newer job then takes its place.

    So a slider that moves quickly leaves no queue: the jobs in between are never begun.
    """

    def __init__(self, document: Any, on_error: Callable[[Exception], None]) -> None:
        self.document, self.on_error = document, on_error
        self.lock, self.running, self.closed = threading.Lock(), False, False
        self.wanted: Job | None = None

    def ask(self, job: Job) -> None:
        with self.lock:
            self.wanted, start, self.running = job, not self.running, True
        if start:
            threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        self.closed = True
        self.ask(lambda: iter(()))

    def _work(self) -> None:
        while True:
            with self.lock:
                job, self.wanted = self.wanted, None
                self.running = job is not None
            if job is None:
                return
            try:
                for draw in job():  # leaving the loop closes the generator
                    if draw:
                        self._draw(draw)
                    if self.wanted or self.closed:
                        break
            except Exception as error:
                self._draw(lambda error=error: self.on_error(error))  # type: ignore[misc]

    def _draw(self, draw: Callable[[], None]) -> None:
        done = threading.Event()

        def at_once() -> None:
            self.document.hold("combine")
            try:
                draw()
            finally:
                self.document.unhold()
                done.set()

        with contextlib.suppress(AttributeError, RuntimeError):  # the tab has just been closed
            self.document.add_next_tick_callback(at_once)
            while not (self.closed or done.wait(0.2)):
                pass
