"""The values of numbers, dates and times that are written as text.

1,234 may have a decimal point (convention 0) or comma, and 03/04/2024 its day first (0) or its
month. So each word is read both ways, and the file as a whole shows which is meant.
"""

from collections import Counter
from functools import partial

import numpy as np

from marginlab.kernels.arrays import Array

from . import dates, numbers
from .cells import BadWord, Words
from .columns import READERS, Missing

REMEDY = (
    "mend it, name it with --missing if it means missing, or make the column --nominal or --drop it"
)
EXPECTED = {
    "number": "a number",
    "date": "a date such as 31 Dec 2024 or 2024-12-31 23:59 +01:00",
    "time": "a time of day such as 23:59, 11:59 pm or 23:59 +01:00",
}
UNSETTLED = {
    "number": "may have a decimal mark or a thousands mark, and the other numbers do not settle "
    "it; save the file without thousands marks, and with decimal points between commas",
    "date": "could have its day and month swapped, and the file's other dates show neither order, "
    "or both orders; write dates as 2024-12-31",
}


class Readings:
    """One column. Columns with the same `key` share a convention."""

    def __init__(self, column: Words, kind: str, missing: Missing, zones: bool) -> None:
        self.kind, self.codes, self.present = kind, column.codes, ~missing.among(column.words)
        self.words = [word for word, present in zip(column.words, self.present) if present]
        read = partial(dates.both_ways, zones=zones) if kind == "date" else READERS[kind]
        self.pairs = np.array([*map(read, self.words)], float).reshape(-1, 2)
        unread, (first, second) = np.isnan(self.pairs), self.pairs.T
        if (wrong := unread.all(axis=1)).any():
            raise BadWord(self.words[wrong.argmax()], f"is not {EXPECTED[kind]}; {REMEDY}")
        if (wrong := np.isinf(self.pairs).any(axis=1)).any():
            raise BadWord(self.words[wrong.argmax()], "is infinite")
        if kind == "date" and dates.year_may_be_first(self.words):
            raise BadWord(self.words[0], "could have its year first or last; write years in full")
        self.key = "decimal" if kind == "number" else dates.mark_of(self.words)
        self.shown = {k for k in (0, 1) if unread[:, 1 - k].any()}
        self.doubtful = [self.words[k] for k in np.flatnonzero(abs(first - second) > 0).tolist()]

    def unit(self, trained: str | None) -> str:
        """Return the unit that all the numbers carry. A later file may leave it out, but not %."""
        given = zip(self.words, np.asarray(self.pairs.any(axis=1)))  # a zero needs none
        units = {w: unit for w, nonzero in given if (unit := numbers.split_unit(w)[1]) or nonzero}
        usual = max(counts := Counter(units.values()), key=counts.__getitem__, default="")
        if trained is not None and (usual or trained == "%"):
            usual = trained
        for word in (word for word, unit in units.items() if unit != usual):
            theirs = "the training file's numbers" if usual == trained else "most of the others"
            problem = f"is not in {usual!r}, as {theirs} are" if usual else "is not a bare number"
            raise BadWord(word, f"{problem}; {REMEDY}")
        return usual

    def convention(self, table: set[int], trained: int | None, separator: str) -> int:
        """The column's own cells decide, or else the `table`'s, or else the training file's."""
        shown = self.shown or table
        found = min(shown) if shown else trained
        if found is None and self.kind == "number":
            alone = len(self.doubtful) == len(self.words)
            found = numbers.usual_convention(self.doubtful, alone, separator)
        if self.doubtful and (len(shown) > 1 or (found is None and self.key != ".")):
            raise BadWord(self.doubtful[0], UNSETTLED[self.kind])
        return found or 0  # dots between day and month put the day first

    def values(self, convention: int) -> Array:
        """Return floats, with NaN for a gap. A word that has only one value keeps it."""
        chosen, other = self.pairs[:, convention], self.pairs[:, 1 - convention]
        values = np.full(len(self.present), np.nan)
        values[self.present] = np.where(np.isnan(chosen), other, chosen)
        return values[self.codes]
