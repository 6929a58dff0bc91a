"""The section on whether solvers differ over several data sets, and on what could not be tested."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ..analysis import statistics
from ..analysis.statistics import ALPHA, FEWEST_DATA_SETS, Friedman
from ..analysis.summary import by, comparable_times
from ..plots import plot_profile
from ..plots.comparison import plot_ranks
from ..results.words import counted, listing
from .section import Evidence, Picture, Section
from .table import Best, Table

MOST_METHODS = 20  # the pairs of more would fill pages
LAST = -1e9  # the score of a solver that did not finish, so that it ties with any other such


def across_data_sets(evidence: Evidence) -> Section | None:
    results, section = evidence.results, Section("Across tasks and data sets")
    if (count := results.label.nunique()) < 2:
        return None
    if count > MOST_METHODS:
        section.notes.append(
            f"The statistical tests and the profile are left out: they take at most {MOST_METHODS} "
            f"solvers, and there are {count:,}."
        )
        return section
    times = comparable_times(results)
    ratios = statistics.performance_ratios(times)
    if len(ratios) >= 3 and ratios.shape[1] > 1:
        caption = (
            "Performance profile (Dolan and Moré): how often each is within τ times the fastest. "
            "Only a certified or close result ever is."
        )
        section.pictures.append(
            Picture("profile", caption, lambda ax: plot_profile(results, ax[0, 0]))
        )
    _tests(section, evidence, "time", (-np.log(times)).clip(lower=LAST))
    cells = evidence.cells[evidence.cells.status != "skipped"]
    cells = cells[by(cells, ["task"]).score.transform("count") > 0]
    if len(cells):
        scores = cells.set_index(["dataset", "task", "label"]).score.fillna(LAST).unstack("label")
        _tests(section, evidence, "accuracy", scores[cells.label.unique()])
    return section


def _tests(section: Section, evidence: Evidence, what: str, by_task: pd.DataFrame) -> None:
    results = evidence.results
    refuted = results.label[results.verdict == "refuted"].unique()
    unsolved = by_task.columns[(by_task.fillna(LAST) == LAST).all()]
    scores = statistics.by_data_set(by_task.drop(columns=[*refuted, *unsolved], errors="ignore"))
    if len(scores) < FEWEST_DATA_SETS and results.dataset.nunique() < FEWEST_DATA_SETS:
        section.notes.append(
            f"The tests of {what} are left out: there are too few data sets. The study has "
            f"{results.dataset.nunique()}, and they need {FEWEST_DATA_SETS}."
        )
        return
    left_out = defaultdict(list)
    for label in results.label[~results.label.isin(scores.columns)].unique():
        reason = "too few tasks"
        if label in refuted:
            reason = "refuted"
        elif label in unsolved:
            reason = "never finished"
        elif label not in by_task and (results.status[results.label == label] != "skipped").any():
            reason = "not solving the exact SVM problem"
        left_out[reason].append(label)
    if left_out:
        who = (f"{listing(labels, MOST_METHODS)} ({why})" for why, labels in left_out.items())
        section.notes.append(f"The tests of {what} leave out {'; '.join(who)}.")
    if len(scores) < FEWEST_DATA_SETS or scores.shape[1] < 2:
        section.notes.append(
            f"The tests of {what} are left out: they need two solvers that share "
            f"{FEWEST_DATA_SETS} data sets, and here {counted(scores.shape[1], 'solver')} can be "
            f"compared on {counted(len(scores), 'data set')}."
        )
        return
    test = statistics.friedman(scores)
    section.findings.append(_finding(test, what, scores))
    method = "exact" if test.exact else f"from {statistics.PERMUTATIONS:,} random permutations"
    caption = (
        f"Ranks by {what} over {len(scores)} data sets: Friedman's χ² = {test.chi_squared:.2f}, "
        f"p = {test.p:.3g} ({method}). A bar joins solvers that cannot be told apart at 5%. "
        "A solver that did not finish ranks last."
    )
    size = (7.0, 1.4 + 0.25 * scores.shape[1])
    section.pictures.append(
        Picture(f"ranks-{what}", caption, lambda ax: plot_ranks(test, ax[0, 0]), size)
    )
    section.tables.append(_pairs_table(test, what, scores))


def _finding(test: Friedman, what: str, scores: pd.DataFrame) -> str:
    who = listing(scores.columns) if scores.shape[1] <= 4 else "the solvers"
    differ = "differ" if test.p < ALPHA else "show no significant difference"
    sentence = (
        f"Over {len(scores)} data sets {who} {differ} in {what} "
        f"(Friedman's test, p = {test.p:.3g})."
    )
    if test.least_p >= ALPHA:
        sentence += (
            " Too few data sets tell them apart, so significance is impossible: "
            f"the least p that the test could give is {test.least_p:.3g}."
        )
    return sentence


def _pairs_table(test: Friedman, what: str, scores: pd.DataFrame) -> Table:
    rows = [
        [
            *(pair.first, pair.second, f"{pair.plus:g}", f"{pair.minus:g}", f"{pair.p:.3g}"),
            (Best if pair.differs else str)(f"{pair.holm:.3g}"),
        ]
        for pair in statistics.pairwise(scores, test).itertuples()
    ]
    caption = (
        f"Wilcoxon's signed-rank test on {what}, with Holm's correction. R+ is for the first. "
        "Bold is under 5%, where Friedman's test is too."
    )
    if len(scores) < (needed := statistics.data_sets_needed(scores.shape[1])):
        caption += (
            f" There are too few data sets for any pair to reach that: {scores.shape[1]} solvers "
            f"need {needed}."
        )
    header = ["first", "second", "R+", "R−", "p", "corrected p"]
    return Table(f"wilcoxon-{what}", caption, header, rows, 2)
