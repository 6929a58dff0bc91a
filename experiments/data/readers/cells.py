"""From a table of text cells to typed columns and a target. CSV, TSV and ARFF all end here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from marginlab.kernels.arrays import Array
from marginlab.kernels.registry import unknown

from ...results.words import listing
from ..dataset import Dataset, as_targets
from .source import Request

MISSING = {"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL"}
USUAL_TARGETS = {"target", "label", "class", "y"}
DECIMAL_COMMA = r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?"
THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
DECORATED = r"[-+−($€£¥\s]*\d[\d.,'\s\xa0\u202f]*[%)$€£¥\s-]*"  # 12%, $5, 1,234.5: not a category


@dataclass(frozen=True)
class Cells:
    """Stripped text under a header, indexed by line number."""

    path: str
    frame: pd.DataFrame
    separator: str = ","

    @classmethod
    def of(
        cls, path: Any, header: list[str], rows: dict[int, list[str]], separator: str
    ) -> "Cells":
        if not rows:
            raise ValueError(f"{path} has no rows")
        folded = pd.Index([name.casefold() for name in header])
        if folded.has_duplicates:
            raise ValueError(
                f"{path}: two columns are named {header[folded.duplicated().argmax()]!r}"
            )
        for number, row in rows.items():
            if len(row) < len(header) or any(row[len(header) :]):
                raise ValueError(
                    f"{path}:{number}: {len(row)} values, but the header has {len(header)} columns"
                )
            del row[len(header) :]
        return cls(
            str(path), pd.DataFrame(list(rows.values()), list(rows), header, object), separator
        )

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each column's name, by its case-folded form."""
        return {column.casefold(): column for column in self.frame}

    def select(self, names: list[str]) -> pd.DataFrame:
        """The training data's columns, under its spelling of their names."""
        if absent := [name for name in names if name.casefold() not in self.spellings]:
            which = listing(map(repr, absent))
            raise ValueError(f"{self.path} lacks columns that the training data has: {which}")
        return self.frame[list(map(self.find, names))].set_axis(names, axis=1)

    def find(self, name: str) -> str:
        """The column with this name, in any letter case."""
        if (folded := name.strip().casefold()) not in self.spellings:
            raise ValueError(f"{self.path}: {unknown('column', name, self.frame.columns[:30])}")
        return self.spellings[folded]


def dataset(
    tables: list[Cells], request: Request, declared: dict[str, bool] | None = None
) -> Dataset:
    """`declared` says which columns are numeric, where the format does."""
    first, layout = tables[0], request.layout
    if "columns" in layout:
        kinds, target = dict(layout["columns"]), None
    elif layout:
        raise ValueError(f"{first.path} is a table, but the model's columns have no names")
    else:
        target = _target(first, request.target)
        kinds = {name: (declared or {}).get(name) for name in first.frame}
        kinds |= {first.find(name): False for name in request.nominal}
        if target in (dropped := {first.find(name) for name in request.drop}):
            raise ValueError(f"{first.path}: {target!r} is the target, and cannot be dropped")
        kinds = {name: kind for name, kind in kinds.items() if name not in dropped}
    text = pd.concat(
        [table.select(list(kinds)) for table in tables], keys=[table.path for table in tables]
    )
    commas = _has_decimal_commas(text, kinds, first.separator)
    y = None if target is None else _targets(text[target], kinds.pop(target), commas)
    if not kinds:
        raise ValueError(f"{first.path} has no column but the target")
    X = pd.DataFrame({name: _column(text[name], kind, commas) for name, kind in kinds.items()})
    numeric = {name: X[name].dtype.kind == "f" for name in X}
    notes = tuple(_notes(X, [name for name in numeric if not numeric[name]]))
    items, count = X if notes or layout else X.to_numpy(), len(first.frame)
    parts = [items[:count], None if y is None else y[:count]]
    if len(tables) > 1 and y is not None:
        parts += [items[count:], y[count:]]
    return Dataset(*parts, notes=notes, layout={"format": "table", "columns": numeric})


