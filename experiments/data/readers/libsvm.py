"""LIBSVM text: a label, then index:value pairs with rising indices.

scikit-learn parses it. Its errors name no line, so lines that it refuses are looked at again.
"""

import dataclasses
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from marginlab.kernels.arrays import Array

from ..dataset import Dataset, as_targets
from .source import Request, lines

MAX_INDEX = 2**26  # the widest set in LIBSVM's collection has 55 million features
BATCH = 2**16  # fields that are parsed at once


def read(request: Request) -> Dataset:
    """The files share one width, and count from 0 only if one of them uses index 0."""
    files = [_parse(path, request.labelled) for path in request.paths]
    least = min(int(X.indices.min(initial=1)) for X, _ in files)
    first = request.layout.get("first_index", least)
    if least < first:
        raise ValueError(f"{request.paths[0]} uses index 0, but the training file counted from 1")
    width = max(int(X.indices.max(initial=first)) for X, _ in files) + 1 - first
    if least > first and width - 1 == request.layout.get("features"):
        raise ValueError(
            f"{request.paths[0]} seems to count from 1, but the training file counted from 0: it "
            f"has no index 0, and its last is {width - 1}. Lower its indices by 1 or, if it does "
            "count from 0, add 0:0 to one line"
        )
    parts: list[Any] = []
    for X, labels in files:
        indices, starts = (X.indices - first).astype(np.int32), X.indptr.astype(np.int32)
        X = sparse.csr_array((X.data, indices, starts), shape=(len(labels), width))
        X.eliminate_zeros()
        parts += [X, as_targets(labels)]
    data = Dataset(*parts, layout={"format": "libsvm", "first_index": first})
    return _with_columns(data, request.layout["serials"]) if "serials" in request.layout else data


def as_kernel_matrix(data: Dataset) -> Dataset:
    """The data for a precomputed kernel, if it is in LIBSVM's layout for one.

    There a training row starts with 0:i, which says that feature i of every row is its kernel value
    with this one.
    """
    rows = data.X.shape[0]
    if data.layout != {"format": "libsvm", "first_index": 0} or data.X.shape[1] <= rows:
        return data
    serials = data.X[:, [0]].toarray()[:, 0]
    if len(np.unique(serials)) < rows or not np.isin(serials, range(1, data.X.shape[1])).all():
        raise ValueError(
            f"{data.name} is not a kernel matrix: it is not square, and its rows do not start with "
            "their own serial numbers, as 0:1, 0:2, ..."
        )
    return _with_columns(data, serials.astype(int).tolist())


def _with_columns(data: Dataset, serials: list[int]) -> Dataset:
    def columns(X: Any) -> Array:
        padded = sparse.csr_array(X, copy=True)
        padded.resize(X.shape[0], max(X.shape[1], max(serials) + 1))
        return padded[:, serials].toarray()

    X_test = None if data.X_test is None else columns(data.X_test)
    layout = data.layout | {"serials": serials}
    return dataclasses.replace(data, X=columns(data.X), X_test=X_test, layout=layout)


def _rows(path: Path, labelled: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and fields. A row to predict on may lack its label."""
    for number, line in enumerate(lines(path), 1):
        # LIBSVM's manual writes 0:? for the serial number that a test row does not have.
        if fields := line.partition("#")[0].replace(" 0:? ", " 0:0 ", 1).split():
            yield number, fields if labelled or ":" not in fields[0] else ["0", *fields]


def _batch(rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    size = 0
    while size < BATCH and (row := next(rows, None)):
        size += len(row[1])
        yield row


def _parse(path: Path, labelled: bool) -> tuple[Any, Array]:
    rows, batches = _rows(path, labelled), []
    while batch := dict(_batch(rows)):
        try:
            batches.append(_load("\n".join(map(" ".join, batch.values()))))
        except (ValueError, OverflowError) as error:
            for number, fields in batch.items():
                if fault := _fault(fields):
                    raise ValueError(f"{path}:{number}: {fault}") from None
            raise ValueError(f"{path}, lines {min(batch)} to {max(batch)}: {error}") from None
    if not batches:
        raise ValueError(f"{path} has no rows")
    matrices, labels = zip(*batches)
    return sparse.vstack(matrices, format="csr"), np.concatenate(labels)


def _load(text: str) -> tuple[Any, Array]:
    from sklearn.datasets import load_svmlight_file

    file = io.BytesIO(text.replace("_", "?").encode())  # Python would read 1_0 as 10
    X, labels = load_svmlight_file(file, n_features=MAX_INDEX + 1, zero_based=True)
    if not (np.isfinite(X.data).all() and np.isfinite(labels).all()):
        raise ValueError("NaN and infinity are not allowed")
    return X, labels


def _fault(fields: list[str]) -> str | None:
    """What is wrong with a row, if anything is."""
    if re.fullmatch(r"\d+(,\d+)+", fields[0]):
        return (
            f"{fields[0][:40]!r} looks like several labels, and a row may have only one label; "
            "if it is a number, write its decimals with a point"
        )
    last, fault = -1, _not_a_number(fields[0], "the label")
    for key, colon, value in (field.partition(":") for field in fields[1:]):
        if fault or key == "qid":
            continue
        if not (colon and key.isdecimal()):
            return f"expected index:value, found {(key + colon + value)[:40]!r}"
        if (index := int(key[:20])) <= last:
            return f"index {index} follows {last}; indices must rise"
        if index > MAX_INDEX:
            return f"index {key[:20]} is past the limit of {MAX_INDEX:,}"
        last, fault = index, _not_a_number(value, "the value")
    return fault


def _not_a_number(text: str, what: str) -> str | None:
    try:
        finite = math.isfinite(float(text.replace("_", "?")))
    except ValueError:
        hint = "write decimals with a point" if "," in text else "a line is `label index:value ...`"
        return f"{what} {text[:40]!r} is not a number; {hint}"
    return None if finite else f"{what} is {text[:40]}; NaN and infinity are not allowed"
