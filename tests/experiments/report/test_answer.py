"""What a report concludes: ties are ties, noise is no finding, and no test row chooses anything."""

import json
import re
import time
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest

from helpers import clouds
from marginlab.experiments import Dataset, figure, read_results, run
from marginlab.experiments.report.build import write_report
from marginlab.experiments.results.table import read_run
from marginlab.solvers import Solver, report_iterate, solve

SETS = [Dataset(*clouds(80, seed=k, apart=3), name=f"set {k}") for k in range(8)]
GUESS = {"estimator": "DummyClassifier", "label": "guess"}


def summary(study, out):
    run({"folds": 2} | study, out)
    return " ".join(write_report(read_run(out), out))


def test_the_opening_names_the_winners_the_lead_and_its_significance(tmp_path, no_figures):
    text = summary({"datasets": SETS, "solvers": ["smo", "libsvm", GUESS], "threads": 2}, tmp_path)
    means = 100 * read_results(tmp_path).groupby("label").accuracy.mean()
    assert text.startswith(
        f"Over 8 data sets, smo and libsvm tie for the best mean test accuracy, {means.smo:.2f}%. "
        f"That is {means.smo - 50:.2f} points above the next, guess (50.00%). "
        "The lead is significant"
    )
    assert f"p = {3 * 2 / 2**8:.3g}" in text  # eight wins, and three pairs
    assert "libsvm used one thread, while smo could use 2 threads" in text
    few = summary({"datasets": SETS[:3], "solvers": ["smo", GUESS]}, tmp_path)
    assert "only 3 data sets this cannot be significant, since a test of 2 methods takes" in few
    folds = [{"train": data, "label": "one"} for data in SETS]
    one = summary({"datasets": folds, "solvers": ["smo", GUESS]}, tmp_path)
    assert "The 8 data sets count as 1" in one and "p =" not in one
    assert "Over 8 data sets, which count as 1 since" in one


def test_a_rivals_failures_are_no_lead_in_speed(tmp_path, no_figures, monkeypatch):
    def rows(trials, *_):
        for trial in trials:
            quick, name = trial.settings["label"] == "guess", trial.settings["dataset"]
            found = {"status": "converged", "accuracy": 0.5, "fit_seconds": 0.1 if quick else 1}
            found["predict_seconds"] = 0.1
            yield trial, {"status": "failed"} if quick and name < "set 7" else found

    monkeypatch.setattr("marginlab.experiments.running.runner._rows", rows)
    text = summary({"datasets": SETS, "solvers": [GUESS | {"label": "slow"}, GUESS]}, tmp_path)
    assert "as fast as guess. That leaves out 7 tasks which guess did not solve." in text
    assert "lead is" not in text


def test_a_task_that_the_fastest_was_not_run_on_is_no_loss(tmp_path, no_figures, monkeypatch):
    def rows(trials, *_):
        for trial in trials:
            seconds = {"quick": 0.1, "slow": 1, "guess": 2}[trial.settings["label"]]
            found = {"status": "converged", "accuracy": 0.5, "predict_seconds": 0.1}
            yield trial, found | {"fit_seconds": seconds}

    monkeypatch.setattr("marginlab.experiments.running.runner._rows", rows)
    both = [GUESS | {"label": "slow"}, GUESS]
    cases = [
        {"datasets": SETS[:5], "solvers": [GUESS | {"label": "quick"}, *both]},
        {"datasets": SETS[5:], "solvers": both},
    ]
    text = summary({"cases": cases}, tmp_path)
    assert "quick was the fastest on 5 of 5 tasks that it was run on." in text
    assert "With only 5 data sets in common this cannot be significant" in text


def test_data_sets_that_count_once_are_listed_by_group(tmp_path, no_figures):
    twins = [Dataset(data.X, data.y, name=f"{data.name}, again") for data in SETS[:2]]
    text = summary({"datasets": SETS[:3] + twins, "solvers": ["smo", GUESS]}, tmp_path)
    assert "counts once: (“set 0” and “set 0, again”) and (“set 1” and “set 1, again”)." in text