def _notes(X: pd.DataFrame, nominal: list[str]) -> Iterator[str]:
    if nominal:
        yield f"nominal columns are one-hot encoded for vector kernels: {', '.join(nominal)}"
    for name in nominal:
        if X.shape[1] > 1 and X[name].nunique() == len(X):
            yield f"warning: {name!r} differs in every row; if it is an identifier, `drop` it"
    if gaps := int(X.isna().to_numpy().sum()):
        yield f"{gaps:,} missing values are imputed from the training rows (median or mode)"


def _target(table: Cells, name: str | None) -> str:
    usual = [column for column in table.frame if column.casefold() in USUAL_TARGETS]
    if name is None and len(usual) != 1:
        raise ValueError(
            f"{table.path}: name the target column, with --target or a study's `target`; "
            f"the columns are {', '.join(table.frame.columns[:30])}"
        )
    return table.find(usual[0] if name is None else name)


def _fail(cells: pd.Series, bad: Any, problem: str) -> ValueError:
    (path, line), value = next(iter(cells[bad].items()))
    return ValueError(f"{path}:{line}: {value[:40]!r} in column {cells.name!r} {problem}")


def _has_decimal_commas(text: pd.DataFrame, kinds: dict[str, Any], separator: str) -> bool:
    """Is 1,234 a little over one? Some cell or the separator must show it, or we stop."""
    doubtful = None
    for name in (name for name in text if kinds[name] is not False and "," in "".join(text[name])):
        cells = text[name]
        matches = cells.str.fullmatch(DECIMAL_COMMA)
        if (matches | cells.str.fullmatch(r"[+-]?\d*")).mean() > 0.5 and matches.any():
            if separator == ";" or (matches & ~cells.str.fullmatch(THOUSANDS)).any():
                return True
            doubtful = _fail(cells, matches, "may be a decimal or thousands; write it plainly")
    if doubtful:
        raise doubtful
    return False


def _column(cells: pd.Series, numeric: bool | None, commas: bool) -> Array:
    """Floats with NaN for gaps, or text with None. Mostly numbers means that all must be."""
    absent = cells.isin(MISSING)
    plain = (cells.str.replace(",", ".") if commas else cells).where(~absent, "nan")
    plain = plain.str.replace("−", "-") if "−" in "".join(plain) else plain
    failed = pd.to_numeric(plain, errors="coerce").isna() & ~absent
    if numeric is None:
        numberlike = (~failed & ~absent).sum() + cells[failed].str.fullmatch(DECORATED).sum()
        numeric = absent.all() or 2 * numberlike > (~absent).sum()
    if not numeric:
        return one_spelling(cells.where(~absent, None)).to_numpy(object)
    if failed.any():
        remedy = "mend it, leave it empty if it is missing, or declare the column `nominal`"
        raise _fail(cells, failed, f"is not a plain number; {remedy}")
    if commas and (dotted := cells.str.fullmatch(THOUSANDS) & ~cells.str.contains(",")).any():
        raise _fail(cells, dotted, "may be thousands, as other numbers have a decimal comma")
    values = plain.to_numpy(float)
    if np.isinf(values).any():
        raise _fail(cells, np.isinf(values), "is infinite")
    return values


def one_spelling(cells: pd.Series) -> pd.Series:
    """`Yes` and `yes` are one category, under the commoner spelling. `a` and `A` are two."""
    chosen: dict[str, str] = {}
    spellings = {
        word: chosen.setdefault(word.casefold(), word) if 1 < len(word) < 40 else word
        for word in cells.value_counts().index
    }
    return cells.map(spellings).astype(object).where(cells.notna(), None)


def _targets(cells: pd.Series, numeric: bool | None, commas: bool) -> Array:
    if (absent := cells.isin(MISSING)).any():
        raise _fail(cells, absent, f"is a missing target; remove such rows ({absent.sum():,})")
    if numeric is None and any(re.fullmatch(r"0\d+", word) for word in cells.unique()):
        numeric = False  # a code such as 007, which is to be printed as it was written
    values = _column(cells, numeric, commas)
    return as_targets(values) if values.dtype.kind == "f" else values.astype(str)
