import dataclasses
import math
import shutil

import pytest

from helpers import SAMPLES
from marginlab.experiments.analysis.compare import Tolerances, compare
from marginlab.experiments.analysis.summary import speedups
from marginlab.experiments.report.comparison import comparison_markdown
from marginlab.experiments.results.table import read_run
from marginlab.experiments.results.verdict import verdict

DEFAULTS = Tolerances(None, 0.02, 0.005)


@pytest.fixture
def old(tmp_path):
    """One trial, with three repeats that took 1, 1.1 and 1.2 seconds."""
    shutil.copy(SAMPLES / "store-v1.sqlite", tmp_path / "store.sqlite")
    found = read_run(tmp_path)
    rows = found.results.iloc[[0, 0, 0]].reset_index(drop=True)
    return dataclasses.replace(
        found, rows=rows.assign(repeat=[0, 1, 2], fit_seconds=[1, 1.1, 1.2]), cases=[]
    )


def changed(run, **columns):
    rows = run.results.assign(**columns)
    return dataclasses.replace(run, rows=rows.assign(verdict=[*map(verdict, rows.itertuples())]))


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ({"code": "another"}, ""),
        ({"fit_seconds": [1.1, 9, 9]}, ""),
        ({"fit_seconds": 1.25}, ""),
        ({"fit_seconds": 1.5}, "slowed 1.50×"),
        ({"fit_seconds": 0.1, "kkt": 0.5}, "lost its certificate"),
        ({"accuracy": 0.0}, "lost accuracy"),
        ({"status": "failed", "kkt": math.nan}, "failed"),
        ({"status": "time_limit", "kkt": math.nan}, "time_limit"),
        ({"status": "time_limit", "kkt": 0.5}, "time_limit"),
        ({"status": "skipped", "kkt": math.nan}, "skipped"),
        ({"status": "stalled"}, ""),
        ({"bias_error": 100.0, "gap": 0.99}, "lost its certificate: refuted"),
        ({"kkt": 0.002}, "lost its certificate: close, 2.00 × tol"),
        ({"kkt": 0.5, "status": "approximate"}, "lost its certificate: approximate"),
        ({"loss": "squared"}, "solves least squares"),
    ],
)
def test_what_counts_as_a_regression(old, columns, problem):
    (found,) = compare(old, changed(old, **columns), DEFAULTS).pairs.problems
    assert found.startswith(problem)
    assert bool(found) == bool(problem)


def test_a_slowdown_within_the_old_runs_noise_passes(old):
    noisy, slower = changed(old, fit_seconds=[1, 1.1, 1.7]), changed(old, fit_seconds=1.5)
    assert not len(compare(noisy, slower, DEFAULTS).regressions)


def test_mending_a_refuted_solver_is_no_slowdown(old):
    found = compare(changed(old, kkt=math.inf, fit_seconds=1e-3, accuracy=1.0), old, DEFAULTS)
    assert not len(found.regressions)
    assert "refuted" in found.warnings[0]
    assert "ratio" not in comparison_markdown(found)


def test_a_vanished_trial_another_machine_and_nothing_in_common(old):
    assert list(compare(changed(old, fold=[0, 0, 1]), old, DEFAULTS).regressions.problems) == [
        "vanished"
    ]
    assert "machines differ" in compare(old, changed(old, machine="other"), DEFAULTS).warnings[0]
    with pytest.raises(ValueError, match="no trial in common"):
        compare(old, changed(old, task="other"), DEFAULTS)


def test_speed_ups_compare_like_machines_only(old):
    rows = old.results.assign(
        label=[*"abb"], machine=["slow", "slow", "fast"], fit_seconds=[6, 3, 0.1]
    )
    assert speedups(rows, "a")["b"].tolist() == pytest.approx([2])


def test_the_command(old, cli, tmp_path):
    same = cli("compare", tmp_path, tmp_path)
    assert (same.code, same.out.splitlines()[0]) == (0, "### No regression in 16 trials")
    assert cli("compare", tmp_path, tmp_path / "absent").code == 2


def test_a_solver_that_keeps_its_label_is_compared_across_its_options(old):
    found = compare(old, changed(old, options='{"max_iter": 2}', kkt=0.5), DEFAULTS)
    assert found.regressions.problems.item().startswith("lost its certificate")
    assert "max_iter" in found.warnings[0]


def test_it_reports_improvements_and_what_the_noise_can_hide(old):
    quicker = comparison_markdown(compare(old, changed(old, fit_seconds=[0.5] * 3), DEFAULTS))
    assert "sped up 2.00×" in quicker and "beyond the noise" in quicker
    near = compare(old, changed(old, fit_seconds=[1.05, 1.1, 1.26]), DEFAULTS)
    assert not len(near.improvements) and not near.warnings
    assert "within the noise of the repeats, 1.20×" in comparison_markdown(near)
    assert "track gate" in comparison_markdown(near)


def test_folds_with_one_fault_share_a_row(old):
    found = compare(changed(old, fold=[0, 1, 2]), old, DEFAULTS)
    text = comparison_markdown(found)
    assert "2 regressions in 3 trials" in text
    assert text.count("fold 1 and 1 more") == text.count("vanished") == 1
