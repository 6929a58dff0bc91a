"""Numbers as people write them: a decimal point (convention 0) or comma, and thousands marks."""

import math
import re

from .cells import BadWord
from .readings import Pair, Readings

MARKS = ".,"
EXPONENT = r"(?:[eE][+-]?\d+)?"
PLAIN = {
    ".": re.compile(rf"[+-]?(?:\d+\.?\d*|\.\d+){EXPONENT}", re.ASCII),
    ",": re.compile(rf"[+-]?(?:\d+|\d*,\d+){EXPONENT}", re.ASCII),
}
GROUPED = {  # 1,234,567.8 and 1 234, and India's 12,34,567
    ".": re.compile(
        r"[+-]?[1-9](?:\d?\d?([, '])\d{3}(?:\1\d{3})*|\d?(?:,\d\d)+,\d{3})(?:\.\d+)?", re.ASCII
    ),
    ",": re.compile(r"[+-]?[1-9]\d?\d?([. '])\d{3}(?:\1\d{3})*(?:,\d+)?", re.ASCII),
}
DECORATED = re.compile(r"[-+−($€£¥\s]*\d[\d.,'\s]*[%)$€£¥\s-]*")  # 12% or $5, which is no category
_TYPOGRAPHY = str.maketrans("−’\xa0\u202f\u2009", "-'   ")


def both_ways(word: str) -> Pair:
    if word.lstrip("+-").casefold() in ("inf", "infinity"):
        return math.inf, math.inf
    word = word if word.isascii() else word.translate(_TYPOGRAPHY)
    return _value(word, "."), _value(word, ",")


def _value(word: str, decimal: str) -> float:
    if not PLAIN[decimal].fullmatch(word):
        if not (grouped := GROUPED[decimal].fullmatch(word)):
            return math.nan
        word = word.replace(grouped[1] or ",", "")
    return float(word.replace(",", "."))


def convention(column: Readings, table: set[int], known: int | None, separator: str) -> int:
    """Whether the column's decimal mark is a point or a comma, where that matters.

    Its own cells decide, or else the `table`'s, or else the training file's. Without any of those
    1.234 has a decimal point, and 1,234 is refused, unless semicolons point to a decimal comma.
    """
    if not (doubtful := column.doubtful):
        return 0
    if len(shown := column.shown or table) == 1:
        return min(shown)
    if not shown:
        if known is not None:
            return known
        dotted = ["." in word for word in doubtful]
        if all(dotted) and (separator != ";" or len(doubtful) == len(column.words)):
            return 0
        if not any(dotted) and separator == ";":
            return 1
    raise BadWord(
        doubtful[0],
        "may have a decimal mark or a thousands mark, and the other numbers do not settle it; "
        "save the file without thousands marks, and with decimal points between commas",
    )
