"""Measure a range of commits, and keep what was measured.

Commits are measured minutes apart, and a shared machine's speed drifts by more than a regression.
So each one's times are ratios to one reference commit's, with which it takes turns.
"""

import json
import math
import sys
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from marginlab.solvers.files.atomic import write_text

from ..analysis.judge import LARGEST, measured
from ..analysis.rules import Rules, is_time
from .repository import Commit, Repository
from .sides import Side, Unmeasured
from .timing import FEWEST_ROUNDS, USUAL_ROUNDS, Timing, time_both
from .workspace import Workspace, workspace

FILE, VERSION = "history.json", 1
MOST_COMMITS, PRECISION, BUDGET = 500, 0.02, 60.0  # of a time's logarithm; seconds a commit
MOST_CAUGHT_UP = 20  # commits, when no range is given


@dataclass
class Point:
    """A commit, its figures by asv's names, and the `--bench` patterns that they cover."""

    hash: str
    date: str
    subject: str
    values: dict[str, float] = field(default_factory=dict)
    patterns: list[str] = field(default_factory=list)
    error: str = ""


@dataclass
class History:
    points: list[Point] = field(default_factory=list)  # oldest first
    titles: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "History":
        if not (path := folder / FILE).exists():
            if (folder / "index.html").exists():
                raise ValueError(f"{folder} holds another index.html; use another --out")
            return cls()
        try:
            stored: dict[str, Any] = json.loads(path.read_text("utf-8"))
            if (version := stored.pop("version")) <= VERSION:
                return cls([Point(**point) for point in stored.pop("points")], **stored)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ValueError(f"{path} is damaged ({error}); use another --out") from None
        raise ValueError(f"{path} has version {version}, from a later marginlab; upgrade this one")

    def write(self, folder: Path) -> None:
        write_text(folder / FILE, json.dumps({"version": VERSION} | asdict(self), indent=1))


def measure_history(
    repository: Repository, commits: str, out: Path, pattern: str
) -> tuple[History, Rules]:
    """Add the commits that `out` lacks to it. Each is kept as soon as it is measured.

    What is returned has only the points on these commits' line of first parents, and HEAD's
    rules to judge them by.
    """
    with workspace(repository) as place:
        history, rules = History.read(out), place.rules_at(repository.commit("HEAD"))
        asked = _commits(repository, commits) if commits else _latest(repository, history)
        for warning in repository.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        points, line = _add(history, asked, repository)
        done = [point for point in line if {pattern, "."} & {*point.patterns}]
        waiting = [point for point in reversed(points) if point not in done]
        print(f"measuring {len(waiting)} of {len(points)} commits", file=sys.stderr)
        out.mkdir(parents=True, exist_ok=True)
        reference = _earlier_reference(place, rules, done, pattern) if waiting else None
        promoted = False
        for point in waiting:
            name = "base" if reference is None or reference[0].name == "head" else "head"
            if side := _built(place, rules, name, point, pattern):
                _record(history, point, side, reference, pattern)
                if not (promoted or point.error):  # the newest has the benchmarks that matter now
                    reference, promoted = (side, point), True
            history.write(out)
    if not any(point.values for point in points):
        raise ValueError(f"none of these commits could be measured. {points[-1].error}")
    return replace(history, points=line), rules


def _commits(repository: Repository, text: str) -> list[Commit]:
    for name in text.split(".."):
        repository.commit(name.removesuffix("^!").lstrip(".") or "HEAD")
    if not (found := repository.commits(text)):
        raise ValueError(f"there is no commit in {text}; give a range such as HEAD~10..HEAD")
    if len(found) > MOST_COMMITS:
        raise ValueError(f"{text} has {len(found):,} commits; give at most {MOST_COMMITS} at once")
    return found


def _latest(repository: Repository, history: History) -> list[Commit]:
    """Return the commits since the newest one that the history has, or else HEAD alone."""
    known, line = {point.hash for point in history.points}, repository.first_parents("HEAD")
    count = next((k for k, commit in enumerate(reversed(line)) if commit in known), 1)
    count = max(min(count, MOST_CAUGHT_UP), 1)
    return repository.commits("HEAD", *(f"^{commit}" for commit in line[-count - 1 : -count]))


def _add(
    history: History, commits: list[Commit], repository: Repository
) -> tuple[list[Point], list[Point]]:
    """Their points, and all on their line. Those of other branches, or since rebased, are kept."""
    known = {point.hash: point for point in history.points}
    points = [known.setdefault(c.hash, Point(c.hash, c.date, c.subject.strip())) for c in commits]
    for tip in ("HEAD", commits[-1].hash):
        order = repository.first_parents(tip)
        if commits[-1].hash in order:
            break
    line = [known.pop(commit) for commit in order if commit in known]
    history.points = [*known.values(), *line]
    return points, line


def _earlier_reference(
    place: Workspace, rules: Rules, done: list[Point], pattern: str
) -> tuple[Side, Point] | None:
    """Prefer the oldest commit that has all of the newest's times.

    If each commit were timed against the one before, their errors would add up to a drift.
    """
    times = {*filter(is_time, done[-1].values)} if done else set()
    oldest = [point for point in done if times <= point.values.keys()][:1]
    for point in {point.hash: point for point in oldest + done[:-4:-1]}.values():
        side = _built(place, rules, "base", Point(point.hash, point.date, point.subject), pattern)
        if side:
            return side, point
    return None


def _built(place: Workspace, rules: Rules, name: str, point: Point, pattern: str) -> Side | None:
    print(f"building {point.hash[:8]}", file=sys.stderr)
    side = Side(place, name, point.hash)
    with side.building(pattern, rules.external):
        pass
    try:
        side.read()
        ran = any(map(measured, side.values.values()))
        point.error = " ".join(side.report.evidence.faults) if ran else "No benchmark ran."
    except Unmeasured as error:
        point.error = _without_log(error, side)
    return None if point.error else side


def _without_log(error: Unmeasured, side: Side) -> str:
    """The page may be published, and the next commit overwrites the log."""
    return str(error).replace(f" The log is {side.log}.", "").replace(side.commit[:8], "It", 1)


def _record(
    history: History, point: Point, side: Side, reference: tuple[Side, Point] | None, pattern: str
) -> None:
    values = {name: min(v, LARGEST**2) for name, v in side.values.items() if measured(v)}
    times = [*filter(is_time, values)]
    other, known = (reference[0], reference[1].values) if reference else (side, {})
    paired = [name for name in times if name in known and measured(other.values.get(name))]
    try:
        for timing in time_both(other, side, [*map(Timing, paired)], BUDGET, _is_precise):
            values[timing.name] = known[timing.name] * timing.change.ratio
        alone = [Timing(name) for name in times if name not in paired]
        for timing in time_both(side, side, alone, 0, lambda _: True):
            values[timing.name] = math.sqrt(math.prod(timing.rounds[0]))
    except Unmeasured as error:
        point.error = _without_log(error, side)
        return
    point.values |= values
    point.patterns.append(pattern)
    history.titles = {name: side.report.titles[name] for name in values} | history.titles
    history.units = {name: side.report.results[name].unit for name in values} | history.units


def _is_precise(timing: Timing) -> bool:
    rounds = len(timing.rounds)
    return rounds >= USUAL_ROUNDS or (rounds >= FEWEST_ROUNDS - 1 and timing.error <= PRECISION)
