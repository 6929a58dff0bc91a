"""Tables that pandas hands over with their types: a DataFrame, a Parquet file and a workbook."""

import contextlib
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marginlab.solvers.estimators.spelling import folded, tidy
from marginlab.solvers.linalg.guards import require_memory

from .cells import Cells, Words, by_name
from .header import find_header, numbered
from .source import SAMPLE_LINES, Request


def parse_frame(frame: Any, request: Request, source: Any = "the DataFrame") -> Cells:
    """Columns of finite numbers stay numbers. Any other is read from its text, as in a CSV file."""
    frame = frame.reset_index(level=[n for n in frame.index.names if n and n not in frame.columns])
    if not len(frame):
        raise ValueError(f"{source} has no rows")
    names, kept = [tidy(name).strip() for name in frame], request.text_columns()
    kept |= {*map(folded, (*request.layout.get("dates", ()), *request.layout.get("times", ())))}
    columns: list[Words | int] = []
    numbers: list[Any] = []
    for name, (_, column) in zip(names, frame.infer_objects().items()):
        column = column / pd.Timedelta(days=1) if column.dtype.kind == "m" else column
        if column.dtype.kind in "fiu" and folded(name) not in kept and not np.isinf(column).any():
            columns.append(len(numbers))
            numbers.append(column.to_numpy(float, na_value=np.nan))
        else:
            columns.append(Words.of(map(_text, column.astype(object).where(column.notna(), ""))))
    X = np.reshape(numbers, (len(numbers), len(frame))).T
    lines = range(1, len(frame) + 1)
    return Cells(source, by_name(source, names, columns), X, lambda: lines)


def parse_parquet(path: Path, request: Request) -> Cells:
    with _reading(path, "Parquet"):
        import pyarrow.parquet

        shape = pyarrow.parquet.read_metadata(path)
    require_memory(3 * shape.num_rows * shape.num_columns, f"reading {path}", "use fewer rows")
    with _reading(path, "Parquet"):
        frame = pd.read_parquet(path)
    return parse_frame(frame, request, path)


def parse_workbook(path: Path, request: Request) -> Cells:
    with _reading(path, "a workbook"), zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    require_memory(unpacked / 2, f"reading {path}", "save it as CSV")
    with _reading(path, "a workbook"):
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    sheet = _sheet(path, sheets, request)
    sheet = sheet.where(sheet != "").dropna(how="all").dropna(how="all", axis=1)
    rows = [[*map(_text, row)] for row in sheet[:SAMPLE_LINES].fillna("").to_numpy()]
    start, header = find_header(path, rows, request)
    body = sheet[start:] if header else sheet[start:].dropna(how="all", axis=1)
    names = header or numbered(body.shape[1], request)
    body = body.set_axis([*names, *[""] * (body.shape[1] - len(names))], axis=1)
    cells = parse_frame(body, request, path)
    return replace(cells, lines=(body.index + 1).tolist, numbered=not header)


def _sheet(path: Path, sheets: dict[str, Any], request: Request) -> Any:
    """Return the sheet that was asked for, or else the only one that holds a table."""
    filled = {name: sheet for name, sheet in sheets.items() if (sheet != "").any(axis=None)}
    names = [name for name, sheet in filled.items() if min(sheet.shape) > 1] or [*filled]
    if request.sheet is not None:
        names = [name for name in filled if folded(name) == folded(request.sheet)]
    if len(names) != 1:
        listed = f"choose one of {', '.join(map(repr, filled))} with --sheet or a study's `sheet`"
        raise ValueError(f"{path}: {listed}" if filled else f"{path} has no rows")
    return filled[names[0]]


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


@contextlib.contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise ValueError(
            f"{path} is {what}, which needs the `tables` extra: in marginlab's folder, run "
            '`pip install ".[tables]"`'
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # each library has many kinds for a damaged file
        raise ValueError(f"{path} is damaged, or is not {what} ({error})") from None
