"""A study as asv benchmarks: a class for each trial. This runs in one commit's environment."""

import contextlib
import math
import os
import re
import sys
import sysconfig
import time
import traceback
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from marginlab.kernels import use_threads
from marginlab.solvers import Declined, Solver
from marginlab.solvers.registry import is_built_in

from ..analysis.judge import NOTE, trial_figures
from ..analysis.rules import METRICS
from ..results import identity
from ..results.columns import COLUMNS, EXTRAS
from ..results.store import Record
from ..results.table import as_table
from ..results.words import SYMBOLS, describe
from ..running.local import run_locally
from ..running.measure import measuring
from ..running.measurement import Measurement
from ..running.meter import UNTIMED
from ..study.plan import Plan, make_plan
from ..study.read import read_study
from ..study.trial import Trial
from .repository import Repository

MOST_TRIALS = 100
LEAST_SECONDS = 0.004  # a quicker prediction is repeated, and its mean time taken
Figures = dict[str, dict[str, Any]]  # by class: what `trial_figures` gives, and any `failure`


def members(study: str, module_file: str | os.PathLike[str]) -> dict[str, Any]:
    plan = _plan_at_commit(study, Repository.around(Path(module_file).parent).root)
    trials = tracked_trials(plan)

    def setup_cache() -> Figures:
        return _figures(plan, {name: trial for name, (trial, _) in trials.items()})

    setup_cache.timeout = sum(_patience(trial) for trial, _ in trials.values())  # type: ignore[attr-defined]
    found = {name: _benchmarks(name, *each, plan, setup_cache) for name, each in trials.items()}
    return found | {"__getattr__": _absent}


def _plan_at_commit(study: str, working_tree: Path) -> Plan:
    """What the commit installed is imported first, then its own files, and then anything else."""
    tree = working_tree
    if "ASV_ENV_DIR" in os.environ:  # and not `asv run --python=same`
        tree = Path(os.environ["ASV_ENV_DIR"], "project")
    folder, beside = (tree / study).parent, (working_tree / study).parent
    after_installed = sys.path.index(sysconfig.get_path("purelib")) + 1
    sys.path[after_installed:after_installed] = map(str, dict.fromkeys([folder.resolve(), tree]))
    file = tree / study if (tree / study).exists() else working_tree / study
    read = read_study(file, allow_plugins=True, folder=folder)
    names = [d.train or d.name or "" for case in read.cases for d in case.datasets]
    ignored = any((beside / name).exists() and not (folder / name).exists() for name in names)
    return make_plan(replace(read, folder=beside) if ignored else read)


def tracked_trials(plan: Plan) -> dict[str, tuple[Trial, str]]:
    """Each trial once, with its words, by a name for its class that every commit gives it."""
    trials = [
        trial
        for trial in plan.trials.values()
        if not (trial.settings["repeat"] or trial.skipped or "budget" in trial.settings)
    ]
    if len(trials) > MOST_TRIALS:
        raise ValueError(
            f"this study has {len(trials):,} trials, and at most {MOST_TRIALS} can be tracked; "
            "give it fewer settings, and a test set in place of folds"
        )
    found = {}
    for trial, named in zip(trials, identity.names([trial.settings for trial in trials])):
        asked = trial.settings
        parts = [f"{named['label']} on {asked['dataset']}", named["setting"]]
        parts += describe(
            {"tol": None if asked["tol"] == 1e-3 else asked["tol"], "M": asked["size"]}
        )
        parts += [f"split {asked['split']}"] * bool(asked["split"])
        words = ", ".join(parts + [f"fold {asked['fold']}"] * (asked["folds"] > 1))
        spelled = words.translate({ord(symbol): name for name, symbol in SYMBOLS.items()})
        stem = re.sub(r"[^A-Za-z0-9]+", "_", spelled)[:70].strip("_")
        found[f"{stem}_{identity.short_hash(words)[:6]}".lstrip("_")] = trial, words
    return found


def _patience(trial: Trial) -> float:
    return UNTIMED + 8 * trial.time_limit


def _figures(plan: Plan, trials: dict[str, Trial]) -> Figures:
    """Each trial is run as a study runs it: in a worker, under its limits, and then certified."""
    alone = [replace(t, settings=t.settings | {"threads": _threads(t)}) for t in trials.values()]
    records = [
        Record(trial.key, trial.settings, trial.data, trial.code, {EXTRAS: {}} | row)
        for trial, row in run_locally(alone, plan.datasets, 1)
    ]
    return {
        name: trial_figures(row) | {"failure": row.message if row.status == "failed" else None}
        for name, row in zip(trials, as_table(records)[list(COLUMNS)].itertuples())
    }


