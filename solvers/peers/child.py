"""A peer cannot be interrupted, so under a time limit it fits in a process that ends itself."""

import contextlib
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from ..clock import Clock, OutOfTime

_CHILD = """
import os, pickle, sys, threading, time
estimator, data, (deadline, least) = (pickle.load(sys.stdin.buffer) for _ in range(3))
threading.Timer(max(deadline - time.time(), least), os._exit, [0]).start()
try:
    result = estimator.fit(*data)
except Exception as error:
    result = error
pickle.dump(result, sys.stdout.buffer)
sys.stdout.flush()
os._exit(0)
"""


def fit_in_child(estimator: Any, arguments: Callable[[], tuple[Any, ...]], clock: Clock) -> Any:
    """Return the fitted estimator, or None if time ran out.

    Making the arguments is charged to the clock, and the child imports its library meanwhile. If
    that uses up the time, it still gets a moment, so that a short limit can hold a small fit.
    Arrays are written straight into the pipe, with no third copy.
    """
    if clock.expired:
        return None
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen([sys.executable, "-c", _CHILD], **pipes, stderr=errors) as child,
    ):
        try:
            with contextlib.suppress(BrokenPipeError):  # its exit status will say why
                _send(estimator, child.stdin)
                data, left = arguments(), min(clock.remaining or 0.0, 1e9)
                times = time.time() + left, min(left, 0.5)
                _send(data, child.stdin)
                _send(times, child.stdin)
            answer = child.communicate()[0]
        except OutOfTime:
            return None
        finally:
            child.kill()
        if child.returncode:
            errors.seek(0)
            raise RuntimeError(f"the solver's process failed: {errors.read().decode()[-300:]}")
    try:
        result = pickle.loads(answer)  # our own child's answer, never a user's file
    except (EOFError, pickle.UnpicklingError):
        return None
    if isinstance(result, Exception):
        raise result
    return result


def _send(message: Any, pipe: Any) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()