def test_a_finding_names_only_the_parts_that_changed_their_method(tmp_path, no_figures):
    class Mixed(Solver):
        name = "mixed"

        def solve_task(self, task, tol, time_limit):
            routes = "one way", "a start, then a finish", "another way"
            return [replace(solve(task.problem(k)), route=own) for k, own in enumerate(routes)]

    text = summary({"datasets": "iris", "solvers": [Mixed()]}, tmp_path)
    assert "In 2 trials, mixed changed its method on the way: a start, then a finish." in text


@pytest.mark.parametrize("select", [pytest.param(False, marks=pytest.mark.end_to_end), True])
def test_on_pure_noise_a_hundred_cells_are_no_better_than_chance(select, tmp_path, no_figures):
    noise = [Dataset(*clouds(40, seed=k, apart=0), name=f"noise {k}") for k in range(6)]
    values = np.logspace(-2, 2, 10)
    study = {"C": values, "kernels": {"name": "gaussian", "gamma": values}, "select": select}
    text = summary(study | {"datasets": noise, "solvers": ["smo", GUESS]}, tmp_path)
    quoted = list(map(float, re.findall(r"(\d+\.\d+)%", text)))
    assert quoted and max(quoted) < 56
    assert "is significant" not in text and "differ in accuracy" not in text
    lines = (tmp_path / "tables" / "accuracy.md").read_text("utf-8").count("| noise")
    assert lines == (6 if select else 600)
    cells = read_results(tmp_path).groupby(["dataset", "setting", "label"]).accuracy.mean()
    assert select or cells.groupby("dataset").max().mean() > 0.56  # what choosing would have shown


def test_a_search_among_kernels_and_inside_a_sum(tmp_path, no_figures):
    gaussian = {"name": "gaussian", "gamma": [1e-6, 2.0, 1e4]}
    kernels = [{"name": kind, "of": ["linear", gaussian]} for kind in ("choice", "sum")]
    study = {"datasets": {"name": "circles", "rows": 120}, "kernels": kernels, "select": True}
    text = summary(study | {"C": [1e-4, 10], "solvers": ["smo", GUESS]}, tmp_path)
    rows = read_results(tmp_path).query("solver == 'smo'")
    assert list(map(json.loads, rows.chosen[:2])) == [
        {"C": 10, "kernel": "gaussian", "gamma": 2},
        {"C": 10, "part 2 gamma": 2},
    ]
    assert (list(rows.search_cells[:2]), set(rows.grid_edge)) == ([8, 6], {"the greatest C"})
    assert "tuned unequally: smo chose among 8 settings; guess had no search" in text
    assert "edge in 4 of 4 fits, most often at the greatest C" in text
    assert "γ=[1e-06, 2, 10000]" in (tmp_path / "tables" / "grids.md").read_text("utf-8").replace(
        "\\", ""
    )


def test_a_few_settings_and_two_variants_of_a_solver_are_set_side_by_side(tmp_path, no_figures):
    variants = [
        {"name": "smo-textbook", "selection": f"{n}-order", "label": n} for n in ("first", "second")
    ]
    text = summary({"datasets": SETS[0], "solvers": variants, "C": [0.01, 10]}, tmp_path)
    rows = read_results(tmp_path)
    low, high = rows.groupby("C").accuracy.mean()
    assert (
        f"On set 0, the mean test accuracy is {low:.2%} with C=0.01; {high:.2%} with C=10." in text
    )
    first, second = np.log(rows.groupby(["label", "C"]).iterations.mean()).groupby("label").mean()
    assert f"first takes {np.exp(first - second):.1f}× the iterations of second" in text


def test_kernels_are_ranked_and_tested_as_methods(tmp_path, no_figures):
    rings = [Dataset(data.X, (data.X**2).sum(axis=1) > 12, name=data.name) for data in SETS]
    study = {"datasets": rings, "solvers": "smo", "kernels": ["linear", "gaussian"], "C": 10}
    text = summary(study | {"compare": "kernels"}, tmp_path)
    assert re.match(r"Over 8 data sets, smo \(gaussian.* has the best .* smo \(linear\)", text)
    assert "smo (linear)" in (tmp_path / "tables" / "ranks.md").read_text("utf-8")


