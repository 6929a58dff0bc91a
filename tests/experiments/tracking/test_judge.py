"""The judge that the gate and `compare` share, and the rules that it goes by."""

import json
import math

import pytest
from asv.commands.compare import _is_result_better
from hypothesis import given, settings
from hypothesis import strategies as st

from marginlab.experiments.analysis.judge import RANK, Change
from marginlab.experiments.analysis.rules import Rule, Rules
from marginlab.experiments.tracking import summary
from marginlab.experiments.tracking.evidence import Evidence
from marginlab.experiments.tracking.gate import Outcome

TRIAL = "study.mine_on_moons_0a1b2c"


def judged(before, after, rules=""):
    outcome = Outcome(Rules.parse(rules), {name: f"the {name}" for name in before | after})
    outcome.times = outcome.add_figures(before, after)
    return outcome


def kind(name, base, head, rules=""):
    outcome = judged({name: base}, {name: head}, rules)
    json.dumps(summary.as_json(outcome), allow_nan=False)
    return "worse" if outcome.regressions else "better" if outcome.improvements else None


def trial(verdict="certified", **figures):
    named = {f"{TRIAL}.track_{key}": value for key, value in figures.items()}
    return named | {f"{TRIAL}.track_verdict": RANK[verdict], f"{TRIAL}.time_fit": 1.0}


@pytest.mark.parametrize(
    ("metric", "base", "head", "found"),
    [
        ("kernel_evaluations", 100, 120, "worse"),
        ("kernel_evaluations", 100, 105, None),
        ("kernel_evaluations", 100, 50, "better"),
        ("kernel_evaluations", 100, math.nan, "worse"),
        ("violation_over_tol", 0.01, 0.9, None),
        ("violation_over_tol", 0.9, math.inf, "worse"),
        ("support_vectors", 100, 80, "worse"),
        ("verdict", 1, 2, "worse"),
        ("least_squares", 0, 1, "worse"),
        ("inaccuracy", 0, 0.005, None),
        ("inaccuracy", 0.3, 0.306, "worse"),
        ("mispredicted", 0, 0.01, "worse"),
        ("peak_memory", 0.1, 3, None),
    ],
)
def test_a_studys_figures(metric, base, head, found):
    assert kind(f"{TRIAL}.track_{metric}", base, head) == found


FIGURES = st.sampled_from([0, 1e-12, 0.02, 0.0221, 0.6, 1, 1.09, 7, 3e8, -1, -1.05, -20])


@settings(max_examples=150)
@given(FIGURES, FIGURES, st.sampled_from(["track_error", "B.track_iterations", "peakmem_a(1)"]))
def test_any_other_figure_regresses_exactly_when_asv_says_so(base, head, name):
    better, worse = (
        _is_result_better(*pair, None, None, 1.1) for pair in ((head, base), (base, head))
    )
    assert (kind(f"a.{name}", base, head) == "worse") == (worse and not better)


@pytest.mark.parametrize(
    ("settings", "base", "head", "found"),
    [
        ('better = "higher"', 0.9, 0.5, "worse"),
        ('better = "higher"', 0.5, 0.9, "better"),
        ('better = "higher"', -1, -2, "worse"),
        ('better = "higher"\ndifference = 0.01', 0.9, 0.88, "worse"),
        ('better = "same"\ndifference = 0', 3, 3, None),
        ('better = "same"\nratio = 1', 3, 2.999, "worse"),
        ("ratio = 2", 1, 1.9, None),
        ("ratio = inf", 1, 1e6, None),
        ("floor = 0.1", 0.001, 0.09, None),
    ],
)
def test_a_user_sets_a_metrics_direction_and_threshold(settings, base, head, found):
    for pattern in ("track_recall", "a.*", "the a.track_recall(1)"):
        rules = f'[[metric]]\nbenchmark = "{pattern}"\n{settings}'
        assert kind("a.track_recall(1)", base, head, rules) == found


def test_a_later_entry_wins_and_a_ratio_replaces_a_difference():
    entry = '[[metric]]\nbenchmark = "*"\n{}\n'
    rules = Rules.parse(entry.format("ratio = 3\nfloor = 2") + entry.format("ratio = 2"))
    assert rules.of(f"{TRIAL}.track_inaccuracy", "") == Rule(2, None, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[metric]]\nbenchmark = "a"\ntreshold = 2', "metric 1 treshold"),
        ('[[metric]]\nbenchmark = "a"\nratio = 0.05', "ratio"),
        ('[[metric]]\nbenchmark = "a"\nbetter = "up"', "'higher'"),
        ('[[metric]]\nbenchmark = "a"\nratio = 2\ndifference = 1', "or a `difference`"),
        ('[[accept]]\nbenchmark = "a"\nup_to = 2\nreason = " "', "reason"),
        ("[[acept]]", "acept"),
        ("accept = [3]", "accept"),
        ("[[", "not valid TOML"),
        ("version = 3", "later marginlab"),
    ],
)
def test_a_fault_in_the_rules_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        Rules.parse(text)


def test_an_acceptance_covers_its_own_benchmark_and_ratio_only():
    rules = '[[accept]]\nbenchmark = "a.*"\nup_to = 1.6\nreason = "safer"\n'
    assert judged({"a.track_b": 1}, {"a.track_b": 1.5}, rules).accepted[0][1] == "safer"
    assert kind("a.track_b", 1, 2, rules) == kind("c.track_b", 1, 1.5, rules) == "worse"
    rules += '[[metric]]\nbenchmark = "*"\nbetter = "higher"'
    assert [kind("a.track_b", 1, head, rules) for head in (0.7, 0.1, 0, -1)] == [None] + [
        "worse"
    ] * 3


def test_a_pass_needs_something_compared_and_nothing_broken_or_in_doubt():
    assert judged({"a": 1}, {"a": 1, "b": 1}).exit_code == 0
    assert judged({"a": 1}, {"a": 1, "b": None}).exit_code == 2
    assert judged({}, {"a": 1}).exit_code == judged({"a": math.nan}, {"a": math.nan}).exit_code == 2
    for same in (trial("failed"), trial(mispredicted=0.5)):
        assert judged(same, same).exit_code == 2
    noisy = judged({"a": 1}, {"a": 1})
    noisy.add(Change("a", 1, 1.5, Rule()), in_doubt=True)
    assert noisy.exit_code == 2 and summary.as_text(noisy).startswith("### Could not judge")


def test_a_solver_that_gave_up_is_neither_fast_nor_a_standard():
    solved, gave_up = trial(iterations=100), trial("refuted", iterations=5)
    worse, mended = judged(solved, gave_up), judged(gave_up, solved)
    assert (len(worse.regressions), worse.improvements, worse.times) == (1, [], [])
    assert (mended.exit_code, len(mended.improvements), mended.times) == (0, 1, [])
    assert judged(solved, solved).times == [f"{TRIAL}.time_fit"]


def test_a_vanished_trial_is_one_regression():
    [gone] = judged(trial(iterations=1) | {"a": 1}, {"a": 1}).regressions
    assert gone.name.endswith("time_fit")


def test_names_and_a_programs_output_stay_text_in_the_markdown():
    outcome = judged({"<img> | [x](y)": 1}, {"<img> | [x](y)": math.inf})
    outcome.faults.append("It `broke` at `<b> x.\n```\n<img>")
    outcome.evidence["head"] = Evidence(imported=["a`<img>`.py"])
    text = summary.as_text(outcome)
    assert r"&lt;img> \| \[x\](y)" in text and "`a <img> .py`" in text
    assert r"It `broke` at \`&lt;b> x." in text
    assert "````text\n```\n<img>\n````" in text
