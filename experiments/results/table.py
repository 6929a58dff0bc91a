"""A store's trials as a table."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from marginlab.solvers.files.atomic import write_text

from . import identity
from .columns import COLUMNS, EXTRAS, FORMAT_1, KEYS, Kind, Row, of_kind
from .store import Record, reading
from .verdict import suboptimality, verdict
from .words import describe

EXTRA = "extra:"  # before the name of a solver's or kernel's own figure, until it is published
OURS = "marginlab_"  # before the name of a column that an extra has taken


@dataclass(frozen=True)
class Run:
    """The latest study in a folder. Tables are indexed by the trials' keys, and not `published`."""

    description: dict[str, Any]
    rows: pd.DataFrame
    earlier: pd.DataFrame  # rows in the store that this study did not ask for
    cases: list[tuple[int, str]]
    settings: dict[str, identity.Settings]

    @property
    def planned(self) -> int:
        return len({key for _, key in self.cases})

    def order(self, row: Any) -> float:
        """The exponent that the time of this row's method is expected to have."""
        orders = self.description["orders"]
        return float(orders.get(row.solver) or orders[row.given_label])  # by label, in format 1

    @cached_property
    def results(self) -> pd.DataFrame:
        """The rows without the fits under a budget, which enter only the curves."""
        return self.rows[self.rows.budget.isna()]


def _as_row(record: Record) -> Row:
    settings = record.settings
    width = {key: value for key, value in settings["parameters"].items() if key in identity.WIDTHS}
    row = {key: value for key, value in settings.items() if key in COLUMNS}
    row |= {
        key: v for key, v in (width | settings["grid"]).items() if not isinstance(v, list | str)
    }
    weights = settings["class_weight"]
    row["class_weight"] = None if weights == "none" else json.dumps(weights).strip('"')
    row |= {"width": " ".join(describe(width)), "data_hash": record.data, "code": record.code}
    if "budget" in settings:
        kind, row["budget"] = settings["budget"]
        row |= {"budget_kind": kind} | ({"tol": row["budget"]} if kind == "tol" else {})
    row |= record.outcome
    extras = kernel_extras(settings["parameters"]) | row.pop(EXTRAS)
    return row | {EXTRA + name: value for name, value in extras.items()}


def kernel_extras(parameters: dict[str, Any]) -> Row:
    """A kernel's plain parameters but its width, which has columns of its own."""
    return {
        f"kernel_{key}" if key in FORMAT_1 else key: value
        for key, value in parameters.items()
        if isinstance(value, int | float | str) and key not in identity.WIDTHS
    }


def as_table(records: list[Record]) -> pd.DataFrame:
    named = identity.names([record.settings for record in records])
    rows = [_as_row(record) | names for record, names in zip(records, named)]
    table = _typed(pd.DataFrame(rows, index=[record.key for record in records]))
    return table.assign(verdict=_verdicts(table), suboptimality=suboptimality(table))


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    known, text = [*COLUMNS, *KEYS], [*of_kind(Kind.TEXT), *KEYS]
    table = table.reindex(columns=[*known, *sorted(set(table) - set(known))])
    table[text] = table[text].astype(object).where(table[text].notna() & (table[text] != ""))
    numeric = [name for name in COLUMNS if name not in of_kind(Kind.TEXT, Kind.FLAG)]
    table[numeric] = table[numeric].apply(pd.to_numeric, errors="coerce")
    return table


def _verdicts(table: pd.DataFrame) -> pd.Series:
    found = pd.Series(map(verdict, table[list(COLUMNS)].itertuples()), table.index, object)
    return found.where(found.notna())


def published(table: pd.DataFrame) -> pd.DataFrame:
    """The table that users get, in which an extra has its own name.

    If a later column has that name too, the extra keeps it in its own rows, unless they are
    refuted, and the whole of that column is given again as `marginlab_<name>`.
    """
    shown = dict(table[list(COLUMNS)].items())
    for column in table.columns.drop([*COLUMNS, *KEYS]):
        name, extra = column.removeprefix(EXTRA), table[column]
        if name in COLUMNS:
            if (refuted := extra.where(table.verdict == "refuted")).notna().any():
                shown[f"solver_{name}"] = refuted
            shown[OURS + name] = table[name]
            theirs = extra.notna() & refuted.isna()
            extra = table[name].astype(object).mask(theirs, extra).infer_objects()
        shown[name] = extra
    return pd.DataFrame(shown).reset_index(drop=True)


def from_public_table(results: pd.DataFrame) -> pd.DataFrame:
    """Any table of results, as analyses need it: one that was `published`, by any release."""
    if set(KEYS) <= set(results):
        return results
    ours = {name: results[OURS + name] for name in COLUMNS if OURS + name in results}
    table = _typed(results.assign(**ours).reset_index(drop=True))
    if "search_seconds" in results:  # before that column, a `budget` was some solver's extra
        table = table[table.budget.isna()]
    # Within a run, these words are as distinct as the settings that a published table lacks.
    sweep = table.groupby(["dataset", "setting", "tol"], dropna=False).ngroup().astype(str)
    table = table.assign(size_sweep=sweep, given_label=table.label, verdict=_verdicts(table))
    by_words = sweep + " " + table["size"].fillna(0).astype(str)
    return table if "started" in results and "task" in results else table.assign(task=by_words)


def column_of(results: pd.DataFrame, asked: pd.DataFrame, name: str) -> pd.Series:
    """A user's column, which may be an extra, for the rows that `from_public_table` gave as `asked`."""
    return results[name] if asked is results else results[name].reset_index(drop=True)[asked.index]


def read_run(folder: Path) -> Run:
    with reading(folder) as store:
        if (description := store.description()) is None:
            raise ValueError(f"{folder} holds no study yet; run one with `marginlab run`")
        cases, records = store.cases(), {record.key: record for record in store.records()}
    current = [records.pop(key) for _, key in cases if key in records]
    settings = {record.key: record.settings for record in current}
    return Run(description, as_table(current), as_table(list(records.values())), cases, settings)


def read_results(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The rows of `results.csv`, read from the store of a finished or unfinished run."""
    return published(read_run(Path(folder)).rows)


def escape_formula(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe, which keeps it text."""
    formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if formula else value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    table = published(table).astype(dict.fromkeys(of_kind(Kind.COUNT), "Int64"))
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].map(escape_formula)
    write_text(path, as_csv(table.rename(columns=escape_formula)))


def as_csv(table: pd.DataFrame) -> str:
    """With newlines. The csv module quotes a carriage return only if lines end in one."""
    text = table.to_csv(index=False, lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r(\n)', r"\1\2", text)
