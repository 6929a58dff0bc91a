"""A study of fit time against M, run by `marginlab run` and read while it grows."""

import atexit
import contextlib
import json
import pprint
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from marginlab.experiments import forecast, read_results

from .settings import Choice, Scale, Settings, Several, setting

SOLVERS = ("smo", "smo-textbook", "libsvm", "qp", "ridge")
MATRICES = {"qp": 4, "ridge": 1.3}  # of M × M float64 values, that a dense solver holds
SIZES = [125 * 2**k for k in range(11)]
TIME_LIMIT, POLL_SECONDS = 20, 0.4


@dataclass(frozen=True)
class Race(Settings):
    data: str = setting("twonorm", Choice("Data", ("twonorm", "ringnorm", "moons", "checkerboard")))
    noise: float = setting(0.1, Scale("Noise", 0.0, 0.5, 0.01))
    largest: str = setting("4000", Choice("Up to M", tuple(map(str, SIZES[2:]))))
    solvers: tuple[str, ...] = setting(("smo", "libsvm", "qp", "ridge"), Several(SOLVERS))
    at: int = setting(100_000, Scale("Forecast at M", 1000, 10_000_000))

    @property
    def sizes(self) -> list[int]:
        return [size for size in SIZES if size <= int(self.largest)]

    def study(self) -> dict[str, Any]:
        """On one thread, which is all that LIBSVM uses."""
        data = {"name": self.data, "rows": int(self.largest), "test_rows": 200, "noise": self.noise}
        fixed = {"threads": 1, "time_limit": TIME_LIMIT}
        return {"datasets": [data], "solvers": list(self.solvers), "sizes": self.sizes} | fixed

    def check(self) -> None:
        if not self.solvers:
            raise ValueError("Choose a solver to race")
        M, free = int(self.largest), psutil.virtual_memory().available
        for solver in self.solvers:
            if (needed := 8 * MATRICES.get(solver, 0) * M**2) > free:
                raise ValueError(
                    f"At M = {M:,}, {solver} would need {needed / 1e9:,.0f} GB of memory, and "
                    f"{free / 1e9:,.0f} GB is free. Choose a smaller M, or leave {solver} out"
                )

    def python(self) -> str:
        return f"""\
from marginlab.experiments import forecast, run

study = {pprint.pformat(self.study(), width=90, sort_dicts=False, compact=True)}
rows = run(study, "runs/race")
for solver, own in rows[rows.status == "converged"].groupby("label", sort=False):
    print(f"{{solver}} M: {{own.n_train.iloc[-1]:.0f}}")
    print(f"{{solver}} kept: {{own.n_support.iloc[-1]:.0f}}")
# Times differ a little from run to run, and the forecasts with them.
print(rows.pivot(index="size", columns="label", values="fit_seconds"))
print(forecast("runs/race", rows={self.at})[["label", "seconds", "peak_mb"]])
"""


class Track:
    """The folder of one race, which lasts as long as this does."""

    def __init__(self, settings: Race) -> None:
        self.settings, self.scratch = settings, tempfile.TemporaryDirectory(prefix="marginlab-")
        self.out = Path(self.scratch.name, "run")

    def measure(self) -> Iterator[pd.DataFrame | None]:
        """The rows so far, or None for no news. Closing this ends the run, and its worker."""
        study, log = (self.out.with_name(name) for name in ("race.toml", "log"))
        study.write_text(_toml(self.settings.study()))
        command = [sys.executable, "-P", "-m", "marginlab.experiments.cli", "run", study]
        planned, seen = len(self.settings.sizes) * len(self.settings.solvers), 0
        with log.open("w") as said:
            process = subprocess.Popen([*command, "--out", self.out], stdout=said, stderr=said)  # type: ignore[list-item]
        atexit.register(process.kill)
        try:
            while seen < planned:
                time.sleep(POLL_SECONDS)
                ended, rows = process.poll() is not None, pd.DataFrame()
                with contextlib.suppress(ValueError):  # there is no store yet
                    rows = read_results(self.out)
                if ended and len(rows) < planned:
                    raise ValueError(f"The race ended early: {log.read_text()[-200:]}")
                yield rows if len(rows) > seen else None
                seen = max(seen, len(rows))
        finally:
            atexit.unregister(process.kill)
            process.kill()
            process.wait()

    def forecasts(self, rows: int) -> pd.DataFrame:
        """By solver. There are none until one has finished three sizes."""
        try:
            return forecast(self.out, rows).set_index("label")
        except ValueError:
            return pd.DataFrame()


def _toml(study: dict[str, Any]) -> str:
    """Outside a table, TOML writes these values as JSON does."""
    (data,), rest = study["datasets"], {key: study[key] for key in study if key != "datasets"}
    tables = ([f"{key} = {json.dumps(v)}" for key, v in table.items()] for table in (rest, data))
    return "\n[[datasets]]\n".join(map("\n".join, tables))
