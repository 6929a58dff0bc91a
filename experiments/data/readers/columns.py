"""What each column of text is (numbers, dates or categories), and its values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.solvers.estimators.columns import folded

from . import dates, numbers
from .cells import BadWord, Words
from .readings import Readings

USUAL_MISSING = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL")
REMEDY = "mend it, name it with `missing` if it means missing, or declare the column `nominal`"


@dataclass(frozen=True)
class Missing:
    """The words that mean missing. They match in any case, but for the usual ones as categories."""

    words: tuple[str, ...]

    @cached_property
    def _folded(self) -> set[str]:
        return set(map(folded, self.words))

    @cached_property
    def numbers(self) -> list[float]:
        """Such as −999, which is also written -999.0."""
        return [value for value, _ in map(numbers.both_ways, self.words) if not np.isnan(value)]

    def among(self, column: Words, nominal: bool) -> Array:
        exact = nominal and set(USUAL_MISSING) <= set(self.words)  # Na is sodium
        return np.array(
            [
                word is None or (word in self.words if exact else folded(word) in self._folded)
                for word in column.words
            ]
        )


class Column:
    """A column of text. Its kind is "number", "date" or "nominal": what most of its cells are."""

    def __init__(self, words: Words, kind: str | None, missing: Missing, dated: bool) -> None:
        self.words, self.missing = words, missing
        self.absent = missing.among(words, nominal=False)
        self.present = [word for word, absent in zip(words.words, self.absent) if not absent]
        self.kind = kind or self._commonest_kind(dated)
        if self.kind == "nominal":
            self.absent = missing.among(words, nominal=True)

    @cached_property
    def as_numbers(self) -> Readings:
        return Readings.of(self.present, numbers.both_ways)

    @cached_property
    def as_dates(self) -> Readings:
        return Readings.of(self.present, dates.both_ways)

    def _commonest_kind(self, dated: bool) -> str:
        counts = self.words.counts[~self.absent]

        def mostly(readings: Readings, nearly: Any = None) -> bool:
            found = readings.readable
            for k in np.flatnonzero(~found) if nearly else ():
                found[k] = bool(nearly.fullmatch(self.present[k]))
            return bool(2 * counts[found].sum() > counts.sum())

        if not self.present or mostly(self.as_numbers):
            return "number"
        if dated and mostly(self.as_dates, dates.NOT_ENGLISH):
            return "date"
        return "number" if mostly(self.as_numbers, numbers.DECORATED) else "nominal"

    def check(self) -> None:
        """A column that is mostly numbers, or dates, must be wholly so."""
        if self.kind == "nominal":
            return
        readings, what = (
            (self.as_numbers, "a plain number")
            if self.kind == "number"
            else (self.as_dates, "a date such as 2024-12-31 or 31 Dec 2024")
        )
        if not (readable := readings.readable).all():
            raise BadWord(self.present[readable.argmin()], f"is not {what}; {REMEDY}")
        if (infinite := np.isinf(readings.under(0))).any():
            raise BadWord(self.present[infinite.argmax()], "is infinite")

    def values(self, readings: Readings, convention: int) -> Array:
        """Floats, with NaN for a missing value."""
        values = np.full(len(self.absent), np.nan)
        values[~self.absent] = readings.under(convention)
        if self.kind == "number" and self.missing.numbers:
            values[np.isin(values, self.missing.numbers)] = np.nan
        return values[self.words.codes]

    def categories(self, spellings: dict[str, str] | None) -> Array:
        """Text, with None for a missing value. Without `spellings` it stays as it was written."""
        kept = [None if absent else word for word, absent in zip(self.words.words, self.absent)]
        words = Words(self.words.codes, kept)
        return (words if spellings is None else words.in_one_spelling(spellings)).cells()

    @property
    def missing_words(self) -> list[str]:
        """The words taken as missing that could also be the name of a category."""
        found = (word for word, absent in zip(self.words.words, self.absent) if absent and word)
        return sorted(word for word in found if word.isalpha() and word in USUAL_MISSING)
