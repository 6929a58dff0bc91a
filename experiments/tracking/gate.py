"""Compare HEAD with a base commit."""

import contextlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ..analysis.judge import NOTE, Change, Judgement, measured, value_text
from ..analysis.rules import FILE, Rules, is_time
from ..results.words import counted
from .evidence import Evidence
from .profiles import Profile, profile_slowdowns
from .repository import Repository
from .sides import Side, Unmeasured
from .sources import COMPILED
from .timing import Timing, time_both
from .workspace import Workspace, workspace

MOST_NAMED = 5
NOT_LIBRARY = r"(^|/)((tests?|docs?|examples?)/|(test_\w+|conftest|setup)\.py$)"


@dataclass
class Outcome(Judgement):
    """What the gate found. A fault's first line is ours, and any others are a program's own.

    Attributes:
        base_words: How the base was chosen.
        evidence: Of the sides "base" and "head", as far as they were built.
        steady: The times that did not change.
    """

    base: str = ""
    head: str = ""
    base_words: str = ""
    warnings: list[str] = field(default_factory=list)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)
    steady: list[Change] = field(default_factory=list)


def gate(repository: Repository, base_name: str, pattern: str, budget: float) -> Outcome:
    with workspace(repository) as place:
        commit, words = repository.base(base_name)
        base, head = Side(place, "base", commit), Side(place, "head", repository.commit("HEAD"))
        outcome = Outcome(base=base.commit, head=head.commit, base_words=words)
        outcome.warnings += repository.warnings
        outcome.warnings += ["The base is HEAD, so this only measures the noise."] * (
            base.commit == head.commit
        )
        _read_rules(place, outcome)
        for warning in outcome.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        _first_pass(base, head, pattern, outcome)
        if not outcome.faults:
            _judge(base, head, budget, outcome)
    return outcome


def _read_rules(place: Workspace, outcome: Outcome) -> None:
    """HEAD's thresholds count, and only the accepted regressions that the base does not have."""
    now, before = place.rules_at(outcome.head), Rules()
    with contextlib.suppress(ValueError):  # which this change mends
        before = place.rules_at(outcome.base)
    added = [entry for entry in now.accept if entry not in before.accept]
    outcome.rules = now.model_copy(update={"accept": added})
    if (now.metric, now.external) != (before.metric, before.external):
        outcome.warnings.append(f"This change alters the rules in {FILE}, and is judged by them.")


def _first_pass(base: Side, head: Side, pattern: str, outcome: Outcome) -> None:
    """Build, compile and run everything once. No time is kept, so both commits go at once."""
    print(f"building {base.commit[:8]} and {head.commit[:8]}", file=sys.stderr)
    external = outcome.rules.external
    with base.building(pattern, external), head.building(pattern, external):
        pass
    for side, name in ((head, "HEAD"), (base, "The base")):
        try:
            side.read()
        except Unmeasured as error:
            outcome.faults.append(f"{name} {error}")
            return
        outcome.evidence[side.name] = side.report.evidence
        outcome.titles = side.report.titles | outcome.titles
        for fault in side.report.evidence.faults if side.values else ():
            outcome.faults.append(f"{name} {side.commit[:8]} was not what was measured. {fault}")
    if not head.values:
        outcome.faults.append(f"HEAD has no benchmark that matches {pattern!r}; check --bench.")
    for entry in outcome.rules.metric:
        if not any(entry.matches(*named) for named in head.report.titles.items()):
            outcome.faults.append(
                f"In {FILE}, the `[[metric]]` {entry.benchmark!r} matches nothing."
            )


def _judge(base: Side, head: Side, budget: float, outcome: Outcome) -> None:
    times = outcome.add_figures(base.values, head.values)
    listed = {change.name for change in outcome.regressions}
    unexplained = [n for n in outcome.broken if n not in listed or head.report.results[n].output]
    outcome.faults += _breakages(head, unexplained, "HEAD")
    at_base = Judgement(outcome.rules, outcome.titles)
    at_base.add_figures(base.values, base.values)
    # A change may mend what was broken. But today's wrapper may simply not fit an older library.
    serious = base.report.evidence.borrowed or not (outcome.compared or times)
    (outcome.faults if serious else outcome.warnings).extend(
        _breakages(base, at_base.broken, "the base")
    )
    outcome.warnings += _doubts(base, head)
    if times and outcome.faults:
        outcome.warnings.append("Because of that error, no time was compared.")
    timings = [Timing(name, outcome.rule_of(name)) for name in times if not outcome.faults]
    try:
        for timing in time_both(base, head, timings, budget, lambda timing: timing.settled):
            if timing.changed or timing.in_doubt:
                outcome.add(timing.change, timing.in_doubt)
            else:
                outcome.compared += 1
                outcome.steady.append(timing.change)
        slowdowns = [c for c in outcome.regressions if is_time(c.name) and measured(c.head)]
        outcome.profiles += profile_slowdowns(base, head, slowdowns)
    except Unmeasured as error:
        outcome.faults.append(str(error))
    if not (outcome.compared or outcome.faults):
        outcome.faults.append("No benchmark ran on both commits, so nothing was compared.")


def _breakages(side: Side, names: list[str], where: str) -> Iterator[str]:
    """Yield one message for the broken benchmarks, with what the first to say anything said."""
    if names:
        name = max(names, key=lambda name: bool(side.report.results[name].output.strip()))
        first, others = side.report.results[name], len(names) - 1
        value = "raised an error" if first.value is None else value_text(name, first.value)
        more = f", and in {counted(others, 'other benchmark')}" * (others > 0)
        yield f"There is a fault at {where} in the {first.title} ({value}){more}.\n" + side.quote(
            first.output
        )


def _doubts(base: Side, head: Side) -> Iterator[str]:
    before, after = base.report.results, head.report.results
    if any(before.get(name, result).version != result.version for name, result in after.items()):
        yield "The data has changed, so some trials are not the same problem on both commits."
    printed = (line for result in after.values() for line in result.output.splitlines())
    yield from dict.fromkeys(line.removeprefix(NOTE) for line in printed if line.startswith(NOTE))
    if unseen := _changed_but_not_run(base, head):
        more = [f"{len(unseen) - MOST_NAMED} more"] * (len(unseen) > MOST_NAMED)
        yield f"No benchmark ran these changed files: {', '.join(unseen[:MOST_NAMED] + more)}."


def _changed_but_not_run(base: Side, head: Side) -> list[str]:
    """A compiled file's sources cannot be told, so all count as run if any compiled file was."""
    place, evidence = head.workspace, head.report.evidence
    imported = [f"/{name}" for name in evidence.imported]

    def is_unseen(name: str) -> bool:
        if (suffix := PurePosixPath(name).suffix) != ".py":
            return suffix in COMPILED and not evidence.compiled
        ran = any(own.endswith(f"/{name}") or f"/{name}".endswith(own) for own in imported)
        return not ran and not (place.repository.root / name).is_relative_to(place.suite)

    changed = place.repository.changed_files(base.commit, head.commit, "AMR")
    return [name for name in changed if not re.search(NOT_LIBRARY, name) and is_unseen(name)]
