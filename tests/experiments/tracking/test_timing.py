"""The statistics of timing, on a simulated machine. Nothing here is timed."""

import random
import sys
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import pytest

from marginlab.experiments.analysis.judge import Change
from marginlab.experiments.analysis.rules import Rule
from marginlab.experiments.tracking.first_pass import Report
from marginlab.experiments.tracking.profiles import gains
from marginlab.experiments.tracking.sides import Side, excerpt
from marginlab.experiments.tracking.timing import Timing, time_both

TIME = "solving.Solve.time_solve('smo')"


class SharedMachine:
    """1.7 times slower for spells of two seconds; a call varies by 10%, and a process by `luck`."""

    def __init__(self, seed, luck):
        self.random, self.slow, self.luck = random.Random(seed), seed % 2, luck

    def call(self, seconds, name):
        self.slow ^= self.random.random() < seconds / 2
        return seconds * (1.7 if self.slow else 1) * self.random.uniform(1, 1.1)

    def side(self, seconds):
        def sampler(turn):
            return nullcontext(
                partial(self.call, seconds * self.random.lognormvariate(0, self.luck))
            )

        return SimpleNamespace(sampler=sampler)


def timings(slowdown, budget=100, luck=0.03, count=300, ratio=1.1):
    for seed in range(count):
        machine, timing = SharedMachine(seed, luck), Timing(TIME, Rule(ratio))
        sides = machine.side(0.03), machine.side(0.03 * slowdown)
        yield time_both(*sides, [timing], budget, lambda timing: timing.settled)[0]


def test_slow_spells_pass_and_a_fifth_more_time_fails():
    assert not any(timing.changed or timing.in_doubt for timing in timings(1.0))
    assert sum(timing.changed and timing.change.worse for timing in timings(1.2)) >= 294
    assert sum(timing.changed and timing.change.better for timing in timings(1 / 1.2)) >= 294


def test_it_samples_longest_near_the_threshold_and_stops_at_its_budget():
    def rounds(*arguments):
        return sum(len(timing.rounds) for timing in timings(*arguments, count=100)) / 100

    assert rounds(1.1) > 2 * max(rounds(1.0), rounds(2.0))
    assert rounds(1.1, 0) <= 3


def test_a_slowdown_that_noise_hides_is_in_doubt_until_a_larger_budget_settles_it():
    hurried = list(timings(1.5, budget=0, luck=0.2))
    assert sum(timing.in_doubt for timing in hurried) > 100
    assert sum(not (timing.changed or timing.in_doubt) for timing in hurried) <= 3
    patient = list(timings(1.5, luck=0.2, count=100))
    assert not any(timing.in_doubt for timing in patient)
    assert sum(timing.changed for timing in patient) >= 98


def test_a_users_threshold_applies_to_times():
    assert not any(t.changed or t.in_doubt for t in timings(1.2, count=50, ratio=1.5))


SUITE = """
import time
class Nap:
    params, number, warmup_time = [0.0, 0.05], 1, 0
    def setup_cache(self):
        open("cached", "w").close()
        return 1
    def time_nap(self, cache, seconds):
        print("not a time", open("cached"))
        time.sleep(cache * seconds)
    def time_broken(self, cache, seconds):
        raise KeyError("planted")
"""


def test_a_sampler_times_the_named_call_and_reports_a_broken_one(tmp_path):
    ids = {"long": "naps.Nap.time_nap-1", "broken": "naps.Nap.time_broken-0"}
    results = {name: SimpleNamespace(id=id) for name, id in ids.items()}
    place = SimpleNamespace(folder=tmp_path, suite=tmp_path / "benchmarks")
    side = Side(place, "head", "abc", Report(results=results, titles=ids, python=sys.executable))
    side.suite.mkdir(parents=True)
    (side.suite / "__init__.py").touch()
    (side.suite / "naps.py").write_text(SUITE)
    with side.sampler(0) as sample:
        assert min(sample("long") for _ in range(2)) >= 0.05
        with pytest.raises(ValueError, match=r"(?s)broke when .*time_broken.*planted"):
            sample("broken")


def test_a_functions_gain_is_its_share_of_each_sides_time():
    slowed, steady = ("slowed", "a.c"), ("steady", "a.c")
    before, after = {slowed: 0.2, steady: 0.8}, {slowed: 0.6, steady: 0.4}
    [gain] = gains(Change(TIME, 1, 2.5, Rule()), before, after)
    assert (gain.function, gain.base, gain.head) == ("slowed", 0.2, 1.5)


def test_a_long_log_keeps_the_compilers_error_and_its_end():
    noise = [f"warning {k}" for k in range(500)]
    shown = excerpt("\n".join([*noise, "a.c:3:1: error: no such name", "  ^", *noise, "failed"]))
    assert "a.c:3:1: error: no such name\n  ^" in shown and shown.endswith("warning 499\nfailed")
    assert len(shown.splitlines()) < 50
