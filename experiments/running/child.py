"""The worker process: trials arrive on standard input, and rows leave on standard output.

It ends, with all that it has started, as soon as its input closes. That happens when its parent
ends, however that does.
"""

import gc
import os
import pickle
import queue
import sys
import threading
import traceback
from typing import Any, NoReturn

import psutil

from . import processes


def end(code: int) -> NoReturn:
    """Without Python's finalisation, which would wait for a solver's threads."""
    try:
        for _ in range(3):  # a solver may be starting more
            for child in processes.descendants(os.getpid()):
                processes.kill_tree(child)
        if not processes.ADOPTS_ORPHANS:
            processes.kill_marked(os.environ[processes.MARK], psutil.Process().create_time())
    finally:
        os._exit(code)


def main() -> None:
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a solver prints must not get among the rows
    # Nor may it read the trials. On Windows, NumPy cannot even load while a thread waits on 0.
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    processes.adopt_orphans()
    lock, own = threading.Lock(), os.getpid()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(incoming))  # bytes, unpacked below where an error can be told
        finally:
            end(0)

    def send(*message: Any) -> None:
        if os.getpid() != own:  # a solver's fork has come back from the fit
            os._exit(0)
        with lock:
            pickle.dump(message, outgoing)
            outgoing.flush()

    send(own)
    threading.Thread(target=listen, daemon=True).start()
    sys.path[:] = dict.fromkeys([*inbox.get(), *sys.path])  # a name is the same module in both
    # Idle OpenBLAS threads spin for long by default, and would take cores from the next trial.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    from .integrity import Definitions
    from .measure import measure

    definitions = Definitions()
    gc.freeze()  # so that no timed collection walks through all the imported modules
    data = None
    while True:
        trial, new_data, threads = inbox.get()
        data = pickle.loads(new_data) if new_data else data
        try:
            trial = pickle.loads(trial)
        except (Exception, SystemExit) as error:
            send(None, {"status": "failed", "message": f"the worker cannot load it: {error!r}"})
        else:
            definitions.restore()
            send(None, measure(trial, data, threads, send, definitions))  # type: ignore[arg-type]


if __name__ == "__main__":
    try:
        main()
    except BrokenPipeError:  # its parent has ended
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        end(1)
