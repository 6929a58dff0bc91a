"""A study as asv benchmarks: a class for each trial. This runs in one commit's environment."""

import importlib.util
import json
import math
import os
import re
import sys
import sysconfig
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from marginlab.solvers import Declined

from ..results import identity
from ..results.columns import COLUMNS, EXTRAS
from ..results.store import Record
from ..results.table import as_table
from ..results.verdict import violation
from ..results.words import SYMBOLS, describe
from ..running.local import run_locally
from ..running.measure import measuring
from ..running.meter import UNTIMED
from ..study.imported import top_level_names
from ..study.plan import Plan, make_plan
from ..study.read import read_study
from ..study.trial import Trial
from .repository import Repository
from .rules import VERDICTS

MOST_TRIALS = 100
FIGURES = {  # what each is called, and its unit; rules.py says by how much each may change
    "verdict": ("verdict", "1 is certified"),
    "violation_over_tol": ("KKT violation", "× tol"),
    "inaccuracy": ("1 − {score}", "error"),
    "peak_memory": ("peak memory", "MB"),
    "support_vectors": ("support vectors", "rows"),
    "iterations": ("iterations", "count"),
    "kernel_evaluations": ("kernel evaluations", "count"),
    "flops": ("operations", "flops"),
}
Figures = dict[str, dict[str, Any]]  # by class: those in FIGURES, and any `failure`


def members(study: str, module_file: str | os.PathLike[str]) -> dict[str, Any]:
    plan = _plan_at_commit(study, Repository.around(Path(module_file).parent).root)
    trials = tracked_trials(plan) if plan else {}

    def setup_cache() -> Figures:
        assert plan
        return _figures(plan, {name: trial for name, (trial, _) in trials.items()})

    setup_cache.timeout = sum(_patience(trial) for trial, _ in trials.values())  # type: ignore[attr-defined]
    found = {name: _benchmarks(name, *each, plan, setup_cache) for name, each in trials.items()}
    return found | {"__getattr__": _absent}


def _plan_at_commit(study: str, working_tree: Path) -> Plan | None:
    """A commit from before the study was written is measured on today's, if its code can run it."""
    tree = working_tree
    if "ASV_ENV_DIR" in os.environ:  # and not `asv run --python=same`
        tree = Path(os.environ["ASV_ENV_DIR"], "project")
        sys.path[:] = [_at_commit(entry, working_tree, tree) for entry in sys.path]
    folder = (tree / study).parent
    after_installed = sys.path.index(sysconfig.get_path("purelib")) + 1
    sys.path[after_installed:after_installed] = map(str, dict.fromkeys([folder, tree]))
    if tree != working_tree:
        _refuse_other_copies(working_tree)

    def planned(file: Path) -> Plan:
        read = read_study(file, allow_plugins=True, folder=folder)
        names = [d.train or d.name or "" for case in read.cases for d in case.datasets]
        beside = (working_tree / study).parent
        ignored = any((beside / name).exists() and not (folder / name).exists() for name in names)
        return make_plan(replace(read, folder=beside) if ignored else read)

    if (tree / study).exists():
        return planned(tree / study)
    try:
        return planned(working_tree / study)
    except ValueError as error:
        print(f"this commit cannot run {study}: {error}", file=sys.stderr)
        return None


def _at_commit(entry: str, working_tree: Path, tree: Path) -> str:
    """An editable install points at the working tree, whose code must not be what is measured."""
    path = Path(entry).resolve()
    inside = entry and path.is_relative_to(working_tree)
    moved = tree / path.relative_to(working_tree) if inside else None
    return str(moved) if moved and moved.exists() else entry


