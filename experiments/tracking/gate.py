"""Compare HEAD with a base commit."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import rules
from .repository import Repository
from .rules import Change, measured
from .sides import NotBuilt, Side, workspace
from .timing import THRESHOLD, time_both

ACCEPTED = "accepted.toml"


@dataclass
class Outcome:
    """What the gate found. Benchmarks go by asv's names, and are shown by their `titles`.

    Attributes:
        unsure: Times that look changed, but were too noisy to tell within the budget.
        faults: Why the comparison cannot be trusted.
    """

    base: str
    head: str
    titles: dict[str, str]
    warnings: list[str]
    compared: int = 0
    regressions: list[Change] = field(default_factory=list)
    accepted: list[tuple[Change, str]] = field(default_factory=list)
    improvements: list[Change] = field(default_factory=list)
    unsure: list[Change] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return 1 if self.regressions else 2 if self.faults else 0


def gate(repository: Repository, base_name: str, pattern: str, budget: float) -> Outcome:
    """With no `base_name`, the base is the merge base with main."""
    with workspace(repository) as place:
        head = Side(place, "head", repository.commit("HEAD"))
        commit = repository.commit(base_name) if base_name else repository.merge_base()
        base = Side(place, "base", commit)
        entries = rules.new_entries(
            *(
                repository.git("show", f"{s.commit}:./{place.suite}/{ACCEPTED}")
                for s in (base, head)
            )
        )
        warnings = repository.warnings
        warnings += ["The base is HEAD, so this only measures the noise."] * (commit == head.commit)
        for warning in warnings:
            print(f"warning: {warning}", file=sys.stderr)
        _first_pass(base, head, pattern)
        outcome = Outcome(base.commit, head.commit, base.titles | head.titles, warnings)
        changes, times = compare_figures(base.values, head.values, outcome)
        outcome.warnings += _doubts(base, head)
        if outcome.faults:
            outcome.faults.append(head.last_error)
            times = []
        for timing in time_both(base, head, times, budget, lambda timing: timing.settled):
            if timing.changed:
                changes.append(timing.change)
            elif timing.size > THRESHOLD:
                outcome.unsure.append(timing.change)
    for change in changes:
        if change.better:
            outcome.improvements.append(change)
        elif not change.worse:
            continue
        elif reason := rules.acceptance(change, outcome.titles[change.name], entries):
            outcome.accepted.append((change, reason))
        else:
            outcome.regressions.append(change)
    return outcome


def _first_pass(base: Side, head: Side, pattern: str) -> None:
    """Build, compile and run everything once. No time is kept, so both commits go at once."""
    print(f"building {base.commit[:8]} and {head.commit[:8]}", file=sys.stderr)
    with base.building(pattern), head.building(pattern):
        pass
    for side, name, remedy in ((head, "HEAD", "mend it"), (base, "the base", "give another base")):
        try:
            side.read(pattern)
        except NotBuilt as error:
            raise ValueError(
                f"{name}, {side.commit[:8]}, does not build; {remedy}. {error} (see {side.log})"
            ) from None
    if not head.values:
        raise ValueError(
            f"HEAD has no benchmark that matches {pattern!r}; commit the study and its plug-ins, "
            f"or check --bench (see {head.log})"
        )


def _doubts(base: Side, head: Side) -> Iterator[str]:
    if None in base.values.values() or not base.values:
        yield f"Some benchmarks could not run at the base. {base.last_error}"
    if any(base.versions.get(name, version) != version for name, version in head.versions.items()):
        yield "The data has changed, so some trials are not the same problem on both commits."


def compare_figures(
    before: rules.Measurements, after: rules.Measurements, outcome: Outcome
) -> tuple[list[Change], list[str]]:
    """The figures that have no noise, and the names of the times. The rest goes in the outcome."""
    ran = [name for name in after if measured(before.get(name))]
    both = [name for name in ran if measured(after[name])]
    outcome.compared = len(both)
    outcome.new = [name for name in after if measured(after[name]) and name not in both]
    outcome.faults = [
        f"{outcome.titles[name]}: broken at HEAD"
        for name, value in after.items()
        if value is None or (rules.is_verdict(name) and value == rules.FAILED)
    ]
    if not ran and not outcome.new:
        outcome.faults.append("No benchmark ran at HEAD.")
    elif not ran:
        outcome.warnings.append("The base has none of these benchmarks, so nothing was compared.")
    counted = [name for name in both if not rules.is_time(name)]
    changes = [Change(name, before[name], after[name]) for name in counted]
    # Of a trial that has vanished or lost its verdict, one figure says it all.
    told = {_trial(c.name) for c in changes if c.worse and rules.is_verdict(c.name)}
    for name in sorted(before, key=lambda name: not rules.is_time(name)):
        value = after.get(name, math.nan)
        if (
            measured(before[name])
            and value is not None
            and math.isnan(value)
            and _trial(name) not in told
        ):
            changes.append(Change(name, before[name], value))
            told |= set() if name in after else {_trial(name)}
    return changes, [name for name in both if rules.is_time(name)]


def _trial(name: str) -> str:
    return name.rpartition(".")[0]
