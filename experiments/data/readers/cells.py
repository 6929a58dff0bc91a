"""A table's cells as its file has them, before it is decided what each column is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.registry import unknown
from marginlab.solvers.estimators.columns import folded

USUAL_TARGETS = {"target", "label", "class", "y"}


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
        codes = [seen.setdefault(cell, len(seen)) for cell in cells]
        return cls(np.array(codes, np.int32), list(seen))

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.words))

    def cells(self) -> Array:
        return np.array(self.words, object)[self.codes]

    def in_one_spelling(self, chosen: dict[str, str]) -> "Words":
        """`Yes` and `yes` are one category, and `a` and `A` are two.

        It is spelled as `chosen` has it, or else in its commonest way, which is added there.
        """
        words = [word and word.replace("\xa0", " ").replace("\u202f", " ") for word in self.words]
        short = {k: folded(word) for k, word in enumerate(words) if word and 1 < len(word) < 40}
        for k in sorted(short, key=lambda k: (-self.counts[k], words[k])):
            words[k] = chosen.setdefault(short[k], words[k])
        return Words(self.codes, words)


@dataclass(frozen=True)
class Cells:
    """The cells under a header.

    Attributes:
        columns: By name, a column's text, or its place in `numbers` if those were plain to read.
        numbers: Rows × columns, dense or sparse, with NaN for a missing value.
        lines: Finds the line number of each row, which only an error needs.
        decimal: The decimal mark, if the format or `numbers` showed it.
        declared: The kind of each column, where the format says. Its words are then exact.
    """

    path: Path
    columns: dict[str, Words | int]
    numbers: Any
    lines: Callable[[], Sequence[int]]
    separator: str = ","
    decimal: str | None = None
    declared: dict[str, str] = field(default_factory=dict)
    weights: Array | None = None

    @cached_property
    def _by_folded_name(self) -> dict[str, str]:
        return {folded(name): name for name in self.columns}

    def get(self, name: str) -> str | None:
        """The file's own spelling of a column's name."""
        return name if name in self.columns else self._by_folded_name.get(folded(name.strip()))

    def find(self, name: str) -> str:
        if (found := self.get(name)) is None:
            raise ValueError(f"{self.path}: {unknown('column', name, list(self.columns)[:30])}")
        return found

    def fault(self, name: str, bad: BadWord, row: int | None = None) -> ValueError:
        """An error for this row of a column, or else for the first that has the word."""
        if row is None and isinstance(column := self.columns[name], Words):
            row = int(np.argmax(column.cells() == bad.word))
        cell = f"{bad.word[:40]!r} in" if bad.word else "a cell of"
        return ValueError(
            f"{self.path}:{self.lines()[row or 0]}: {cell} column {name!r} {bad.problem}"
        )
