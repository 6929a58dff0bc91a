"""CSV and its kin. The first rows show the dialect, and pandas then splits the file into cells."""

import contextlib
import csv
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marginlab.kernels.arrays import Array
from marginlab.solvers.estimators.spelling import folded

from . import numbers
from .cells import Cells, Words, by_name
from .columns import Missing, kind_of
from .header import Row, find_header, numbered, usual_width
from .roles import USUAL_TARGETS
from .source import Request, first_lines, lines, opened, pieces

SEPARATORS = ("\t", ";", "|", ",", " ")  # on a tie the first wins: a comma may be a decimal mark
ALIGNED = re.compile(r"\d {2,}[-+.]?\d|,\d+ +-?\d+,\d")  # numbers with only spaces between them
BLOCK_CELLS, BLOCK_COLUMNS = (2**15, 2**19), 1000
# Before 3.1 pandas' own conversion could be wrong in the last digit.
_RECENT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
EXACT: dict[str, Any] = {} if _RECENT else {"float_precision": "round_trip"}
Coder = dict[str, int]


def parse(path: Path, request: Request) -> Cells:
    sample = first_lines(path)
    separator = max(SEPARATORS, key=partial(_fit, sample=sample, request=request))
    ends, rows = zip((0, [""]), *_records(path, sample, separator))
    start, header = find_header(path, [*rows[1:]], request)
    body, room = rows[start + 1 :], max(map(len, rows[start + (not header) :]))
    names = header or numbered(usual_width(body)[0] - (not any(r[-1] for r in body)), request)
    decimal, plain = _plain_columns(names, body, separator, request)
    missing = Missing.of(request)
    file = Delimited(path, separator, ends[start], names, max(room, len(names)), decimal, missing)
    del sample, rows, body
    columns, X = file.split(plain) or file.split([]) or ([], None)
    named = by_name(path, names, columns)
    return Cells(path, named, X, lambda: file.line_numbers, separator, numbered=not header)


