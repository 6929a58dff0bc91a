"""The worker process: trials arrive on standard input, and rows leave on standard output.

It ends as soon as its input closes, which happens when its parent ends, however that does.
"""

import gc
import os
import pickle
import queue
import sys
import threading
from typing import Any


def main() -> None:
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a solver prints must not get among the rows
    lock = threading.Lock()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(incoming))  # bytes, unpacked below where an error can be told
        finally:
            os._exit(0)

    def send(*message: Any) -> None:
        with lock:
            pickle.dump(message, outgoing)
            outgoing.flush()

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
        except Exception as error:
            send(None, {"status": "failed", "message": f"the worker cannot load it: {error!r}"})
        else:
            definitions.restore()
            send(None, measure(trial, data, threads, send, definitions))  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