def _threads(trial: Trial) -> int:
    """On one thread, a time does not depend on whether the other cores are free."""
    return int(trial.settings["threads"] or 1)


class TrialBenchmarks:
    """The benchmarks that fit in asv's own process. `timer` runs only during the timed work."""

    trial: Trial
    plan: Plan
    threads: int
    number, repeat, rounds, warmup_time = 1, 5, 1, 0
    seconds: float = 0.0
    fitted: Any = None

    @contextlib.contextmanager
    def measurement(self) -> Iterator[Measurement]:
        data = self.plan.datasets[self.trial.settings["dataset"]]
        with measuring(self.trial, data, self.threads, lambda *_: None, {}) as measurement:
            yield measurement

    def timer(self) -> float:
        return self.seconds

    def setup(self, *figures: Figures) -> None:
        """One untimed fit, unless the benchmark only reads figures from the cache."""
        if figures or self.fitted is not None:
            return
        try:
            with self.measurement() as measurement:
                self.fitted, rows = measurement.timed_fit()[0], measurement.rows
                self.rows = rows.X if rows.y_test is None else rows.X_test
                self.predict, self.warm = (
                    measurement.method.prediction(self.fitted, self.rows),
                    False,
                )
        except Declined as reason:
            raise NotImplementedError(reason) from None

    def fit_time(self) -> None:
        with self.measurement() as measurement:
            self.seconds += measurement.timed_fit()[1]

    def prediction_time(self) -> None:
        with use_threads(self.threads):
            if not self.warm:
                self.predict()
            self.warm, calls, start = True, 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < LEAST_SECONDS or not calls:
                self.predict()
                calls += 1
        self.seconds += elapsed / calls

    def allocated_memory(self) -> float:
        """Unlike resident memory, this sees an array that is allocated and hardly touched."""
        tracemalloc.start()
        try:
            self.fit_time()
            return tracemalloc.get_traced_memory()[1] / 2**20
        finally:
            tracemalloc.stop()

    def mispredicted(self) -> float:
        with self.measurement() as measurement:
            try:
                share = measurement.method.mispredicted(self.fitted, self.rows)
            except Exception:  # then it predicts no row rightly
                traceback.print_exc()
                return 1.0
        if math.isnan(share):
            note = "gives no `predictor`, so any prediction code of its own is not tested."
            print(f"{NOTE}{self.trial.method.name} {note}", flush=True)
        return share


MEASURED_HERE = {
    "time_fit": TrialBenchmarks.fit_time,
    "time_predict": TrialBenchmarks.prediction_time,
    "track_allocated_memory": TrialBenchmarks.allocated_memory,
    "track_mispredicted": TrialBenchmarks.mispredicted,
}


def _benchmarks(name: str, trial: Trial, words: str, plan: Plan, setup_cache: Any) -> type:
    """asv reads a title from the function itself, so each class has functions of its own."""
    own = {"trial": trial, "plan": plan, "threads": _threads(trial)}
    own |= {"version": trial.data, "timeout": _patience(trial)}
    score = "R²" if "regression" in trial.settings["problem"] else "accuracy"
    is_solver = isinstance(trial.method, Solver)
    is_users = isinstance(trial.method, Solver) and not is_built_in(trial.method)
    for key, metric in METRICS.items():
        if key == "track_mispredicted" and not is_users:
            continue
        own[key] = function = _benchmark(name, key)
        claimed = "claimed " * (key == "track_verdict" and not is_solver)  # it has no certificate
        title = f"{claimed}{metric.title.format(score=score)} of {words}"
        vars(function).update(pretty_name=title, unit=metric.unit)
        if key not in MEASURED_HERE:
            vars(function).update(setup_cache=setup_cache)
    return type(name, (TrialBenchmarks,), own)


def _benchmark(name: str, key: str) -> Callable[..., Any]:
    def benchmark(self: TrialBenchmarks, *figures: Figures) -> Any:
        if key in MEASURED_HERE:
            return MEASURED_HERE[key](self)
        own = figures[0][name]
        if key == "track_verdict" and own["failure"]:
            print(own["failure"], file=sys.stderr, flush=True)
        return own[key]

    return benchmark


def _absent(name: str) -> type:
    """asv looks for each benchmark of the newest commit in the older ones, which skip it."""
    if not re.search(r"[0-9a-f]{6}$", name):
        raise AttributeError(name)

    def skip(*_: Any) -> None:
        raise NotImplementedError(f"this commit has no trial {name}")

    return type(name, (), dict.fromkeys(["setup", *METRICS], skip))
