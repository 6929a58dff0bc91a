"""The gate and the history. Their statistics are tested on a simulated machine, and never timed."""

import json
import math
import random
import shutil
import subprocess
import sys
import zipfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.tools.gating import call, commit_all
from helpers import SAMPLES, needs_program
from marginlab.experiments.tracking import rules, summary
from marginlab.experiments.tracking.gate import Outcome, compare_figures
from marginlab.experiments.tracking.history import History, Point
from marginlab.experiments.tracking.page import write_page
from marginlab.experiments.tracking.rules import Change
from marginlab.experiments.tracking.sides import Side
from marginlab.experiments.tracking.timing import time_both

TIME = "solving.Solve.time_solve('smo')"


class SharedMachine:
    """1.7 times slower for spells of two seconds; a call varies by 10%, and a process by 3%."""

    def __init__(self, seed):
        self.random, self.slow = random.Random(seed), seed % 2

    def call(self, seconds, name):
        self.slow ^= self.random.random() < seconds / 2
        return seconds * (1.7 if self.slow else 1) * self.random.uniform(1, 1.1)

    def side(self, seconds):
        def sampler(turn):
            return nullcontext(partial(self.call, seconds * self.random.lognormvariate(0, 0.03)))

        return SimpleNamespace(sampler=sampler)


def timings(slowdown, budget=100):
    for machine in map(SharedMachine, range(500)):
        sides = machine.side(0.03), machine.side(0.03 * slowdown)
        yield time_both(*sides, [TIME], budget, lambda timing: timing.settled)[0]


def test_slow_spells_pass_and_a_fifth_more_time_fails():
    assert not any(timing.changed for timing in timings(1.0))
    assert sum(timing.changed and timing.change.worse for timing in timings(1.2)) >= 490
    assert sum(timing.changed and timing.change.better for timing in timings(1 / 1.2)) >= 490


def test_it_samples_longest_where_it_is_in_doubt_and_stops_at_its_budget():
    def rounds(*arguments):
        return sum(len(timing.rounds) for timing in timings(*arguments)) / 500

    assert rounds(1.1) > 2 * max(rounds(1.0), rounds(2.0))
    assert rounds(1.1, 0) <= 3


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


def test_a_sampler_times_the_named_call_and_reports_a_broken_one(tmp_path):
    ids = {"long": "naps.Nap.time_nap-1", "broken": "naps.Nap.time_broken-0"}
    place = SimpleNamespace(folder=tmp_path, suite="benchmarks")
    side = Side(place, "head", "abc", titles=ids, _ids=ids, _environment=Path(sys.prefix))
    side._suite.mkdir(parents=True)
    (side._suite / "__init__.py").touch()
    (side._suite / "naps.py").write_text(SUITE)
    with side.sampler(0) as sample:
        assert min(sample("long") for _ in range(2)) >= 0.05
        with pytest.raises(ValueError, match=r"time_broken.* broke"):
            sample("broken")
    assert "planted" in side.log.read_text()


@pytest.mark.parametrize(
    ("name", "base", "head", "found"),
    [
        ("track_kernel_evaluations", 100, 120, "worse"),
        ("track_kernel_evaluations", 100, 50, "better"),
        ("track_kernel_evaluations", 100, math.nan, "worse"),
        ("track_kkt_violation", 1e-5, 9e-4, None),
        ("track_kkt_violation", 9e-4, 2e-3, "worse"),
        ("track_kkt_violation", 9e-4, math.inf, "worse"),
        ("track_objective_error", 1e-9, 1e-4, "worse"),
        ("track_support_vectors", 100, 80, "worse"),
        ("track_verdict", 1, 2, "worse"),
        ("track_inaccuracy", 0, 0.005, None),
        ("track_inaccuracy", 0.3, 0.306, "worse"),
        ("track_peak_memory", 0.1, 3, None),
        ("peakmem_solve('a.time_b')", 3e8, 3.4e8, None),
        ("peakmem_solve", 3e8, 9e8, "worse"),
    ],
)
def test_figures_without_noise(name, base, head, found):
    change = Change(f"a.B.{name}", base, head)
    assert ("worse" if change.worse else "better" if change.better else None) == found
    assert math.isfinite(change.ratio)


