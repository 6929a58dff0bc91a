"""Facts about the machine and this process."""

import contextlib
import ctypes
import functools
import platform
import re
import subprocess
import sys
import timeit
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from marginlab.kernels.compute.resources import cores

CPUINFO = Path("/proc/cpuinfo")


@functools.cache
def machine() -> str:
    """The kind of machine. Times are comparable only where this is the same."""
    return f"{_processor() or platform.processor() or platform.machine()}, {cores()} cores"


def _processor() -> str:
    """Python knows its name only on Windows. ARM Linux only numbers its maker and design."""
    with contextlib.suppress(OSError):
        if sys.platform == "darwin":
            command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.run(command, capture_output=True, text=True).stdout.strip()
        text = CPUINFO.read_text()
        if parts := re.findall(r"CPU implementer\s*: (\w+)(?:.|\n)*?CPU part\s*: (\w+)", text):
            return "ARM " + " + ".join(f"{maker}:{part}" for maker, part in sorted(set(parts)))
        if found := re.search(r"model name\s*: (.*)", text):
            return found[1]
    return ""


def environment() -> dict[str, Any]:
    return {"machine": machine(), "system": platform.system(), "python": platform.python_version()}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@functools.cache
def gemm_gflops() -> float:
    """The rate of a float32 matrix product on all threads, which no dense kernel can beat."""
    A = np.ones((1500, 1500), np.float32)
    B, out = A.copy(), A.copy()
    seconds = min(timeit.repeat(lambda: np.matmul(A, B, out=out), number=1, repeat=4))
    return 2 * len(A) ** 3 / seconds / 1e9


class PeakMemory:
    """How far resident memory has risen since this was made. Only Linux can reset the peak."""

    def __init__(self) -> None:
        self.start = None
        with contextlib.suppress(OSError, AttributeError):
            if sys.platform == "linux":
                _libc().malloc_trim(0)  # or memory that the last trial freed would hide this one's
                Path("/proc/self/clear_refs").write_text("5")
                self.start = self._peak()

    @property
    def megabytes(self) -> float | None:
        return None if self.start is None else max(self._peak() - self.start, 0) / 1024

    @staticmethod
    def _peak() -> int:
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


@functools.cache
def _libc() -> Any:
    return ctypes.CDLL(None)
