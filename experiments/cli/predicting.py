"""A saved model on another file, which is read as the training file was: `predict`."""

import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from marginlab.kernels import Precomputed
from marginlab.kernels.arrays import Array, Items, is_frame
from marginlab.solvers import Declined, load_model
from marginlab.solvers.estimators.columns import Columns
from marginlab.solvers.files.model_file import split_pipeline
from marginlab.solvers.models.calibration import probabilities
from marginlab.solvers.problems.formulations import PROBLEMS

from ..data.dataset import Dataset
from ..data.formats import read_cells, read_files
from ..data.load import find_path, load_dataset
from ..data.readers.mistakes import new_categories
from ..data.readers.numbers import both_ways
from ..data.readers.source import Request
from ..results.table import as_csv, escape_formula
from ..results.words import one_line


class Saved:
    """A model file: the `steps` that prepare the data, and the estimator that comes `last`."""

    def __init__(self, path: Path) -> None:
        try:
            self.path, self.pipeline = path, load_model(path)
        except Declined as reason:  # of the model, so it must not be laid to the data
            raise ValueError(reason) from None
        self.steps, self.last = split_pipeline(self.pipeline)
        self.model, self.first = self.last.model_, self.steps[0] if self.steps else self.last
        self.names = list(getattr(self.first, "feature_names_in_", ()))
        self.layout = self.last.layout_ or {"format": "any"}
        if self.names and "columns" not in self.layout:  # fitted in Python, on a DataFrame
            self.layout = {"format": "table", "columns": dict.fromkeys(self.names, True)}

    def read(self, file: str, training_rows: bool, **options: Any) -> Dataset:
        """Return the rows to predict: the data's test rows if it has any, unless told otherwise."""
        if not Path(file).exists():
            return _chosen_rows(load_dataset(file), training_rows)
        layout = self.layout | {"features": getattr(self.last, "n_features_in_", None)}
        data = read_files(Request([Path(file)], layout=layout, **options))
        known = getattr(self.first, "categories_", {}) if "columns" in data.layout else {}
        for note in (*data.notes, *new_categories(file, known, data.X)):
            print(note, file=sys.stderr)
        data = _chosen_rows(data, training_rows)
        if sparse.issparse(X := data.X) and isinstance(self.model.machine.kernel, Precomputed):
            width = self.model.machine.support.shape[1]
            X = X[:, 1:] if data.layout.get("first_index") == 0 and X.shape[1] > width else X  # 0:i
            X.resize(X.shape[0], max(X.shape[1], width))
            return dataclasses.replace(data, X=X.toarray())
        return data

    def predict(self, X: Items) -> Array:
        if sparse.issparse(X) and self.model.machine.kernel.takes_vectors:
            return self.map(X, self.model.decide)
        return self.pipeline.predict(self._as_fitted(X))

    def map(self, X: Items, function: Callable[[Array], Array]) -> Array:
        """`function` of the values of the model's functions."""
        if sparse.issparse(X) and self.model.machine.kernel.takes_vectors:
            return self._map_any_width(X, function)
        X = self._as_fitted(X)
        for step in self.steps:
            X = step.transform(X)
        return self.model.machine.map(self.last.checked_items(X), function)

    def _as_fitted(self, X: Items) -> Items:
        by_name = self.names or (isinstance(self.first, Columns) and self.first.fills_)
        return X.to_numpy() if is_frame(X) and not (by_name or X.isna().any(axis=None)) else X

    def _map_any_width(self, X: Items, function: Callable[[Array], Array]) -> Array:
        """A LIBSVM file has no width of its own: a feature that it never mentions is 0.

        A feature that only the new file has was 0 in every training row, and is not scaled.
        """
        machine = self.model.machine
        width = machine.support.shape[1]
        X.resize(X.shape[0], max(X.shape[1], width))
        known, extra = X[:, :width], X[:, width:]
        for step in self.steps:
            known = step.transform(
                known.toarray() if _needs_dense(step) and sparse.issparse(known) else known
            )
        if extra.nnz and machine.weights is None:  # w is 0 on them
            support = sparse.csr_array(machine.support, copy=True)
            support.resize(support.shape[0], X.shape[1])
            machine = dataclasses.replace(machine, support=support)
            known = sparse.hstack([sparse.csr_array(known), extra], format="csr")
        return machine.map(known, function)


def _chosen_rows(data: Dataset, training_rows: bool) -> Dataset:
    if data.X_test is None:
        return data
    if not training_rows:
        data = dataclasses.replace(data, X=data.X_test, y=data.y_test, weights=None)
    which = "training" if training_rows else "test"
    print(f"using the {data.X.shape[0]:,} {which} rows of {data.name}", file=sys.stderr)
    return data


def _needs_dense(step: Any) -> bool:
    return isinstance(step, MinMaxScaler) or (isinstance(step, StandardScaler) and step.with_mean)


def write_predictions(
    saved: Saved,
    file: str,
    out: TextIO,
    keep: list[str],
    decision: bool,
    proba: bool,
    training_rows: bool = False,
    **options: Any,
) -> None:
    """One a line or, with anything beside them, CSV under a header."""
    if decision and PROBLEMS[saved.model.kind].regresses:
        raise ValueError("a regression's prediction is its decision value; leave out --decision")
    if proba and not hasattr(saved.last, "calibration_"):
        raise ValueError(f"{saved.path} has no probabilities; fit a classifier with --probability")
    columns = _kept(saved, file, keep, options) if keep else []
    # The kept columns are those of the one file that is named.
    X = saved.read(file, training_rows or bool(keep), **options).X
    guess = saved.predict(X)
    if not (keep or decision or proba):
        out.writelines(f"{one_line(str(value))}\n" for value in guess.tolist())
        return
    columns += _named("prediction", guess, range(1, guess[0].size + 1))
    if decision or proba:
        scores, classes = saved.map(X, saved.model.scores), saved.model.classes.tolist()
        columns += _named("decision", scores, classes) if decision else []
        if proba:
            columns += _named(
                "probability", probabilities(saved.last.calibration_, scores), classes
            )
    table = pd.DataFrame(dict(enumerate(list(map(_as_text, cells)) for _, cells in columns)))
    out.write(as_csv(table.set_axis([_as_text(name) for name, _ in columns], axis=1)))


def _kept(
    saved: Saved, file: str, names: list[str], options: dict[str, Any]
) -> list[tuple[str, list[Any]]]:
    if "columns" not in saved.layout:
        raise ValueError("--keep takes a table's columns, and this model's data has no named ones")
    return read_cells(find_path(file), names, layout=saved.layout, **options)


def _named(name: str, values: Array, parts: Any) -> list[tuple[str, list[Any]]]:
    """One column, or one for each of the `parts`."""
    columns = values.reshape(len(values), -1).T.tolist()
    names = [name] if len(columns) == 1 else [f"{name} {part}" for part in parts]
    return list(zip(names, columns))


def _as_text(cell: Any) -> Any:
    """A spreadsheet must run nothing, but a negative number is no formula."""
    if not isinstance(cell, str) or (escaped := escape_formula(cell)) == cell:
        return cell
    return cell if np.isfinite(both_ways(cell)).any() else escaped
