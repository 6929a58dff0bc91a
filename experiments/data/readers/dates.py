"""Dates in their usual spellings, as days since 1970, and times of day, as parts of a day.

pandas and dateutil guess, cell by cell, and make a date of almost any word or number.
"""

import math
import re
from datetime import date

EPOCH = date(1970, 1, 1).toordinal()
_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:k]: month for month, name in enumerate(_NAMES.split(), 1) for k in range(3, 10)}
# Hours ahead of UTC. Names that several zones share, such as CST, IST and BST, are not here.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
ZONES |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "jst": 9}

_DAY, _NAME, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?", r"(?P<y>\d{4}|\d\d)"
_CERTAIN = (
    rf"(?P<y>\d{{4}})[-/.年] ?(?P<m>\d\d?)[-/.月] ?{_DAY}[.日]?",
    rf"(?P<y>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_DAY}\.?[-/ ]?(?:of )?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
    r"(?P<y>[12]\d{3})[-/](?P<m>\d\d)",
    r"(?P<m>[a-z]{3,9}|\d\d(?=/))\.?[-/ ](?P<y>[12]\d{3})",
)
CERTAIN = [re.compile(pattern, re.ASCII) for pattern in _CERTAIN]
YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)", re.ASCII)
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
CLOCK = re.compile(
    r"(?:^|t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?(?: ?(?P<zone>[a-z]{3,4}|z))?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?",
    re.ASCII,
)
# Cells that are surely dates or times, though we may be unable to read them: 3. März 2024.
LIKE_A_DATE = re.compile(
    r"\d\d?\.? (?:de )?[^\W\d]{3,10}\.? (?:de )?[12]\d{3}|.{0,30}[12]\d{3}\b.{0,9}\d:\d\d.{0,30}"
)
LIKE_A_TIME = re.compile(r"\d+:\d\d(?:[:.,]\d+)*(?: ?[A-Za-z]{2,4}){0,2}")


def both_ways(word: str, zones: bool = True) -> tuple[float, float]:
    """Return the date with its day first and with its month first, each NaN if it is none."""
    text, time = WEEKDAY.sub("", " ".join(word.casefold().split())), 0.0
    if clock := CLOCK.search(text, 1):
        text, time = text[: clock.start()] + text[clock.end() :], _part_of_day(clock, zones)
    if found := YEAR_LAST.fullmatch(text):
        first, mark, second, year = found.groups()
        if mark == "/" or len(year) == 4 or len(first + second) == 4:  # 1.2.10 is a version
            return _days(year, second, first) + time, _days(year, first, second) + time
    for pattern in CERTAIN:
        if found := pattern.fullmatch(text):
            days = _days(found["y"], found["m"], found.groupdict().get("d", "1")) + time
            return days, days
    return math.nan, math.nan


def time_of_day(word: str) -> tuple[float, float]:
    clock = CLOCK.fullmatch(" ".join(word.casefold().split()))
    time = _part_of_day(clock, zones=True) if clock else math.nan
    return time, time


def _days(year: str, month: str, day: str) -> float:
    """A year of two digits is from 1969 to 2068, as in POSIX."""
    full = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100
    try:
        return date(full, MONTHS.get(month) or int(month), int(day)).toordinal() - EPOCH
    except ValueError:
        return math.nan


def _part_of_day(clock: re.Match[str], zones: bool) -> float:
    hour, minute = int(clock["hour"]), int(clock["minute"])
    second = float((clock["second"] or "0").replace(",", "."))
    if hour > (12 if clock["half"] else 24) or minute > 59 or second >= 61:
        return math.nan
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    ahead: float = 60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)
    if zones and clock["zone"] and not clock["sign"]:
        ahead = 60 * ZONES.get(clock["zone"], math.nan)
    return (
        3600 * hour + 60 * (minute - (-ahead if clock["sign"] == "-" else ahead)) + second
    ) / 86400


def mark_of(words: list[str]) -> str:
    """Return what stands between day and month, where the year is last. Each has its own order."""
    return next((found[2] for word in words if (found := YEAR_LAST.match(word))), "")


def year_may_be_first(words: list[str]) -> bool:
    """Most dates like 24-01-31 can be read from either end. It is the days that vary most."""
    found = [one for one in map(YEAR_LAST.match, words) if one and len(one[4]) == 2]
    firsts, lasts = ({int(one[k]) for one in found} for k in (1, 4))
    possible = not any(math.isnan(_days(*one.group(1, 3, 4))) for one in found)
    return possible and len(lasts) > 2 * len(firsts)
