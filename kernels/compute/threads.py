"""A thread pool of our own, for functions that release the GIL.

Numba's parallel layers either kill a forked child or abort when two Python threads enter them.
This pool is remade after a fork, and any number of threads may use it.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import OpenBLASController, ThreadpoolController

from .resources import default_threads
from .work import current

Task = TypeVar("Task")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


def thread_count() -> int:
    """Return the number set by `use_threads`, or else as many as the environment allows."""
    return _limit.get() or default_threads()


@contextlib.contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Within this block, kernels and `smo` use `count` threads. Their results do not change."""
    if count is not None and count < 1:
        raise ValueError(f"threads must be at least 1, not {count}")
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, "marginlab")  # threads start only as they are needed


def in_background(function: Callable[[], Any], copies: int) -> None:
    """Start this on other threads. Nothing waits for them, so the caller must do without them."""
    for _ in range(copies):
        _pool().submit(function)


def check_cancelled() -> None:
    """Raise if this thread works for a `parallel_map` that has been interrupted or has failed."""
    enclosing = _cancelled.get()
    if enclosing is not None and enclosing.is_set():
        raise CancelledError


def parallel_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Map a function over the threads. The caller works too, so it sees Ctrl-C between tasks."""
    check_cancelled()
    threads = min(thread_count(), len(tasks))
    if threads <= 1:
        return [function(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    waiting, cancelled = iter(range(len(tasks))), threading.Event()
    share, counted = thread_count() // threads, current.get()

    def work() -> None:
        token, other = _cancelled.set(cancelled), current.set(counted)
        try:
            with use_threads(share):
                for index in waiting:
                    if not cancelled.is_set():
                        results[index] = function(tasks[index])
        finally:
            _cancelled.reset(token)
            current.reset(other)

    helpers = [_pool().submit(work) for _ in range(threads - 1)]
    try:
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        cancelled.set()
    return results


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas:
    """Hold BLAS to one thread. The limit is the whole process's, so entries are counted."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users: list[int] = []  # the thread of each entry
        self.before: list[int] = []

    def __enter__(self) -> None:
        with self.lock:
            self.users.append(threading.get_ident())
            if len(self.users) == 1:
                self.before = [library.get_num_threads() for library in _blas()]
                self._set([1] * len(self.before))

    def __exit__(self, *_: object) -> None:
        with self.lock:
            if len(self.users) == 1:
                self._set(self.before)
            self.users.remove(threading.get_ident())

    def after_fork(self) -> None:
        """Forget the entries of other threads, which do not live on after a fork."""
        held, self.lock = bool(self.users), threading.Lock()
        self.users = [user for user in self.users if user == threading.get_ident()]
        if held and not self.users:
            self._set(self.before)

    def _set(self, counts: list[int]) -> None:
        """Set each library's thread count.

        threadpoolctl ignores every thread but the first to set a limit, unless it is told.
        """
        OpenBLASController.clear_controlling_thread(force=True)
        for library, count in zip(_blas(), counts):
            library.set_num_threads(count)
        OpenBLASController.clear_controlling_thread()


serial_blas = _SerialBlas()

if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=serial_blas.after_fork)
