"""Trials on this machine's worker processes."""

import pickle
import queue
import threading
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from marginlab.kernels.compute.threads import thread_count

from ..data.dataset import Dataset
from ..results.columns import Row
from ..study.trial import Trial
from .worker import Worker


def run_locally(
    trials: Sequence[Trial], datasets: Mapping[str, Dataset], count: int
) -> Generator[tuple[Trial, Row]]:
    """Rows as they finish. The machine's threads are divided between `count` workers."""
    workers = [Worker() for _ in range(min(count, len(trials)))]
    threads, waiting = max(thread_count() // count, 1), iter(trials)
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    window = threading.Semaphore(2 * len(workers))  # trials begun but not yet committed

    def feed(worker: Worker) -> None:
        try:
            while window.acquire() and not worker.closed and (trial := next(waiting, None)):
                data = datasets[trial.settings["dataset"]]
                row = worker.run(trial, lambda: pickle.dumps(data), threads)  # noqa: B023
                finished.put((trial, row | {"shared": len(workers) > 1}))
        except Exception as error:
            finished.put(error)

    try:
        for worker in workers:
            threading.Thread(target=feed, args=(worker,), daemon=True).start()
        for _ in trials:
            if isinstance(result := finished.get(), Exception):
                raise result
            yield result
            window.release()
    finally:
        for worker in workers:
            worker.close()
            window.release()
