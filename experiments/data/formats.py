"""Which reader a file goes to."""

import dataclasses
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from marginlab.kernels.messages import about

from .dataset import Dataset
from .readers import arff, delimited, graphs, idx, libsvm, npz, text
from .readers.source import Request, extension, lines

SMALLER = "use fewer rows or columns or, if most values are 0, save it as LIBSVM text"
BY_EXTENSION = {".csv": delimited.read, ".arff": arff.read, ".npz": npz.read}

_LIBSVM = re.compile(r"\s*([-+.,\deE]+\s+)?(\d+|qid):\S+(\s+\d+:|\s*(#|$))|\s*[-+.\d]+\s*$")
_NUMBER = re.compile(r"\s*[-+.,\deE]*\s*")


def read_files(request: Request) -> Dataset:
    with about(request.paths[0], SMALLER):
        return _read(request)


def _read(request: Request) -> Dataset:
    path = request.paths[0]
    reader: Callable[[Request], Dataset]
    if path.is_dir():
        reader = graphs.read
    elif "images-idx3" in path.name:
        reader = idx.read
    else:
        reader = BY_EXTENSION.get(extension(path)) or _by_content(request)
    data = reader(request)
    if data.X_test is not None and data.X.shape[1:] != data.X_test.shape[1:]:
        raise ValueError(f"{path}: the training and test rows have different numbers of features")
    return dataclasses.replace(data, name=path.name)


def read_cells(path: Path, names: list[str]) -> list[tuple[str, list[str | None]]]:
    """Some of a table's columns, each under its name and as the file has its text."""
    parse = arff.parse if extension(path) == ".arff" else delimited.parse
    cells = parse(path, Request([path], nominal=tuple(name.strip() for name in names)))
    columns: dict[str, Any] = {name: cells.columns[name] for name in map(cells.find, names)}
    return [(name, column.cells().tolist()) for name, column in columns.items()]


def _by_content(request: Request) -> Callable[[Request], Dataset]:
    """LIBSVM files and labelled texts have no extension of their own, so go by most first lines."""
    path, wanted = request.paths[0], request.layout.get("format")
    if wanted in ("text", "table"):
        return text.read if wanted == "text" else delimited.read
    sample = [line[:10_000] for line in islice(lines(path), 200) if line.strip() and line[0] != "#"]

    def mostly(found: list[bool]) -> bool:
        return 2 * sum(found) > len(found)

    if mostly([bool(_LIBSVM.match(line)) for line in sample]):
        return libsvm.read
    fields = [line.strip().split("\t") for line in sample]
    if request.target is None and mostly(
        [len(f) == 2 and not _NUMBER.fullmatch(f[1]) for f in fields]
    ):
        return text.read
    return (
        delimited.read
        if mostly([bool(re.search("[\t,;|]", line)) for line in sample])
        else libsvm.read
    )
