"""A store's trials as a table."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from marginlab.solvers.files.atomic import write_text

from .store import Record, reading
from .words import describe, setting_text

TEXT = ["dataset", "solver", "label", "options", "problem", "kernel", "scale", "status", "message"]
TEXT += ["setting", "width", "class_weight", "multiclass", "machine", "host", "data_hash", "code"]
COUNTS = ["n_train", "n_features", "split", "fold", "repeat", "threads", "size", "seed"]
COUNTS += ["n_support", "n_free", "n_bound", "iterations", "kernel_evaluations"]
COLUMNS = [
    *("dataset", "solver", "label", "options", "problem", "kernel", "sigma", "gamma", "C", "nu"),
    *("epsilon", "tol", "scale", "n_train", "n_features", "split", "fold", "repeat", "threads"),
    *("status", "message"),
    *("accuracy", "train_accuracy", "balanced_accuracy", "f1", "auc", "rmse", "r2"),
    *("n_support", "n_free", "n_bound", "margin", "dual_objective", "kkt", "gap"),
    *("iterations", "kernel_evaluations", "fit_seconds", "predict_seconds", "peak_mb"),
    *("setting", "width", "size", "class_weight", "multiclass", "select", "seed", "time_limit"),
    *("machine", "host", "shared", "data_hash", "code"),
]


@dataclass(frozen=True)
class Run:
    """The latest study in a folder. Tables are indexed by the trials' keys."""

    description: dict[str, Any]
    results: pd.DataFrame
    earlier: pd.DataFrame  # rows in the store that this study did not ask for
    cases: list[tuple[int, str]]

    @property
    def planned(self) -> int:
        return len({key for _, key in self.cases})


def as_row(record: Record) -> dict[str, Any]:
    settings = record.settings
    asked = settings["parameters"] | settings["grid"]
    width = {key: asked[key] for key in ("sigma", "gamma") if key in asked}
    row = {key: value for key, value in settings.items() if key in COLUMNS}
    row |= {
        key: value
        for key, value in asked.items()
        if not isinstance(value, list) and not (key in width and isinstance(value, str))
    }
    weights = settings["class_weight"]
    row["class_weight"] = None if weights == "none" else json.dumps(weights).strip('"')
    row |= {"setting": setting_text(settings), "width": " ".join(describe(width))}
    return row | record.outcome | {"data_hash": record.data, "code": record.code}


def as_table(rows: dict[str, dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(list(rows.values()), index=list(rows))
    table = table.reindex(columns=[*COLUMNS, *sorted(set(table) - set(COLUMNS))])
    table[TEXT] = table[TEXT].astype(object).where(table[TEXT].notna() & (table[TEXT] != ""))
    numeric = [name for name in COLUMNS if name not in (*TEXT, "select", "shared")]
    table[numeric] = table[numeric].apply(pd.to_numeric, errors="coerce")
    return table


def read_run(folder: Path) -> Run:
    with reading(folder) as store:
        if (description := store.description()) is None:
            raise ValueError(f"{folder} holds no study yet; run one with `marginlab run`")
        cases, rows = store.cases(), {record.key: as_row(record) for record in store.records()}
    current = {key: rows.pop(key) for _, key in cases if key in rows}
    return Run(description, as_table(current), as_table(rows), cases)


def read_results(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The rows of `results.csv`, read from the store of a finished or unfinished run."""
    return read_run(Path(folder)).results.reset_index(drop=True)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe, which keeps it text."""

    def escape_formula(value: Any) -> Any:
        formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if formula else value

    table = table.astype(dict.fromkeys(COUNTS, "Int64"))
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].map(escape_formula)
    write_text(path, table.rename(columns=escape_formula).to_csv(index=False, lineterminator="\n"))
