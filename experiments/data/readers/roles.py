"""What a column is for: a row id, free text, or a target of classes or of quantities.

Values often cannot tell, since a row id and a count of weeks are both 1, 2, 3. Then the name does.
"""

import re

import numpy as np
import pandas as pd

from marginlab.kernels.arrays import Array

from ..dataset import UNDECIDED

USUAL_TARGETS = {"target", "label", "class", "y"}
ID_WORDS = {"id", "uuid", "guid", "rowid", "rownames", "rowname", "unnamed"}
_SERIAL = "idx no nr row serial obs key #"
COUNTED_WORDS = {"index", "num", "number", "observation", "record", "case", "sample", "instance"}
_CLASS = "class type kind category species digit letter code group cluster subject person grade"
_QUANTITY = """age amount cost count cnt day distance dose duration fare fee height hour income
length minute month number num n price quantity qty rent revenue ring salary sale score second
size step t time total visit wage week weight x year"""
SERIAL_WORDS, CLASS_WORDS, QUANTITY_WORDS = ({*s.split()} for s in (_SERIAL, _CLASS, _QUANTITY))
FEW_ROWS, FEW_CLASSES, NO_CHANCE = 10, 10, 50


def _words(name: str) -> list[str]:
    """Split `PassengerId` or `n_visits` into its words, each in lower case and in the singular."""
    found = re.findall(r"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+|#", name)
    return [re.sub(r"(?<=..[^s])(?<!specie)s$", "", word.lower()) for word in found]


def may_be_an_id(name: str) -> bool:
    """Does its name suggest it? R calls a column of row numbers X."""
    words = _words(name) or [""]
    last = words[-1]
    is_serial = last in SERIAL_WORDS | COUNTED_WORDS | ID_WORDS
    return is_serial or "id" in (words[0], last[-2:]) or name == "X"


def role_of(name: str, values: Array, y: Array) -> str:
    """Return "feature", "id", "text", or "counter" for what may be an id that leaks the class."""
    words, is_serial = _words(name) or [""], may_be_an_id(name)
    is_id = words[-1] in ID_WORDS or words[0] == "id"
    if values.dtype != object and (values != np.floor(values)).any():
        return "feature"
    counts = pd.Series(values).value_counts()
    if counts.sum() < FEW_ROWS:
        return "feature"
    once = (counts == 1).sum() / counts.sum()
    if values.dtype == object:
        some = counts.index[:: len(counts) // 500 + 1]
        if once > 0.3 and not is_id and 2 * sum(map(_is_prose, some)) > len(some):
            return "text"
        return "id" if once > 0.9 else "feature"
    if once < 0.8:
        return "feature"
    if is_id:
        return "id"
    if QUANTITY_WORDS & {*words[: -1 if is_serial else None]}:
        return "feature"
    # A split of a file has gaps among its row numbers, and may be shuffled. Of so many
    # measurements in so short a range, some would be equal.
    counts_rows = once == 1 and 0 <= values.min() <= values.max() < 6 * len(values)
    counts_rows &= len(values) >= NO_CHANCE or bool((np.diff(values) > 0).all())
    if words[-1] in SERIAL_WORDS or (counts_rows and name.isdigit()):
        return "id"
    if is_serial and np.ptp(values) < 5 * len(values):  # or else it may count cases or samples
        return "id"
    y = y[np.argsort(values)]
    runs = np.count_nonzero(y[1:] != y[:-1]) + 1
    leaks = (counts_rows or is_serial) and 1 < runs == len({*y.tolist()}) < len(y) / 3
    return "counter" if leaks else "feature"


def _is_prose(cell: str) -> bool:
    """A sentence or a sequence is, but a person's name or a hash is not."""
    words = cell.split()
    if len(words) < 3:
        return len(cell.encode()) > 40 and not re.fullmatch(r"[\da-f]*\d[\da-f]*", cell)
    return len(words) > 3 and 2 * sum(word.istitle() for word in words) < len(words)


def problem_of(y: Array, name: str) -> str:
    """Return "classification", "regression" or UNDECIDED for a target."""
    if y.dtype.kind not in "fiu":
        return "classification"
    values, counts = np.unique(y, return_counts=True)
    if (values % 1).any():
        return "regression"
    words, few = {*_words(name)}, len(values) <= FEW_CLASSES
    repeat = len(y) >= 2 * len(values) or (few and np.ptp(values) <= FEW_CLASSES)
    if len(values) <= 2 or (words & CLASS_WORDS and repeat):
        return "classification"
    if words & QUANTITY_WORDS and not words & CLASS_WORDS:
        return "regression"
    # The counts of a quantity rise to one peak and thin out; those of class codes have no order.
    bins = np.array([part.mean() for part in np.array_split(counts, min(len(counts), 10))])
    one_peak = np.abs(np.diff(bins, prepend=0, append=0)).sum() < 2.2 * bins.max()
    thins_out = len(values) >= 5 and one_peak and bins[-1] < bins.mean() / 3
    from_one = values[0] in (0, 1) and np.ptp(values) < 1.25 * len(values)
    if repeat and few:
        return UNDECIDED if thins_out and "label" not in words else "classification"
    if repeat and from_one and words & USUAL_TARGETS:
        return UNDECIDED if thins_out else "classification"
    scattered = np.mean(counts == 1) > 0.2 or len(values) > 1000 or thins_out
    return "regression" if scattered and not few and not words & CLASS_WORDS else UNDECIDED
