"""The steps in a history, its page and its file."""

import json
import random
import shutil
from pathlib import Path

import pytest

from helpers import SAMPLES
from marginlab.experiments.analysis.rules import Rules
from marginlab.experiments.tracking.history import History, Point
from marginlab.experiments.tracking.page import write_page

TIME = "solving.Solve.time_solve('smo')"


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
        found = write_page(history_of(values), Rules(), tmp_path, "p")
        assert [(int(s.point.hash), s.change.worse) for s in found] == [(up, True), (down, False)]


def test_a_commit_that_does_not_build_is_a_gap_and_text_stays_text(tmp_path):
    write_page(history_of([1, 1, None, 2, 2]), Rules(), tmp_path, "p")
    page = (tmp_path / "index.html").read_text("utf-8")
    assert page.count("<polyline") == 2 and "or the 1 unmeasured before it" in page
    assert not any(text in page for text in ("<script", "<b>", "<i>", "http"))
    steps = json.loads((tmp_path / "steps.json").read_text())
    assert steps == [{"benchmark": "<i>time", "commit": f"{3:040}", "ratio": 2}]


def test_a_stored_history_opens_and_a_later_or_damaged_one_is_refused(tmp_path):
    file = Path(shutil.copy(SAMPLES / "history-v1.json", tmp_path / "history.json"))
    assert [s.change.ratio for s in write_page(History.read(tmp_path), Rules(), tmp_path, "p")] == [
        2
    ]
    for text, message in (('{"version": 2}', "later marginlab"), ("[]", "damaged")):
        file.write_text(text)
        with pytest.raises(ValueError, match=message):
            History.read(tmp_path)


def test_a_history_follows_the_users_direction(tmp_path):
    rules = Rules.parse('[[metric]]\nbenchmark = "time_solve"\nbetter = "higher"')
    [step] = write_page(history_of([0.9, 0.9, 0.5, 0.5]), rules, tmp_path, "p")
    assert step.change.worse
    assert "higher is better" in (tmp_path / "index.html").read_text("utf-8")
