"""Run asv on one side of a comparison, and read what it measured."""

import contextlib
import hashlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from ..running.processes import kill_tree
from .repository import Repository
from .rules import Measurements

Sampler = Callable[[str], float]
# Every asv command rewrites ~/.asv-machine.json, so two at once can read it half written.
# It has no option for another path.
ASV = """
import sys, asv.machine, asv.main
path = sys.argv.pop(1)
asv.machine.MachineCollection.get_machine_file_path = lambda: path
asv.machine.Machine.load(use_defaults=True, force_interactive=True)
asv.main.main()
"""


class NotBuilt(ValueError):
    """The commit does not install, or the suite cannot be imported with it."""


@dataclass(frozen=True)
class Workspace:
    """The repository's asv configuration, and the ignored folder in which commits are built."""

    repository: Repository
    settings: dict[str, Any]

    @property
    def folder(self) -> Path:
        return self.repository.root / ".asv" / "gate"

    @property
    def suite(self) -> str:
        return str(self.settings.get("benchmark_dir", "benchmarks"))


@contextlib.contextmanager
def workspace(repository: Repository) -> Iterator[Workspace]:
    """Held against any other gate. However it is left, the processes started in it have ended."""
    from asv import util

    repository.require_history()
    if not (config := repository.root / "asv.conf.json").is_file():
        raise ValueError(f"there is no {config}; make one with `marginlab track init STUDY`")
    try:
        found = Workspace(repository, util.load_json(str(config), js_comments=True))
    except util.UserError as error:
        raise ValueError(str(error)) from None
    found.folder.mkdir(parents=True, exist_ok=True)
    (found.folder.parent / ".gitignore").write_text("*\n")
    try:
        lock = FileLock(found.folder / "lock").acquire(timeout=0)
    except Timeout:
        raise ValueError("another gate or history is running here; wait for it") from None
    with lock:
        yield found


@contextlib.contextmanager
def _process(command: list[Any], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Out of Ctrl-C's reach, so that it is still there to end together with its descendants."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_tree(psutil.Process(process.pid))


@dataclass
class Side:
    """A commit with an environment of its own, so that two can alternate without reinstalling.

    Attributes:
        values: Of one run of each benchmark. Its times are too noisy to use.
        titles: What the suite calls each benchmark.
        versions: asv's, which for a study's benchmarks is the hash of their data.
    """

    workspace: Workspace
    name: str
    commit: str
    values: Measurements = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    _ids: dict[str, str] = field(default_factory=dict)
    _environment: Path = Path()

    @property
    def folder(self) -> Path:
        return self.workspace.folder / self.name

    @property
    def log(self) -> Path:
        return self.folder / "log"

    @property
    def last_error(self) -> str:
        return f"{_last_error(self.log.read_text('utf-8', 'replace'))} (see {self.log})"

    @property
    def _suite(self) -> Path:
        return self.folder / "suite" / Path(self.workspace.suite).name

    @contextlib.contextmanager
    def building(self, pattern: str) -> Iterator[None]:
        """Build, install and run each benchmark once, in the background until the block ends."""
        root, config = self.workspace.repository.root, self.folder / "asv.conf.json"
        for old in ("results", "suite"):
            shutil.rmtree(self.folder / old, ignore_errors=True)
        ignored = shutil.ignore_patterns("__pycache__", "*.whl")
        shutil.copytree(root / self.workspace.suite, self._suite, ignore=ignored)
        own = {"repo": str(root), "branches": [self.commit], "benchmark_dir": str(self._suite)}
        own |= {"env_dir": "env", "results_dir": "results"}
        config.write_text(json.dumps(self.workspace.settings | own))
        command = [sys.executable, "-P", "-c", ASV, self.folder / "machine.json", "run"]
        command += ["--config", config, f"{self.commit}^!", f"--bench={pattern}"]
        command += ["--quick", "--show-stderr", "--no-pull"]
        with (
            self.log.open("wb") as log,
            _process(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as asv,
        ):
            yield
            asv.wait()

    def read(self, pattern: str) -> None:
        """What `building` found."""
        log, results = self.log.read_text("utf-8", "replace"), self.folder / "results"
        if "No benchmarks selected" in log:
            return
        files = [file for file in results.glob("*/*.json") if file.name != "machine.json"]
        if not files:
            raise NotBuilt(_last_error(log))
        saved, about = (json.loads(f.read_text()) for f in (files[0], results / "benchmarks.json"))
        # asv names an environment's folder by a hash of its name.
        self._environment = (
            self.folder / "env" / hashlib.md5(saved["env_name"].encode()).hexdigest()
        )
        for name, values in saved["results"].items():
            entry = dict(zip(saved["result_columns"], values))
            for k, row in enumerate(itertools.product(*entry.get("params", []))):
                parameters = f"({', '.join(row)})" if row else ""
                if re.search(pattern, label := name + parameters):
                    self.values[label] = entry["result"][k] if entry.get("result") else None
                    self.titles[label] = about[name].get("pretty_name", name) + parameters
                    self.versions[label] = about[name]["version"]
                    self.units[label], self._ids[label] = about[name]["unit"], f"{name}-{k}"

    @contextlib.contextmanager
    def sampler(self, turn: int) -> Iterator[Sampler]:
        """Times one call of a benchmark, in a new process."""
        variables = {"ASV_COMMIT": self.commit, "ASV_ENV_DIR": str(self._environment)}
        python = self._environment / ("Scripts" if os.name == "nt" else "bin") / "python"
        command = [python, "-P", Path(__file__).with_name("sampler.py"), self._suite, str(turn)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        environment = os.environ | variables | {"PYTHONPATH": ""}
        with (
            self.log.open("ab") as log,
            _process(command, stderr=log, env=environment, cwd=self.folder, **pipes) as process,
        ):

            def sample(name: str) -> float:
                assert process.stdin and process.stdout
                try:
                    process.stdin.write(f"{self._ids[name]}\n".encode())
                    return float(process.stdout.readline())
                except (BrokenPipeError, ValueError):
                    broke = f"{self.titles[name]} broke when it was timed; see {self.log}"
                    raise ValueError(broke) from None

            yield sample


def _last_error(log: str) -> str:
    """The line of asv's output that is most likely to name the cause."""
    lines = [re.sub(r"^(\[[ \d.]+%\])?[· ]*", "", line) for line in log.splitlines()]
    errors = [line for line in lines if re.match(r"([\w.]*(Error|Exception)|ERROR|error):", line)]
    return (errors or ["asv's log may say why"])[-1][:500]
