"""The sections that weigh evidence: published figures, and tests over several data sets."""

from collections import Counter

import numpy as np
import pandas as pd

from ..analysis import statistics
from ..analysis.expectations import Check, check_expectations
from ..analysis.summary import by, comparable_times
from ..plots import plot_profile
from ..plots.comparison import plot_ranks
from ..results.words import counted, listing, setting_of
from .section import Evidence, Picture, Section
from .table import Best, Table

MOST_METHODS = 20  # the pairs of more would fill pages


def published(evidence: Evidence) -> Section | None:
    if not (checks := check_expectations(evidence.run)):
        return None
    header = [
        "data set",
        "setting",
        "solver",
        "figure",
        "published",
        "within",
        "measured",
        "verdict",
        "source",
    ]
    reasons = list(
        dict.fromkeys(c.expected["known_mismatch"] for c in checks if c.verdict == "known mismatch")
    )
    caption = " ".join(
        ["Published beside measured.", *(f"({k}) {r}" for k, r in enumerate(reasons, 1))]
    )
    table = Table(
        "published", caption, header, [_row(c, reasons) for c in checks], 4, ("verdict", "source")
    )
    counts = listing(
        f"{count} {verdict}" for verdict, count in Counter(c.verdict for c in checks).items()
    )
    return Section(
        "Published beside measured", [f"Against the published figures: {counts}."], tables=[table]
    )


def _row(check: Check, reasons: list[str]) -> list[str]:
    cell, expected, verdict = check.cell, check.expected, check.verdict
    if verdict == "known mismatch":
        verdict += f" ({reasons.index(expected['known_mismatch']) + 1})"
    return [
        *(cell.dataset, setting_of(cell), cell.label, expected["column"]),
        *(f"{expected['value']:.9g}", f"{expected['within']:g}"),
        "–"
        if np.isnan(check.measured)
        else f"{check.measured:.{9 if check.measured > 50 else 6}g}",
        Best(verdict) if verdict == "missed" else verdict,
        expected["source"],
    ]


def across_data_sets(evidence: Evidence) -> Section | None:
    results, section = evidence.results, Section("Across tasks and data sets")
    times = comparable_times(results)
    ratios = statistics.performance_ratios(times)
    if not 1 < ratios.shape[1] <= MOST_METHODS:
        return None
    if len(ratios) >= 3:
        caption = (
            "Performance profile (Dolan and Moré): how often each is within τ times the fastest. "
            "A trial that did not finish never is."
        )
        section.pictures.append(
            Picture("profile", caption, lambda ax: plot_profile(results, ax[0, 0]))
        )
    unfinished = np.log(1e9)  # ranks last, and ties with any other that did not finish
    _tests(section, "time", statistics.by_data_set(-np.log(times).clip(upper=unfinished)))
    scores = by(evidence.cells, ["dataset", "task", "label"]).score.first().unstack("label")
    if len(scores := statistics.by_data_set(scores)) >= statistics.FEWEST_DATA_SETS:
        _tests(section, "accuracy", scores)
    return section


def _tests(section: Section, what: str, scores: pd.DataFrame) -> None:
    if len(scores) < statistics.FEWEST_DATA_SETS or scores.shape[1] < 2:
        section.notes.append(
            f"There are too few data sets for a statistical test: the solvers share "
            f"{counted(len(scores), 'data set')}, and it needs {statistics.FEWEST_DATA_SETS}."
        )
        return
    test = statistics.friedman(scores)
    differ = (
        f"differ in {what}"
        if test.p < statistics.ALPHA
        else f"show no significant difference in {what}"
    )
    section.findings.append(
        f"Over {len(scores)} data sets the solvers {differ} (Friedman's test, p = {test.p:.2g})."
    )
    caption = (
        f"Ranks by {what} over {len(scores)} data sets: Friedman's χ² = {test.chi_squared:.2f}, "
        f"p = {test.p:.2g}. A bar joins solvers that Nemenyi's test cannot tell apart at 5%."
    )
    size = (7.0, 1.4 + 0.25 * scores.shape[1])
    section.pictures.append(
        Picture(f"ranks-{what}", caption, lambda ax: plot_ranks(test, ax[0, 0]), size)
    )
    rows = [
        [
            first,
            second,
            f"{plus:g}",
            f"{minus:g}",
            f"{p:.3g}",
            (Best if holm < statistics.ALPHA else str)(f"{holm:.3g}"),
        ]
        for first, second, plus, minus, p, holm in statistics.pairwise(scores).itertuples(
            index=False
        )
    ]
    caption = (
        f"Wilcoxon's signed-rank test on {what}, with Holm's correction. "
        "R+ is for the first; bold is under 5%."
    )
    section.tables.append(
        Table(
            f"wilcoxon-{what}",
            caption,
            ["first", "second", "R+", "R−", "p", "corrected p"],
            rows,
            2,
        )
    )
