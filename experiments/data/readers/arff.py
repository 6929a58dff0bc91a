"""Weka's ARFF: declared columns above comma-separated rows. The last column is the target.

SciPy's reader gives no line numbers, takes only ASCII and ignores extra values, so the rows go the
same way as a CSV file's.
"""

import csv
import dataclasses
import re
from pathlib import Path

import numpy as np

from ..dataset import Dataset
from .cells import Cells, dataset
from .source import Request, lines

ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\S.*)""", re.IGNORECASE
)
NUMERIC = ("numeric", "real", "integer")
MOST_NUMERIC_CLASSES = 10  # a numeric target with more distinct values is a quantity


def read(request: Request) -> Dataset:
    tables, declarations = zip(*map(_parse, request.paths))
    target = request.target or list(declarations[0])[-1]
    data = dataset(list(tables), dataclasses.replace(request, target=target), declarations[0])
    if (
        data.y is not None
        and data.y.dtype.kind == "i"
        and len(np.unique(data.y)) > MOST_NUMERIC_CLASSES
    ):
        return dataclasses.replace(data, problem="regression")
    return data


def _parse(path: Path) -> tuple[Cells, dict[str, bool]]:
    numeric: dict[str, bool] = {}
    rows, in_data = {}, False
    for number, line in enumerate(map(str.strip, lines(path)), 1):
        if not line or line.startswith("%") or line.lower().startswith("@relation"):
            continue
        if in_data and line.startswith("{"):
            raise ValueError(f"{path}:{number}: sparse ARFF is not read; save it as LIBSVM text")
        if in_data:
            quote = min("'\"", key=lambda mark: (line + mark).index(mark))
            cells = csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True)
            rows[number] = [cell.strip() for cell in next(cells)]
        elif match := ATTRIBUTE.match(line):
            numeric[match[1] or match[2] or match[3]] = match[4].lower().startswith(NUMERIC)
        elif not (in_data := line.lower().startswith("@data") and bool(numeric)):
            raise ValueError(f"{path}:{number}: expected @attribute or @data, found {line[:40]!r}")
    return Cells.of(path, list(numeric), rows, ","), numeric
