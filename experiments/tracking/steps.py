"""The commits at which a benchmark's figure steps up or down."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from asv.step_detect import solve_potts

from ..analysis.judge import Change
from ..analysis.rules import Rule
from .history import History, Point

# The cost of a step, where 1 is the least change that counts. asv's `detect_steps` would estimate
# it from the points, and on a dozen it can take a slowdown that is later undone for noise.
PENALTY = 0.5


@dataclass(frozen=True)
class Step:
    """`unmeasured` commits lie just before `point`, and any of them may be the cause."""

    change: Change
    point: Point
    unmeasured: int


def levels(history: History, name: str, rule: Rule) -> list[tuple[int, int, float]]:
    """The first and last point and the median of each run in asv's piecewise constant fit."""
    places = [k for k, point in enumerate(history.points) if name in point.values]
    values = [history.points[k].values[name] for k in places]
    scaled = [*map(rule.scaled, values)]
    ends = solve_potts(scaled, [1.0] * len(scaled), PENALTY)[0]
    return [(places[a], places[b - 1], median(values[a:b])) for a, b in pairwise([0, *ends])]


def steps(history: History, name: str, rule: Rule) -> Iterator[Step]:
    for (_, last, before), (first, _, after) in pairwise(levels(history, name, rule)):
        if (change := Change(name, before, after, rule)).worse or change.better:
            yield Step(change, history.points[first], first - last - 1)
