"""Append the path of everything that a process loads to the file `loaded` beside this one.

This is copied to `sitecustomize.py`, so it runs in each Python that the first pass starts, workers
included, and in none that is timed. It writes as it goes, since a worker ends by being killed.
A line is a kind and a path: "code", "program", or "data" for a file that is only opened.
"""

import os
import shutil
import sys
from typing import Any

EVENTS = {"exec", "import", "open", "ctypes.dlopen", "subprocess.Popen"}
MAPS = "/proc/self/maps"
LOG = os.path.join(os.path.dirname(__file__), "loaded")
recorded: "set[tuple[str, Any]]" = set()
maps_are_stale = False


def record(kind: str, path: Any) -> None:
    if isinstance(path, (str, bytes, os.PathLike)) and (kind, path) not in recorded:
        recorded.add((kind, path))
        with open(LOG, "ab") as log:
            log.write(b"%b %b\n" % (kind.encode(), os.fsencode(os.path.abspath(path))))


def record_libraries() -> None:
    """Only the memory map shows what the dynamic linker found, and what that needed in turn."""
    if os.path.exists(MAPS):
        with open(MAPS, "rb") as maps:
            for line in maps:
                if b"xp " in line and (start := line.find(b"/")) > 0:
                    record("code", line[start:].rstrip(b"\n"))


def on_event(event: str, arguments: Any) -> None:
    global maps_are_stale
    if event not in EVENTS or arguments[0] in (LOG, MAPS):
        return
    if event == "exec":
        record("code", getattr(arguments[0], "co_filename", None))
    elif event == "subprocess.Popen":
        program = os.fsdecode(arguments[0] or "")
        if os.path.dirname(program) and arguments[2]:
            program = os.path.join(os.fsdecode(arguments[2]), program)
        record("program", shutil.which(program))
    elif event != "open":  # a compiled module or a library, which is mapped only after this event
        library = arguments[1] if event == "import" else arguments[0]
        maps_are_stale |= library is not None
        record("code", library if library and os.path.isfile(library) else None)
    elif not str(arguments[0]).endswith((".py", ".pyc")):
        writes = arguments[2] & (os.O_WRONLY | os.O_RDWR)  # as asv does after each benchmark
        record("data", None if writes else arguments[0])
        if maps_are_stale or writes:
            maps_are_stale = False
            record_libraries()


if __name__ == "sitecustomize":
    sys.addaudithook(on_event)
