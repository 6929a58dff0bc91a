import math
import random
import shutil
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.tools import gate, rules
from benchmarks.tools.sides import Side, read_measurements

TIME = "solving.Solve.time_solve('smo')"


class SharedMachine:
    """It is 1.7 times slower for spells of about two seconds, and each call varies by 10%."""

    def __init__(self, seed):
        self.random, self.slow = random.Random(seed), seed % 2

    def call(self, seconds, name):
        self.slow ^= self.random.random() < seconds / 2
        return seconds * (1.7 if self.slow else 1) * self.random.uniform(1, 1.1)

    def side(self, seconds):
        return SimpleNamespace(sampler=lambda round_: nullcontext(partial(self.call, seconds)))


def alarms(slowdown):
    sides = ((m.side(0.03), m.side(0.03 * slowdown)) for m in map(SharedMachine, range(500)))
    return sum(bool(gate.slower_times(*pair, [TIME])) for pair in sides)


def test_slow_spells_pass_and_a_slowdown_fails():
    assert alarms(1.0) == alarms(1.15) == 0
    assert alarms(1.5) == 500


def test_a_suspect_is_cleared_as_soon_as_no_further_round_could_fail_it():
    near, awful = (1.0, 1.2), (0.5, 9.0)
    assert rules.is_suspect([near] * 3)
    assert rules.time_regression(TIME, [near] * 3 + [awful] * 4)
    assert not rules.is_suspect([near] * 4)
    assert not rules.time_regression(TIME, [near] * 4 + [awful] * 3)


SUITE = """
import time
class Nap:
    params, number, warmup_time = [0.0, 0.05], 1, 0
    def time_nap(self, seconds):
        print("not a time")
        time.sleep(seconds)
    def time_broken(self, seconds):
        raise KeyError("planted")
"""


def test_a_sampler_times_the_named_call_and_reports_a_broken_one(tmp_path, monkeypatch):
    shutil.copytree(Path(gate.__file__).parent, tmp_path / "benchmarks" / "tools")
    (tmp_path / "benchmarks" / "__init__.py").touch()
    (tmp_path / "benchmarks" / "naps.py").write_text(SUITE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Side, "environment", Path(sys.prefix))
    side = Side("head", "abc")
    side.folder.mkdir(parents=True)
    with side.sampler(0) as sample:
        assert sample("naps.Nap.time_nap(0.0)") >= 0
        assert min(sample("naps.Nap.time_nap(0.05)") for _ in range(2)) >= 0.05
        with pytest.raises(ValueError, match=r"time_broken.* broke"):
            sample("naps.Nap.time_broken(0.0)")
    assert "planted" in (side.folder / "log").read_text()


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
    params = [["'p'", "'q'"]]
    results = {"a.x": [[2, None], params], "a.y": [[7], []], "a.z": [None, params]}
    found = read_measurements({"result_columns": ["result", "params"], "results": results})
    assert found == {"a.x('p')": 2, "a.x('q')": None, "a.y": 7, "a.z('p')": None, "a.z('q')": None}


def test_the_sides_share_no_machine_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(Path(gate.__file__).parents[2] / "asv.conf.json", tmp_path)
    side = Side("head", "abc")
    side.asv("machine", "--yes")
    assert list(tmp_path.rglob("*machine.json")) == [side.folder / "machine.json"]


def test_an_unknown_base_and_a_shallow_clone_say_what_to_do(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commit = "-C a -c user.name=test -c user.email=test@example.org commit --allow-empty -m m"
    for command in ("init a", commit, commit, f"clone --depth 1 file://{tmp_path}/a b"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    for folder, message in (("a", "fetch it"), ("b", "unshallow")):
        monkeypatch.chdir(tmp_path / folder)
        with pytest.raises(ValueError, match=message):
            gate.find_base("nowhere")
