"""How far a forecast at 4 × M misses, as Markdown. Each size whose fit took 0.05 s is an M."""

import shutil
import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marginlab.experiments import run
from marginlab.experiments.analysis.curve import Curve
from marginlab.experiments.analysis.forecast import read_sweeps
from marginlab.experiments.analysis.scaling import power_law
from marginlab.experiments.running.host import machine

RUNS = Path("runs", "forecasts")
SHORTEST, DENSE = 0.05, ("qp", "ridge")
REGRESSION = {"scale": "standard", "scale_target": True}


def gaussian(gamma: float) -> dict[str, Any]:
    return {"kernels": [{"name": "gaussian", "gamma": gamma}]}


# The data set, its settings, and the largest M for smo, the other SMOs, ridge and qp.
Workloads = list[tuple[dict[str, Any], dict[str, Any], tuple[int, int, int, int]]]
DEVELOPED: Workloads = [
    ({"name": "twonorm"}, gaussian(0.05), (128000, 16000, 8000, 4000)),
    ({"name": "a9a"}, gaussian(0.05), (32000, 16000, 8000, 4000)),
    ({"name": "cal_housing"}, gaussian(0.5) | REGRESSION | {"C": 10}, (20000, 5000, 8000, 2000)),
    ({"name": "letter.scale"}, gaussian(4) | {"C": 16}, (14000, 7000, 14000, 3500)),
]
HELD_OUT: Workloads = [  # no constant of the model was chosen on these tasks
    ({"name": "circles", "noise": 0.15}, {"C": 3}, (128000, 16000, 8000, 4000)),
    ({"name": "ringnorm", "noise": 0.05, "features": 50}, {}, (64000, 8000, 8000, 4000)),
    ({"name": "a5a"}, {"C": 10}, (6400, 6400, 6400, 3200)),
    ({"name": "abalone"}, REGRESSION | {"C": 10}, (4000, 4000, 4000, 2000)),
    ({"name": "satimage.scale", "positive": [1, 2, 3]}, {"C": 10}, (4400, 4400, 4400, 4400)),
    ({"name": "ijcnn1.val"}, {"scale": "standard"}, (14000, 14000, 10000, 4000)),
    (
        {"name": "fashion-mnist", "positive": [0, 1, 2, 3, 4], "test_rows": 500},
        gaussian(0.03) | {"C": 3},
        (32000, 4000, 8000, 4000),
    ),
]


def checks(workloads: Workloads, folder: Path) -> Iterator[dict[str, Any]]:
    for data, settings, largest in workloads:
        print(data["name"], file=sys.stderr)
        solvers = (["smo"], ["smo-textbook", "libsvm"], ["ridge"], ["qp"])
        cases = [
            {"solvers": names, "sizes": [M // 2**k for k in range(5, -1, -1)]}
            for names, M in zip(solvers, largest)
        ]
        study = {"datasets": [data | {"rows": largest[0]}], "cases": cases}
        run(study | settings | {"folds": 1, "repeats": 3}, folder / data["name"])
        for curve in read_sweeps(folder / data["name"])[0]:
            yield from _checks_of(curve)


def _checks_of(curve: Curve) -> Iterator[dict[str, Any]]:
    sizes = curve.sizes
    for (M, then), (later, took) in zip(sizes[2:].iterrows(), sizes[4:].iterrows()):
        if then.fit_seconds >= SHORTEST:
            known = Curve(curve.trials[curve.trials.n_train <= M], curve.order)
            (low, high), slope = known.interval(later), power_law(known.trials)
            assert slope
            yield {
                "solver": curve.label,
                "miss": _factor(known.seconds(later) / took.fit_seconds),
                "slope": _factor(slope(later) / took.fit_seconds),
                "covered": low <= took.fit_seconds <= high,
                "span": high / low,
                "memory": _factor(known.megabytes(later) / took.peak_mb),
            }


def _factor(ratio: float) -> float:
    return max(ratio, 1 / ratio)


def table(found: pd.DataFrame) -> str:
    found = found.assign(near=found.miss <= np.where(found.solver.isin(DENSE), 1.5, 2))
    lines = [
        "| solver | forecasts | typical miss | a plain slope's | near | worst | covered "
        "| widest interval | memory within 1.5× |",
        "|---|" + "--:|" * 8,
    ]
    for name, own in (*found.groupby("solver", sort=False), ("**all**", found)):
        miss, slope = np.exp(np.log(own[["miss", "slope"]]).mean())
        lines.append(
            f"| {name} | {len(own)} | {miss:.2f}× | {slope:.2f}× | {own.near.sum()} "
            f"| {own.miss.max():.1f}× | {own.covered.sum()} | {own.span.max():.2f}× "
            f"| {(own.memory <= 1.5).sum()} |"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    shutil.rmtree(RUNS, ignore_errors=True)
    print(f"# How far forecasts miss\n\nMade by `make forecasts` on {date.today()}: {machine()}.")
    print(
        "Each forecast is at 4 × M, from the sizes up to an M whose fit took 0.05 s, timed thrice."
        "\nA typical miss is a geometric mean. Near is within 1.5× for qp and ridge, else 2×."
    )
    for title, workloads in {"Held out": HELD_OUT, "Used in development": DEVELOPED}.items():
        names = ", ".join(data["name"] for data, _, _ in workloads)
        found = pd.DataFrame(checks(workloads, RUNS / title.split()[0]))
        print(f"\n## {title}\n\n{names}.\n\n{table(found)}")
