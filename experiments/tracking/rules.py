"""What counts as a change. Measurements are by benchmark: NaN if skipped, None if broken."""

import math
import re
import tomllib
from dataclasses import dataclass
from typing import Any

from ..results import verdict

Measurements = dict[str, Any]
VERDICTS = (*verdict.VERDICTS, "failed")
FAILED = len(VERDICTS)  # they are tracked by their numbers, from 1
LARGEST = 1e9  # stands for an infinite value, which JSON lacks


@dataclass(frozen=True)
class Rule:
    """A figure may grow by `factor`, or else by `amount`. Below `floor` it is as good as zero."""

    factor: float = math.nan
    amount: float = math.nan
    floor: float = 1.0
    either_way: bool = False

    def scaled(self, value: float) -> float:
        """On a scale on which a difference of over 1 is a change."""
        if math.isnan(self.factor):
            return value / (self.amount + 1e-12)
        return math.log(max(value, self.floor), self.factor)


TIME = Rule(1.1, floor=1e-12)
RULES = {  # by the start of the benchmark's own name; the first that matches
    "time": TIME,
    "track_verdict": Rule(amount=0.5),
    "track_inaccuracy": Rule(amount=0.005, floor=1e-3),
    "track_violation_over_tol": Rule(2.0),
    "track_kkt_violation": Rule(1.02, floor=1e-3),  # the default tolerance
    "track_objective_error": Rule(2.0, floor=1e-6),
    "track_support_vectors": Rule(1.05, either_way=True),
    "track_allocated": Rule(1.2),
    "track_peak_memory": Rule(1.2, floor=16),  # MB; under that, the allocator decides
    "peakmem_": Rule(1.15),
    "": Rule(1.05),
}


@dataclass(frozen=True)
class Change:
    """`name` is asv's, and `head` is NaN for a figure that is no longer measured."""

    name: str
    base: float
    head: float

    @property
    def ratio(self) -> float:
        floor = rule_of(self.name).floor
        ratio = max(self.head, floor) / max(self.base, floor) if measured(self.head) else LARGEST
        return min(ratio, LARGEST)

    @property
    def distance(self) -> float:
        rule = rule_of(self.name)
        base, head = (rule.scaled(min(value, LARGEST**2)) for value in (self.base, self.head))
        return abs(head - base) if rule.either_way else head - base

    @property
    def worse(self) -> bool:
        return not measured(self.head) or self.distance > 1

    @property
    def better(self) -> bool:
        return measured(self.head) and self.distance < -1


def own_name(name: str) -> str:
    """Without its module, class and parameters."""
    return name.partition("(")[0].rpartition(".")[2]


def rule_of(name: str) -> Rule:
    return next(rule for start, rule in RULES.items() if own_name(name).startswith(start))


def is_time(name: str) -> bool:
    return rule_of(name) is TIME


def is_verdict(name: str) -> bool:
    return own_name(name) == "track_verdict"


def measured(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def value_text(name: str, value: float) -> str:
    if not measured(value):
        return "not measured"
    if is_verdict(name) and value in range(1, FAILED + 1):
        return VERDICTS[int(value) - 1]
    return (f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.3g}") + " s" * is_time(name)


def new_entries(base_text: str, head_text: str) -> list[dict[str, Any]]:
    """The accepted regressions that this change adds."""
    try:
        entries = tomllib.loads(head_text).get("accept", [])
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"accepted.toml is not valid TOML: {error}") from None
    for entry in entries if isinstance(entries, list) else [{}]:
        texts = isinstance(entry, dict) and [entry.get(key) for key in ("benchmark", "reason")]
        named = texts and all(isinstance(text, str) and text.strip() for text in texts)
        if not (named and isinstance(entry.get("up_to"), int | float)):
            raise ValueError(f"each [[accept]] needs `benchmark`, `up_to` and `reason`: {entry}")
    try:
        before = tomllib.loads(base_text).get("accept", [])
    except tomllib.TOMLDecodeError:  # which this change mends
        before = []
    return [entry for entry in entries if entry not in before]


def acceptance(change: Change, title: str, entries: list[dict[str, Any]]) -> str | None:
    for entry in entries:
        pattern = ".*".join(map(re.escape, entry["benchmark"].split("*")))
        named = any(re.fullmatch(pattern, name) for name in (change.name, title))
        if named and change.ratio <= entry["up_to"]:
            return str(entry["reason"])
    return None
