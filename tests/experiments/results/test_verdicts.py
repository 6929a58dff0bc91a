import dataclasses
import html
import math
import re
import shutil
import subprocess
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dishonest
from dishonest import CHEATS, named
from helpers import SAMPLES, needs_program
from marginlab.experiments import read_results, run
from marginlab.experiments.analysis.summary import comparable_times
from marginlab.experiments.results.table import from_public_table, read_run
from marginlab.experiments.results.verdict import verdict
from marginlab.kernels import Custom
from marginlab.solvers import Solution, solve

pytestmark = pytest.mark.usefixtures("no_figures")
MOONS = {"name": "moons", "rows": 80, "test_rows": 40}


def table(folder, name):
    """A Markdown table of the report, as rows by heading."""
    lines = (folder / "tables" / f"{name}.md").read_text("utf-8").splitlines()[2:]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, (cell.replace("\\", "") for cell in row))) for row in rows]


def findings(folder):
    page = (folder / "report.html").read_text("utf-8")
    opening = page.split("</h1>")[1].split("<nav")[0]
    return list(map(html.unescape, re.findall("<(?:p|li)>(.*?)</", opening)))


@pytest.mark.parametrize(
    ("status", "kkt", "bias_error", "gap", "tol", "expected"),
    [
        ("converged", 1e-3, 1e-3, 0.5, 1e-3, "certified"),
        ("stalled", 1e-4, 0, 0, 1e-3, "certified"),
        ("converged", 0.046, 0, 0.5, 1e-3, "close"),
        ("converged", 0.46, 0, 1e-3, 1e-3, "close"),
        ("converged", 0.052, 0, 0.5, 1e-3, "refuted"),
        ("converged", 2e-4, 0, 0.5, 1e-6, "refuted"),
        ("converged", 1.0, 0, 0.5, 0.1, "refuted"),
        ("converged", 0, 100, 0.99, 1e-3, "refuted"),
        ("converged", 0.06, 0, math.nan, 1e-3, "refuted"),
        ("converged", math.inf, math.inf, 0, 1e-3, "refuted"),
        ("approximate", math.inf, math.inf, math.nan, 1e-3, "approximate"),
        ("stalled", 2e-3, 0, 0, 1e-3, "unfinished"),
        ("infeasible", 2, 2, 1, 1e-3, "unfinished"),
        ("time_limit", math.nan, math.nan, math.nan, 1e-3, "unfinished"),
        ("failed", math.nan, math.nan, math.nan, 1e-3, None),
    ],
)
def test_each_line_of_the_verdict(status, kkt, bias_error, gap, tol, expected):
    row = SimpleNamespace(status=status, kkt=kkt, bias_error=bias_error, gap=gap, tol=tol)
    assert verdict(row) == expected


def test_dishonest_solvers_win_nothing_and_are_named(tmp_path):
    cheats = [named(cheat.__name__, cheat) for cheat in CHEATS]
    sets = [MOONS | {"rows": 80 + 10 * k} for k in range(5)]
    rows = run({"datasets": sets, "solvers": [*cheats, "smo", "qp"], "C": 10}, tmp_path)
    honest = rows[rows.solver.isin(["smo", "qp"])]
    assert set(honest.verdict) == {"certified"}
    assert honest.suboptimality.between(-1e-9, 1e-2).all()
    alone = run({"datasets": sets, "solvers": "qp", "C": 10}, tmp_path / "alone")
    assert list(alone.dual_objective) == list(honest.dual_objective[honest.solver == "qp"])
    first, *rest = findings(tmp_path)
    assert first.startswith("Refuted")
    assert next(line for line in rest if "fastest" in line).startswith(("smo", "qp"))
    for name in (cheat.name for cheat in cheats):
        own = rows[rows.solver == name]
        failed = (own.status == "failed").all()
        assert failed or set(own.verdict) == {"refuted"}, name
        assert name in (str(table(tmp_path, "unfinished")) if failed else first)
        for paper in ("time", "accuracy", "support-vectors"):
            assert not any({"*", "×"} & {*row[name]} for row in table(tmp_path, paper))
        assert np.isinf(comparable_times(from_public_table(rows))[name]).all()
        assert name not in str(table(tmp_path, "wilcoxon-time"))


def class_means(problem):
    t = problem.targets
    coef = t / np.bincount(t > 0)[(t > 0) * 1]
    return Solution(problem, coef * 9 + 1e-3, 0.0, "approximate")


def test_approximations_and_least_squares_are_scored_but_never_fastest(tmp_path, warm_worker):
    solvers = ["ridge", named("means", class_means), "qp", "libsvm"]
    rows = run({"datasets": MOONS, "solvers": solvers, "tol": 1e-5}, tmp_path).set_index("solver")
    assert list(rows.verdict[:3]) == ["certified", "approximate", "certified"]
    assert (rows.task.nunique(), list(rows.loss[:2])) == (1, ["squared", "svm"])
    means, optimum = rows.loc["means"], rows.dual_objective[2:].max()
    assert np.isnan([means.dual_objective, means.gap]).all()
    assert means.suboptimality == pytest.approx(1 - optimum / means.primal_objective)
    assert abs(rows.suboptimality["ridge"]) < 1e-9  # against its own problem
    (time,) = table(tmp_path, "time")
    assert not {"*", "×"} & {*time["ridge"], *time["means"]}
    assert ("§" in time["ridge"], "≈" in time["means"], "×" in time["qp"]) == (True,) * 3
    assert any("ridge solves another problem" in line for line in findings(tmp_path))


