"""Whether `make perf` catches faults that are planted in marginlab itself, as Markdown."""

import contextlib
import tempfile
from collections import defaultdict
from datetime import date
from pathlib import Path
from textwrap import dedent, indent
from typing import NamedTuple

from marginlab.experiments.running.host import machine

from .gating import call, commit_all, gate

TIMES = r"time_solve\('(smo (narrow|noisy|large-C|regression)|ridge|libsvm)'\)"
SELECTED = {
    TIMES: "six times, four of them `smo`'s",
    "Counters": "all counts and errors",
    "memory.Memory": "`smo`'s and `ridge-cg`'s memory",
}
MINIMISE = "    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:\n"
START = "clock, qp = Clock(time_limit), problem.dual()"
UPDATE = "i, score = _update_and_select_first(K, scratch, size, turn, line_i, line_j, step"


class Plant(NamedTuple):
    """`old`, which the file has once, becomes `new`."""

    bench: str
    file: str
    old: str
    new: str


def around_smo(bench: str, code: str) -> Plant:
    """`code` becomes the body of `SMO.minimise`, and can call the true one as `self._true`."""
    body = indent(dedent(code).strip(), " " * 8)
    new = f"{MINIMISE}{body}\n\n{MINIMISE.replace('minimise', '_true')}"
    return Plant(bench, "solvers/smo/solver.py", MINIMISE, new)


PLANTS = {
    "nothing": around_smo(TIMES, "return self._true(qp, beta, tol, clock)"),
    "`smo` 1.5× slower": around_smo(
        TIMES,
        """
        from time import perf_counter
        start, found = perf_counter(), self._true(qp, beta, tol, clock)
        end = start + 1.5 * (perf_counter() - start)
        while perf_counter() < end:
            pass
        return found
        """,
    ),
    "compiled code applies each pair step in four parts": Plant(
        TIMES, "solvers/smo/block.py", UPDATE, f"for _ in range(4): {UPDATE} / 4"
    ),
    "20% more kernel evaluations": around_smo(
        "Counters",
        """
        before, found = qp.gram.evaluations, self._true(qp, beta, tol, clock)
        rows = np.resize(qp.rows, int((0.2 * (qp.gram.evaluations - before)) ** 0.5) + 1)
        qp.gram.block(rows, rows[::-1].copy())
        return found
        """,
    ),
    "`smo` stops at 5 × `tol`": Plant(
        "Counters", "solvers/dual_solver.py", START, f"tol *= 5 ** (self.name == 'smo'); {START}"
    ),
    "an M × M array, never touched": around_smo(
        "memory.Memory",
        """
        unused = np.empty((len(beta), len(beta)))
        return self._true(qp, beta, tol, clock)
        """,
    ),
}


def span(ratios: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{ratio:.2f}" for ratio in (min(ratios), max(ratios))))


def row(title: str, plant: Plant, base: str) -> str:
    call("git", "reset", "--hard", base)
    file = Path(plant.file)
    file.write_text(file.read_text("utf-8").replace(plant.old, plant.new), "utf-8")
    commit_all(f"Plant {title}")
    found = gate(base, "--bench", plant.bench, "--budget", "400")
    if found["exit_code"] == 2:
        raise RuntimeError(f"{title}: {found['errors'] or found['unsure']}")
    ratios = defaultdict(list)
    for entry in found["regressions"]:
        ratios[entry["asv"].partition("(")[0].rpartition(".")[2]].append(entry["ratio"])
    named = [f"{len(r)} of `{name}`, at {span(r)}" for name, r in ratios.items()]
    cells = title, SELECTED[plant.bench], "failed" if named else "passed", "; ".join(named) or "–"
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(f"# Faults planted in marginlab\n\nMade by `make plants` on {date.today()}: {machine()}.")
    print(
        "Each is committed in a clone, and gated as `make perf` does, on part of the suite.\n\n"
        "| planted | benchmarks run | the gate | named, with their ratios |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        call("git", "clone", ".", folder)
        with contextlib.chdir(folder):
            head = call("git", "rev-parse", "HEAD")
            for name, planted in PLANTS.items():
                print(row(name, planted, head), flush=True)
