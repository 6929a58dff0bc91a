"""`smo` against the faster of LIBSVM and oneDAL, with where its time goes, as Markdown.

Arguments are parts of the names of the workloads to measure; by default all of them.
"""

import contextlib
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from typing import Any
from unittest import mock

from scipy import stats

from marginlab.experiments.running.host import machine
from marginlab.kernels import use_threads
from marginlab.kernels.gram import panel
from marginlab.kernels.gram.kept import KeptGram
from marginlab.solvers import solve_task
from marginlab.solvers.models.fitted import model_of
from marginlab.solvers.problems.certify import certify_all
from marginlab.solvers.problems.solutions import Solutions
from marginlab.solvers.problems.task import Task
from marginlab.solvers.smo import batch_grid, block, solver, state, working_set

from .timing import in_turns, seconds
from .workloads import HELD_OUT, PROFILED

TOL = 1e-3
PROCESS_START = 5.0  # seconds, generously: under a time limit LIBSVM runs in a new process
PHASES: dict[str, list[tuple[Any, str]]] = {
    "kernel values": [
        (state.State, "product"),
        (KeptGram, "first_product"),
        (panel, "multiply"),
        (block, "_all_lines"),
    ],
    "pair steps": [(block, "_pair_steps"), (block.Block, "newton_steps")],
    "selection": [(working_set.WorkingSets, "choose"), (state, "_candidates"), (state, "split")],
    "proof": [(solver, "verify_kkt")],
    "batch": [
        (batch_grid, name) for name in ("minimise_batch", "minimise_by_rows", "symmetric_block")
    ],
}


def fit(task: Task, name: str, limit: float | None = None) -> Solutions:
    """From the arrays, so that no binding of the kernel is left over from an earlier fit."""
    fresh = Task(task.kind, task.X, task.y, task.kernel, **task.settings)
    return solve_task(fresh, name, TOL, limit)


def contenders(task: Task) -> list[str]:
    """The peers that may be the faster. Stopping LIBSVM once it has clearly lost saves minutes."""
    limit = 1.3 * seconds(partial(fit, task, "onedal")) + PROCESS_START
    if fit(task, "libsvm", limit).status == "time_limit":
        return ["onedal"]
    times = {peer: seconds(partial(fit, task, peer)) for peer in ("libsvm", "onedal")}
    return [peer for peer in times if times[peer] < 2 * min(times.values())]


@contextlib.contextmanager
def phase_seconds() -> Iterator[Counter[str]]:
    """For one thread. A phase that is entered within another counts to the outer one."""
    spent: Any = Counter()
    depth = 0

    def timed(phase: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            nonlocal depth
            start, depth = time.perf_counter(), depth + 1
            try:
                return function(*arguments, **options)
            finally:
                depth -= 1
                spent[phase] += 0.0 if depth else time.perf_counter() - start

        return call

    with contextlib.ExitStack() as stack:
        for phase, places in PHASES.items():
            for owner, name in places:
                replacement = timed(phase, getattr(owner, name))
                stack.enter_context(mock.patch.object(owner, name, replacement))
        yield spent


def measure(name: str, task: Task) -> float:
    """Print a workload's row, and return the speed-up."""
    found = fit(task, "smo")
    if not (certificate := certify_all(found)).meets(TOL):
        raise AssertionError(f"{name} is not certified: {certificate}")
    own = partial(fit, task, "smo")
    times = {peer: in_turns(own, partial(fit, task, peer), 3) for peer in contenders(task)}
    peer = min(times, key=lambda peer: times[peer][1])
    ours, theirs = times[peer]
    one_pass = min(seconds(partial(model_of(found).machine.values, task.X)) for _ in range(2))
    with use_threads(1), phase_seconds() as spent:
        whole = seconds(own)
    shares = [spent[phase] / whole for phase in PHASES]
    cells = [name, f"{ours:.3g}", f"{theirs:.3g} ({peer})", f"**{theirs / ours:.1f}×**"]
    cells += [f"{ours / one_pass:.1f}", *(f"{x:.0%}" for x in [*shares, 1 - sum(shares)])]
    print("|", " | ".join(cells), "|", flush=True)
    return theirs / ours


def summary(title: str, ratios: list[float]) -> str:
    return f"- {title}: geometric mean **{stats.gmean(ratios):.1f}×**, least {min(ratios):.1f}×."


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"# Against the faster peer\n\nMade by `make yardstick` on {date.today()}: {machine()}.")
    print("A pass is the time to predict the training rows. The shares are of a fit on one thread.")
    print("Pair steps include the rows of K that they compute on demand, and so does a batch.")
    header = ["workload", "smo (s)", "peer (s)", "speed-up", "passes", *PHASES, "Python and set-up"]
    ratios: dict[str, list[float]] = {}
    for title, workloads in (("Profiled", PROFILED), ("Not tuned on", HELD_OUT)):
        print(f"\n## {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
        for name, make in workloads.items():
            if any(part in name for part in sys.argv[1:] or [""]):
                ratios.setdefault(title, []).append(measure(name, make()))
    ratios["All"] = [ratio for found in ratios.values() for ratio in found]
    print("\n## Speed-up\n", *(summary(*entry) for entry in ratios.items()), sep="\n")
