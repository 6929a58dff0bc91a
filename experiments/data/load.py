"""One call for a data set, wherever it comes from."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array, whole
from marginlab.kernels.registry import nearest

from .catalogue import BUNDLED, CATALOGUE, bundled, find_entry, find_file
from .dataset import Dataset, take
from .formats import read_files
from .generators import GENERATORS
from .readers.source import Request
from .splits import subset

Source = str | os.PathLike[str]
DEFAULT_ROWS = 1000


def load_dataset(
    name_or_path: Source,
    test: Source | None = None,
    *,
    target: str | None = None,
    nominal: Iterable[str] = (),
    drop: Iterable[str] = (),
    rows: int | None = None,
    test_rows: int | None = None,
    features: int | None = None,
    positive: Iterable[Any] | None = None,
    seed: int = 0,
    folder: Source = ".",
    stratify: bool = False,
    noise: float = 0.0,
    missing: Iterable[str] | None = None,
) -> Dataset:
    """Load a file, a folder of graphs, or a data set by name (see `marginlab list datasets`).

    Args:
        test: A test file, which is read together with the training file.
        target: The target column of a table.
        nominal: Columns to treat as categories although they look like numbers.
        drop: Columns to leave out, such as an identifier.
        rows: How many rows to generate, or how many of the first to keep.
        test_rows: Likewise, for the test set.
        features: For the generators that can have any number.
        positive: The labels that become +1, all others becoming −1.
        seed: For a generator, and for `stratify`.
        folder: What relative paths start from. A file there wins over a name.
        stratify: Keep a random sample with each class in proportion, and not the first rows.
        noise: For a generator of classes, the chance with which each label is flipped.
        missing: The words that mean a missing value in a table, in place of `?`, `NA`, `N/A`,
            `NaN` and `null`. An empty cell always does.
    """
    for key, count in {"rows": rows, "test_rows": test_rows, "features": features}.items():
        if count is not None:
            whole(key, count, 1)
    name, here = os.fspath(name_or_path), Path(folder, Path(name_or_path).expanduser())
    named = not (test or here.is_file() or any(here.glob("*_graph_indicator.txt")))
    drop = tuple(drop)
    if missing is not None:
        words = [missing] if isinstance(missing, str) else missing
        missing = tuple(str(word).strip() for word in words)
    if named and name in GENERATORS:
        data = GENERATORS[name](rows or DEFAULT_ROWS, features, test_rows, seed, noise)
    elif features or noise:
        raise ValueError(f"{name}: only a generator takes `{'features' if features else 'noise'}`")
    elif named and name in BUNDLED:
        data = bundled(name)
    elif named and not (target or drop or missing) and (entry := find_entry(name)):
        data = dataclasses.replace(entry.load(), name=name)
    else:
        paths = [find_path(file, folder) for file in (name, test) if file is not None]
        data = read_files(Request(paths, target, tuple(nominal), drop, missing=missing))
    if drop and data.layout.get("format") != "table":
        raise ValueError(f"{name} has no named columns to drop")
    for count, X, y in ((rows, "X", "y"), (test_rows, "X_test", "y_test")):
        data = _keep_rows(data, count, X, y, seed if stratify else None)
    return data if positive is None else _two_classes(data, list(positive))


def find_path(name: Source, folder: Source = ".") -> Path:
    here, shared = Path(folder, Path(name).expanduser()), os.environ.get("MARGINLAB_DATA")
    for path in (here, Path(shared, name) if shared else here):
        if path.exists():
            return path
    if found := find_file(os.fspath(name)):
        return found
    hint = ", and no data set of that name; see `marginlab list datasets`"
    if near := nearest(os.fspath(name), [*GENERATORS, *BUNDLED, *CATALOGUE]):
        hint = f"; unknown data set {os.fspath(name)!r}; did you mean {near!r}?"
    raise ValueError(f"there is no file {here}{hint}")


def _keep_rows(data: Dataset, rows: int | None, X: str, y: str, seed: int | None) -> Dataset:
    """The first rows or, given a seed, a stratified sample."""
    available = 0 if getattr(data, y) is None else len(getattr(data, y))
    if rows is None or rows == available:
        return data
    if rows > available:
        raise ValueError(
            f"{data.name} has {available:,} such rows, fewer than the {rows:,} asked for"
        )
    labels, classifies = getattr(data, y), data.problem == "classification"
    kept = np.arange(rows) if seed is None else subset(labels, classifies, rows, seed)
    changes: dict[str, Any] = {key: take(getattr(data, key), kept) for key in (X, y)}
    if y == "y" and data.weights is not None:
        changes["weights"] = data.weights[kept]
    if classifies and seed is None and (fault := _unlike(labels, rows)):
        changes["notes"] = (
            *data.notes,
            f"the first {rows:,} {'test ' * (y == 'y_test')}rows {fault}, so the file may be "
            "sorted by class; for a stratified sample, set `stratify = true`",
        )
    return dataclasses.replace(data, **changes)


def _unlike(labels: Array, rows: int) -> str | None:
    """How the first rows' classes differ from the whole's, if chance does not explain it."""
    codes = np.unique(labels, return_inverse=True)[1]
    totals, first = np.bincount(codes), np.bincount(codes[:rows], minlength=codes.max() + 1)
    expected, held = totals * rows / len(labels), np.count_nonzero(first)
    if held == 1 < len(totals) or (expected[first == 0] > 5).any():
        return f"hold only {held} of the {len(totals)} classes"
    skewed = np.abs(first - expected) > np.maximum(5 * np.sqrt(expected), 0.25 * expected) + 2
    return "do not have the classes in proportion" if skewed.any() else None


def _two_classes(data: Dataset, positive: list[Any]) -> Dataset:
    if absent := [label for label in positive if label not in data.y.tolist()]:
        raise ValueError(f"{data.name} has no class {absent[0]!r}")
    y, y_test = (
        None if y is None else np.where(np.isin(y, positive), 1, -1) for y in (data.y, data.y_test)
    )
    return dataclasses.replace(data, y=y, y_test=y_test, problem="classification")
