"""Time one call of each benchmark that stdin names. It runs as a script, beside any marginlab.

`asv run` takes all of a benchmark's samples together, so two commits' are seconds apart. With
asv's runner kept waiting here, they can take turns call by call.
"""

import itertools
import os
import sys

from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name


def serve(root: str, turn: int) -> None:
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a benchmark prints goes to the log
    sys.path.insert(0, os.path.dirname(root))
    list(disc_benchmarks(root))  # imports the suite, while the other commit does too
    cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
    for name, calls in itertools.groupby(map(str.strip, requests)):
        benchmark = get_benchmark_from_name(root, name, {"repeat": 1})
        if cores:  # each core has its own noise, so both commits use the same
            threads = getattr(getattr(benchmark.func, "__self__", None), "threads", 1)
            os.sched_setaffinity(0, {cores[turn % len(cores)]} if threads == 1 else cores)
        benchmark.do_setup()
        for _ in calls:
            print(benchmark.do_run()["samples"][0], file=answers, flush=True)
        benchmark.do_teardown()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
