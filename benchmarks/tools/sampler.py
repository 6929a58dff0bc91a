"""Time one call of each benchmark that stdin names. It runs in one commit's environment.

`asv run` takes all of a benchmark's samples together, so two commits' are seconds apart. With
asv's runner kept waiting here, they can take turns call by call.
"""

import itertools
import os
import sys

from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name

from .sides import labels


def serve(root: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a benchmark prints goes to the log
    ids = {
        label: f"{found.name}-{k}"
        for found in disc_benchmarks(root)
        for k, label in enumerate(labels(found.name, found.params))
    }
    for name, requests in itertools.groupby(map(str.strip, sys.stdin)):
        benchmark = get_benchmark_from_name(root, ids[name], {"repeat": 1})
        benchmark.do_setup()
        for _ in requests:
            print(benchmark.do_run()["samples"][0], file=answers, flush=True)
        benchmark.do_teardown()


if __name__ == "__main__":
    serve(os.path.abspath("benchmarks"))
