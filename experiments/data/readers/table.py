"""From a table's cells to items and targets, in the same way for every format.

A table's layout lets a later file be read as the training file was. A model stores it:

- `columns` and `target` say by name whether each is numeric. Model format 1 has only `columns`.
- `dates` and `times` list such columns, `units` gives the units, and `text` marks a table of texts.
- `missing` has the words for a gap, if the user or the format chose them.
- `conventions` has the order of day and month for each mark between them, and the decimal mark.
- `width` is the number of columns of a file with no header.
- `zones` says that named time zones count. Models of format 2 were fitted with them as UTC.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from marginlab.kernels.arrays import Array, Items, as_objects, dense, is_frame
from marginlab.solvers.estimators.spelling import finder, match_names
from marginlab.solvers.linalg.guards import require_memory

from ..dataset import Dataset, as_targets
from . import numbers, roles
from .cells import BadWord, Cells, Words
from .columns import USUAL_MISSING, Missing, categories, kind_of
from .mistakes import ends_in_totals, new_categories
from .readings import Readings
from .source import Request

CHOOSE = "say which words mean missing, with --missing or a study's `missing`"


def dataset(request: Request, parse: Callable[[Any, Request], Cells]) -> Dataset:
    """A test file is read by the training file's layout."""
    if request.layout and "columns" not in request.layout:
        raise ValueError(f"{request.paths[0]} is a table, but the model's columns have no names")
    data = Table(parse(request.paths[0], request), request).dataset()
    if len(request.paths) == 1:
        return dataclasses.replace(data, X=as_frame(data.X, request.layout))
    again = dataclasses.replace(request, layout=data.layout, target=None, scored=True)
    test = Table(parse(request.paths[1], again), again).dataset()
    X, X_test, y_test = data.X, test.X, test.y
    if is_frame(X) or is_frame(X_test):
        X, X_test = (as_frame(x if is_frame(x) else dense(x), data.layout) for x in (X, X_test))
    if y_test.dtype.kind == "U":
        place = finder(classes := np.unique(data.y).tolist())
        y_test = np.array([word if (k := place(word)) < 0 else classes[k] for word in y_test])
    nominal = X.select_dtypes(exclude="number") if is_frame(X) else {}
    known = {name: column.dropna().unique().tolist() for name, column in nominal.items()}
    later = (*test.notes, *new_categories(request.paths[1], known, X_test))
    notes = (*data.notes, *(f"in the test file, {note}" for note in later))
    return dataclasses.replace(data, X=X, X_test=X_test, y_test=y_test, notes=notes)


