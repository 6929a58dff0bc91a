"""The rows under a delimited file's header, read strictly and as text."""

import csv
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from marginlab.kernels.arrays import Array

from .cells import Cells, Words
from .source import lines


@dataclass(frozen=True)
class Head:
    """A file down to its header, which ends on `line`. A column with no name is left out."""

    path: Path
    separator: str
    line: int
    names: list[str]

    @property
    def used(self) -> int:
        """The width, without a spreadsheet's trailing separators."""
        return next(k for k in range(len(self.names), 0, -1) if self.names[k - 1])

    def body(self) -> Iterator[tuple[int, list[str]]]:
        rows = records(self.path, lines(self.path), self.separator)
        return ((number, row) for number, row in rows if number > self.line)

    def cells(
        self, found: Iterable[Words | int], numbers: Array, decimal: str | None = None
    ) -> Cells:
        columns = {name: column for name, column in zip(self.names, found) if name}
        return Cells(
            self.path,
            columns,
            numbers,
            lambda: [line for line, _ in self.body()],
            self.separator,
            decimal,
        )


def records(path: Path, text: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, stripped, after the number of its last line."""
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(row := list(map(str.strip, row))):
                yield reader.line_num, row
    except csv.Error as error:
        raise ValueError(f"{path}: {error}; look for a quotation mark that is not closed") from None


def as_text(head: Head) -> Cells:
    """A row at a time, so that a word is held only once however often it occurs."""
    used = head.used
    names, codes = head.names[:used], array("i")
    seen: list[dict[str, int]] = [{} for _ in names]
    for number, row in head.body():
        if len(row) < used or any(row[used:]):
            raise ValueError(
                f"{head.path}:{number}: {len(row)} values, but the header has {used} columns"
            )
        if row[:used] == names:
            raise ValueError(f"{head.path}:{number}: the header appears again; remove that line")
        codes.extend([words.setdefault(cell, len(words)) for cell, words in zip(row, seen)])
    if not codes:
        raise ValueError(f"{head.path} has no rows")
    by_column = np.asarray(codes).reshape(-1, used).T
    columns = map(Words, by_column, map(list, seen))
    return head.cells(columns, np.empty((by_column.shape[1], 0)))
