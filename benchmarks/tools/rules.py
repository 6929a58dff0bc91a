"""What counts as a regression. Measurements are by benchmark: NaN if skipped, None if broken."""

import math
import re
import statistics
import tomllib
from dataclasses import dataclass
from typing import Any

Measurements = dict[str, Any]
Pair = tuple[float, float]  # the seconds of two neighbouring calls, at BASE and at HEAD

PAIRS, FEW_PAIRS, SECONDS = 7, 3, 2.0  # in a round: the few will do if they take this long
ROUNDS, MOST_ROUNDS = 2, 7  # for every time, and for one that stays suspect
SUSPECT, SLOWER = 1.15, 1.25  # ratios of time: to be measured again, and to fail


@dataclass(frozen=True)
class Rule:
    """A figure may grow by `factor`. Below `floor` it is as good as zero."""

    factor: float
    floor: float = 1.0
    either_way: bool = False


RULES = {  # by a part of the benchmark's name; the first that matches
    "track_kkt_violation": Rule(1.02, floor=1e-3),  # the tolerance that the suite asks for
    "track_objective_error": Rule(2.0, floor=1e-6),
    "track_support_vectors": Rule(1.05, either_way=True),
    "track_allocated": Rule(1.2),
    "peakmem_": Rule(1.15),
    "track_": Rule(1.05),
}


@dataclass(frozen=True)
class Regression:
    name: str
    base: float
    head: float
    ratio: float


def is_time(name: str) -> bool:
    return bool(re.search(r"\.time(raw)?_", name))


def measured(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def faults(base: Measurements, head: Measurements) -> list[str]:
    """Reasons why the comparison itself cannot be trusted."""
    found = [f"{name} is broken at HEAD" for name, value in head.items() if value is None]
    found += [
        f"{name} ran at BASE, but is skipped at HEAD"
        for name, value in head.items()
        if value is not None and math.isnan(value) and measured(base.get(name))
    ]
    if not found and not any(
        measured(value) and measured(base.get(n)) for n, value in head.items()
    ):
        found.append("no benchmark ran on both commits; check BENCH and BASE")
    return found


def counter_regression(name: str, base: float, head: float) -> Regression | None:
    rule = next(rule for part, rule in RULES.items() if part in name)
    ratio = max(head, rule.floor) / max(base, rule.floor)
    worse = ratio > rule.factor or (rule.either_way and ratio < 1 / rule.factor)
    return Regression(name, base, head, ratio) if worse else None


def median_pair(pairs: list[Pair]) -> Pair:
    return sorted(pairs, key=lambda pair: pair[1] / pair[0])[len(pairs) // 2]


def is_suspect(rounds: list[Pair]) -> bool:
    ratios = [head / base for base, head in rounds]
    if sum(ratio <= SLOWER for ratio in ratios) > MOST_ROUNDS / 2:
        return False  # whatever the remaining rounds show, the median round passes
    return statistics.median(ratios) > SUSPECT


def time_regression(name: str, rounds: list[Pair]) -> Regression | None:
    base, head = median_pair(rounds)
    return Regression(name, base, head, head / base) if head / base > SLOWER else None


def new_entries(base_text: str, head_text: str) -> list[dict]:
    """The accepted slowdowns that this change adds."""
    before, entries = (tomllib.loads(text).get("accept", []) for text in (base_text, head_text))
    for entry in entries:
        limited = isinstance(entry.get("up_to"), int | float)
        if not (limited and entry.get("benchmark") and str(entry.get("reason", "")).strip()):
            raise ValueError(
                f"an accepted slowdown needs `benchmark`, `up_to` and `reason`: {entry}"
            )
    return [entry for entry in entries if entry not in before]


def acceptance(regression: Regression, entries: list[dict]) -> str | None:
    for entry in entries:
        pattern = ".*".join(map(re.escape, entry["benchmark"].split("*")))
        if re.fullmatch(pattern, regression.name) and regression.ratio <= entry["up_to"]:
            return str(entry["reason"])
    return None
