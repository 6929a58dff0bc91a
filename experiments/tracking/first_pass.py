"""Build one commit with asv, and run each benchmark once. Each side does so in its own process.

The arguments are the side's folder, which holds its asv.conf.json, the commit, the pattern of the
benchmarks to run, and any external names. What is found is written to that folder as JSON.
"""

import itertools
import json
import math
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TextIO

from asv import environment, runner, util
from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.console import log
from asv.plugin_manager import plugin_manager
from asv.plugins.git import Git

from .asv_plugin import BesideMarginlab
from .checkout import check_out, checkout_time, completed_commit
from .evidence import Evidence, Provenance
from .repository import Repository
from .sources import Sources

REPORT = "first-pass.json"


@dataclass
class Result:
    """One benchmark's run. Its time, if it is one, is too noisy to use.

    Attributes:
        value: A number, NaN if the benchmark was skipped, or None if it broke.
        id: What asv's runner calls it.
        version: asv's, which for a study's benchmarks is the hash of their data.
        output: What it printed.
    """

    value: float | None
    id: str
    title: str
    unit: str
    version: str
    output: str


@dataclass
class Report:
    """`failure` says what could not be done, and `output` is what the program that failed said.

    Attributes:
        titles: Of all the suite's benchmarks, whether or not they were run.
        python, variables: What the benchmarks ran in.
    """

    failure: str = ""
    output: str = ""
    results: dict[str, Result] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    evidence: Evidence = field(default_factory=Evidence)
    python: str = ""
    variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Report":
        stored = json.loads((folder / REPORT).read_text())
        results = {name: Result(**result) for name, result in stored["results"].items()}
        return cls(**stored | {"results": results, "evidence": Evidence(**stored["evidence"])})


class OwnCheckout(Git):
    """For asv's own types of environment, which leave the checkout to the repository."""

    def checkout(self, path: str, commit_hash: str) -> None:
        check_out(Path(self._path), commit_hash, Path(path))


def first_pass(
    folder: Path, commit: str, pattern: str, external: list[str], progress: TextIO
) -> Report:
    conf, stage = Config.load(str(folder / "asv.conf.json")), "has no environment to run in"
    try:
        env = _environment(conf)
        stage, tree = "does not build", Path(env._build_root)
        if completed_commit(tree) != commit:  # an interrupted run may have left another there
            env._set_installed_commit_hash(None)
        env.install_project(conf, OwnCheckout(conf.repo, conf.project), commit)
        env._set_build_dirs(str(tree / conf.repo_subdir), None)
        _forget_compiled_code(tree)
        print(f"built {commit[:8]}; running each benchmark once", file=progress, flush=True)
        stage, loaded = "cannot import the benchmarks", _record_loads(folder)
        listed = folder / "benchmarks.json"
        command = [runner.BENCHMARK_RUN_SCRIPT, "discover", conf.benchmark_dir, str(listed)]
        env.run(command, cwd=str(folder), env=os.environ | env.env_vars, dots=False)
    except util.ProcessError as error:
        timed_out = f"{error}\n" * (error.retcode == util.TIMEOUT_RETCODE)
        return Report(stage, f"{error.stdout}\n{error.stderr}\n{timed_out}")
    except (util.UserError, ValueError, OSError, SyntaxError) as error:
        return Report(stage, str(error))
    suite = json.loads(listed.read_text())
    own = {key: value for key, value in os.environ.items() if key == "NUMBA_CACHE_DIR"}
    report = Report(
        results=dict(_run(Benchmarks(conf, suite, pattern), env, conf.launch_method, pattern)),
        titles={name: title for entry in suite for name, title in _names(entry)},
        python=env.find_executable("python"),
        variables=own | env.env_vars | env._global_env_vars,
    )
    borrowed = env.borrowed if isinstance(env, BesideMarginlab) else set()
    checkouts = Repository(Path(conf.repo)).checkouts
    provenance = Provenance(folder, Sources.of(tree), borrowed, checkouts, external)
    report.evidence = provenance.evidence(loaded)
    return report


def _environment(conf: Config) -> Any:
    """Return the configuration's first environment, ready for use."""
    for plugin in conf.plugins:
        plugin_manager.import_plugin(plugin)
    env = next(environment.get_environments(conf, None), None)
    if env is None or not env.can_install_project():
        raise ValueError(
            "asv has no environment in which it can install a commit; "
            "check `environment_type` and `pythons` in asv.conf.json"
        )
    env.create()
    return env


def _forget_compiled_code(tree: Path) -> None:
    """Numba's cache misses an edit to a function in another file, and outlives an uninstall."""
    for index in tree.parent.glob("[lL]ib/**/__pycache__/*.nbi"):
        if index.stat().st_mtime < checkout_time(tree):
            index.unlink()
    if os.environ.get("NUMBA_CACHE_DIR"):  # the user's, which all commits would share
        os.environ["NUMBA_CACHE_DIR"] = str(tree / ".git" / "numba")


def _record_loads(folder: Path) -> Path:
    """Have each Python that asv starts from now on run `load_recorder`, and return its log."""
    (recorder := folder / "recorder").mkdir()
    shutil.copy(Path(__file__).with_name("load_recorder.py"), recorder / "sitecustomize.py")
    (recorder / "loaded").touch()
    paths = [str(recorder), os.environ.get("ASV_PYTHONPATH")]
    os.environ["ASV_PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return recorder / "loaded"


def _names(entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield a benchmark's name and title with each combination of its parameters."""
    for row in itertools.product(*entry["params"]):
        parameters = f"({', '.join(row)})" if row else ""
        yield entry["name"] + parameters, entry.get("pretty_name", entry["name"]) + parameters


def _run(
    benchmarks: Benchmarks, env: Any, launch_method: str | None, pattern: str
) -> Iterator[tuple[str, Result]]:
    if not benchmarks:
        return
    results = runner.run_benchmarks(
        benchmarks, env, show_stderr=True, quick=True, launch_method=launch_method
    )
    for key, entry in benchmarks.items():
        values = results.get_result_value(key, entry["params"])
        for k, (value, (name, title)) in enumerate(zip(values, _names(entry))):
            output = results.stderr.get(key) or ""
            if value is None and results.errcode.get(key) == 0:
                value = math.nan  # asv's own way to skip some parameters
            elif not isinstance(value, int | float | None):
                value, output = None, f"It returned {value!r}, which is not a number."
            if re.search(pattern, name):
                about = title, entry["unit"], entry["version"], output
                yield name, Result(value, f"{key}-{k}", *about)


if __name__ == "__main__":
    terminal = os.fdopen(os.dup(2), "w")
    os.dup2(1, 2)  # all else goes to the log
    log.enable()
    side = Path(sys.argv[1])
    found = first_pass(side, sys.argv[2], sys.argv[3], sys.argv[4:], terminal)
    (side / REPORT).write_text(json.dumps(asdict(found)))