def compared(before, after):
    outcome = Outcome("a" * 40, "b" * 40, {name: name for name in before | after}, [])
    return outcome, compare_figures(before, after, outcome)[0]


def test_broken_is_a_fault_and_vanished_a_regression_but_new_is_neither():
    assert "broken" in compared({"a": 1}, {"a": None})[0].faults[0]
    assert compared(*[{"a.track_verdict": rules.FAILED}] * 2)[0].exit_code == 2
    assert compared({"a": math.nan}, {"a": math.nan})[0].exit_code == 2
    outcome, changes = compared({"a": 1, "b": math.nan}, {"a": 1, "b": 1, "c": 1})
    assert (outcome.new, outcome.exit_code, changes[0].worse) == (["b", "c"], 0, False)
    assert compared({"a": 1, "b": 1}, {"a": 1, "b": math.nan})[1][1].worse
    _, changes = compared({"a.x": 1, "old.track_y": 1, "old.time_fit": 1}, {"a.x": 1})
    assert [change.name for change in changes if change.worse] == ["old.time_fit"]


def test_an_accepted_slowdown_covers_its_own_change_and_ratio_only():
    text = '[[accept]]\nbenchmark = "solving.*"\nup_to = 1.6\nreason = "safer"'
    entries = rules.new_entries("", text)
    assert rules.acceptance(Change(TIME, 1, 1.5), "", entries) == "safer"
    assert rules.acceptance(Change("a.time_b", 1, 1.5), "solving.by title", entries) == "safer"
    assert not rules.acceptance(Change(TIME, 1, 2), "", entries)
    assert not rules.acceptance(Change("gram.time_block", 1, 1.5), "", entries)
    assert not rules.new_entries(text, text)
    for wrong in (text.replace("safer", " "), "accept = 3", "accept = [3]", "[["):
        with pytest.raises(ValueError, match="accept"):
            rules.new_entries("", wrong)


def test_names_stay_text_in_the_markdown():
    outcome = Outcome("a" * 40, "b" * 40, {TIME: "<img> | [x](y)"}, [], new=[TIME])
    outcome.regressions.append(Change(TIME, 1, math.inf))
    assert summary.as_text(outcome).count(r"&lt;img> \| \[x\](y)") == 2
    json.dumps(summary.as_json(outcome), allow_nan=False)


def history_of(values):
    points = [
        Point(f"{k:040}", "2026-01-01", "<script>", {TIME: value} if value else {}, error=error)
        for k, value in enumerate(values)
        for error in ["" if value else "<b>no</b>"]
    ]
    return History(points, {TIME: "<i>time"}, {TIME: "seconds"})


def test_a_history_names_its_steps_and_no_others(tmp_path):
    for seed in range(100):
        rng = random.Random(seed)
        up, down = sorted(rng.sample(range(1, 12), 2))
        values = [(1.25 if up <= k < down else 1) * rng.lognormvariate(0, 0.015) for k in range(12)]
        found = write_page(history_of(values), tmp_path, "p")
        assert [(int(s.point.hash), s.change.worse) for s in found] == [(up, True), (down, False)]


def test_a_commit_that_does_not_build_is_a_gap_and_text_stays_text(tmp_path):
    write_page(history_of([1, 1, None, 2, 2]), tmp_path, "p")
    page = (tmp_path / "index.html").read_text("utf-8")
    assert page.count("<polyline") == 2 and "or the 1 unmeasured before it" in page
    assert not any(text in page for text in ("<script", "<b>", "<i>", "http"))
    steps = json.loads((tmp_path / "steps.json").read_text())
    assert steps == [{"benchmark": "<i>time", "commit": f"{3:040}", "ratio": 2}]


