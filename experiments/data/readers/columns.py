"""What a column of text holds (numbers, dates, times or categories), and which cells are gaps."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.solvers.estimators.spelling import folded

from . import dates, numbers
from .cells import Words
from .source import Request
from .spellings import usual_spellings

USUAL_MISSING = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL")
READERS: dict[str, Callable[[str], tuple[float, float]]] = {
    "number": numbers.both_ways,
    "date": dates.both_ways,
    "time": dates.time_of_day,
}
SAMPLED, FEW_VALUES = 1000, 10


class Missing:
    """The words that mean missing. They match in any case, but for the usual ones as categories."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = {*words}
        self._folded = {*map(folded, self.words)}
        plain = [word for word in self.words if not numbers.split_unit(word)[1]]
        self.numbers = [x for x, _ in map(numbers.both_ways, plain) if not np.isnan(x)]  # −999

    @classmethod
    def of(cls, request: Request, declared: bool = False) -> Self:
        """Where a header declares the values, only the user can add to the format's own `?`."""
        chosen = request.layout.get("missing") if request.missing is None else request.missing
        if declared and not (request.layout and "missing" not in request.layout):
            return cls(word for word in chosen or () if word not in ("", "?"))
        return cls(("", *(USUAL_MISSING if chosen is None else chosen)))

    def among(self, words: Iterable[str | None], nominal: bool = False) -> Array:
        if nominal and self.words >= {*USUAL_MISSING}:  # Na is sodium
            return np.array([word is None or word in self.words for word in words], bool)
        return np.array([word is None or folded(word) in self._folded for word in words], bool)


def kind_of(column: Words, missing: Missing, is_target: bool = False) -> str:
    """Return "number", "date", "time" or "nominal": what most of the column's cells are."""
    codes = column.codes[~missing.among(column.words)[column.codes]]
    codes = codes if len(codes) <= SAMPLED else np.random.default_rng(0).choice(codes, SAMPLED)
    counts = Counter(column.words[code] for code in codes.tolist())

    def readable(kind: str, like: Callable[[str], object] = lambda _: False) -> list[str]:
        return [w for w in counts if like(w) or not np.isnan(READERS[kind](w)).all()]

    def most(words: Iterable[str]) -> bool:
        return 2 * sum(counts[word] for word in words) > len(codes)

    units = {word: numbers.split_unit(word)[1] for word in readable("number")}
    if not counts or most(word for word, unit in units.items() if not unit):
        return "number"
    for kind, like in (
        () if is_target else (("date", dates.LIKE_A_DATE), ("time", dates.LIKE_A_TIME))
    ):
        if most(readable(kind, like.fullmatch)):
            return kind
    # A few words such as 2WD and 4WD, or 1st and 2nd, are classes or categories.
    usual = dict(Counter(filter(None, units.values())).most_common(3))
    one_unit = len(units) == len(counts) and len(usual) == 1 and not is_target
    if one_unit or len(counts) > FEW_VALUES or any(map(numbers.CURRENCY.fullmatch, usual)):
        return "number" if most(w for w, u in units.items() if not u or u in usual) else "nominal"
    return "nominal"


def categories(column: Words, missing: Missing, respell: bool) -> Array:
    """Return the cells, with None for a gap and, if `respell`, each word in its usual spelling."""
    absent = missing.among(column.words, nominal=True)
    words = [None if gap else word for word, gap in zip(column.words, absent)]
    if respell:
        usual = usual_spellings(Counter(filter(None, Words(column.codes, words).cells())))
        words = [word and usual[word] for word in words]
    return Words(column.codes, words).cells()
