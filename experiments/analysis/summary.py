"""From trials to cells. A task is what was asked; a cell is one solver's trials on one task."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

TASK = ["dataset", "setting", "tol", "size"]
CELL = [*TASK, "label"]
FINISHED = ("converged", "stalled")
STATUSES = [*FINISHED, "skipped", "infeasible", "time_limit", "failed"]  # from best to worst
MEASURES = [
    *("accuracy", "train_accuracy", "balanced_accuracy", "f1", "auc", "rmse", "r2"),
    *("n_support", "n_free", "n_bound", "margin", "dual_objective", "kkt", "gap"),
    *("iterations", "kernel_evaluations", "fit_seconds", "predict_seconds", "peak_mb"),
]


def by(table: pd.DataFrame, keys: list[str]) -> Any:
    """Groups in the study's own order, in which an empty key is a value like any other."""
    return table.groupby(keys, sort=False, dropna=False)


def solved(rows: Any) -> Any:
    """Trials or cells whose time counts: a solver that gives up is not thereby fast."""
    return (rows.status == "converged") | ((rows.status == "stalled") & (rows.kkt <= rows.tol))


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """One row a cell: means over its trials, the worst `kkt` and status, and `*_sd`.

    A cell has figures only if all its trials finished, since a mean over the lucky ones would
    flatter it. `bound` is the time after which it was stopped.
    """
    results = results.assign(
        status=pd.Categorical(results.status, STATUSES, ordered=True),
        bound=results.time_limit.where(results.status == "time_limit"),
        shared=results.shared.isin([True]),
        dimension=pd.to_numeric(results.get("dimension", np.nan), errors="coerce"),
    )
    groups = by(results, CELL)
    cells = groups[[*MEASURES, "n_train", "n_features", "dimension"]].mean()
    worst = ["status", "kkt", "gap", "bound", "shared"]
    cells[worst] = groups[worst].max()
    same = ["solver", "problem", "width", "C", "select", "message"]
    cells[same] = groups[same].first()
    cells["fit_seconds_sd"] = groups.fit_seconds.std()
    varying = ["accuracy", "rmse", "n_support", "iterations"]  # by fold, but not by repeat
    folds = by(results, [*CELL, "split", "fold"])[varying].mean().reset_index()
    cells[[f"{name}_sd" for name in varying]] = by(folds, CELL)[varying].std().to_numpy()
    cells = cells.reset_index().astype({"status": str})
    cells["finished"] = cells.status.isin(FINISHED)
    cells.loc[~cells.finished, MEASURES] = np.nan
    return cells.assign(
        certified=cells.kkt <= cells.tol,
        score=cells.accuracy.fillna(cells.r2),
        task=by(cells, TASK).ngroup(),
    )


def grids(cells: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each full sweep of σ × C with three tasks or more, and what its tasks have in common."""
    rest = [
        re.sub(r", C=[^,]*", "", setting.replace(f" {width}", "", 1))
        for setting, width in zip(cells.setting, cells.width)
    ]
    asked = cells.assign(rest=rest)[~cells["select"].isin([True])]
    for (_, common, *_), grid in by(asked, ["dataset", "rest", "tol", "size"]):
        if 3 <= grid.task.nunique() == len(set(grid.width.fillna(""))) * len(set(grid.C.fillna(0))):
            yield common, grid


def headline(cells: pd.DataFrame) -> pd.DataFrame:
    """The cells with each grid cut to its best task, and `best_of` to say from how many."""
    cells, beaten = cells.assign(best_of=1), []
    for _, grid in grids(cells):
        scores = by(grid, ["task"]).score.mean()
        if scores.notna().any():
            cells.loc[grid.index, "best_of"] = len(scores)
            beaten += list(grid.index[grid.task != scores.idxmax()])
    return cells.drop(index=beaten)


def comparable_times(results: pd.DataFrame) -> pd.DataFrame:
    """Solvers across, and a row for each task on each kind of machine, so like meets like.

    A solver that ran but did not solve it has an infinite time; one that did not run has none.
    """
    ran = results[results.status != "skipped"]
    ran = ran.assign(
        seconds=ran.fit_seconds.where(solved(ran), np.inf),
        size=ran["size"].fillna(0),
        machine=ran.machine.fillna(""),
    )
    times = by(ran, [*TASK, "machine", "label"]).seconds.mean().unstack("label")
    return times[ran.label.unique()]


def speedups(results: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Tasks down and solvers across: the baseline's time over each one's, where both finished."""
    times = comparable_times(results).replace(np.inf, np.nan)
    if baseline not in times:
        return times.iloc[:0].droplevel("machine")
    logs = np.log(times.rdiv(times[baseline], axis=0))
    return np.exp(logs.groupby(level=TASK).mean())


def baseline_of(results: pd.DataFrame, asked: str | None) -> str:
    """The label that speed-ups are against: the study's choice, else LIBSVM, else the first."""
    for column, name in (("label", asked), ("solver", asked), ("solver", "libsvm")):
        if len(found := results.label[results[column] == name]):
            return str(found.iloc[0])
    return str(asked or results.label.iloc[0])
