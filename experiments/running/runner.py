"""Run the trials of a study that its folder does not have yet, and report on all of them."""

import contextlib
import json
import os
import sys
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pandas as pd

from marginlab.kernels.arrays import whole

from ..analysis.expectations import check_expectations
from ..results.store import Record, Store, writing
from ..results.table import Run, published, read_run
from ..study.plan import Plan, make_plan
from ..study.read import StudySource, read_study
from ..study.trial import Trial, code_version, library_versions
from .cluster import connect, run_on_cluster
from .host import environment, gemm_gflops, git_commit, now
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
) -> pd.DataFrame:
    """Run a study, write `results.csv` and `report.html` to `out`, and return the results.

    Args:
        study: A built-in name, a TOML file, or a dictionary with the same keys. In a dictionary,
            `solvers` and `kernels` may hold your own objects.
        out: By default `runs/<study>`. Trials that are already there are not run again.
        workers: Processes on this machine, which divide its threads.
        scheduler: A Dask scheduler's address, to run on its workers instead.
        retry_failed: Run failed and timed-out trials again.
        allow_plugins: Let the study's `plugins` run.
    """
    plan = make_plan(read_study(study, allow_plugins))
    done, _ = run_plan(plan, out_folder(plan, out), workers, scheduler, retry_failed)
    for problem in shortfalls(done):
        _say(problem)
    return published(done.results)


def out_folder(plan: Plan, out: str | os.PathLike[str] | None) -> Path:
    return Path("runs", plan.study.name) if out is None else Path(out)


def run_plan(
    plan: Plan, out: Path, workers: int, scheduler: str | None, retry_failed: bool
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
        missing = _missing(plan, store, retry_failed)
        store.begin(_describe(plan), plan.cases)
        rows = stack.enter_context(contextlib.closing(_rows(missing, plan, workers, client)))
        commit = git_commit(plan.study.folder)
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
    failed = done.results[done.results.status == "failed"].drop_duplicates(["label", "message"])
    return [
        f"failed: {t.label} on {t.dataset}: {t.message}" for t in failed.head(10).itertuples()
    ] + [
        f"missed: {c.cell.label} on {c.cell.dataset}: {c.expected['column']} is {c.measured:.6g}, "
        f"and {c.expected['value']:g} ± {c.expected['within']:g} was expected"
        + "; the result is refuted"
        * (c.cell.verdict == "refuted")
        for c in check_expectations(done)
        if c.verdict == "missed"
    ]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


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
            others[json.dumps(record.settings, sort_keys=True)] = record.data
        elif record.outcome["status"] not in again:
            done.add(record.key)
    missing = [trial for key, trial in plan.trials.items() if key not in done]
    if done:
        _say(f"resuming: {len(done):,} of {len(plan.trials):,} trials are already done")
    if others:
        before = [(t, others.get(json.dumps(t.settings, sort_keys=True))) for t in missing]
        causes = ["code" if data == trial.data else "data" for trial, data in before if data]
        for cause, count in sorted(Counter(causes).items()):
            whose = " (marginlab's, a plug-in's or a library's)" * (cause == "code")
            _say(f"the {cause} has changed{whose} since {count:,} trials ran; they run again")
    return missing


def _describe(plan: Plan) -> dict[str, Any]:
    """All that a report needs beside the rows, so that the store stands alone."""
    study = plan.study
    solvers = {trial.solver.name: trial.solver for trial in plan.trials.values()}
    packages = [name for solver in solvers.values() for name in solver.distributions]
    return {
        "title": study.header.title or study.name,
        "summary": study.header.description,
        "study": study.text,
        "started": now(),
        "environment": {"marginlab": code_version(), **environment(), **library_versions(packages)},
        "gemm_gflops": gemm_gflops(),
        "orders": {name: solver.order for name, solver in solvers.items()},
        "remarks": sorted({solver.remark for solver in solvers.values()} - {""}),
        "baselines": [case.baseline for case in study.cases],
        "expectations": [[e.model_dump() for e in case.expect] for case in study.cases],
        "datasets": {
            name: {"rows": len(data.y), "features": data.features, "hash": data.digest}
            | {"credit": data.credit, "notes": data.notes}
            for name, data in plan.datasets.items()
        },
    }
