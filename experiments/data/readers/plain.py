"""The quick way through a table of plain numbers: blocks of rows, on all threads.

Given a whole file, pandas takes up to ten times the array's memory and much time for each column,
and it pads short rows. So it is given a block's cells as one long column.
"""

import contextlib
import csv
import io
import itertools
import re
from array import array
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.threads import thread_count

from .cells import Cells, Words
from .numbers import PLAIN
from .rows import Head
from .source import MAX_LINE, opened

BLOCK_BYTES = 2**18, 2**22  # at least and at most; otherwise a small share of the file
VERY_WIDE = 5000  # columns, from which a few rows in hand would be much of the table
LONGEST_WORD, NEWLINE = 100, ord("\n")
# Before 3.1 pandas' own conversion could be wrong in the last digit.
_RECENT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
EXACT: dict[str, Any] = {} if _RECENT else {"float_precision": "round_trip"}

Block = tuple[Array, list[tuple[Array, Any]]]  # numbers, and each text column's codes and words


class EmptyRow(ValueError):
    """A block may have an empty row."""


@dataclass(frozen=True)
class Plain:
    """The first rows promise that `columns` hold only numbers and `missing` words."""

    head: Head
    columns: list[int]
    decimal: str
    missing: tuple[str, ...]
    shown: bool  # that this is the decimal mark

    @cached_property
    def text(self) -> list[int]:
        return np.setdiff1d(range(len(self.head.names)), self.columns).tolist()

    def read(self) -> Cells | None:
        """None if anything is amiss, which the strict way will then read or explain."""
        values, codes = array("d"), [array("i") for _ in self.text]
        seen: list[dict[str, int]] = [{} for _ in self.text]
        try:
            for numbers, text in filter(None, self._blocks()):
                values.frombytes(numbers.data.cast("B"))
                for so_far, known, (found, words) in zip(codes, seen, text):
                    own = [known.setdefault(word, len(known)) for word in words]
                    so_far.frombytes(np.array(own, np.intc)[found].tobytes())
        except ValueError:
            return None
        words = {k: Words(np.asarray(c), list(s)) for k, c, s in zip(self.text, codes, seen)}
        places = itertools.count()
        columns = (words.get(k) or next(places) for k in range(len(self.head.names)))
        X = np.asarray(values).reshape(-1, len(self.columns))
        if not (len(X) and self._ends_are_empty(X)):
            return None
        return self.head.cells(columns, X, self.decimal if self.shown else None)

    def _ends_are_empty(self, X: Array) -> bool:
        beyond = range(self.head.used, len(self.head.names))
        return set(beyond) <= set(self.columns[-len(beyond) :]) and bool(
            np.isnan(X[:, X.shape[1] - len(beyond) :]).all()
        )

    def _blocks(self) -> Iterator[Block | None]:
        """In order. This thread reads ahead and joins the results while the others parse."""
        threads = thread_count() if len(self.head.names) < VERY_WIDE else 1
        size = int(np.clip(self.head.path.stat().st_size / (16 * max(threads, 2)), *BLOCK_BYTES))
        with opened(self.head.path, "rb") as file, ThreadPoolExecutor(threads) as pool:
            if any(
                b"\r" in _rest_of_line(file).removesuffix(b"\r\n") for _ in range(self.head.line)
            ):
                raise ValueError("lines end in a carriage return alone")
            blocks = iter(lambda: file.read(size) + _rest_of_line(file, MAX_LINE - size), b"")
            if threads == 1:
                yield from map(self._block, blocks)
            waiting: deque[Future[Block | None]] = deque()
            for data in blocks:
                waiting.append(pool.submit(self._block, data))
                if len(waiting) > threads + 1:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def _block(self, data: bytes) -> Block | None:
        data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
        data += b"" if data.endswith(b"\n") else b"\n"
        with contextlib.suppress(EmptyRow):
            return self._rows(data)
        empty = rb"(?m)^[ %b]*\n" % re.escape(self.head.separator.encode())
        return self._rows(data) if (data := re.sub(empty, b"", data)) else None

    def _rows(self, data: bytes) -> Block:
        # Each cell gets a line, after a first one that shows pandas that there is one column.
        text = np.frombuffer(bytearray(b"0\n") + data, np.uint8)
        body, width = text[2:], len(self.head.names)
        rows = np.count_nonzero(marks := body == NEWLINE)
        marks |= body == ord(self.head.separator)
        ends = np.flatnonzero(marks)
        if len(ends) != rows * width or (body[ends[width - 1 :: width]] != NEWLINE).any():
            raise EmptyRow("or one with too few cells, too many, or a separator in quotes")
        if (np.diff(ends[width - 1 :: width], prepend=-1) == width).any():
            raise EmptyRow("of separators alone")
        body[ends] = NEWLINE
        starts = np.r_[0, ends[width - 1 : -1 : width] + 1]
        words = [
            _take_words(body, ends[k - 1 :: width] + 1 if k else starts, ends[k::width])
            for k in self.text
        ]
        # Each word costs pandas time. Those that are numbers are looked for later, by value.
        initials = {w[:1] for w in self.missing if not PLAIN["."].fullmatch(w)}
        seen = {initial for initial in initials if initial.encode() in data}
        column = pd.read_csv(
            io.BytesIO(text.data),
            sep=self.head.separator,
            decimal=self.decimal,
            header=None,
            dtype=float,
            na_values=[word for word in self.missing if word[:1] in seen],
            keep_default_na=False,
            skipinitialspace=b" " in data,
            skip_blank_lines=False,
            low_memory=False,
            **EXACT,
        )
        numbers = column.to_numpy()[1:].reshape(rows, width).take(self.columns, axis=1)
        if np.isinf(numbers).any():
            raise ValueError("a number is infinite")
        return numbers, words


def _rest_of_line(file: BinaryIO, most: int = MAX_LINE) -> bytes:
    if len(line := file.readline(most)) == most:
        raise ValueError("a line may be past the limit")
    return line


def _take_words(body: Array, starts: Array, ends: Array) -> tuple[Array, list[str]]:
    """A text column's codes and words. Zeros take its place, so that pandas sees only numbers."""
    if (longest := int((ends - starts).max())) > LONGEST_WORD:
        raise ValueError("a cell is too long to pad the others to")
    cells = np.zeros((len(starts), max(longest, 8)), np.uint8)
    for offset in range(longest):
        inside = np.flatnonzero(starts + offset < ends)
        cells[inside, offset], body[starts[inside] + offset] = (
            body[starts[inside] + offset],
            ord("0"),
        )
    padded = cells.view(f"S{cells.shape[1]}")[:, 0]
    codes, words = pd.factorize(padded.astype(object) if longest > 8 else padded.view(np.uint64))
    words = words if longest > 8 else words.view("S8")
    return codes, [_unquoted(word.decode()).strip() for word in words]


def _unquoted(cell: str) -> str:
    if '"' not in cell:
        return cell
    if cell.count('"') % 2:
        raise ValueError("a quotation mark is not closed")
    return "".join(next(csv.reader([cell], delimiter="\0", skipinitialspace=True)))
