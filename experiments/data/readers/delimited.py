"""CSV and TSV with a header, as spreadsheets save them."""

import csv
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd

from ..dataset import Dataset
from .cells import Cells, dataset
from .source import Request, lines

SEPARATORS = ("\t", ";", "|", ",")  # on a tie the first wins: a comma may be a decimal mark


def read(request: Request) -> Dataset:
    return dataset([_cells(path) for path in request.paths], request)


def _shape(path: Path, separator: str) -> tuple[bool, int, int]:
    """How well a separator fits the first rows: does it split them, how many agree, and on what."""
    rows = csv.reader(islice(lines(path), 100), delimiter=separator, skipinitialspace=True)
    widths = Counter(len(row) for row in rows if any(row))
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return width > 1, count, width


def _cells(path: Path) -> Cells:
    try:
        shapes = {separator: _shape(path, separator) for separator in SEPARATORS}
        separator = max(SEPARATORS, key=lambda separator: shapes[separator][:2])
        reader = csv.reader(lines(path), delimiter=separator, skipinitialspace=True)
        stripped = ([cell.strip() for cell in row] for row in reader)
        rows = {reader.line_num: row for row in stripped if any(row)}  # noqa: B035
    except csv.Error as error:
        raise ValueError(f"{path}: {error}; look for a quotation mark that is not closed") from None
    width = shapes[separator][2]
    for number in list(islice(rows, 20)):
        header = rows.pop(number)
        if sum(map(bool, header)) >= min(width, 2) and header[0] != "sep=":  # else it is a title
            break
    else:
        raise ValueError(f"{path} has no header row with the columns' names")
    if len(header) < width:
        raise ValueError(
            f"{path}:{number}: the header has {len(header)} columns, but most rows have {width}; "
            "if this line is a title, remove it, and if numbers have decimal commas, quote them"
        )
    if pd.to_numeric(pd.Series(header), errors="coerce").notna().all():
        raise ValueError(f"{path}:{number}: the first row must be a header with the columns' names")
    while not header[-1]:  # a spreadsheet's trailing separators
        header.pop()
    if repeated := next((line for line, row in rows.items() if row[: len(header)] == header), None):
        raise ValueError(f"{path}:{repeated}: the header appears again; remove that line")
    # A column with no name is a saved row index, or empty.
    names = [name or f"\0{k}" for k, name in enumerate(header)]
    cells = Cells.of(path, names, rows, separator)
    return Cells(cells.path, cells.frame[[name for name in header if name]], separator)