def _refuse_other_copies(working_tree: Path) -> None:
    """A package that was installed from the repository would be the same for every commit."""
    built = Path(os.environ["ASV_ENV_DIR"]).parents[1]
    for host in metadata.distributions():
        url = json.loads(host.read_text("direct_url.json") or "{}").get("url", "")
        if host.name != "marginlab" and f"{url}/".startswith(f"{working_tree.as_uri()}/"):
            first = metadata.distribution(host.name)
            for name in {*top_level_names(first)} - {"benchmarks"}:
                spec = importlib.util.find_spec(name)
                if spec and spec.has_location and not Path(spec.origin or "").is_relative_to(built):
                    raise ValueError(
                        f"{name} would be imported from {spec.origin}, whatever the commit; "
                        "install it in asv.conf.json's install_command, or uninstall it here"
                    )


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
    found = {}
    for name, row in zip(trials, as_table(records)[list(COLUMNS)].itertuples()):
        # An estimator has no certificate, so its own word is taken.
        unjudged = {"converged": "certified", "approximate": "approximate", "failed": "failed"}
        verdict = unjudged.get(row.status, "unfinished") if pd.isna(row.verdict) else row.verdict
        found[name] = {
            "verdict": math.nan if row.status == "skipped" else VERDICTS.index(verdict) + 1,
            "violation_over_tol": violation(row) / row.tol,
            "inaccuracy": 1 - (row.r2 if pd.isna(row.accuracy) else row.accuracy),
            "peak_memory": row.peak_mb,
            "failure": row.message if verdict == "failed" else None,
            "support_vectors": row.n_support,
            **{key: getattr(row, key) for key in ("iterations", "kernel_evaluations", "flops")},
        }
    return found


def _threads(trial: Trial) -> int:
    """On one thread, a time does not depend on whether the other cores are free."""
    return int(trial.settings["threads"] or 1)


def _benchmarks(name: str, trial: Trial, words: str, plan: Any, setup_cache: Any) -> type:
    class Benchmarks:
        version, timeout, threads = trial.data, _patience(trial), _threads(trial)
        number, repeat, rounds, warmup_time = 1, 5, 1, 0
        seconds, warm = 0.0, False

        def fit(self) -> None:
            data = plan.datasets[trial.settings["dataset"]]
            with measuring(trial, data, self.threads, lambda *_: None, {}) as measurement:
                self.seconds += measurement.fit_seconds()

        def timer(self) -> float:
            """It runs only during a fit, so that a time here is a study's `fit_seconds`."""
            return self.seconds

        def setup(self, *figures: Figures) -> None:
            """One untimed fit, unless the benchmark only reads figures from the cache."""
            if figures or self.warm:
                return
            try:
                self.fit()
            except Declined as reason:
                raise NotImplementedError(reason) from None
            self.warm = True

        def time_fit(self) -> None:
            self.fit()

        def track_allocated_memory(self) -> float:
            """Unlike resident memory, this sees an array that is allocated and hardly touched."""
            tracemalloc.start()
            try:
                self.fit()
                return tracemalloc.get_traced_memory()[1] / 2**20
            finally:
                tracemalloc.stop()

        time_fit.pretty_name = f"time of {words}"  # type: ignore[attr-defined]
        vars(track_allocated_memory).update(pretty_name=f"allocated memory of {words}", unit="MB")

    score = "R²" if "regression" in trial.settings["problem"] else "accuracy"
    for key, (title, unit) in FIGURES.items():
        track = _figure(name, key)
        pretty = f"{title.format(score=score)} of {words}"
        vars(track).update(pretty_name=pretty, unit=unit, setup_cache=setup_cache)
        setattr(Benchmarks, f"track_{key}", track)
    Benchmarks.__name__ = name
    return Benchmarks


def _figure(name: str, key: str) -> Callable[..., float]:
    def track(_: Any, figures: Figures) -> float:
        if key == "verdict" and figures[name]["failure"]:
            print(f"Error: {figures[name]['failure']}", file=sys.stderr, flush=True)
        return float(figures[name][key])

    return track


def _absent(name: str) -> type:
    """asv looks for each benchmark of the newest commit in the older ones, which skip it."""
    if not re.search(r"[0-9a-f]{6}$", name):
        raise AttributeError(name)

    def skip(*_: Any) -> None:
        raise NotImplementedError(f"this commit has no trial {name}")

    methods = ["setup", "time_fit", "track_allocated_memory", *(f"track_{key}" for key in FIGURES)]
    return type(name, (), dict.fromkeys(methods, skip))
