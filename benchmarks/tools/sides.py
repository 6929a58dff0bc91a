"""Run asv on one side of a comparison, and read what it measured."""

import hashlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .rules import Measurements

# Every asv command rewrites ~/.asv-machine.json, so two at once can read it half written.
# It has no option for another path.
ASV = """
import sys, asv.machine, asv.main
path = sys.argv.pop(1)
asv.machine.MachineCollection.get_machine_file_path = lambda: path
asv.main.main()
"""


def labels(name: str, params: list[list[str]]) -> list[str]:
    """A benchmark's name with each choice of its parameters, in asv's order."""
    return [f"{name}({', '.join(row)})" if row else name for row in itertools.product(*params)]


@dataclass(frozen=True)
class Side:
    """A commit with an environment of its own, so that two can alternate without reinstalling."""

    name: str
    commit: str

    @property
    def folder(self) -> Path:
        return Path(".asv", "gate", self.name).resolve()

    def read_results(self) -> dict:
        """What asv's last run wrote, if anything."""
        files = self.folder.glob("results/*/*.json")
        return next((json.loads(f.read_text()) for f in files if f.name != "machine.json"), {})

    @property
    def environment(self) -> Path:
        """asv names an environment's folder by a hash of its name."""
        name = self.read_results()["env_name"]
        return self.folder / "env" / hashlib.md5(name.encode()).hexdigest()

    def asv(self, *arguments: str) -> str:
        """The output of an asv command, run with the side's own machine file."""
        command = [sys.executable, "-c", ASV, str(self.folder / "machine.json"), *arguments]
        return subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ).stdout

    def run_once(self, pattern: str) -> Measurements:
        """Build, install and run. asv's own output goes to the side's `log`."""
        results, config = self.folder / "results", self.folder / "asv.conf.json"
        shutil.rmtree(results, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = json.loads(Path("asv.conf.json").read_text())
        settings |= {key: str(Path(settings[key]).resolve()) for key in ("repo", "benchmark_dir")}
        config.write_text(json.dumps(settings | {"env_dir": "env", "results_dir": "results"}))
        selection = (f"{self.commit}^!", "--bench", pattern, "--quick", "--show-stderr")
        self.asv("machine", "--yes")
        log = self.asv("run", "--config", str(config), *selection)
        (self.folder / "log").write_text(log)
        if "No benchmarks selected" in log:
            raise ValueError(f"no benchmark matches {pattern!r}; see the names in benchmarks/")
        saved = self.read_results()
        if not saved:
            raise ValueError(
                f"{log[-2000:]}\nasv could not build {self.name} or import the suite; see above"
            )
        found = read_measurements(saved)
        return {name: value for name, value in found.items() if re.search(pattern, name)}

    @contextmanager
    def sampler(self, round_: int) -> Iterator[Callable[[str], float]]:
        """Times one call of a benchmark, in a new process. `run_once` comes first."""
        environment = self.environment
        variables = {"ASV_COMMIT": self.commit, "ASV_ENV_DIR": str(environment), "PYTHONPATH": ""}
        with (
            open(self.folder / "log", "a") as log,
            subprocess.Popen(
                [environment / "bin" / "python", "-m", "benchmarks.tools.sampler"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env=os.environ | variables,
            ) as process,
        ):
            if hasattr(os, "sched_setaffinity"):  # each core has its own noise, so both share one
                cores = sorted(os.sched_getaffinity(0))
                os.sched_setaffinity(process.pid, {cores[round_ % len(cores)]})

            def sample(name: str) -> float:
                assert process.stdin and process.stdout
                try:
                    process.stdin.write(f"{name}\n".encode())
                    return float(process.stdout.readline())
                except (BrokenPipeError, ValueError):
                    raise ValueError(f"{name} broke when it was timed; see {log.name}") from None

            yield sample


def read_measurements(saved: dict) -> Measurements:
    found: Measurements = {}
    for name, values in saved["results"].items():
        entry = dict(zip(saved["result_columns"], values))
        names = labels(name, entry.get("params", []))
        found.update(zip(names, entry.get("result") or [None] * len(names)))
    return found