def test_a_stored_history_opens_and_a_later_or_damaged_one_is_refused(tmp_path):
    file = Path(shutil.copy(SAMPLES / "history-v1.json", tmp_path / "history.json"))
    assert [s.change.ratio for s in write_page(History.read(tmp_path), tmp_path, "p")] == [2]
    for text, message in (('{"version": 2}', "later marginlab"), ("[]", "damaged")):
        file.write_text(text)
        with pytest.raises(ValueError, match=message):
            History.read(tmp_path)


def commit(file="library.py", old="", new=""):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    commit_all("change")


@pytest.fixture
def repository(cli, monkeypatch):
    """The sample, with one small trial, after `track init`."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    shutil.copytree(SAMPLES / "tracked", ".", dirs_exist_ok=True)
    Path(".gitignore").write_text("__pycache__")
    Path("study.toml").write_text(
        'plugins = ["plugin.py"]\nsolvers = ["mine"]\n'
        'datasets = [{ name = "moons", rows = 60, test_rows = 60 }]\n'
    )
    assert "git init" in cli("track", "init", "study.toml").err
    call("git", "init")
    with monkeypatch.context() as patch:
        patch.setattr("marginlab.solvers.registry.SOLVERS.added", {})
        assert cli("track", "init", "study.toml").code == 0
        yield commit()


@pytest.mark.end_to_end
def test_from_init_to_a_failing_gate(repository, cli):
    commit("library.py", "EXTRA_STEPS = 0", "EXTRA_STEPS = 1000")
    Path("library.py").write_text("uncommitted, and no Python")
    done = cli("track", "gate", "--base", "HEAD~1", "--bench", "track_[iv]", "--json", ".git/found")
    assert done.code == 1
    [found] = json.loads(Path(".git/found").read_text())["regressions"]
    assert found["benchmark"] == "iterations of mine on moons, gaussian γ=scale, C=1"
    assert found["head"] - found["base"] == 1000
    assert found["benchmark"] in done.out and "Uncommitted" in done.out
    assert call("git", "status", "--porcelain") == "M library.py"


def test_init_overwrites_nothing_and_gives_ci_a_wheel(repository, cli):
    assert "wrote" not in cli("track", "init", "study.toml").out
    Path("asv.conf.json").write_text("mine")
    Path("benchmarks/study.py").unlink()
    assert "asv.conf.json would be overwritten" in cli("track", "init", "study.toml").err
    assert Path("asv.conf.json").read_text() == "mine" and not Path("benchmarks/study.py").exists()
    [wheel] = Path("benchmarks").glob("*.whl")
    assert wheel.as_posix() in Path(".github/workflows/marginlab.yml").read_text()
    assert "marginlab/experiments/report/report.jinja" in zipfile.ZipFile(wheel).namelist()


@needs_program("actionlint")
def test_the_written_workflow_is_valid(repository):
    subprocess.run(["actionlint", ".github/workflows/marginlab.yml"], check=True)


def test_bad_input_exits_2_with_the_remedy(repository, cli, monkeypatch):
    def refusal(*arguments):
        done = cli("track", *arguments)
        assert done.code == 2
        return done.err

    assert "fetch it" in refusal("gate", "--base", "nowhere")
    assert "fetch it" in refusal("history", "nowhere..HEAD")
    assert "no commit in" in refusal("history", "HEAD..HEAD")
    assert "regular expression" in refusal("gate", "--bench", "(")
    commit("plugin.py", "class Mine", "clas Mine")
    assert "does not build" in (said := refusal("gate", "--base", "HEAD")) and "Syntax" in said
    call("git", "clone", "--depth", "1", Path.cwd().as_uri(), "shallow")
    monkeypatch.chdir("shallow")
    assert "unshallow" in refusal("gate")
