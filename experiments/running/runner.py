"""Run the trials of a study that its folder does not have yet, and report on all of them."""

import contextlib
import dataclasses
import json
import os
import sys
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pandas as pd

from marginlab.kernels.arrays import whole

from ..analysis.expectations import check_expectations
from ..results.store import Record, Store, writing
from ..results.table import Run, published, read_run
from ..results.words import listing
from ..study.plan import Plan, make_plan
from ..study.read import StudySource, read_study
from ..study.trial import Trial
from .cluster import connect, run_on_cluster
from .description import describe_run
from .git import checked_out_commit
from .host import now
from .local import run_locally
from .progress import progress


def run(
    study: StudySource,
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int = 1,
    scheduler: str | None = None,
    retry_failed: bool = False,
    allow_plugins: bool = False,
    fresh: bool = False,
) -> pd.DataFrame:
    """Run a study, write `results.csv` and `report.html` to `out`, and return the results.

    Args:
        study: A built-in name, a TOML file, a run's folder to repeat, or a dictionary with a
            file's keys, whose `solvers` and `kernels` may hold your own objects and estimators.
        out: By default `runs/<study>`. Trials that are already there are not run again.
        workers: Processes on this machine, which divide its threads.
        scheduler: A Dask scheduler's address, to run on its workers instead.
        retry_failed: Run failed, skipped and timed-out trials again.
        allow_plugins: Let the study's `plugins` run, and its dotted paths be imported.
        fresh: Run every trial again. The stored ones are kept, as earlier results.
    """
    plan = make_plan(read_study(study, allow_plugins))
    done, _ = run_plan(plan, out_folder(plan, out), workers, scheduler, retry_failed, fresh)
    for problem in shortfalls(done):
        _say(problem)
    return published(done.results)


def out_folder(plan: Plan, out: str | os.PathLike[str] | None) -> Path:
    repeated = plan.study.repeats
    if repeated and (out is None or Path(out).resolve() == repeated.resolve()):
        raise ValueError(f"to repeat the run in {repeated}, give a new folder with --out")
    return Path("runs", plan.study.name) if out is None else Path(out)


def run_plan(
    plan: Plan, out: Path, workers: int, scheduler: str | None, retry_failed: bool, fresh: bool
) -> tuple[Run, list[str]]:
    """The finished run, and its report's findings."""
    from ..report.build import write_report

    if whole("workers", workers, 1) > 1 and scheduler:
        raise ValueError("give either workers or a scheduler, not both")
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(connect(scheduler)) if scheduler else None
        store = stack.enter_context(writing(out))
        for name, data in plan.datasets.items():
            for note in data.notes:
                _say(f"{name}: {note}")
        if fresh:
            store.set_aside(plan.trials)
        missing = _missing(plan, store, retry_failed)
        store.begin(description := describe_run(plan, out), plan.cases)
        for sentence in description.get("repeats", ()):
            _say(sentence)
        rows = _in_two_phases(missing, plan, store, workers, client)
        stack.enter_context(contextlib.closing(rows))
        commit = checked_out_commit(plan.study.folder)
        with progress(len(missing)) as advance:
            for trial, outcome in rows:
                row = {"commit": commit, "started": now()} | outcome
                store.commit(Record(trial.key, trial.settings, trial.data, trial.code, row))
                advance(row["status"] == "failed")
        finished = read_run(out)
        findings = write_report(finished, out)
    if len(finished.earlier):
        _say(f"{len(finished.earlier):,} earlier rows are kept in {out / 'earlier-results.csv'}")
    return finished, findings


def shortfalls(done: Run) -> list[str]:
    """What makes a run a failure: trials that failed, and published figures that were missed."""
    failed = done.rows[done.rows.status == "failed"].drop_duplicates(["label", "message"])
    return [
        f"failed: {t.label} on {t.dataset}: {t.message}" for t in failed.head(10).itertuples()
    ] + [
        f"missed: {c.cell.label} on {c.cell.dataset}: {c.figure} is {c.measured:.6g}, "
        f"and {c.wanted} was expected" + "; the result is refuted" * (c.cell.verdict == "refuted")
        for c in check_expectations(done)
        if c.verdict == "missed"
    ]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _in_two_phases(
    trials: list[Trial], plan: Plan, store: Store, workers: int, client: Any
) -> Generator[tuple[Trial, dict[str, Any]]]:
    """A trial that takes the choice of another's search waits for that one."""
    first = [trial for trial in trials if trial.skipped or not (trial.after and trial.searches)]
    yield from _rows(first, plan, workers, client)
    if len(first) == len(trials):
        return
    outcomes, later = {record.key: record.outcome for record in store.records()}, []
    for trial in (t for t in trials if t.after and t.searches and not t.skipped):
        if "cell" in (search := outcomes[trial.after or ""]):
            later.append(dataclasses.replace(trial, cell=tuple(json.loads(search["cell"]))))
        elif "budget" in trial.settings:
            yield trial, {"status": "skipped", "message": f"the search ended as {search['status']}"}
        else:  # its search is this trial's too
            yield trial, {key: search.get(key) for key in ("status", "message", "time_limit")}
    yield from _rows(later, plan, workers, client)


def _rows(
    trials: list[Trial], plan: Plan, workers: int, client: Any
) -> Generator[tuple[Trial, dict[str, Any]]]:
    for trial in trials:
        if trial.skipped:
            yield trial, {"status": "skipped", "message": trial.skipped}
    trials = [trial for trial in trials if not trial.skipped]
    if client:
        yield from run_on_cluster(trials, plan.datasets, client)
    else:
        yield from run_locally(trials, plan.datasets, workers)


def _missing(plan: Plan, store: Store, retry_failed: bool) -> list[Trial]:
    """The trials to run. Rows outdated by new data or code are announced, and set aside."""
    again = ("failed", "time_limit", "skipped") if retry_failed else ()
    done, others = set(), {}
    for record in store.records():
        if record.key not in plan.trials:
            others[json.dumps(record.settings, sort_keys=True)] = record
        elif record.outcome["status"] not in again:
            done.add(record.key)
    missing = [trial for key, trial in plan.trials.items() if key not in done]
    if done:
        _say(f"resuming: {len(done):,} of {len(plan.trials):,} trials are already done")
    if others:
        before = [(t, others.get(json.dumps(t.settings, sort_keys=True))) for t in missing]
        changed = [
            (t, old) for t, old in before if old and (old.data, old.code) != (t.data, t.code)
        ]
        causes = defaultdict(list)
        for trial, old in changed:
            causes["code" if old.data == trial.data else "data"].append(trial.settings["label"])
        for cause, labels in sorted(causes.items()):
            whose = " (yours, marginlab's or a library's)" * (cause == "code")
            trials = f"{len(labels):,} trials of {listing(dict.fromkeys(labels))}"
            _say(f"the {cause} has changed{whose} since {trials} ran; they run again")
    return missing
