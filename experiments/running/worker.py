"""A process that runs trials, and is killed and replaced when one overruns.

It is a plain subprocess: `multiprocessing` would import the user's script again, and is forbidden
inside a stock Dask worker.
"""

import contextlib
import pickle
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import cloudpickle
import psutil

from ..results.columns import Row
from ..study.trial import Trial
from .host import machine, now
from .meter import UNTIMED

POLL_SECONDS = 0.05


class Worker:
    def __init__(self) -> None:
        self.process: Any = None
        self.data_digest, self.closed = "", False

    def run(self, trial: Trial, data: Callable[[], bytes], threads: int) -> Row:
        """The trial's row. `data` gives the pickled data set, if the process lacks it."""
        threads = trial.settings["threads"] or threads
        where = {"threads": threads, "machine": machine(), "host": socket.gethostname()}
        where["started"] = now()
        try:
            packed = cloudpickle.dumps(trial)
        except Exception as error:
            return where | {"status": "failed", "message": f"cannot be sent to a worker: {error}"}
        if self.process is None or self.process.poll() is not None:
            self._start()
        self._send((packed, None if self.data_digest == trial.data else data(), threads))
        self.data_digest = trial.data
        return where | self._wait(trial.memory_limit)

    def close(self) -> None:
        self.closed = True
        self._kill()

    def _start(self) -> None:
        if self.closed:
            raise InterruptedError
        command = [sys.executable, "-P", "-m", "marginlab.experiments.running.child"]
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, **pipes, start_new_session=True)  # no Ctrl-C
        self.data_digest = ""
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
            if memory_limit and self._megabytes() > memory_limit:
                message = f"the worker passed the memory_limit of {memory_limit:g} MB"
                return self._abort(overrun, message)
            try:
                received = self.inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if received is None:
                return self._abort(overrun, f"the worker crashed (exit code {self.process.wait()})")
            seconds, overrun = received
            if seconds is None:
                return overrun
            deadline = time.monotonic() + seconds
        self._kill()
        return overrun

    def _abort(self, known: Row, message: str) -> Row:
        self._kill()
        return known | {"status": "failed", "message": message, "fit_seconds": None}

    def _megabytes(self) -> float:
        try:
            return float(psutil.Process(self.process.pid).memory_info().rss / 2**20)
        except psutil.Error:
            return 0.0

    def _kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            with contextlib.suppress(OSError):
                self.process.stdin.close()


def _listen(process: Any, inbox: "queue.SimpleQueue[Any]") -> None:
    with process.stdout, contextlib.suppress(EOFError, pickle.UnpicklingError, OSError):
        while True:
            inbox.put(pickle.load(process.stdout))
    inbox.put(None)