def _records(path: Path, text: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Yield each row that is not empty, after the number of its last line.

    This shows the dialect and finds a faulty row, as pandas pads short rows and names no line.
    """
    if separator == " ":
        text = (line.replace("\t", " ").strip() + "\n" for line in text)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(row := [*map(str.strip, row)]):
                yield reader.line_num, row
    except csv.Error as error:
        raise ValueError(f"{path}: {error}; look for a quotation mark that is not closed") from None


def _fit(separator: str, sample: list[str], request: Request) -> float:
    """Count the rows that a separator splits into the usual number of cells."""
    with contextlib.suppress(ValueError):  # it leaves a whole line as one enormous cell
        width, agreeing = usual_width([row for _, row in _records(Path(), sample, separator)])
        if width > 1 and separator != " ":
            return agreeing + 1
        # Cells and titles have spaces too, so spaces must fit clearly better.
        if width > 1 and 2 * sum(bool(ALIGNED.search(line)) for line in sample) > len(sample):
            return agreeing + 1.5
        if width > 1 and [*map(folded, request.layout.get("columns", ()))] != [
            folded(sample[0].strip())
        ]:
            return agreeing - 0.5
    return 0


def _plain_columns(
    names: Row, rows: Iterable[Row], separator: str, request: Request
) -> tuple[str, list[int]]:
    """Return the decimal mark, and the columns that pandas may read as numbers at once.

    There are none if some numbers need more care, since those may need the others as evidence.
    """
    missing, layout = Missing.of(request), request.layout
    others = (*layout.get("dates", ()), *layout.get("times", ()), *request.drop)
    kept = request.text_columns() | {*map(folded, others)}
    targets = {folded(request.target)} if request.target else USUAL_TARGETS
    columns = {
        k: [cell for cell in cells if cell not in missing.words]
        for k, (name, cells) in enumerate(zip(map(folded, names), zip(*rows)))
        if name not in kept and not (name in targets and any(map(numbers.CODE.fullmatch, cells)))
    }
    each = (numbers.both_ways(c) for cells in columns.values() for c in cells if not c.isdigit())
    shown = next((numbers.MARKS[u.argmin()] for u in map(np.isnan, each) if u.sum() == 1), None)
    thousands = layout.get("conventions", {}).get("decimal") == 1  # 1.234, in training
    decimal = shown or ("," if separator == ";" or thousands else ".")
    plain = [k for k, cells in columns.items() if all(map(numbers.PLAIN[decimal].fullmatch, cells))]
    rest = (Words.of(columns[k]) for k in columns.keys() - {*plain})
    if decimal == separator or any(kind_of(other, missing) == "number" for other in rest):
        return ".", []
    return decimal, plain


@dataclass(frozen=True)
class Delimited:
    """The rows after `skipped` lines. With trailing separators, they have up to `room` cells."""

    path: Path
    separator: str
    skipped: int
    names: Row
    room: int
    decimal: str
    missing: Missing

    def split(self, plain: list[int]) -> tuple[list[Words | int], Array] | None:
        """Return each column's words or its place in a table of numbers, and that table.

        Return None if one of the `plain` columns has more than numbers further down.
        """
        marks = np.concatenate([*map(self._separators_by_line, pieces(self.path))])[self.skipped :]
        marks = marks[marks >= 0]
        regular = len(marks) and (marks == self.room - 1).all()
        rows = len(marks) if regular else len(self.line_numbers)
        table = np.empty((len(marks), self.room))
        text = np.setdiff1d(range(self.room), plain).tolist()
        coders: dict[int, Coder] = {k: defaultdict(count(1).__next__, {"": 0}) for k in text}
        try:
            for place, block in self._blocks(coders, table.size):
                if block.dtype.kind not in "fi" or np.isinf(block).any():
                    return None
                table[place] = block
        except pd.errors.ParserError:
            line = self.line_numbers[-1]
            raise ValueError(f"{self.path}:{line}: a quotation mark is not closed") from None
        table = table[: place[0].stop]
        found = {k: Words(table[:, k].astype(np.intc), [*map(str.strip, coders[k])]) for k in text}
        filled = ~np.isnan(table)
        for k, column in found.items():
            filled[:, k] = np.array(column.words, bool)[column.codes]
        if not (kept := filled.any(axis=1)).all():
            table, found = table[kept], {k: Words(c.codes[kept], c.words) for k, c in found.items()}
        odd = len(table) != rows or any(self._is_odd(*each) for each in found.items())
        if odd and len(self.line_numbers) != len(table) and plain:  # a row of NA is not empty
            return None
        return [found.get(k, k) for k in range(len(self.names))], table

    def _separators_by_line(self, text: str) -> Array:
        """Count each line's separators. An empty line has −1."""
        codes = np.frombuffer(text.removesuffix("\n").encode() + b"\n", np.uint8)
        ends, marks = (np.flatnonzero(codes == ord(mark)) for mark in ("\n", self.separator))
        counts = np.diff(marks.searchsorted(ends), prepend=0).astype(np.intc)
        return np.asarray(counts - (np.diff(ends, prepend=-1) == 1))

    def _is_odd(self, k: int, column: Words) -> bool:
        """Could this column hide a cell too many, a short row, or the header again?"""
        if k >= len(self.names):
            return any(column.words)
        return any(word == self.names[k] != "" or self.separator in word for word in column.words)

    def _blocks(self, coders: dict[int, Coder], cells: int) -> Iterator[tuple[Any, Array]]:
        """Yield each block of the table after its place. Text becomes the codes of its words.

        pandas takes 35 bytes a cell and 2.5 kB a column, so it gets some of each at a time.
        """
        width = max(BLOCK_COLUMNS, cells // 1000)
        for first in range(0, self.room, width):
            columns, row = range(first, min(first + width, self.room)), 0
            with opened(self.path, "rt") as file:
                for _ in range(self.skipped):
                    file.readline()
                frames = pd.read_csv(
                    file,
                    sep=r"\s+" if self.separator == " " else self.separator,
                    names=range(self.room),
                    usecols=columns if width < self.room else None,
                    index_col=False,
                    decimal=self.decimal,
                    converters={k: coders[k].__getitem__ for k in columns if k in coders},
                    na_values=[word for word in self.missing.words if not re.search(r"\d", word)],
                    keep_default_na=False,
                    skipinitialspace=True,
                    chunksize=int(np.clip(cells / 6, *BLOCK_CELLS)) // self.room + 1,
                    low_memory=False,
                    **EXACT,
                )
                for block in (frame.to_numpy() for frame in frames):
                    yield np.s_[row : (row := row + len(block)), first : columns.stop], block

    @cached_property
    def line_numbers(self) -> Sequence[int]:
        """Each row's line number. Finding them raises an error for a row that does not fit."""
        width, found = len(self.names), array("q")
        for line, row in _records(self.path, lines(self.path), self.separator):
            if line > self.skipped:
                if not width <= len(row) <= self.room or any(row[width:]):
                    counts = f"{len(row)} values, but the table has {width} columns"
                    raise ValueError(f"{self.path}:{line}: {counts}")
                if self.skipped and row[:width] == self.names:
                    raise ValueError(f"{self.path}:{line}: the header appears again; remove it")
                found.append(line)
        if not found:
            raise ValueError(f"{self.path} has no rows")
        return found
