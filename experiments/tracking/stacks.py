"""Find where a benchmark spends its time. The sampler runs this, beside any marginlab.

A stack is a list of frames, outermost first, and a frame is a function's name and its file.
"""

import bisect
import cProfile
import ctypes
import gc
import os
import pstats
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

SECONDS, RATE = 3.0, 200  # of calls to profile; samples a second
PR_SET_PTRACER = 0x59616D61
LONGEST_FUNCTION = 2**18  # bytes of machine code


def sample_stacks(benchmark: Any, py_spy: str) -> "dict[str, Any]":
    """Return the name of the profiler that worked, and its stacks, each with its weight."""
    benchmark.do_run()
    if py_spy and sys.platform == "linux" and (stacks := _with_py_spy(benchmark, py_spy)):
        return {"profiler": "py-spy", "stacks": stacks}
    with cProfile.Profile() as profile:
        _keep_calling(benchmark)
    rows = pstats.Stats(profile).stats.items()  # type: ignore[attr-defined]
    stacks = [
        ([(caller, its_file), (function, file)], own)
        for (file, _, function), (*_, callers) in rows
        for (its_file, _, caller), (_, _, own, _) in callers.items()
    ]
    return {"profiler": "cProfile", "stacks": stacks}


def _keep_calling(benchmark: Any) -> None:
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        benchmark.do_run()


def _with_py_spy(benchmark: Any, py_spy: str) -> "list[Any]":
    """Return nothing where one process may not inspect another, as in some containers."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, os.getpid(), 0, 0, 0)  # which lets in descendants only
    (file := Path("stacks.txt")).write_text("")
    command = [py_spy, "record", f"--pid={os.getpid()}", f"--rate={RATE}", f"--output={file}"]
    command += ["--native", "--format=raw", "--full-filenames"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as spy:
        if spy.stdout and spy.stdout.readline():  # it has begun
            _keep_calling(benchmark)
            spy.send_signal(signal.SIGINT)
        spy.communicate()
    jitted, stacks = _jitted_functions(), []
    for line in file.read_text("utf-8", "replace").splitlines():
        frames, _, count = line.rpartition(" ")
        stack = [_frame(text, jitted) for text in frames.split(";")]
        if "asv_runner" in frames or "_bootstrap_inner" in frames:  # or a thread that it started
            stacks.append((stack, int(count)))
    return stacks


def _frame(text: str, jitted: "list[tuple[int, str, str]]") -> "tuple[str, str]":
    """Read `function (file:line)`. A bare address is named if Numba compiled the code there."""
    function, _, file = text.removesuffix(")").rpartition(" (")
    if file == "?" and re.fullmatch(r"0x[0-9a-f]+", function):
        before = bisect.bisect_left(jitted, ((address := int(function, 16)) + 1,))
        if before and address - jitted[before - 1][0] < LONGEST_FUNCTION:
            return jitted[before - 1][1:]
    return function, re.sub(r":\d+$", "", file)


def _jitted_functions() -> "list[tuple[int, str, str]]":
    """Return the address, name and file of each function that Numba has compiled or loaded."""
    if not (module := sys.modules.get("numba.core.dispatcher")):
        return []
    gc.unfreeze()
    return sorted(
        (address, found.py_func.__name__, found.py_func.__code__.co_filename)
        for found in gc.get_objects()
        if issubclass(type(found), module.Dispatcher)
        for result in found.overloads.values()
        if (address := result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
    )