def test_an_approximation_is_measured_against_its_own_problem(tmp_path, no_figures):
    own = {"name": "nystroem", "components": 2, "with": {"C": 5}}
    study = {"datasets": SETS[:1], "anytime": True, "solvers": ["smo", "ridge", own], "folds": 1}
    alone = run(study, tmp_path).set_index("solver").suboptimality["nystroem"]
    exact = run(study | {"C": 5, "tol": 1e-6}, tmp_path / "exact").set_index("solver")
    primal, optimum = exact.primal_objective["nystroem"], exact.dual_objective["smo"]
    assert alone == pytest.approx((primal - optimum) / primal, rel=0.01)
    svm, squares = (
        (tmp_path / "tables" / f"equal-suboptimality{end}.md").read_text("utf-8")
        for end in ("", "-least-squares")
    )
    assert ("ridge" in svm, "smo" in svm, "ridge" in squares, "smo" in squares) == (0, 1, 1, 0)


def test_iterates_make_a_curve_that_no_mean_includes_and_no_clock_counts(tmp_path, no_figures):
    class Stepwise(Solver):
        name, budgets = "stepwise", {}

        def solve(self, problem, tol, time_limit):
            for steps in (1, 5, 25):
                time.sleep(0.002 * steps)
                found = solve(problem, "smo-textbook", max_iter=steps)
                report_iterate(lambda found=found: time.sleep(0.3) or found)
            return solve(problem, "smo", tol)

    study = {"datasets": SETS[:1], "solvers": [Stepwise()], "anytime": True, "folds": 1}
    (final,) = run(study, tmp_path).itertuples()
    early = read_results(tmp_path, early_stopped=True)
    assert (list(early.budget), list(early.iterations)) == ([1, 2, 3], [1, 5, 25])
    assert early.suboptimality.is_monotonic_decreasing and early.suboptimality.iloc[-1] > 0
    assert early.fit_seconds.is_monotonic_increasing
    assert early.fit_seconds.iloc[-1] < final.fit_seconds < 0.9  # the reports slept for that long
    assert len(pd.read_csv(tmp_path / "results.csv")) == 1


def test_a_study_sets_the_look_of_its_tables_and_figures(tmp_path):
    report = {"width": "column", "order": ["guess", "libsvm"], "names": {"smo": "Ours"}}
    report |= {"colours": {"smo": "#123456"}, "draw": "set 1", "style": "ggplot"}
    study = {"datasets": SETS[:2], "solvers": ["smo", "libsvm", GUESS], "anytime": True}
    run(study | {"folds": 2, "report": report}, tmp_path)
    assert "| guess | libsvm | Ours |" in (tmp_path / "tables" / "time.md").read_text("utf-8")
    names = sorted(path.stem for path in (tmp_path / "figures").glob("*.csv"))
    assert names == ["anytime-set-1", "front-set-1", "times"]
    drawn = figure(tmp_path, "times")
    lines = {line.get_label(): line for line in drawn.axes[0].lines if line.get_label()[0] != "_"}
    assert (drawn.get_figwidth(), lines["Ours"].get_color()) == (3.25, "#123456")
    assert drawn.axes[0].get_facecolor() == matplotlib.colors.to_rgba("#E5E5E5")
    for look in ("get_color", "get_marker"):
        assert len({getattr(line, look)() for line in lines.values()}) == 3
    shown = pd.read_csv(tmp_path / "figures" / "times.csv").set_index("label").fit_seconds
    assert shown["Ours"] == pytest.approx(lines["Ours"].get_xdata()[0])
    for wrong in ({"order": "smoo"}, {"draw": "set 9"}, {"colours": {"smo": "bleu"}}):
        with pytest.raises(ValueError, match="report"):
            run(study | {"report": wrong}, tmp_path)
