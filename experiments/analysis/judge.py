"""Decide what got worse between two sets of measurements, for the gate and for `compare`."""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..results import verdict
from .rules import Rule, Rules, is_time, trial_and_metric

Measurements = dict[str, Any]  # by benchmark: a number, NaN if skipped, or None if it broke
VERDICTS = (*verdict.VERDICTS, "failed")
RANK = {name: rank for rank, name in enumerate(VERDICTS, 1)}  # a verdict is tracked as its rank
LARGEST = 1e9  # stands for an infinite ratio, which JSON lacks
NOTE = "marginlab notes: "  # starts a line that a benchmark prints for the gate to repeat


def measured(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def trial_figures(row: Any) -> dict[str, float]:
    """Return the metrics that a row of results holds. An estimator's status is its verdict."""
    claimed = {"converged": "certified", "approximate": "approximate", "failed": "failed"}
    word = claimed.get(row.status, "unfinished") if pd.isna(row.verdict) else row.verdict
    figures = {
        "verdict": math.nan if row.status == "skipped" else RANK[word],
        "least_squares": math.nan if pd.isna(row.loss) else row.loss == "squared",
        "violation_over_tol": verdict.violation(row) / row.tol,
        "inaccuracy": 1 - (row.r2 if pd.isna(row.accuracy) else row.accuracy),
        "peak_memory": row.peak_mb,
        "support_vectors": row.n_support,
        **{key: getattr(row, key) for key in ("iterations", "kernel_evaluations", "flops")},
    }
    if row.status == "time_limit":  # how far it got is a matter of luck
        figures = dict.fromkeys(figures, math.nan) | {"verdict": figures["verdict"]}
    return {f"track_{key}": math.nan if pd.isna(v) else float(v) for key, v in figures.items()}


def value_text(name: str, value: float) -> str:
    if not measured(value):
        return "not measured"
    metric = trial_and_metric(name)[1]
    if metric == "track_verdict" and value in RANK.values():
        return VERDICTS[int(value) - 1]
    if metric == "track_mispredicted":
        return f"{value:.1%}"
    if metric == "track_least_squares":
        return "least squares" if value else "SVM"
    return (f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.3g}") + " s" * is_time(name)


@dataclass(frozen=True)
class Change:
    """One benchmark before and after. `head` is NaN for a figure that is no longer measured."""

    name: str
    base: float
    head: float
    rule: Rule

    @property
    def ratio(self) -> float:
        """Head over base. It is LARGEST if the figure has vanished, left zero or changed sign."""
        floor = self.rule.floor or -math.inf
        base, head = max(self.base, floor), max(self.head, floor)
        if base == head:
            return 1.0
        return min(head / base, LARGEST) if base and head / base >= 0 else LARGEST

    @property
    def worsening(self) -> float:
        """The ratio, inverted for a figure that gets worse by shrinking towards zero."""
        inverted = (self.rule.better == "higher") != (self.base < 0) and self.ratio < LARGEST
        return 1 / max(self.ratio, 1 / LARGEST) if inverted else self.ratio

    @property
    def distance(self) -> float:
        """How much worse it is, in multiples of its threshold."""
        rise = self.rule.scaled(self.head) - self.rule.scaled(self.base)
        return {"lower": rise, "higher": -rise, "same": abs(rise)}[self.rule.better]

    @property
    def worse(self) -> bool:
        return not measured(self.head) or self.distance > 1

    @property
    def better(self) -> bool:
        return measured(self.head) and self.distance < -1


@dataclass
class Judgement:
    """Sorts changes by the rules. `titles` has the words for each benchmark's name.

    Attributes:
        unsure: Times that may have regressed, but are too noisy to tell.
        faults: Why the comparison cannot be trusted.
    """

    rules: Rules = field(default_factory=Rules)
    titles: dict[str, str] = field(default_factory=dict)
    compared: int = 0
    regressions: list[Change] = field(default_factory=list)
    accepted: list[tuple[Change, str]] = field(default_factory=list)
    improvements: list[Change] = field(default_factory=list)
    unsure: list[Change] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        """A pass needs something compared, and nothing left in doubt."""
        if self.regressions:
            return 1
        return 2 if self.faults or self.broken or self.unsure or not self.compared else 0

    def rule_of(self, name: str) -> Rule:
        return self.rules.of(name, self.titles[name])

    def add(self, change: Change, in_doubt: bool = False) -> None:
        self.compared += 1
        if not (in_doubt or change.worse):
            self.improvements += [change] * change.better
            return
        for entry in self.rules.accept:
            if entry.matches(change.name, self.titles[change.name]) and (
                change.worsening <= entry.up_to
            ):
                self.accepted.append((change, entry.reason))
                return
        (self.unsure if in_doubt else self.regressions).append(change)

    def add_figures(self, before: Measurements, after: Measurements) -> list[str]:
        """Judge the figures that have no noise, and return the times that are worth comparing."""
        trials: dict[str, list[str]] = {}
        for name in before | after:
            trials.setdefault(trial_and_metric(name)[0], []).append(name)
        times = []
        for trial, names in trials.items():
            old = {name: before[name] for name in names if measured(before.get(name))}
            new = {name: after.get(name, math.nan) for name in names}
            times += self._add_trial(f"{trial}.track_verdict", old, new)
        return times

    def _add_trial(self, verdict_name: str, old: Measurements, new: Measurements) -> list[str]:
        was, now = (side.get(verdict_name) or math.nan for side in (old, new))
        self.broken += [name for name in new if self._is_broken(name, new[name], name not in old)]
        self.new += [name for name in new if measured(new[name]) and name not in old]
        if now < was >= RANK["unfinished"]:  # a solver that gave up was not thereby fast
            old = {verdict_name: was}
        changes = [
            Change(name, value, new[name], self.rule_of(name))
            for name, value in old.items()
            if new[name] is not None
        ]
        if now > was:  # which explains any figure that has vanished or shrunk
            changes = [change for change in changes if measured(change.head) and not change.better]
        elif not any(map(measured, new.values())):  # of a vanished trial, one figure says it all
            changes = sorted(changes, key=lambda change: not change.name.endswith("time_fit"))[:1]
        times = [c.name for c in changes if is_time(c.name) and measured(c.head)]
        for change in changes:
            if change.name not in times:
                self.add(change)
        return times if (was > RANK["close"]) == (now > RANK["close"]) else []

    def _is_broken(self, name: str, value: float | None, is_new: bool) -> bool:
        """Return whether the figure is so bad that being no worse than before proves nothing."""
        metric = trial_and_metric(name)[1]
        if value is None:
            return True
        if metric == "track_verdict":
            return value >= RANK["refuted" if is_new else "failed"]
        return (
            metric == "track_mispredicted"
            and value > 0
            and (Change(name, 0, value, self.rule_of(name)).worse)
        )
