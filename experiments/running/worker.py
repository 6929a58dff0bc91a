"""A process that runs trials, and is killed, with all that it started, when one overruns.

It is a plain subprocess: `multiprocessing` would import the user's script again, and is forbidden
inside a stock Dask worker.
"""

import contextlib
import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

import cloudpickle
import psutil

from ..results.columns import Row
from ..study.trial import Trial
from . import processes
from .host import machine, now
from .meter import UNTIMED

POLL_SECONDS = 0.05


class Worker:
    """Idle processes that a trial leaves, such as a pool, serve the next if `keeps_idle`."""

    def __init__(self, keeps_idle: bool = True) -> None:
        self.process: Any = None
        self.data_digest, self.closed, self.keeps_idle = "", False, keeps_idle
        self.mark, self.threads = "", 0
        self.lock = threading.RLock()  # `close` comes from another thread

    def run(self, trial: Trial, data: Callable[[], bytes], threads: int) -> Row:
        """The trial's row. `data` gives the pickled data set, if the process lacks it."""
        threads = trial.settings["threads"] or threads
        where = {"threads": threads, "machine": machine(), "host": socket.gethostname()}
        where["started"] = now()
        try:
            packed = cloudpickle.dumps(trial)
        except Exception as error:
            return where | {"status": "failed", "message": f"cannot be sent to a worker: {error}"}
        # Apple's Accelerate takes its number of threads only as it loads.
        if (
            self.process is None
            or self._ended()
            or (sys.platform == "darwin" and threads != self.threads)
        ):
            self._start(threads)
        self._send((packed, None if self.data_digest == trial.data else data(), threads))
        self.data_digest = trial.data
        row = self._wait(trial.memory_limit)
        left = [] if self._ended() else processes.descendants(self.interpreter)
        if left and (not self.keeps_idle or processes.any_busy(left)):
            self._kill()
        return where | row

    def close(self) -> None:
        self.closed = True
        self._kill()

    def _ended(self) -> bool:
        return self.process.poll() is not None

    def _start(self, threads: int) -> None:
        command = [sys.executable, "-P", "-m", "marginlab.experiments.running.child"]
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with self.lock:
            self._kill()
            if self.closed:
                raise InterruptedError
            self.mark, self.threads, self.data_digest = uuid.uuid4().hex, threads, ""
            own = {processes.MARK: self.mark, "VECLIB_MAXIMUM_THREADS": str(threads)}
            # A session of its own keeps Ctrl-C from it, and makes a group of what it starts.
            self.process = subprocess.Popen(
                command, **pipes, env=os.environ | own, start_new_session=True
            )
            self.created = psutil.Process(self.process.pid).create_time()
        self.interpreter = self.process.pid
        self.inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(self.process, self.inbox), daemon=True).start()
        self._send(sys.path)

    def _send(self, message: Any) -> None:
        with contextlib.suppress(OSError, ValueError):  # a dead process is found while waiting
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def _wait(self, memory_limit: float | None) -> Row:
        deadline = time.monotonic() + UNTIMED
        overrun: Row = {"status": "failed", "message": "preparing the data took too long"}
        while time.monotonic() < deadline:
            if memory_limit and processes.uses_more_than(self.process.pid, memory_limit):
                message = f"the worker passed the memory_limit of {memory_limit:g} MB"
                return self._abort(overrun, message)
            try:
                received = self.inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                if not self._ended():  # else a fork of it is keeping the pipe open
                    continue
                received = None
            if received is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(1)
                self._kill()
                return self._abort(overrun, f"the worker crashed (exit code {self.process.wait()})")
            if len(received) == 1:  # in a venv on Windows, the process is only its launcher
                (self.interpreter,) = received
                continue
            seconds, overrun = received
            if seconds is None:
                return overrun
            deadline = time.monotonic() + seconds
        self._kill()
        return overrun

    def _abort(self, known: Row, message: str) -> Row:
        self._kill()
        return known | {"status": "failed", "message": message, "fit_seconds": None}

    def _kill(self) -> None:
        with self.lock:
            if not self.mark:
                return
            crashed = self._ended()
            if not crashed:
                with contextlib.suppress(psutil.Error):
                    processes.kill_tree(psutil.Process(self.process.pid))
            processes.kill_group(self.process.pid)
            if crashed or not processes.ADOPTS_ORPHANS:
                processes.kill_marked(self.mark, self.created)
            self.process.wait()
            self.mark = ""
            with contextlib.suppress(OSError):
                self.process.stdin.close()


def _listen(process: Any, inbox: "queue.SimpleQueue[Any]") -> None:
    with process.stdout, contextlib.suppress(EOFError, pickle.UnpicklingError, OSError):
        while True:
            inbox.put(pickle.load(process.stdout))
    inbox.put(None)
