"""The tables of a paper: tasks down and solvers across, and every cell's figures in full."""

import math
from typing import Any

import pandas as pd

from ..analysis.summary import by, solved, speedups
from ..results.words import number, setting_of, significant
from .section import Evidence
from .table import Best, Table

UNCERTIFIED, SHARED = "†", "‡"
COLUMNS = {  # each with its heading, and whether the least value is the best
    "fit_seconds": ("Fit time (s)", True),
    "accuracy": ("Test accuracy (%)", False),
    "rmse": ("Test RMSE", True),
    "n_support": ("Support vectors", True),
    "iterations": ("Iterations", True),
}
HEADINGS = {
    "accuracy": "accuracy (%)",
    "rmse": "RMSE",
    "n_support": "SVs",
    "n_free": "free",
    "n_bound": "bound",
    "dual_objective": "objective",
    "kkt": "KKT",
    "gap": "gap",
    "fit_seconds": "fit (s)",
    "predict_seconds": "predict (s)",
    "peak_mb": "memory (MB)",
    "evaluations": "kernel values / M²",
    "gemm": "% of GEMM rate",
    "iterations": "iterations",
}


def _entry(cell: Any, column: str, spread: bool = True) -> str:
    if cell.status == "time_limit" and column == "fit_seconds":
        return f">{cell.bound:g}"
    if not cell.finished:
        return cell.status.replace("time_limit", "–") if column == "fit_seconds" else "–"
    value, sd = getattr(cell, column), getattr(cell, f"{column}_sd", math.nan)
    text = number(column, value)
    if spread and not pd.isna(sd) and (sd or column == "fit_seconds"):
        places = len(text.partition(".")[2]) if "e" not in text else 6
        text += f" ± {(100 if column == 'accuracy' else 1) * sd:,.{places}f}"
    if not cell.certified and (spread or column == "kkt") and not pd.isna(value):
        text += UNCERTIFIED
    return text + SHARED * (cell.shared and column == "fit_seconds")


def _with_key(caption: str, rows: list[list[str]]) -> str:
    meanings = {
        UNCERTIFIED: "The certificate's KKT violation is above tol.",
        SHARED: "Timed while other trials shared the machine.",
    }
    used = {mark for row in rows for entry in row[2:] for mark in meanings if mark in entry}
    return " ".join([caption, *(f"{mark} {meanings[mark]}" for mark in sorted(used))])


def _winners(task: list[Any], column: str, least: bool) -> set[str]:
    """The solvers that solved the task, and whose figure prints as the best one does."""
    figures = {c.label: getattr(c, column) for c in task if not pd.isna(getattr(c, column))}
    rivals = {c.label: figures[c.label] for c in task if solved(c) and c.label in figures}
    if len(figures) < 2 or not rivals:
        return set()
    best = number(column, (min if least else max)(rivals.values()))
    return {label for label, value in rivals.items() if number(column, value) == best}


def paper_table(evidence: Evidence, column: str) -> Table | None:
    cells, (heading, least) = evidence.headline, COLUMNS[column]
    timed, labels, rows = column == "fit_seconds", list(cells.label.unique()), []
    gains = speedups(evidence.results, evidence.baseline).to_dict("index") if timed else {}
    tasks: dict[int, list[Any]] = {}
    for cell in cells.itertuples():
        tasks.setdefault(cell.task, []).append(cell)
    for task in tasks.values():
        if not timed and all(pd.isna(getattr(cell, column)) for cell in task):
            continue
        first, winners, entries = task[0], _winners(task, column, least), {}
        ratios = gains.get(
            (first.dataset, first.setting, first.tol, 0 if pd.isna(first.size) else first.size), {}
        )
        for cell in task:
            text = _entry(cell, column)
            if cell.label != evidence.baseline and not pd.isna(ratio := ratios.get(cell.label)):
                text += f" ({significant(ratio, 2)}×)"
            entries[cell.label] = Best(text) if cell.label in winners else text
        rows.append(
            [first.dataset, setting_of(first), *(entries.get(label, "") for label in labels)]
        )
    caption = f"{heading}: mean ± sd where there are several trials, with the best in bold."
    if timed and len(labels) > 1:
        caption += (
            f" In brackets, the speed-up over {evidence.baseline} on the same kind of machine."
        )
    name = {"fit_seconds": "time", "n_support": "support-vectors"}.get(column, column)
    header = ["data set", "setting", *labels]
    return Table(name, _with_key(caption, rows), header, rows, keys=2) if rows else None


def cell_table(name: str, caption: str, cells: pd.DataFrame, columns: list[str]) -> Table:
    """A row a cell. A task is named once, and a column that is empty throughout is left out."""
    columns = [c for c in columns if c == "fit_seconds" or cells[c].notna().any()]
    rows, last = [], None
    for cell in cells.sort_values("task", kind="stable").itertuples():
        task = ["", ""] if cell.task == last else [cell.dataset, setting_of(cell)]
        rows.append(
            [*task, cell.label, *(_entry(cell, column, spread=False) for column in columns)]
        )
        last = cell.task
    header = ["data set", "setting", "solver", *(HEADINGS[column] for column in columns)]
    return Table(name, _with_key(caption, rows), header, rows, keys=3)


def solver_table(name: str, cells: pd.DataFrame) -> Table:
    caption = (
        "Each solver's mean over folds and repeats; KKT violation and gap are the worst. The "
        "objective is the maximised dual, and for ridge that of its own least-squares problem."
    )
    return cell_table(name, caption, cells, list(HEADINGS)[:9])


def cost_table(evidence: Evidence) -> Table:
    cells, environment = evidence.headline, evidence.run.description["environment"]
    rate = evidence.run.description["gemm_gflops"]
    here = set(evidence.results.machine.dropna()) == {environment["machine"]}
    flops = 2 * cells.n_features * cells.kernel_evaluations / cells.fit_seconds
    cells = cells.assign(
        evaluations=cells.kernel_evaluations / cells.n_train**2,
        gemm=100 * flops / (rate * 1e9) if here else None,
    )
    caption = (
        "Where the work went. Memory is the rise during the trial. The GEMM share counts two "
        f"operations a feature for each kernel value, against the {rate:.0f} GFLOP/s of this "
        "machine's float32 matrix product; skipping zeros can take it past 100."
    )
    columns = ["fit_seconds", "predict_seconds", "iterations", "evaluations", "gemm", "peak_mb"]
    return cell_table("cost", caption, cells, columns)


def trouble_table(results: pd.DataFrame) -> Table | None:
    rest = results[results.status != "converged"].fillna({"message": ""})
    counts = by(rest, ["dataset", "label", "status", "message"]).size()
    rows = [[*key, f"{count:,}"] for key, count in counts.items()]
    header = ["data set", "solver", "status", "reason", "trials"]
    return (
        Table("unfinished", "Trials that did not converge.", header, rows, keys=4) if rows else None
    )
