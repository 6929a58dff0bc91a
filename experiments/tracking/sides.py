"""One side of a comparison: a commit in an environment of its own, and the processes run there."""

import contextlib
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

from ..analysis.judge import Measurements
from ..running.git import environment_without_repository
from ..running.processes import kill_tree
from .first_pass import REPORT, Report
from .workspace import Workspace

Sampler = Callable[[str], Any]
MOST_LINES, LONGEST_LINE = 40, 400  # of a program's output that a message quotes


class Unmeasured(ValueError):
    """A commit could not be built or run. The first line says so; the rest is a program's own."""


def excerpt(output: str) -> str:
    """Return a program's output, or if it is long, its first errors and its last lines."""
    lines = [line.rstrip()[:LONGEST_LINE] for line in output.splitlines() if line.strip()]
    errors = [k for k, line in enumerate(lines) if re.search(r"(?i)\berror\b.*:|undefined", line)]
    kept = sorted({k + after for k in errors for after in range(3)})[: MOST_LINES // 2]
    last = range(max(len(lines) - MOST_LINES + len(kept), 0), len(lines))
    shown = sorted({*kept, *last}.intersection(range(len(lines))))
    return "\n".join("…\n" * (k > 0 and k - 1 not in shown) + lines[k] for k in shown)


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
    """With an environment each, two commits can take turns without being installed again."""

    workspace: Workspace
    name: str
    commit: str
    report: Report = field(default_factory=Report)

    @property
    def folder(self) -> Path:
        return self.workspace.folder / self.name

    @property
    def log(self) -> Path:
        return self.folder / "log"

    @property
    def suite(self) -> Path:
        """A copy of the working tree's, so that importing it writes nothing there."""
        return self.folder / "scratch" / "suite" / self.workspace.suite.name

    @property
    def values(self) -> Measurements:
        return {name: result.value for name, result in self.report.results.items()}

    @contextlib.contextmanager
    def building(self, pattern: str, external: list[str]) -> Iterator[None]:
        """Build, install and run each benchmark once, in the background until the block ends."""
        (self.folder / REPORT).unlink(missing_ok=True)
        for old in ("scratch", "recorder"):
            shutil.rmtree(self.folder / old, ignore_errors=True)
        ignored = shutil.ignore_patterns("__pycache__", "*.whl")
        shutil.copytree(self.workspace.suite, self.suite, ignore=ignored)
        own = {"repo": self.workspace.repository.root, "benchmark_dir": self.suite}
        settings = self.workspace.settings | own | {"env_dir": self.folder / "env"}
        (self.folder / "asv.conf.json").write_text(json.dumps(settings, default=str))
        command = [sys.executable, "-P", "-m", f"{__package__}.first_pass", self.folder]
        command += [self.commit, pattern, *external]
        options = {"cwd": self.workspace.home, "env": environment_without_repository()}
        with (
            self.log.open("wb") as log,
            _process(command, stdin=subprocess.DEVNULL, stdout=log, **options) as asv,
        ):
            yield
            asv.wait()

    def read(self) -> None:
        """Take in what `building` found."""
        if not (self.folder / REPORT).exists():
            raise self._unmeasured("could not be run", self.log.read_text("utf-8", "replace"))
        self.report = Report.read(self.folder)
        if self.report.failure:
            raise self._unmeasured(self.report.failure, self.report.output)

    def _unmeasured(self, what: str, output: str) -> Unmeasured:
        return Unmeasured(f"{self.commit[:8]} {what}. The log is {self.log}.\n{self.quote(output)}")

    def quote(self, output: str) -> str:
        """Return an excerpt with short paths, and only the commit's own frames of a traceback."""
        folder = re.escape(f"{self.folder}{os.sep}")
        own_frames = re.sub(rf'(?m)^  File "(?!{folder}).*\n(    .*\n)*', "", output)
        inside = r"(env.\w+.(project.|lib\S*?site-packages.)?|scratch.suite.)?"
        return excerpt(re.sub(folder + inside, "", own_frames))

    @contextlib.contextmanager
    def sampler(self, turn: int, action: str = "time") -> Iterator[Sampler]:
        """Times one call of a benchmark, or profiles some, in a new process."""
        python, script = Path(self.report.python), Path(__file__).with_name("sampler.py")
        command = [python, script, self.suite, str(turn), action, _profiler()]
        environment = environment_without_repository() | self.report.variables
        environment["PYTHONPATH"] = environment.pop("ASV_PYTHONPATH", "")
        environment["PATH"] = os.pathsep.join([str(python.parent), environment.get("PATH", "")])
        options = {"env": environment, "cwd": self.folder / "scratch", "bufsize": 0}
        options |= {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with self.log.open("ab") as log, _process(command, stderr=log, **options) as process:
            start = log.tell()

            def sample(name: str) -> Any:
                assert process.stdin and process.stdout
                try:
                    process.stdin.write(f"{self.report.results[name].id}\n".encode())
                    return json.loads(process.stdout.readline())
                except (BrokenPipeError, ValueError):
                    said = self.log.read_bytes()[start:].decode(errors="replace")
                    broke = f"broke when {self.report.titles[name]} was measured again"
                    raise self._unmeasured(broke, said) from None

            yield sample


def _profiler() -> str:
    """Return py-spy's path, which is beside marginlab's Python and not the side's."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
    return shutil.which("py-spy", path=path) or ""
