"""LIBSVM text: a label, then index:value pairs with rising indices."""

import math
from array import array
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..dataset import Dataset, as_targets
from .source import Request, lines

MAX_INDEX = 2**26  # the widest set in LIBSVM's collection has 55 million features


def read(request: Request) -> Dataset:
    """The files share one width, and count from 0 only if one of them uses index 0."""
    files = [_parse(path, labelled=not request.layout) for path in request.paths]
    least = min(int(indices.min(initial=1)) for _, _, indices, _ in files)
    first = request.layout.get("first_index", least)
    if least < first:
        raise ValueError(f"{request.paths[0]} uses index 0, but the training file counted from 1")
    width = max(int(indices.max(initial=first)) for _, _, indices, _ in files) + 1 - first
    parts: list[Any] = []
    for labels, values, indices, starts in files:
        X = sparse.csr_array((values, indices - first, starts), shape=(len(labels), width))
        X.eliminate_zeros()
        parts += [X, as_targets(labels)]
    return Dataset(*parts, layout={"format": "libsvm", "first_index": first})


def _parse(path: Path, labelled: bool) -> tuple[Any, ...]:
    labels, values, indices, starts = array("d"), array("d"), array("i"), array("i", [0])
    for number, line in enumerate(lines(path), 1):
        if not (fields := line.partition("#")[0].split()):
            continue
        try:
            unlabelled = ":" in fields[0] and not labelled
            labels.append(0.0 if unlabelled else _number(fields.pop(0), "the label"))
            last = -1
            for field in fields:
                key, colon, value = field.partition(":")
                if key == "qid":
                    continue
                if not (colon and key.isdecimal()):
                    raise ValueError(f"expected index:value, found {field[:40]!r}")
                if (index := int(key[:20])) <= last:
                    raise ValueError(f"index {index} follows {last}; indices must rise")
                if index > MAX_INDEX:
                    raise ValueError(f"index {key[:20]} is past the limit of {MAX_INDEX:,}")
                values.append(_number(value, "the value"))
                indices.append(last := index)
        except ValueError as error:
            raise ValueError(f"{path}:{number}: {error}") from None
        starts.append(len(values))
    if not labels:
        raise ValueError(f"{path} has no rows")
    return tuple(map(np.array, (labels, values, indices, starts)))


def _number(text: str, what: str) -> float:
    try:
        value = float(text.replace("_", "?"))
    except ValueError:
        hint = "write decimals with a point" if "," in text else "a line is `label index:value ...`"
        raise ValueError(f"{what} {text[:40]!r} is not a number; {hint}") from None
    if not math.isfinite(value):
        raise ValueError(f"{what} is {text}; NaN and infinity are not allowed")
    return value
