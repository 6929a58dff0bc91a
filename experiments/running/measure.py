"""Run one trial in this process and return its row. Every way of running a study ends here."""

import contextlib
import functools
from collections.abc import Iterator

from threadpoolctl import threadpool_limits

from marginlab.kernels import use_threads
from marginlab.kernels.messages import abridged
from marginlab.solvers import Declined

from ..data.dataset import Dataset
from ..results.columns import Row, plain_row
from ..study.trial import Trial
from .integrity import Definitions
from .measurement import Allow, Measurement


@contextlib.contextmanager
def measuring(
    trial: Trial, data: Dataset, threads: int, allow: Allow, row: Row
) -> Iterator[Measurement]:
    _limit_blas(threads)
    with use_threads(threads):
        yield Measurement(trial, data, allow, row)


def measure(
    trial: Trial, data: Dataset, threads: int, allow: Allow, definitions: Definitions
) -> Row:
    row: Row = {"time_limit": trial.time_limit}
    try:
        with measuring(trial, data, threads, allow, row) as measurement:
            measurement.run(definitions)
    except Declined as reason:
        row |= {"status": "skipped", "message": str(reason)}
    except MemoryError:
        remedy = (
            "use fewer rows or another solver, and for sparse rows scale by maxabs or not at all"
        )
        row |= {"status": "failed", "message": f"it ran out of memory on {data.name}; {remedy}"}
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
        row |= {"status": "failed", "message": abridged(f"{kind}{error}", 2000)}
    return plain_row(row)


@functools.lru_cache(maxsize=1)
def _limit_blas(threads: int) -> None:
    threadpool_limits(threads)
