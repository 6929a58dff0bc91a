"""Dates in their usual spellings, as days since 1970: day first (convention 0) or month first.

pandas and dateutil guess, cell by cell, and make a date of almost any word or number.
"""

import math
import re
from datetime import date

import numpy as np

from .cells import BadWord
from .readings import NEITHER, Pair, Readings

EPOCH = date(1970, 1, 1).toordinal()
_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:k]: month for month, name in enumerate(_NAMES.split(), 1) for k in range(3, 10)}

_DAY, _NAME, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?", r"(?P<y>\d{4}|\d\d)"
CERTAIN = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?P<y>\d{{4}})[-/.年] ?(?P<m>\d\d?)[-/.月] ?{_DAY}[.日]?",
        rf"(?P<y>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
        rf"{_DAY}\.?[-/ ]?(?:of )?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
        r"(?P<y>[12]\d{3})[-/](?P<m>\d\d)",
        r"(?P<m>[a-z]{3,9}|\d\d(?=/))\.?[-/ ](?P<y>[12]\d{3})",
    )
]
YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)", re.ASCII)
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
TIME = re.compile(
    r"(?:t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?(?: ?(?:z|[a-z]{3,4}))?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?",
    re.ASCII,
)
NOT_ENGLISH = re.compile(r"\d\d?\.? (?:de )?[^\W\d]{3,10}\.? (?:de )?[12]\d{3}")  # 3. März 2024


def both_ways(word: str) -> Pair:
    text, time = WEEKDAY.sub("", " ".join(word.casefold().split())), 0.0
    if clock := TIME.search(text):
        text, time = text[: clock.start()] + text[clock.end() :], _part_of_day(clock)
    if found := YEAR_LAST.fullmatch(text):
        first, mark, second, year = found.groups()
        if mark != "/" and len(year) == 2 and len(first + second) < 4:
            return NEITHER  # a version, such as 1.2.10
        return _days(year, second, first) + time, _days(year, first, second) + time
    for pattern in CERTAIN:
        if found := pattern.fullmatch(text):
            days = _days(found["y"], found["m"], found.groupdict().get("d", "1")) + time
            return days, days
    return NEITHER


def _days(year: str, month: str, day: str) -> float:
    """A year of two digits is from 1969 to 2068, as in POSIX."""
    full = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100
    try:
        return date(full, MONTHS.get(month) or int(month), int(day)).toordinal() - EPOCH
    except ValueError:
        return math.nan


def _part_of_day(clock: re.Match[str]) -> float:
    hour, minute = int(clock["hour"]), int(clock["minute"])
    second = float((clock["second"] or "0").replace(",", "."))
    if hour > (12 if clock["half"] else 24) or minute > 59 or second >= 61:
        return math.nan
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    ahead = 60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)
    minute -= -ahead if clock["sign"] == "-" else ahead
    return (3600 * hour + 60 * minute + second) / 86400


def mark_of(column: Readings) -> str:
    """What stands between day and month, where the year comes last. Each mark has its own order."""
    return next((found[2] for word in column.words if (found := YEAR_LAST.match(word))), "")


def convention(column: Readings, table: set[int], known: int | None) -> tuple[int, str]:
    """Whether the day or the month comes first, and why, if that had to be assumed.

    The column's own cells decide, or else those of the `table` with the same mark.
    """
    _refuse_a_year_that_may_be_first(column)
    if not (doubtful := column.doubtful):
        return 0, ""
    if len(shown := column.shown or table) == 1:
        return min(shown), ""
    if not shown and known is not None:
        return known, "as in the training file"
    if not shown and mark_of(column) == ".":
        return 0, "as is usual with dots"
    cause = "other dates have both orders" if shown else "no date in the file settles their order"
    raise BadWord(
        doubtful[0], f"could have its day and month swapped, and {cause}; write dates as 2024-12-31"
    )


def _refuse_a_year_that_may_be_first(column: Readings) -> None:
    """Most dates like 24-01-31 can be read from either end. It is the days that vary most."""
    found = [one for one in map(YEAR_LAST.match, column.words) if one and len(one[4]) == 2]
    firsts, lasts = ({int(one[k]) for one in found} for k in (1, 4))
    if (
        len(lasts) > 2 * len(firsts)
        and not np.isnan([_days(*f.group(1, 3, 4)) for f in found]).any()
    ):
        raise BadWord(found[0].string, "could have its year first or last; write years in full")
