"""The rows under a delimited file's header: quickly by pandas, or strictly by the csv module."""

import csv
import dataclasses
import warnings
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marginlab.kernels.arrays import Array

from .cells import Cells, Words
from .source import lines, opened

# Before 3.1 pandas' own conversion could be wrong in the last digit.
_RECENT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
EXACT: dict[str, Any] = {} if _RECENT else {"float_precision": "round_trip"}


class NotPlain(Exception):
    """Further down, the file is not as its first rows promised."""


@dataclass(frozen=True)
class Head:
    """A file down to its header, which ends on `line`. A column with no name is left out.

    The `plain` columns are expected to hold only `missing` words, and numbers with this `decimal`
    mark and no other.
    """

    path: Path
    separator: str
    line: int
    names: list[str]
    plain: Sequence[int] = ()
    decimal: str = "."
    missing: tuple[str, ...] = ()

    @property
    def used(self) -> int:
        """The width, without a spreadsheet's trailing separators."""
        return next(k for k in range(len(self.names), 0, -1) if self.names[k - 1])

    @property
    def numeric(self) -> list[int]:
        return [k for k in self.plain if self.names[k]]

    @property
    def textual(self) -> list[int]:
        plain = set(self.plain)
        return [k for k, name in enumerate(self.names) if name and k not in plain]

    def body(self) -> Iterator[tuple[int, list[str]]]:
        rows = records(self.path, lines(self.path), self.separator)
        return ((number, row) for number, row in rows if number > self.line)

    def cells(self, numbers: Array, text: Iterable[Words]) -> Cells:
        found: dict[int, Words | int] = {k: place for place, k in enumerate(self.numeric)}
        found |= zip(self.textual, text)
        columns = {name: found[k] for k, name in enumerate(self.names) if name}
        if np.isinf(numbers).any():
            raise NotPlain
        head = dataclasses.replace(self, names=[], plain=())
        return Cells(
            self.path, columns, numbers, lambda: [line for line, _ in head.body()], self.separator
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


def by_csv(head: Head) -> Cells:
    """A row at a time, so that only the text columns are ever held as text."""
    numeric, textual, used = head.numeric, head.textual, head.used
    names, count = head.names[:used], 0
    values, codes = array("d"), array("i")
    seen: list[dict[str, int]] = [{} for _ in textual]
    for number, row in head.body():
        count += 1
        if len(row) < used or any(row[used:]):
            raise ValueError(
                f"{head.path}:{number}: {len(row)} values, but the header has {used} columns"
            )
        if row[:used] == names:
            raise ValueError(f"{head.path}:{number}: the header appears again; remove that line")
        if numeric:
            values.extend(_floats([row[k] for k in numeric], head))
        codes.extend([words.setdefault(row[k], len(words)) for k, words in zip(textual, seen)])
    if not count:
        raise ValueError(f"{head.path} has no rows")
    by_column = np.asarray(codes).reshape(count, len(textual)).T
    text = map(Words, by_column, map(list, seen))
    return head.cells(np.asarray(values).reshape(count, len(numeric)), text)


def _floats(cells: list[str], head: Head) -> list[float]:
    missing = set(head.missing)
    cells = ["nan" if cell in missing else cell for cell in cells]
    joined = "".join(cells)
    if "_" in joined or (head.decimal == "," and "." in joined):  # float() takes 1_0 for 10
        raise NotPlain
    if head.decimal == ",":
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        return list(map(float, cells))
    except ValueError:
        raise NotPlain from None


def by_pandas(head: Head) -> Cells:
    """pandas pads a short row and may cut a long one, so the separators are counted too."""
    width, plain, separators = len(head.names), set(head.plain), _separators_in_body(head)
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                head.path,
                sep=head.separator,
                decimal=head.decimal,
                skiprows=head.line,
                header=None,
                skipinitialspace=True,
                dtype={k: float if k in plain else object for k in range(width)},
                na_values=dict.fromkeys(head.plain, head.missing),
                keep_default_na=False,
                **EXACT,
            )
    except (ValueError, pd.errors.ParserWarning):
        raise NotPlain from None
    if width == 1 or frame.shape[1] != width or separators != len(frame) * (width - 1):
        raise NotPlain
    numbers, text = frame[head.numeric].to_numpy(), [frame[k].factorize() for k in head.textual]
    empty_rows = np.isnan(numbers[np.isnan(numbers[:, :1]).all(axis=1)]).all(axis=1).any()
    beyond = frame.iloc[:, head.used :].notna().any(axis=None)
    if empty_rows or beyond or any(codes.min() < 0 for codes, _ in text):
        raise NotPlain
    words = (Words(codes, [word.strip() for word in words]) for codes, words in text)
    return head.cells(numbers if numbers.flags.writeable else numbers.copy("K"), words)


def _separators_in_body(head: Head) -> int:
    count = -sum(line.count(head.separator) for line in islice(lines(head.path), head.line))
    with opened(head.path, "rb") as file:
        while block := file.read(2**18):
            count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(head.separator)))
    return count
