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

from .rules import TIME, Change
from .sides import Sampler, Side

Pair = tuple[float, float]  # the seconds of two neighbouring calls, at the base and at the head

# A round has as many pairs as the first of these that its calls have taken the seconds for.
PAIRS = ((3, 2.0), (7, 0.4), (31, 0.0))
FEWEST_ROUNDS, MOST_ROUNDS = 3, 12
LEAST_SCATTER = 0.025  # of a round's log ratio; a few rounds that agree better are lucky
THRESHOLD = math.log(TIME.factor)


@dataclass
class Timing:
    """One benchmark's median pair in each round."""

    name: str
    rounds: list[Pair] = field(default_factory=list)

    @property
    def logs(self) -> list[float]:
        return [math.log(head / base) for base, head in self.rounds]

    @property
    def change(self) -> Change:
        base = median(base for base, _ in self.rounds)
        return Change(self.name, base, base * math.exp(median(self.logs)))

    @property
    def error(self) -> float:
        """The standard error of the median log ratio, from the mean distance to it."""
        logs, centre = self.logs, median(self.logs)
        scatter = 1.25 * sum(abs(log - centre) for log in logs) / max(len(logs) - 1, 1)
        return max(scatter, LEAST_SCATTER) / math.sqrt(len(logs))

    @property
    def size(self) -> float:
        return abs(median(self.logs))

    @property
    def changed(self) -> bool:
        """Is it beyond the threshold, and surely not nothing?"""
        enough = len(self.rounds) >= FEWEST_ROUNDS
        return enough and self.size > THRESHOLD and self.size > 4 * self.error

    @property
    def settled(self) -> bool:
        """Is it clear on which side of the threshold it lies?"""
        if len(self.rounds) < 2:
            return False
        distance = self.size - THRESHOLD
        return distance < -2 * self.error or (self.changed and distance > 2 * self.error)


def median_pair(base: Sampler, head: Sampler, name: str) -> Pair:
    pairs: list[Pair] = []
    while not any(len(pairs) >= count and sum(map(sum, pairs)) >= s for count, s in PAIRS):
        if len(pairs) % 2:  # the commits take turns to go first
            after, before = head(name), base(name)
        else:
            before, after = base(name), head(name)
        pairs.append((before, after))
    return sorted(pairs, key=lambda pair: pair[1] / pair[0])[len(pairs) // 2]


def time_both(
    base: Side, head: Side, names: list[str], budget: float, done: Callable[[Timing], bool]
) -> list[Timing]:
    """Each is timed until it is `done`. After FEWEST_ROUNDS, no round starts beyond the budget."""
    timings, deadline = [Timing(name) for name in names], time.monotonic() + budget
    for number in range(MOST_ROUNDS):
        waiting = [timing for timing in timings if not (timing.rounds and done(timing))]
        if not waiting or (number >= FEWEST_ROUNDS and time.monotonic() > deadline):
            break
        print(f"round {number + 1}: timing {len(waiting)} of {len(names)}", file=sys.stderr)
        with base.sampler(number) as before, head.sampler(number) as after:
            for timing in waiting:
                timing.rounds.append(median_pair(before, after, timing.name))
    return timings
