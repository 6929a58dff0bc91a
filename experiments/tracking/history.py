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

from .repository import Commit, Repository
from .rules import LARGEST, is_time, measured
from .sides import NotBuilt, Side, Workspace, workspace
from .timing import FEWEST_ROUNDS, Timing, time_both

FILE, VERSION = "history.json", 1
MOST_COMMITS, PRECISION, BUDGET = 500, 0.02, 60.0  # of a time's logarithm; seconds a commit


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


def measure_history(repository: Repository, commits: str, out: Path, pattern: str) -> History:
    """Add the commits that `out` lacks to it. Each is kept as soon as it is measured.

    What is returned has only the points on these commits' line of first parents.
    """
    with workspace(repository) as place:
        history, asked = History.read(out), _commits(repository, commits)
        for warning in repository.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        points, line = _add(history, asked, repository)
        done = [point for point in line if {pattern, "."} & {*point.patterns}]
        waiting = [point for point in reversed(points) if point not in done]
        print(f"measuring {len(waiting)} of {len(points)} commits", file=sys.stderr)
        out.mkdir(parents=True, exist_ok=True)
        reference = _earlier_reference(place, done, pattern) if waiting else None
        promoted = False
        for point in waiting:
            name = "base" if reference is None or reference[0].name == "head" else "head"
            if side := _built(place, name, point, pattern):
                _record(history, point, side, reference, pattern)
                if not (promoted or point.error):  # the newest has the benchmarks that matter now
                    reference, promoted = (side, point), True
            history.write(out)
    if not any(point.values for point in points):
        raise ValueError(f"none of these commits could be measured. {points[-1].error}")
    return replace(history, points=line)


def _commits(repository: Repository, text: str) -> list[Commit]:
    for name in text.split(".."):
        repository.commit(name.removesuffix("^!").lstrip(".") or "HEAD")
    if not (found := repository.commits(text)):
        raise ValueError(f"there is no commit in {text}; give a range such as HEAD~10..HEAD")
    if len(found) > MOST_COMMITS:
        raise ValueError(f"{text} has {len(found):,} commits; give at most {MOST_COMMITS} at once")
    return found


def _add(
    history: History, commits: list[Commit], repository: Repository
) -> tuple[list[Point], list[Point]]:
    """Their points, and all on their line. Those of other branches, or since rebased, are kept."""
    known = {point.hash: point for point in history.points}
    points = [known.setdefault(c.hash, Point(c.hash, c.date, c.subject.strip())) for c in commits]
    for tip in ("HEAD", commits[-1].hash):
        order = repository.git("rev-list", "--first-parent", "--reverse", tip, "--").split()
        if commits[-1].hash in order:
            break
    line = [known.pop(commit) for commit in order if commit in known]
    history.points = [*known.values(), *line]
    return points, line


def _earlier_reference(
    place: Workspace, done: list[Point], pattern: str
) -> tuple[Side, Point] | None:
    for point in done[:-4:-1]:
        if side := _built(place, "base", Point(point.hash, point.date, point.subject), pattern):
            return side, point
    return None


def _built(place: Workspace, name: str, point: Point, pattern: str) -> Side | None:
    print(f"building {point.hash[:8]}", file=sys.stderr)
    side = Side(place, name, point.hash)
    with side.building(pattern):
        pass
    try:
        side.read(pattern)
        point.error = "" if any(map(measured, side.values.values())) else "No benchmark ran."
    except NotBuilt as error:
        point.error = str(error).replace(f"{place.folder}/{name}/", "")
    return None if point.error else side


def _record(
    history: History, point: Point, side: Side, reference: tuple[Side, Point] | None, pattern: str
) -> None:
    values = {name: min(v, LARGEST**2) for name, v in side.values.items() if measured(v)}
    times = [*filter(is_time, values)]
    other, known = (reference[0], reference[1].values) if reference else (side, {})
    paired = [name for name in times if name in known and measured(other.values.get(name))]
    try:
        for timing in time_both(other, side, paired, BUDGET, _is_precise):
            values[timing.name] = known[timing.name] * timing.change.ratio
        alone = [name for name in times if name not in paired]
        for timing in time_both(side, side, alone, 0, lambda _: True):
            values[timing.name] = math.sqrt(math.prod(timing.rounds[0]))
    except ValueError as error:
        point.error = str(error)
        return
    point.values |= values
    point.patterns.append(pattern)
    history.titles = {name: side.titles[name] for name in values} | history.titles
    history.units = {name: side.units[name] for name in values} | history.units


def _is_precise(timing: Timing) -> bool:
    return len(timing.rounds) >= FEWEST_ROUNDS - 1 and timing.error <= PRECISION