def test_suboptimality_is_within_one_problem_and_its_training_rows(tmp_path):
    cases = [{"C": [0.1, 10], "tol": [0.5, 1e-8]}, {"C": [1e-3, 10], "select": True, "tol": 0.5}]
    study = {"datasets": {"name": "moons", "rows": 80}, "solvers": "smo", "folds": 2}
    rows = run(study | {"cases": cases, "kernels": {"name": "gaussian", "gamma": 1}}, tmp_path)
    optimum = rows.groupby(["C", "fold"]).dual_objective.transform("max")
    assert list(rows.suboptimality) == pytest.approx(list(1 - optimum / rows.primal_objective))
    assert (rows.suboptimality[rows.tol == 0.5] < rows.gap[rows.tol == 0.5]).all()


def test_a_repeated_label_drops_nothing(tmp_path):
    sets = [{"name": name, "label": "UCI"} for name in ("wine", "iris")]
    methods = [{"name": name, "label": "mine"} for name in ("smo", "libsvm")]
    rows = run({"datasets": sets, "solvers": methods, "folds": 2, "baseline": "mine"}, tmp_path)
    assert len(rows) == 8
    assert list(rows.dataset.unique()) == ["UCI (wine)", "UCI (iris)"]
    assert list(rows.label.unique()) == ["mine (smo)", "mine (libsvm)"]
    assert "×" in table(tmp_path, "time")[0]["mine (libsvm)"]


def test_what_only_reads_alike_is_not_averaged(tmp_path, warm_worker):
    kernels = [Custom(lambda x, z: x @ z), Custom(lambda x, z: (x @ z) ** 2)]
    cases = [
        {"select": True, "C": [1e-3, 2e-3]},
        {"select": True, "C": [10, 20]},
        {"C": [1.0000001, 1.0000002]},
        {"kernels": kernels},
        {"C": 5, "solvers": [named("a", solve), named("a", dishonest.zeros)]},
        {"C": 5, "solvers": {"name": "qp", "label": "a"}},
    ]
    rows = run({"datasets": MOONS, "solvers": "smo", "cases": cases}, tmp_path)
    assert rows.task[:6].nunique() == rows.setting[:6].nunique() == 6
    assert "C=[10.0, 20.0]" in rows.setting[1]
    assert list(rows.label[6:]) == ["a", "a (variant=2)", "a (qp)"]
    assert len(table(tmp_path, "cells")) == 9


def test_an_extra_never_takes_the_place_of_a_column(tmp_path, warm_worker):
    def chatty(problem):
        extras = {"primal_objective": -1.0, "verdict": "fine", "task": 7, "kkt": 9}
        return dataclasses.replace(solve(problem), extras=extras)

    rows = run({"datasets": MOONS, "solvers": [named("chatty", chatty), "smo"]}, tmp_path)
    assert list(rows.filter(like="solver_").loc[0]) == [9, -1, 7, "fine"]
    assert list(rows.verdict) == ["certified", "certified"]
    assert rows.suboptimality.between(0, 1e-3).all()  # from the true P, and not from −1
    assert len(table(tmp_path, "time")) == len(comparable_times(from_public_table(rows))) == 1


def test_an_old_store_is_judged_on_the_columns_that_it_has(tmp_path, cli):
    shutil.copy(SAMPLES / "store-v1-faults.sqlite", tmp_path / "store.sqlite")
    assert cli("report", tmp_path).out.startswith("Refuted: shifted (1 of 1 trial) and infeasible")
    rows = read_results(tmp_path)
    assert list(rows.solver[rows.verdict != "certified"]) == ["shifted", "infeasible"]
    assert rows.gap[rows.C == 1e5].item() > 0.01  # honestly wide
    assert rows.solver_verdict[rows.solver == "shifted"].item() == "certified"
    assert rows.solver_primal_objective[rows.solver == "chatty"].item() == 1e9
    assert rows.suboptimality.isna().all()
    assert rows.loss[rows.solver == "ridge"].item() == "squared"
    assert len(table(tmp_path, "cells")) == len(rows) == 11


def test_an_old_store_takes_new_trials_and_keeps_its_own(tmp_path):
    shutil.copy(SAMPLES / "store-v1-faults.sqlite", tmp_path / "store.sqlite")
    before = read_run(tmp_path).results
    run({"datasets": MOONS, "solvers": "smo"}, tmp_path)
    pd.testing.assert_frame_equal(read_run(tmp_path).earlier.loc[before.index], before)


def test_an_upgraded_library_runs_its_trials_again(tmp_path, monkeypatch, capsys):
    study, version = {"datasets": MOONS, "solvers": ["libsvm", "qp"]}, metadata.version
    times = run(study, tmp_path).fit_seconds
    for library, rerun in (("cvxopt", [False, True]), ("scikit-learn", [True, True])):
        monkeypatch.setattr(
            metadata, "version", lambda n, new=library: version(n) + "1" * (n == new)
        )
        before, times = times, run(study, tmp_path).fit_seconds
        assert list(times != before) == rerun
        assert "a library's" in capsys.readouterr().err


@needs_program("git")
def test_a_row_says_when_and_at_which_commit_and_its_memory_is_the_fits(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["commit", "--allow-empty", "-m", "m"]):
        subprocess.run(git + command, check=True, capture_output=True)
    (tmp_path / "s.toml").write_text(
        'datasets = {name = "moons", rows = 40, test_rows = 1500000}\nsolvers = "smo"'
    )
    start = pd.Timestamp.now("UTC").floor("s")
    (row,) = run(tmp_path / "s.toml", tmp_path / "out").itertuples()
    assert row.commit == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert start <= pd.Timestamp(row.started) <= pd.Timestamp.now("UTC")
    assert not row.peak_mb > 5  # predicting alone takes over 50
