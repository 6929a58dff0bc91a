"""Finding and ending every process that another has started, even those that have left it."""

import contextlib
import ctypes
import os
import signal
import sys
import time

import psutil

MARK = "MARGINLAB_WORKER"  # a variable, unique to a worker, that whatever it starts inherits
PR_SET_CHILD_SUBREAPER = 36
ADOPTS_ORPHANS = sys.platform == "linux"
BUSY_SECONDS = 0.05


def adopt_orphans() -> None:
    """On Linux, a descendant whose parent has ended becomes this process's child."""
    if ADOPTS_ORPHANS:
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(pid: int) -> list[psutil.Process]:
    found = []
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found


def kill_tree(process: psutil.Process) -> None:
    with contextlib.suppress(psutil.Error):
        process.suspend()  # or it could start another child meanwhile
        try:
            for child in process.children():
                kill_tree(child)
        finally:
            process.kill()


def kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def kill_marked(mark: str, since: float) -> None:
    """Orphans that no worker has adopted. Only this user's newer processes are looked into."""
    own = psutil.Process()
    for pid in set(psutil.pids()) - {own.pid}:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if (
                process.create_time() >= since
                and process.username() == own.username()
                and process.environ().get(MARK) == mark
            ):
                kill_tree(process)


def any_busy(processes: list[psutil.Process]) -> bool:
    """Do they use the processor? An idle pool, such as joblib's, does not."""
    try:
        before = [process.cpu_times()[:4] for process in processes]
        time.sleep(BUSY_SECONDS)
        return before != [process.cpu_times()[:4] for process in processes]
    except psutil.Error:  # one has just ended
        return True


def uses_more_than(pid: int, megabytes: float) -> bool:
    """With its descendants. Pages that forks share are counted once, which is slow to find out."""
    own = 0
    with contextlib.suppress(psutil.Error):
        tree = [psutil.Process(pid), *descendants(pid)]
        own = sum(process.memory_info().rss for process in tree)
        if own > megabytes * 2**20 and len(tree) > 1 and sys.platform == "linux":
            own = 0  # if one ends meanwhile, the next look will do
            own = sum(process.memory_full_info().pss for process in tree)
    return own > megabytes * 2**20
