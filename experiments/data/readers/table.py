"""From a table's cells to items and targets. CSV, TSV and ARFF all end here.

A table's layout lets another file be read as the training file was. Its `columns` say by name
whether each is numeric, and models of format 1 have no more. Later ones also have:

- `target`, likewise, and `dates`, the columns that are.
- `missing`, if the user or the format chose the words.
- `conventions`: for each mark between day and month their order, and under "decimal" the decimal
  mark, if there were thousands marks to confuse it with.
"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from marginlab.kernels.arrays import Array, Items, dense, is_frame
from marginlab.solvers.linalg.guards import require_memory

from ..dataset import Dataset, as_targets
from . import dates, numbers
from .cells import USUAL_TARGETS, BadWord, Cells, Words
from .columns import USUAL_MISSING, Column, Missing
from .source import Request

Spellings = dict[str, dict[str, str]]  # by column
NAMED = 12  # columns, in a note
IDENTIFIER = "if it is an identifier, `drop` it"
CHOOSE = "say which words mean missing, with --missing or a study's `missing`"


def dataset(request: Request, parse: Callable[[Path, Request], Cells]) -> Dataset:
    """A test file is read by the training file's layout."""
    if request.layout and "columns" not in request.layout:
        raise ValueError(f"{request.paths[0]} is a table, but the model's columns have no names")
    spellings: Spellings = defaultdict(dict)
    table = Table(parse(request.paths[0], request), request, None if request.layout else spellings)
    X, y, layout = table.items(), table.targets(), table.layout
    data = Dataset(X, y, notes=tuple(table.notes), layout=layout, weights=table.cells.weights)
    if len(request.paths) == 1:
        return dataclasses.replace(data, X=as_frame(X, layout)) if request.layout else data
    again = dataclasses.replace(request, layout=layout, target=None, scored=True)
    test = Table(parse(request.paths[1], again), again, spellings)
    X_test, y_test = test.items(), test.targets()
    if is_frame(X) or is_frame(X_test):
        X, X_test = (
            as_frame(part if is_frame(part) else dense(part), layout) for part in (X, X_test)
        )
    notes = (*data.notes, *(f"in the test file, {note}" for note in test.notes))
    return dataclasses.replace(data, X=X, X_test=X_test, y_test=y_test, notes=notes)


def as_frame(X: Items, layout: dict[str, Any]) -> Items:
    """Dense rows of a table, under their columns' names."""
    if isinstance(X, np.ndarray) and "columns" in layout:
        return pd.DataFrame(X, columns=list(layout["columns"]), copy=False)
    return X


def missing_in(request: Request, declared: bool = False) -> Missing:
    """Where the header declares the values, only the user can add to the format's own `?`."""
    chosen = request.layout.get("missing") if request.missing is None else request.missing
    if declared and not (request.layout and "missing" not in request.layout):
        return Missing(tuple(word for word in chosen or () if word not in ("", "?")))
    return Missing(("", *(USUAL_MISSING if chosen is None else chosen)))


def text_columns(request: Request) -> list[str]:
    """The columns whose cells must be kept as text, even if they look like numbers."""
    layout = request.layout
    known = [*layout.get("columns", {}).items(), *layout.get("target", {}).items()]
    return [*request.nominal, *(name for name, numeric in known if not numeric)]