def as_frame(X: Items, layout: dict[str, Any]) -> Items:
    """Return the dense rows of a table under their columns' names."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and "columns" in layout:
        return pd.DataFrame(X, columns=list(layout["columns"]), copy=False)
    return X


class Table:
    """One file. Its columns go by the training file's spelling of their names."""

    def __init__(self, cells: Cells, request: Request) -> None:
        self.cells, self.request, self.known = cells, request, request.layout
        self.missing = Missing.of(request, bool(cells.declared))
        self.notes: list[str] = []
        self.units: dict[str, str] = {}
        self.conventions: dict[str, int] = {}
        self.target = self._find_target() if request.labelled else ""
        given = self._known_kinds() if self.known else self._given_kinds()
        self.own = dict(zip(given, match_names([*given], [*cells.columns])))
        if absent := [repr(name) for name, own in self.own.items() if own is None]:
            lacks = "lacks columns that the training data has"
            raise ValueError(f"{cells.source} {lacks}: {_some(absent)}")
        found: dict[str, Any] = {name: cells.columns[own] for name, own in self.own.items()}
        self.places = {name: k for name, k in found.items() if not isinstance(k, Words)}
        self.text = {name: words for name, words in found.items() if name not in self.places}
        self.kinds = {
            name: given[name] or kind_of(words, self.missing, name == self.target)
            for name, words in self.text.items()
        }

    def _find_target(self) -> str:
        cells, name = self.cells, self.request.target
        if name is None and (known := self.known.get("target")):
            cells.find(*known)
            return str(*known)
        usual = [column for column in cells.columns if column.casefold() in roles.USUAL_TARGETS]
        if name is None and cells.target is None and len(usual) != 1:
            raise ValueError(
                f"{cells.source}: {cells.about_header}name the target column, with --target or a "
                f"study's `target`; the columns are {_some([*cells.columns], 30)}"
            )
        return cells.find(name or cells.target or usual[0])

    def _given_kinds(self) -> dict[str, str | None]:
        cells, target = self.cells, self.target
        kinds = {name: cells.declared.get(name) for name in cells.columns}
        if isinstance(labels := cells.columns[target], Words) and not kinds[target]:
            kinds[target] = "nominal" if any(map(numbers.CODE.fullmatch, labels.words)) else None
        kinds |= {cells.find(name): "nominal" for name in self.request.nominal}
        if target in (dropped := {*map(cells.find, self.request.drop)}):
            raise ValueError(f"{cells.source}: {target!r} is the target, and cannot be dropped")
        return {name: kind for name, kind in kinds.items() if name not in dropped}

    def _known_kinds(self) -> dict[str, str | None]:
        cells, names = self.cells, {True: "number", False: "nominal", None: None}
        kinds = {name: names[numeric] for name, numeric in self.known["columns"].items()}
        for kind in ("date", "time"):
            for name in self.known.get(f"{kind}s", ()):
                kinds[name] = kind
                if cells.declared.get(name) == "number":
                    raise ValueError(f"{cells.source}: {name!r} holds numbers, and not {kind}s")
        if self.target:
            if cells.find(self.target) in match_names([*kinds], [*cells.columns]):
                raise ValueError(f"{self.target!r} is one of the model's inputs, not its target")
            kinds[self.target] = names[next(iter(self.known.get("target", {}).values()), None)]
        return kinds

    def dataset(self) -> Dataset:
        values = self._values_of_text()
        y = self._targets(values) if self.target else None
        aside = {} if self.known else {k: self.cells.find(n) for k, n in self.request.aside.items()}
        unwanted = {*aside.values()} - {*map(self.cells.find, self.request.use if aside else ())}
        features = [name for name in self.own if name != self.target and name not in unwanted]
        is_text = self.known.get("text", False)
        if y is not None and not self.known:
            features, is_text = self._features(features, values, y)
        if not features:
            raise ValueError(f"{self.cells.source} has no column but the target")
        if is_text:
            X = as_objects(text or "" for text in self.text[features[0]].cells())
        else:
            X = self._items(features, values)
            self.notes += self._notes(X, features)
        if ends_in_totals(X, y):
            place = f"{self.cells.source}:{self.cells.lines()[-1]}"
            raise ValueError(f"{place}: the last row is the sum of the others; remove the totals")
        problem = "" if y is None else self._problem(y)
        layout, weights = self.known or self._layout(features, is_text), self.cells.weights
        by_row = {role: self._aside(role, name, values) for role, name in aside.items()}
        notes = tuple(self.notes)
        return Dataset(X, y, problem=problem, notes=notes, layout=layout, weights=weights, **by_row)

    def _aside(self, role: str, name: str, values: dict[str, Array]) -> Any:
        """Return the column that gives each row's group, fold or time."""
        if name not in self.own or name == self.target:
            what = "the target" if name == self.target else "dropped"
            raise ValueError(f"{self.cells.source}: {name!r} is {what}, so it cannot give {role}")
        column = values[name] if name in values else self._plain([name])[:, 0]
        if (absent := pd.isna(column)).any():
            problem = f"is missing, but gives the {role}; remove such rows ({absent.sum():,})"
            row = int(absent.argmax())
            word = self.text[name].cells()[row] if name in self.text else None
            raise self.cells.fault(self.own[name], BadWord(word, problem), row)
        if role == "order" and column.dtype == object:
            raise ValueError(f"{self.cells.source}: {name!r} has no numbers or dates to order by")
        return column

    def _problem(self, y: Array) -> str:
        declared = self.cells.declared.get(self.target) == "number"
        if self.target in self.units or (declared and len(np.unique(y)) > roles.FEW_CLASSES):
            return "regression"
        return roles.problem_of(y, self.target)

    def _values_of_text(self) -> dict[str, Array]:
        """Every column is read before any convention is chosen, since each is evidence."""
        values: dict[str, Array] = {}
        read: dict[str, Readings] = {}
        shown: dict[str, set[int]] = defaultdict(set)
        zones = self.known.get("zones", not self.known)
        try:
            for name, words in self.text.items():
                if (kind := self.kinds[name]) == "nominal":
                    respell = not (self.known or self.cells.declared)
                    values[name] = categories(words, self.missing, respell)
                    continue
                read[name] = column = Readings(words, kind, self.missing, zones)
                shown[column.key] |= column.shown
                trained = self.known.get("units", {}).get(name, "") if self.known else None
                if kind == "number" and (unit := column.unit(trained)):
                    self.units[name] = unit
            for name, column in read.items():
                values[name] = self._settled(name, column, shown[column.key])
        except BadWord as bad:
            raise self.cells.fault(self.own[name], bad) from None
        return values

    def _settled(self, name: str, column: Readings, shown: set[int]) -> Array:
        """Return a column's values, and remember the convention that a later file may need."""
        trained = self.known.get("conventions", {}).get(column.key)
        values = column.values(found := column.convention(shown, trained, self.cells.separator))
        if column.kind == "number":
            values[np.isin(values, self.missing.numbers)] = np.nan
            if any(numbers.MARKS[1 - found] in word for word in column.doubtful):
                self.conventions[column.key] = found
        elif len(shown) == 1:
            self.conventions[column.key] = found
        elif column.doubtful and not shown:
            first = f"the {('day', 'month')[found]} is taken to come first"
            why = "as is usual with dots" if trained is None else "as in the training file"
            self.notes.append(f"day and month could be swapped in {name!r}; {first}, {why}")
        return values

    def _plain(self, names: list[str], may_be_sparse: bool = False) -> Items:
        """Return columns that are numbers already, without a copy if they are side by side."""
        X, places = self.cells.numbers, [self.places[name] for name in names]
        first = min(places, default=0)
        together = places == [*range(first, first + len(places))]
        X = X[:, slice(first, first + len(places)) if together else places]
        if sparse.issparse(X):
            if may_be_sparse and not (np.isnan(X.data).any() or self.missing.numbers):
                return X
            remedy = "only a table of numbers with no missing value stays sparse"
            require_memory(2 * X.shape[0] * X.shape[1], f"reading {self.cells.source}", remedy)
            X = X.toarray()
        if self.missing.numbers:
            X[np.isin(X, self.missing.numbers)] = np.nan
        return X

    def _targets(self, values: dict[str, Array]) -> Array:
        y = values[self.target] if self.target in values else self._plain([self.target])[:, 0]
        if (absent := pd.isna(y)).any():
            row = int(absent.argmax())
            word = self.text[self.target].cells()[row] if self.target in self.text else None
            problem = f"is a missing target; remove such rows ({absent.sum():,})"
            if y.dtype == object and word in USUAL_MISSING:
                problem += f" or, if it is a class, {CHOOSE}"
            raise self.cells.fault(self.own[self.target], BadWord(word, problem), row)
        return as_targets(y) if y.dtype.kind == "f" else y.astype(str)

    def _features(
        self, names: list[str], values: dict[str, Array], y: Array
    ) -> tuple[list[str], bool]:
        """Leave out row ids. Return the other columns, and whether they are just one, of texts."""
        wanted = {*map(self.cells.find, (*self.request.use, *self.request.nominal))}
        found = defaultdict(list)
        for name in names:
            if name in wanted or self.kinds.get(name) in ("date", "time") or name in self.units:
                continue
            if self.kinds.get(name) == "nominal" or roles.may_be_an_id(name) or name == names[0]:
                column = values[name] if name in values else self._plain([name])[:, 0]
                found[roles.role_of(name, column, y)].append(name)
        if (ids := found["id"]) == names:  # then a string kernel can use words that never repeat
            return names, len(names) == 1 and self.kinds.get(names[0]) == "nominal"
        if ids:
            self.notes.append(f"left out as row ids or names, unless you --use them: {_some(ids)}")
        kept = [name for name in names if name not in ids]
        problems = {
            "text": "is free text, which cannot be mixed with other columns; --drop it, or drop "
            "the others and choose --kernel bag-of-words, or make it --nominal",
            "counter": "counts the rows, which are sorted by class, so it would give the class "
            "away; --drop it if it is a row id, and --use it if it is a measurement",
        }
        for role, problem in problems.items():
            if found[role] and len(kept) > 1:
                raise ValueError(f"{self.cells.source}: column {found[role][0]!r} {problem}")
        return kept, bool(found["text"])

    def _items(self, features: list[str], values: dict[str, Array]) -> Items:
        """Return an array or sparse rows, or a DataFrame if there are categories or gaps."""
        plain = [name for name in features if name in self.places]
        X = self._plain(plain, may_be_sparse=len(plain) == len(features))
        if len(plain) < len(features):
            values = values | dict(zip(plain, X.T))
            each = {name: values[name] for name in features}
            X = (
                pd.DataFrame(each)
                if self._of("nominal", features)
                else np.array([*each.values()]).T
            )
        if isinstance(X, np.ndarray) and np.isnan(X.min()):
            return pd.DataFrame(X, columns=features, copy=False)
        return X

    def _of(self, kind: str, features: list[str]) -> list[str]:
        return [name for name in features if self.kinds.get(name) == kind]

    def _notes(self, X: Items, features: list[str]) -> Iterator[str]:
        nominal, gaps = self._of("nominal", features), X.isna().sum() if is_frame(X) else {}
        counted = {name: f"{name} ({count:,})" for name, count in gaps.items() if count}
        decided = {
            "dates are read as days since 1970": self._of("date", features),
            "times of day are read as parts of a day": self._of("time", features),
            "units are left off": [f"{name} ({unit})" for name, unit in self.units.items()],
            "categories are one-hot encoded": nominal,
            "a missing category is one of its own": [
                counted.pop(n) for n in nominal if n in counted
            ],
        }
        if self.cells.numbered and not self.known:
            yield "the file has no header, so its columns are numbered from 1"
        elif self.cells.numbered and len(self.cells.columns) < self.known["width"]:
            (target,) = self.known["target"]
            yield f"the file has one column fewer, which is taken to be the target, column {target}"
        imputed = {"missing numbers are imputed by the training rows' median": [*counted.values()]}
        for what, names in (imputed if self.known else decided | imputed).items():
            if names:
                yield f"{what}: {_some(names)}"

    def _layout(self, features: list[str], is_text: bool) -> dict[str, Any]:
        chosen = None if self.request.missing is None else [*self.request.missing]
        return {
            "format": "table",
            "columns": {name: self.kinds.get(name) != "nominal" for name in features},
            "target": {self.target: self.kinds.get(self.target) != "nominal"},
            "dates": self._of("date", features),
            "times": self._of("time", features),
            "units": self.units,
            "text": is_text,
            "missing": ["?", *(chosen or ())] if self.cells.declared else chosen,
            "conventions": self.conventions,
            "zones": True,
        } | ({"width": len(self.cells.columns)} if self.cells.numbered else {})


def _some(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
