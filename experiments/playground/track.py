"""A race that is being run by `marginlab run`, and whose rows are read while they grow."""

import atexit
import contextlib
import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import pandas as pd

from marginlab.experiments import forecast, read_results

from .race import REPEATS, Race

POLL_SECONDS = 0.3
NO_ROWS = pd.DataFrame(columns=["label", "size", "repeat", "status", "message"])
NO_FORECASTS = pd.DataFrame(columns=["label", "seconds"])


class Track:
    """One race, in a folder that lasts as long as this object does.

    Attributes:
        left_at: The size at which a solver did not finish. It is given no larger one.
        failure: Why the race ended early, if it did.
    """

    def __init__(self, settings: Race) -> None:
        self.settings, self.scratch = settings, tempfile.TemporaryDirectory(prefix="marginlab-")
        self.out = Path(self.scratch.name, "run")
        self.rows, self.failure = NO_ROWS, ""
        self.left_at: dict[str, int] = {}
        self.stopped = threading.Event()
        self.thread = threading.Thread(target=self._race, daemon=True)
        self.thread.start()

    @property
    def waiting(self) -> list[tuple[str, int]]:
        """The solver and size of each fit that is still to come, in their order."""
        done = set(zip(self.rows.label, self.rows["size"], self.rows["repeat"]))
        return [
            (name, M)
            for M, names in self.settings.heats(self.left_at).items()
            for repeat in range(REPEATS[M])
            for name in names
            if (name, M, repeat) not in done
        ]

    def stop(self) -> None:
        self.stopped.set()
        self.thread.join()

    def forecasts(self, rows: int) -> pd.DataFrame:
        """Return a row for each solver. There are none until one has finished three sizes."""
        try:
            return forecast(self.out, rows)
        except ValueError:
            return NO_FORECASTS

    def _race(self) -> None:
        """Whenever a solver drops out, the run is resumed without that solver's larger sizes."""
        while self.waiting and not (self.stopped.is_set() or self.failure):
            self._run_until_one_drops_out()

    def _run_until_one_drops_out(self) -> None:
        study, log = (self.out.with_name(name) for name in ("race.toml", "log"))
        settings = self.settings.study(self.left_at)
        study.write_text("\n".join(f"{key} = {_toml(value)}" for key, value in settings.items()))
        command = [sys.executable, "-P", "-m", "marginlab.experiments.cli", "run", str(study)]
        with log.open("w") as said:
            process = subprocess.Popen([*command, "--out", str(self.out)], stdout=said, stderr=said)
        atexit.register(process.kill)
        try:
            while self.waiting and not self.stopped.wait(POLL_SECONDS):
                has_ended, rows = process.poll() is not None, self.rows
                with contextlib.suppress(ValueError):  # there is no store yet
                    rows = read_results(self.out)
                short = rows[rows.status != "converged"].groupby("label")["size"].min()
                left_at, known = {name: int(M) for name, M in short.items()}, self.left_at
                self.left_at, self.rows = left_at, rows
                if left_at != known:
                    return
                if has_ended and self.waiting:
                    self.failure = f"The race ended early: {log.read_text('utf-8')[-200:]}"
                    return
        finally:
            atexit.unregister(process.kill)
            process.kill()
            process.wait()


def _toml(value: Any) -> str:
    """Return a value in TOML, which differs from JSON only in its tables."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(one)}" for key, one in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)
