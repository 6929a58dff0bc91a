"""A table's cells as its file has them, before it is decided what each column means."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.registry import unknown
from marginlab.solvers.estimators.spelling import match_names


class BadWord(ValueError):
    """A cell that cannot be read. Whoever knows its file and column says where it is."""

    def __init__(self, word: str | None, problem: str) -> None:
        self.word, self.problem = word, problem


@dataclass(frozen=True)
class Words:
    """A column of text, in which row i holds `words[codes[i]]`. None is a missing value."""

    codes: Array
    words: Sequence[Any]

    @classmethod
    def of(cls, cells: Iterable[str | None]) -> Self:
        seen: dict[str | None, int] = {}
        return cls(np.array([seen.setdefault(cell, len(seen)) for cell in cells], int), [*seen])

    def cells(self) -> Array:
        return np.array(self.words, object)[self.codes]


@dataclass(frozen=True)
class Cells:
    """What a CSV, ARFF or Parquet file, a workbook and a DataFrame all become.

    Attributes:
        columns: By name, a column's text or its place in `numbers`, which has NaN for a gap.
        lines: Finds the line number of each row, which only an error needs.
        declared: The kind of each column, where the format says. Its words are then exact.
        target: The target column, where the format says.
        numbered: The file has no header, so the names are numbers.
    """

    source: Any
    columns: dict[str, Words | int]
    numbers: Any
    lines: Callable[[], Sequence[int]]
    separator: str = ","
    declared: dict[str, str] = field(default_factory=dict)
    target: str | None = None
    numbered: bool = False
    weights: Array | None = None

    def find(self, name: Any) -> str:
        """Return the file's own spelling of a column's name."""
        if (found := match_names([str(name).strip()], [*self.columns])[0]) is None:
            cause = unknown("column", str(name), [*self.columns][:30])
            raise ValueError(f"{self.source}: {self.about_header}{cause}")
        return found

    @property
    def about_header(self) -> str:
        text = "the file has no header (or else say --header), so its columns are numbered; "
        return text if self.numbered else ""

    def fault(self, name: str, bad: BadWord, row: int | None = None) -> ValueError:
        """Return an error for this row of a column, or else for the first that has the word."""
        if row is None and isinstance(column := self.columns[name], Words):
            row = int(np.argmax(column.cells() == bad.word))
        cell = f"{bad.word[:40]!r} in" if bad.word else "a cell of"
        line = self.lines()[row or 0]
        return ValueError(f"{self.source}:{line}: {cell} column {name!r} {bad.problem}")


def by_name(source: Any, names: list[str], columns: Iterable[Words | int]) -> dict[str, Any]:
    """A column with no name, such as an index or R's row names, is left out."""
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"{source}: two columns are named {twice[0]!r}; rename one")
    return {name: column for name, column in zip(names, columns) if name}
