import math
import random
import subprocess

import pytest

from benchmarks.tools import gate, rules
from benchmarks.tools.sides import read_measurements

TIME = "solving.Solve.time_solve('smo')"


class NoisySide:
    """A third of the rounds are slowed by up to 60%."""

    def __init__(self, seconds, seed):
        self.seconds, self.random = seconds, random.Random(seed)

    def measure(self, pattern):
        return {
            TIME: self.seconds * (1 + 0.6 * self.random.random() * (self.random.random() < 1 / 3))
        }


def alarms(slowdown):
    sides = ((NoisySide(1, seed), NoisySide(slowdown, -seed)) for seed in range(1, 201))
    return sum(bool(gate.slower_times(*pair, [TIME])) for pair in sides)


def test_noise_passes_and_a_slowdown_fails():
    assert alarms(1.0) == 0
    assert alarms(1.5) >= 180


def test_a_suspect_is_cleared_as_soon_as_no_further_round_could_fail_it():
    lucky_base, even, awful = (0.6, 1.0), (1.0, 1.0), (0.5, 9.0)
    undecided, decided = [lucky_base, *[even] * 3], [lucky_base, *[even] * 4]
    assert rules.is_suspect(undecided)
    assert rules.time_regression(TIME, undecided + [awful] * 3)
    assert not rules.is_suspect(decided)
    assert not rules.time_regression(TIME, decided + [awful] * 2)


@pytest.mark.parametrize(
    ("name", "base", "head", "fails"),
    [
        ("track_kernel_evaluations", 100, 120, True),
        ("track_kernel_evaluations", 100, 50, False),
        ("track_kkt_violation", 1e-5, 9e-4, False),
        ("track_kkt_violation", 9e-4, 2e-3, True),
        ("track_kkt_violation", 9e-4, math.inf, True),
        ("track_objective_error", 1e-9, 1e-4, True),
        ("track_support_vectors", 100, 80, True),
        ("peakmem_solve", 3e8, 9e8, True),
    ],
)
def test_counters(name, base, head, fails):
    assert bool(rules.counter_regression(f"a.B.{name}", base, head)) == fails


def test_broken_vanished_and_empty_are_faults_but_new_is_not():
    assert "broken" in rules.faults({"a": 1}, {"a": None})[0]
    assert "skipped" in rules.faults({"a": 1}, {"a": math.nan})[0]
    assert "no benchmark" in rules.faults({"a": math.nan}, {"a": 1})[0]
    assert not rules.faults({"a": 1, "b": math.nan}, {"a": 1, "b": 1})


def test_an_accepted_slowdown_covers_its_own_change_and_ratio_only():
    text = '[[accept]]\nbenchmark = "solving.*"\nup_to = 1.6\nreason = "safer"'
    entries = rules.new_entries("", text)
    assert rules.acceptance(rules.Regression(TIME, 1, 1.5, 1.5), entries) == "safer"
    assert not rules.acceptance(rules.Regression(TIME, 1, 2, 2), entries)
    assert not rules.acceptance(rules.Regression("gram.time_block", 1, 1.5, 1.5), entries)
    assert not rules.new_entries(text, text)
    with pytest.raises(ValueError, match="reason"):
        rules.new_entries("", text.replace("safer", " "))


def test_asvs_results_are_read_by_parameter():
    results = {"a.time_x": [[2, None], [["'p'", "'q'"]], [[3, 1], None]], "a.track_y": [[7], []]}
    found = read_measurements(
        {"result_columns": ["result", "params", "samples"], "results": results}
    )
    assert found == {"a.time_x('p')": 1, "a.time_x('q')": None, "a.track_y": 7}


def test_an_unknown_base_and_a_shallow_clone_say_what_to_do(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commit = "-C a -c user.name=test -c user.email=test@example.org commit --allow-empty -m m"
    for command in ("init a", commit, commit, f"clone --depth 1 file://{tmp_path}/a b"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    for folder, message in (("a", "fetch it"), ("b", "unshallow")):
        monkeypatch.chdir(tmp_path / folder)
        with pytest.raises(ValueError, match=message):
            gate.find_base("nowhere")
