"""The ratio of two commits' times, on a machine whose speed changes from second to second.

The commits take turns call by call, on one core, and only neighbouring calls are compared. A
process has its own luck in memory too, so the unit of evidence is a round, in new processes.
"""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

from ..analysis.judge import Change
from ..analysis.rules import Rule
from .sides import Sampler, Side

Pair = tuple[float, float]  # the seconds of two neighbouring calls, at the base and at the head

# A round has as many pairs as the first of these that its calls have taken the seconds for.
PAIRS = ((3, 2.0), (7, 0.4), (31, 0.0))
FEWEST_ROUNDS, USUAL_ROUNDS, MOST_ROUNDS = 3, 12, 200
LEAST_SCATTER = 0.025  # of a round's log ratio; a few rounds that agree better are lucky


@dataclass
class Timing:
    """One benchmark's median pair in each round."""

    name: str
    rule: Rule = field(default_factory=Rule)
    rounds: list[Pair] = field(default_factory=list)

    @property
    def logs(self) -> list[float]:
        return [math.log(head / base) for base, head in self.rounds]

    @property
    def error(self) -> float:
        """The standard error of the median log ratio, from the mean distance to it."""
        logs, centre = self.logs, median(self.logs)
        scatter = 1.25 * sum(abs(log - centre) for log in logs) / max(len(logs) - 1, 1)
        return max(scatter, LEAST_SCATTER) / math.sqrt(len(logs))

    @property
    def change(self) -> Change:
        return self._shifted(0)

    @property
    def changed(self) -> bool:
        """Is it beyond the threshold, and surely not nothing?"""
        sure = len(self.rounds) >= FEWEST_ROUNDS and abs(median(self.logs)) > 4 * self.error
        return sure and (self.change.worse or self.change.better)

    @property
    def in_doubt(self) -> bool:
        """Does it look over the threshold, or could it be twice as far, without being sure?"""
        could_be = max(self._shifted(errors).distance for errors in (-2, 2))
        return not self.changed and (self.change.worse or could_be > 2)

    @property
    def settled(self) -> bool:
        """Is it clear on which side of the threshold it lies, or would no more rounds tell?"""
        if len(self.rounds) >= USUAL_ROUNDS:
            return not self.in_doubt
        sides = {(c.worse, c.better) for c in map(self._shifted, (-2, 0, 2))}
        clear = len(sides) == 1 and (self.changed or sides == {(False, False)})
        return len(self.rounds) >= 2 and clear

    def _shifted(self, errors: float) -> Change:
        base = median(base for base, _ in self.rounds)
        ratio = math.exp(median(self.logs) + errors * self.error)
        return Change(self.name, base, base * ratio, self.rule)


def median_pair(base: Sampler, head: Sampler, name: str) -> Pair:
    pairs: list[Pair] = []
    while not any(len(pairs) >= count and sum(map(sum, pairs)) >= s for count, s in PAIRS):
        if len(pairs) % 2:  # the commits take turns to go first
            after, before = head(name), base(name)
        else:
            before, after = base(name), head(name)
        pairs.append((max(before, 1e-12), max(after, 1e-12)))
    return sorted(pairs, key=lambda pair: pair[1] / pair[0])[len(pairs) // 2]


def time_both(
    base: Side, head: Side, timings: list[Timing], budget: float, done: Callable[[Timing], bool]
) -> list[Timing]:
    """Each is timed until it is `done`. After FEWEST_ROUNDS, no round starts beyond the budget."""
    deadline = time.monotonic() + budget
    for number in range(MOST_ROUNDS):
        waiting = [timing for timing in timings if not (timing.rounds and done(timing))]
        if not waiting or (number >= FEWEST_ROUNDS and time.monotonic() > deadline):
            break
        print(f"round {number + 1}: timing {len(waiting)} of {len(timings)}", file=sys.stderr)
        with base.sampler(number) as before, head.sampler(number) as after:
            for timing in waiting:
                timing.rounds.append(median_pair(before, after, timing.name))
    return timings
