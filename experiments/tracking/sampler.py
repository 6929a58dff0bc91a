"""Time or profile each benchmark that stdin names. It runs as a script, beside any marginlab.

`asv run` takes all of a benchmark's samples together, so two commits' are seconds apart. With
asv's runner kept waiting here, they can take turns call by call.
"""

import hashlib
import itertools
import json
import os
import pickle
import runpy
import sys
from pathlib import Path
from typing import Any


def enter_cache(benchmark: Any, scratch: Path) -> None:
    """Give the benchmark what its `setup_cache` returns, and the folder that that wrote in."""
    key = benchmark.setup_cache_key
    folder = scratch / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    if key is None:
        return
    if not (cache := folder / "cache.pickle").exists():
        cache.write_bytes(pickle.dumps(benchmark.do_setup_cache()))
    if (value := pickle.loads(cache.read_bytes())) is not None:
        benchmark.insert_param(value)


def serve(root: str, turn: int, action: str, profiler: str) -> None:
    from asv_runner import discovery

    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a benchmark prints goes to the log
    scratch, stacks = Path.cwd(), str(Path(__file__).with_name("stacks.py"))
    discovery.update_sys_path(root)
    list(discovery.disc_benchmarks(root))  # imports the suite, while the other commit does too
    cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
    for name, calls in itertools.groupby(map(str.strip, requests)):
        benchmark = discovery.get_benchmark_from_name(root, name, {"repeat": 1})
        if cores and action == "time":  # each core has its own noise, so both commits use the same
            threads = getattr(getattr(benchmark.func, "__self__", None), "threads", 1)
            os.sched_setaffinity(0, {cores[turn % len(cores)]} if threads == 1 else cores)
        enter_cache(benchmark, scratch)
        benchmark.do_setup()
        for _ in calls:
            if action == "time":
                answer = float(benchmark.do_run()["samples"][0])
            else:
                answer = runpy.run_path(stacks)["sample_stacks"](benchmark, profiler)
            print(json.dumps(answer), file=answers, flush=True)
        benchmark.do_teardown()


if __name__ == "__main__":
    if Path(sys.path[0]).resolve() == Path(__file__).resolve().parent:
        del sys.path[0]  # or the modules beside this one would hide the project's
    serve(sys.argv[1], int(sys.argv[2]), *sys.argv[3:5])