class Table:
    """One file. Columns go by the training file's spelling of their names."""

    def __init__(self, cells: Cells, request: Request, spellings: Spellings | None) -> None:
        self.cells, self.request = cells, request
        self.spellings = None if cells.declared else spellings
        self.missing = missing_in(request, bool(cells.declared))
        self.notes: list[str] = []
        self.target = self._find_target() if request.labelled else None
        self.kinds = self._known_kinds() if request.layout else self._given_kinds()
        self.features = [name for name in self.kinds if name != self.target]
        if not self.features:
            raise ValueError(f"{cells.path} has no column but the target")
        self.text = {
            name: Column(column, kind, self.missing, dated=name != self.target)
            for name, kind in self.kinds.items()
            if isinstance(column := self._column(name), Words)
        }
        self.kinds |= {name: column.kind for name, column in self.text.items()}
        self.shown = self._conventions_shown()
        self.conventions: dict[str, int] = {}

    def _column(self, name: str) -> Words | int:
        return self.cells.columns[self.cells.find(name)]

    def _find_target(self) -> str:
        cells, name = self.cells, self.request.target
        if name is None and (known := self.request.layout.get("target")):
            cells.find(*known)
            return str(*known)
        usual = [column for column in cells.columns if column.casefold() in USUAL_TARGETS]
        if name is None and cells.declared:
            return list(cells.columns)[-1]
        if name is None and len(usual) != 1:
            raise ValueError(
                f"{cells.path}: name the target column, with --target or a study's `target`; "
                f"the columns are {_some(list(cells.columns), 30)}"
            )
        return cells.find(usual[0] if name is None else name)

    def _given_kinds(self) -> dict[str, str | None]:
        cells, target = self.cells, self.target or ""
        kinds = {name: cells.declared.get(name) for name in cells.columns}
        if isinstance(labels := cells.columns[target], Words) and not kinds[target]:
            codes = any(re.fullmatch(r"0\d+", word) for word in labels.words)
            kinds[target] = "nominal" if codes else None  # 007 is to be printed as it was written
        kinds |= {cells.find(name): "nominal" for name in self.request.nominal}
        if target in (dropped := {cells.find(name) for name in self.request.drop}):
            raise ValueError(f"{cells.path}: {target!r} is the target, and cannot be dropped")
        return {name: kind for name, kind in kinds.items() if name not in dropped}

    def _known_kinds(self) -> dict[str, str | None]:
        cells, layout = self.cells, self.request.layout
        if absent := [repr(name) for name in layout["columns"] if cells.get(name) is None]:
            raise ValueError(
                f"{cells.path} lacks columns that the training data has: {_some(absent)}"
            )
        kinds: dict[str, str | None] = {
            name: "number" if numeric else "nominal" for name, numeric in layout["columns"].items()
        }
        for name in layout.get("dates", ()):
            kinds[name] = "date"
            if cells.declared.get(cells.find(name)) == "number":
                raise ValueError(f"{cells.path}: {name!r} holds numbers, and was trained as dates")
        if self.target is not None:
            if cells.find(self.target) in map(cells.find, kinds):
                raise ValueError(f"{self.target!r} is one of the model's inputs, not its target")
            numeric = next(iter(layout.get("target", {}).values()), None)
            kinds[self.target] = None if numeric is None else "number" if numeric else "nominal"
        return kinds

    def _conventions_shown(self) -> dict[str, set[int]]:
        shown: dict[str, set[int]] = defaultdict(set)
        if self.cells.decimal:
            shown["decimal"].add(numbers.MARKS.index(self.cells.decimal))
        for name, column in self.text.items():
            try:
                column.check()
            except BadWord as bad:
                raise self.cells.fault(self.cells.find(name), bad) from None
            if column.kind == "number":
                shown["decimal"] |= column.as_numbers.shown
            elif column.kind == "date":
                shown[dates.mark_of(column.as_dates)] |= column.as_dates.shown
        return shown

    def _values(self, name: str) -> Array:
        if (column := self.text.get(name)) is None:
            return self._plain([name], False)[:, 0]
        if column.kind == "nominal":
            return column.categories(None if self.spellings is None else self.spellings[name])
        try:
            return self._numbers(column) if column.kind == "number" else self._dates(name, column)
        except BadWord as bad:
            raise self.cells.fault(self.cells.find(name), bad) from None

    def _known(self, key: str) -> int | None:
        return self.request.layout.get("conventions", {}).get(key)

    def _numbers(self, column: Column) -> Array:
        readings, separator = column.as_numbers, self.cells.separator
        found = numbers.convention(
            readings, self.shown["decimal"], self._known("decimal"), separator
        )
        if any(numbers.MARKS[1 - found] in word for word in readings.doubtful):
            self.conventions["decimal"] = found
        return column.values(readings, found)

    def _dates(self, name: str, column: Column) -> Array:
        mark = dates.mark_of(readings := column.as_dates)
        found, why = dates.convention(readings, self.shown[mark], self._known(mark))
        if len(self.shown[mark]) == 1:
            self.conventions[mark] = min(self.shown[mark])
        if why:
            self.notes.append(
                f"day and month could be swapped in {name!r}; the "
                f"{('day', 'month')[found]} is taken to come first, {why}"
            )
        return column.values(readings, found)

    def _plain(self, names: list[str], may_be_sparse: bool) -> Items:
        """Columns that are numbers already, without a copy if those are all that there are."""
        X, places = self.cells.numbers, [self._column(name) for name in names]
        X = X if places == list(range(X.shape[1])) else X[:, places]
        if sparse.issparse(X):
            gaps = np.isnan(X.data).any() or self.missing.numbers
            if may_be_sparse and not gaps:
                return X
            remedy = "only a table of numbers with no missing value stays sparse"
            require_memory(2 * X.shape[0] * X.shape[1], f"reading {self.cells.path}", remedy)
            X = X.toarray()
        if self.missing.numbers:
            X[np.isin(X, self.missing.numbers)] = np.nan
        return X

    def items(self) -> Items:
        """An array or sparse rows, or a DataFrame if there are nominal columns or gaps."""
        plain = [name for name in self.features if name not in self.text]
        X = self._plain(plain, may_be_sparse=len(plain) == len(self.features))
        nominal = [name for name in self.features if self.kinds[name] == "nominal"]
        if len(plain) < len(self.features):
            values = dict(zip(plain, X.T))
            each = {n: self._values(n) if n in self.text else values[n] for n in self.features}
            X = pd.DataFrame(each) if nominal else np.stack(list(each.values())).T
        if isinstance(X, np.ndarray) and np.isnan(X.min()):
            X = pd.DataFrame(X, columns=self.features, copy=False)
        self.notes += self._notes(X, nominal)
        return X

    def _notes(self, X: Items, nominal: list[str]) -> Iterator[str]:
        if not self.request.layout:
            if dated := self._dated():
                yield f"dates are read as days since 1970: {_some(dated)}"
            if nominal:
                yield f"nominal columns are one-hot encoded for vector kernels: {_some(nominal)}"
            for name in nominal if X.shape[1] > 1 else ():
                if len(self.text[name].present) == len(X):
                    yield f"warning: {name!r} differs in every row; {IDENTIFIER}"
        if is_frame(X) and (counts := X.isna().sum()).any():
            where = _some([f"{name} ({count:,})" for name, count in counts[counts > 0].items()])
            yield f"missing values are imputed from the training rows (median or mode): {where}"
        worded = [f"{word} in {name}" for name in nominal for word in self.text[name].missing_words]
        if worded and self.request.missing is None and not self.request.layout:
            yield f"taken as missing: {_some(worded)}; if that is a category, {CHOOSE}"
        if self.cells.weights is not None and not self.request.layout:
            yield "the rows have weights, which `fit`, `tune` and `score` use, and a study does not"

    def _dated(self) -> list[str]:
        return [name for name in self.features if self.kinds[name] == "date"]

    def targets(self) -> Array | None:
        if self.target is None:
            return None
        y, column = self._values(self.target), self.text.get(self.target)
        if (absent := pd.isna(y)).any():
            word = column.words.cells()[absent.argmax()] if column else None
            problem = f"is a missing target; remove such rows ({absent.sum():,})"
            if column and column.kind == "nominal" and word in column.missing_words:
                problem += f" or, if it is a class, {CHOOSE}"
            bad = BadWord(word, problem)
            raise self.cells.fault(self.cells.find(self.target), bad, int(absent.argmax()))
        return as_targets(y) if y.dtype.kind == "f" else y.astype(str)

    @property
    def layout(self) -> dict[str, Any]:
        """Once the values have been read."""
        if self.request.layout:
            return self.request.layout
        chosen = None if self.request.missing is None else list(self.request.missing)
        return {
            "format": "table",
            "columns": {name: self.kinds[name] != "nominal" for name in self.features},
            "target": {self.target: self.kinds[self.target or ""] != "nominal"},
            "dates": self._dated(),
            "missing": ["?", *(chosen or ())] if self.cells.declared else chosen,
            "conventions": self.conventions,
        }


def _some(names: list[str], most: int = NAMED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
