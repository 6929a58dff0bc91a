"""Run asv on one side of a comparison, and read what it measured."""

import itertools
import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .rules import Measurements


def asv(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "asv", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def only(names: list[str]) -> str:
    """A pattern for just these benchmarks."""
    return f"^({'|'.join(map(re.escape, names))})$"


@dataclass(frozen=True)
class Side:
    """A commit with an environment of its own, so that two can alternate without reinstalling."""

    name: str
    commit: str

    @property
    def folder(self) -> Path:
        return Path(".asv", "gate", self.name).resolve()

    def measure(self, pattern: str, *flags: str) -> Measurements:
        """A time is the fastest of its samples. asv's own output goes to the side's `log`."""
        results, config = self.folder / "results", self.folder / "asv.conf.json"
        shutil.rmtree(results, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = json.loads(Path("asv.conf.json").read_text())
        settings |= {key: str(Path(settings[key]).resolve()) for key in ("repo", "benchmark_dir")}
        config.write_text(json.dumps(settings | {"env_dir": "env", "results_dir": "results"}))
        selection = (f"{self.commit}^!", "--bench", pattern, "--record-samples", "--show-stderr")
        log = asv("run", "--config", str(config), *selection, *flags).stdout
        (self.folder / "log").write_text(log)
        if "No benchmarks selected" in log:
            raise ValueError(f"no benchmark matches {pattern!r}; see the names in benchmarks/")
        files = [path for path in results.glob("*/*.json") if path.name != "machine.json"]
        if not files:
            raise ValueError(
                f"{log[-2000:]}\nasv could not build {self.name} or import the suite; see above"
            )
        found = read_measurements(json.loads(files[0].read_text()))
        return {name: value for name, value in found.items() if re.search(pattern, name)}


def read_measurements(saved: dict) -> Measurements:
    found: Measurements = {}
    for name, values in saved["results"].items():
        entry = dict(zip(saved["result_columns"], values))
        for k, params in enumerate(itertools.product(*entry.get("params", []))):
            value, samples = ((entry.get(key) or {k: None})[k] for key in ("result", "samples"))
            found[f"{name}({', '.join(params)})" if params else name] = (
                min(samples) if samples else value
            )
    return found
