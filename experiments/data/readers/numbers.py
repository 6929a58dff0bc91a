"""Numbers as people write them: with a decimal point or comma, thousands marks and a unit."""

import math
import re

from marginlab.solvers.estimators.spelling import caseless

MARKS = ".,"  # conventions 0 and 1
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
CODE = re.compile(r"0\d+")  # as a class, 007 is to be printed as it was written
CURRENCY = re.compile(r"(?i:[a-z]{0,2}[$¢-¥₠-₿฿]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|rs\.?|kr\.?)")
AMOUNT = re.compile(  # accountants write −$5 as ($5)
    rf"(?P<debt>\()?(?P<sign>[+-]?)(?P<before>{CURRENCY.pattern}|%)? *"
    rf"(?P<digits>[+-]?[.,]?\d(?:[\d.,' ]{{0,40}}\d)?{EXPONENT}) *"
    r"(?P<after>(?:[^\W\d_]|[%‰°℃℉$¢-¥₠-₿฿])(?:[^\W\d_]|[/. °]){0,14}[23]?)?(?(debt)\))"
)
TYPOGRAPHY = str.maketrans("−’\xa0\u202f\u2009", "-'   ")


def split_unit(word: str) -> tuple[str, str]:
    """Return the number's text and its unit. `1 Year` and `2 years` have the same one."""
    word = word if word.isascii() else word.translate(TYPOGRAPHY)
    found = None if PLAIN["."].fullmatch(word) else AMOUNT.fullmatch(word)
    if not found or not (unit := (found["before"] or "") + (found["after"] or "")):
        return word, ""
    sign = "-" if found["debt"] else found["sign"]
    return sign + found["digits"], re.sub(r"(?<=\w\w)s$", "", caseless(unit))


def both_ways(word: str) -> tuple[float, float]:
    """Return the value with a decimal point and with a decimal comma, each NaN if it has none."""
    if word.lstrip("+-").casefold() in ("inf", "infinity"):
        return math.inf, math.inf
    digits = split_unit(word)[0]
    return _value(digits, "."), _value(digits, ",")


def _value(word: str, decimal: str) -> float:
    if not PLAIN[decimal].fullmatch(word):
        if not (grouped := GROUPED[decimal].fullmatch(word)):
            return math.nan
        word = word.replace(grouped[1] or ",", "")
    return float(word.replace(",", "."))


def usual_convention(doubtful: list[str], all_doubtful: bool, separator: str) -> int | None:
    """With no other evidence, 1.234 has a decimal point, and 1,234 a comma between semicolons."""
    dotted = ["." in split_unit(word)[0] for word in doubtful]
    if all(dotted) and (separator != ";" or all_doubtful):
        return 0
    return 1 if separator == ";" and not any(dotted) else None
