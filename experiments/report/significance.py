"""The section on whether solvers differ over several data sets, and on what could not be tested."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ..analysis import statistics
from ..analysis.statistics import ALPHA, FEWEST_DATA_SETS, Friedman
from ..analysis.summary import by, comparable_times, times_to_a_model
from ..plots import plot_profile
from ..plots.comparison import plot_ranks
from ..results.columns import METRICS, heading
from ..results.words import counted, listing
from .section import Evidence, Picture, Section
from .table import Best, Table

MOST_METHODS = 20  # the pairs of more would fill pages
LAST = -1e9  # the score of a solver that did not finish, so that it ties with any other such


def across_data_sets(evidence: Evidence) -> Section | None:
    section, labels = Section("Across tasks and data sets"), evidence.leading
    results = evidence.results[evidence.results.label.isin(labels)]
    if len(labels) < 2:
        return None
    if len(labels) > MOST_METHODS:
        section.notes.append(
            f"The statistical tests and the profile are left out: they take at most {MOST_METHODS} "
            f"solvers, and there are {len(labels):,}."
        )
        return section
    if len(swept := results.label[results.label != results.curve].unique()):
        section.notes.append(
            f"A swept option is one method here, and stands as {listing(swept, MOST_METHODS)}."
        )
    if (count := len({*evidence.families.values()})) < len(evidence.families):
        section.findings.append(
            f"The {len(evidence.families):,} data sets count as {count:,} in tests, "
            "since those that share a label, a source or many rows are not independent. "
            f"Each of these groups counts once: {_groups(evidence.families)}."
        )
    times = comparable_times(results)
    ratios = statistics.performance_ratios(times)
    if len(ratios) >= 3 and ratios.shape[1] > 1:
        caption = (
            "Performance profile (Dolan and Moré): how often each is within τ times the fastest. "
            "Only a certified or close result ever is."
        )
        section.pictures.append(
            Picture(
                "profile",
                caption,
                ratios.droplevel("task").reset_index(),
                lambda ax: plot_profile(results, ax[0, 0]),
            )
        )
    ranks = {}
    for what, by_task in _criteria(evidence, results, times).items():
        scores = _tests(section, evidence, results, what, by_task)
        if len(scores) and scores.shape[1] > 1:
            ranks[f"{what} ({counted(len(scores), 'data set')})"] = statistics.ranks_of(
                scores
            ).mean()
            if evidence.control in scores:
                section.tables.append(_control_table(scores, what, str(evidence.control)))
    if ranks:
        section.tables.insert(0, _ranks_table(pd.DataFrame(ranks).reindex(labels)))
    return section


def _criteria(
    evidence: Evidence, results: pd.DataFrame, times: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """What methods are ranked by, with tasks down and methods across. Higher is better."""
    found = {"time": (-np.log(times)).clip(lower=LAST)}
    if ((results.verdict == "approximate") | results.differs.notna()).any():
        found["overall time"] = (-np.log(times_to_a_model(results))).clip(lower=LAST)
    asked = {METRICS.get(settings.get("metric", "")) for settings in evidence.run.settings.values()}
    for column in ("score", *sorted(filter(None, asked))):
        if (scores := scores_by_task(evidence, column)) is not None:
            what = "accuracy" if column == "score" else heading(column).removesuffix(" (%)")
            found[what] = scores
    return found


def scores_by_task(evidence: Evidence, column: str) -> pd.DataFrame | None:
    cells = evidence.cells
    cells = cells[(cells.status != "skipped") & cells.label.isin(evidence.leading)]
    own = cells.assign(score=cells[column].where(cells.scored))
    if not len(own := own[by(own, ["task"]).score.transform("count") > 0]):
        return None
    scores = own.set_index(["dataset", "task", "label"]).score.fillna(LAST).unstack("label")
    return scores[own.label.unique()]


def tested(evidence: Evidence, by_task: pd.DataFrame) -> pd.DataFrame:
    """Return scores by data set, without the methods that were refuted or never finished."""
    refuted = evidence.results.label[evidence.results.verdict == "refuted"].unique()
    unsolved = by_task.columns[(by_task.fillna(LAST) == LAST).all()]
    kept = by_task.drop(columns=[*refuted, *unsolved], errors="ignore")
    return statistics.by_data_set(kept, evidence.families)


def _groups(families: dict[str, str]) -> str:
    """List the families of several data sets. Names are quoted, because they may hold commas."""
    members: dict[str, list[str]] = {}
    for name, first in families.items():
        members.setdefault(first, []).append(f"“{name}”")
    return listing(f"({listing(names)})" for names in members.values() if len(names) > 1)


def _file_name(kind: str, what: str) -> str:
    return f"{kind}-{what.lower().replace(' ', '-')}"


def _ranks_table(ranks: pd.DataFrame) -> Table:
    def entry(rank: float, best: float) -> str:
        return "–" if pd.isna(rank) else (Best if rank == best else str)(f"{rank:.2f}")

    rows = [[str(label), *map(entry, own, ranks.min())] for label, own in ranks.iterrows()]
    caption = (
        "Mean ranks over the data sets, 1 being best. Accuracy is R² for a regression. Time ranks "
        "the exact solvers of one problem"
    )
    if any(name.startswith("overall") for name in ranks):
        caption += ", and overall time every method, with its search, whatever it solves"
    return Table("ranks", f"{caption}.", ["method", *ranks], rows)


def _control_table(scores: pd.DataFrame, what: str, control: str) -> Table:
    rows = [
        [
            *(test.method, str(test.wins), str(test.ties), str(test.losses), f"{test.p:.3g}"),
            (Best if test.holm < ALPHA else str)(f"{test.holm:.3g}"),
        ]
        for test in statistics.against_control(scores, control).itertuples()
    ]
    caption = (
        f"Each method's wins, ties and losses against {control} in {what}, over "
        f"{counted(len(scores), 'data set')}. Wilcoxon's signed-rank test, with Holm's correction "
        "over these comparisons only. Bold is under 5%."
    )
    if len(scores) < (needed := statistics.data_sets_needed(len(rows))):
        caption += f" There are too few data sets for any to reach that: it takes {needed}."
    header = ["method", "wins", "ties", "losses", "p", "corrected p"]
    return Table(_file_name("control", what), caption, header, rows)


def _tests(
    section: Section, evidence: Evidence, results: pd.DataFrame, what: str, by_task: pd.DataFrame
) -> pd.DataFrame:
    """Add the tests, or why there are none, and return the scores by data set."""
    refuted = results.label[results.verdict == "refuted"].unique()
    unsolved = by_task.columns[(by_task.fillna(LAST) == LAST).all()]
    scores = tested(evidence, by_task)
    families, names = evidence.families, by_task.index.unique("dataset")
    if len(scores) and (lost := [name for name in names if families[name] not in scores.index]):
        section.notes.append(
            f"The ranks and tests of {what} leave out {listing(lost)}, "
            "which not every method ran on."
        )
    if (count := len({*families.values()})) < FEWEST_DATA_SETS:
        section.notes.append(
            f"The tests of {what} are left out: there are too few data sets. The study has "
            f"{count}, and they need {FEWEST_DATA_SETS}."
        )
        return scores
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
        return scores
    test = statistics.friedman(scores)
    section.findings.append(_finding(test, what, scores))
    method = "exact" if test.exact else f"from {statistics.PERMUTATIONS:,} random permutations"
    caption = (
        f"Ranks by {what} over {len(scores)} data sets: Friedman's χ² = {test.chi_squared:.2f}, "
        f"p = {test.p:.3g} ({method}). A bar joins solvers that cannot be told apart at 5%. "
        "A solver that did not finish ranks last."
    )
    size = (7.0, 1.4 + 0.25 * scores.shape[1])
    data = test.ranks.rename("mean_rank").reset_index()
    data["critical_difference"] = test.critical_difference
    section.pictures.append(
        Picture(
            _file_name("ranks", what), caption, data, lambda ax: plot_ranks(test, ax[0, 0]), size
        )
    )
    tables = section.details if scores.shape[1] > 4 else section.tables
    tables.append(_pairs_table(test, what, scores))
    return scores


def _finding(test: Friedman, what: str, scores: pd.DataFrame) -> str:
    who = listing(scores.columns) if scores.shape[1] <= 4 else "the solvers"
    differ = "differ" if test.p < ALPHA else "show no significant difference"
    sentence = (
        f"Over {len(scores)} data sets {who} {differ} in {what} "
        f"(Friedman's test, p = {test.p:.3g})."
    )
    if test.least_p >= ALPHA:
        sentence += (
            " They differ on so few of them that significance is impossible: "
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
    if len(scores) < (needed := statistics.data_sets_needed(len(rows))):
        caption += (
            f" There are too few data sets for any pair to reach that: {scores.shape[1]} solvers "
            f"need {needed}."
        )
    header = ["first", "second", "R+", "R−", "p", "corrected p"]
    return Table(_file_name("wilcoxon", what), caption, header, rows, 2)
