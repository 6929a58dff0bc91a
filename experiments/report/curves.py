"""The sections that set what a method reaches against its time: anytime curves, and fronts."""

import math
from functools import partial
from typing import Any

import pandas as pd

from ..analysis.anytime import TARGETS, front, points, seconds_to_reach
from ..analysis.summary import by
from ..plots.anytime import Looks, plot_curves, plot_front
from ..plots.style import plain, shared_legend, styles
from ..results.words import listing, number, significant, task_names, task_text
from .section import Evidence, Picture, Section
from .table import Best, Table

MOST_FINDINGS = 6
NEAR = 0.005  # in accuracy or R², for the quickest method that is nearly the best


def _looks(evidence: Evidence) -> Looks:
    return styles(evidence.results.assign(label=evidence.results.curve))


def anytime(evidence: Evidence) -> Section | None:
    section, cells = Section("Against time"), evidence.headline
    rows = evidence.table_rows[evidence.table_rows.task.isin(cells.task)]
    if rows.budget.isna().all() and (rows.curve == rows.label).all():
        return None
    found = [own for _, own in by(points(rows), ["task"]) if own.curve.duplicated().any()]
    brief = task_names(cells, brief=True)
    found.sort(key=lambda own: -own.seconds.median())  # the longest fits say most
    names, classifies = task_names(cells), by(cells, ["task"]).accuracy.count() > 0
    for k, own in enumerate(section.first_few(found, "tasks, longest first,"), 1):
        task = own.task.iloc[0]
        axes = {
            "suboptimality": "certified suboptimality",
            "error": "test error (%)" if classifies[task] else "test RMSE",
        }
        axes = {column: title for column, title in axes.items() if own[column].notna().any()}
        caption = (
            f"{names[task]}. Each marker is a separate fit, under a budget or at a value of a "
            "swept option, and without any search. Bars span the folds, seeds and repeats."
        )
        caption += " Fits of milliseconds are mostly overhead." * bool(own.seconds.min() < 0.005)
        draw, size = (
            partial(_curves, brief[task], own, axes, _looks(evidence)),
            (1.5 + 4.2 * len(axes), 3.9),
        )
        section.pictures.append(Picture(f"anytime-{k}", caption, draw, size, (1, len(axes))))
    if rows.budget.notna().any() and rows.suboptimality.notna().any():
        section.tables.append(_equal_suboptimality(evidence, rows))
        section.notes.append(
            "Suboptimality is a proven bound on how far a model's objective is above the optimum, "
            "relatively. Only a model of the SVM problem has one. It is tight where an exact "
            "solver was given the same problem, and may be loose where a search chose another."
        )
    return section if section.pictures or section.tables else None


def _curves(name: str, own: pd.DataFrame, titles: dict[str, str], looks: Looks, ax: Any) -> None:
    for panel, (column, title) in zip(ax[0], titles.items()):
        plot_curves(own, column, looks, panel).set_ylabel(title)
    ax[0, 0].set_title(plain(name), loc="left")
    shared_legend(ax[0])


def _equal_suboptimality(evidence: Evidence, rows: pd.DataFrame) -> Table:
    baseline = next(iter(rows.curve[rows.label == evidence.baseline]), evidence.baseline)
    curves, lines = list(rows.curve[rows.suboptimality.notna()].unique()), []
    reached = {target: seconds_to_reach(rows, target).to_dict("index") for target in TARGETS}
    for cell in evidence.headline.drop_duplicates("task").itertuples():
        for target, found in reached.items():
            own = {curve: found[key] for curve in curves if (key := (cell.task, curve)) in found}
            if own:
                words = [cell.dataset, task_text(cell)] if target == TARGETS[0] else ["", ""]
                entries = [_reached(own, curve, baseline) for curve in curves]
                lines.append([*words, f"{target:.0e}".replace("e-0", "e-"), *entries])
    caption = (
        "Seconds to a certified suboptimality: each method's quickest budget that is proven to be "
        f"within it, as a mean over folds. In brackets, the speed-up over {baseline}, where both "
        "had the same problem and machine. A dash means that some fold never got there."
    )
    return Table(
        "equal-suboptimality", caption, ["data set", "setting", "within", *curves], lines, 3
    )


def _reached(own: dict[str, Any], curve: str, baseline: str) -> str:
    if curve not in own or math.isinf(seconds := own[curve]["seconds"]):
        return "–" * (curve in own)
    alike = {k: v["seconds"] for k, v in own.items() if v["problems"] == own[curve]["problems"]}
    text = number("fit_seconds", seconds)
    if curve != baseline and math.isfinite(alike.get(baseline, math.inf)):
        text += f" ({significant(alike[baseline] / seconds, 2)}×)"
    return Best(text) if len(alike) > 1 and seconds == min(alike.values()) else text


def fronts(evidence: Evidence) -> Section | None:
    """Exact solvers of one problem all score alike, so this needs some other kind of method."""
    section, cells = Section("Accuracy against time"), evidence.headline
    cells = cells[cells.score.notna()]
    cells = cells.assign(seconds=cells.refit_seconds.fillna(cells.fit_seconds))
    varied = (cells.verdict == "approximate") | cells.differs.notna() | cells.kkt.isna()
    varied |= evidence.table_rows.budget.notna().any()
    tasks = [
        own for _, own in by(cells[cells.task.isin(cells.task[varied])], ["task"]) if len(own) > 1
    ]
    names, brief = task_names(cells), task_names(cells, brief=True)
    longest = sorted(tasks, key=lambda own: -own.seconds.median())
    for k, own in enumerate(section.first_few(longest, "tasks, longest first,"), 1):
        caption = (
            f"{names[own.task.iloc[0]]}. The grey front joins the methods that nothing quicker "
            "matches. A fit's time is without any search."
        )
        draw = partial(_fronts, brief[own.task.iloc[0]], own, _looks(evidence))
        section.pictures.append(Picture(f"front-{k}", caption, draw, (9.9, 3.7), (1, 2)))
    section.findings += [_finding(brief[own.task.iloc[0]], own) for own in longest[:MOST_FINDINGS]]
    rows = [
        [
            first.dataset,
            task_text(first),
            *(listing(front(own, time).label, 20) for time in ("seconds", "predict_seconds")),
        ]
        for own in tasks
        for first in [next(own.itertuples())]
    ]
    caption = "The methods on each front, from the quickest to the most accurate."
    header = ["data set", "setting", "for fitting", "for predicting"]
    section.details.append(Table("front", caption, header, rows, 4))
    return section if tasks else None


def _fronts(name: str, cells: pd.DataFrame, looks: Looks, ax: Any) -> None:
    titles = {
        "seconds": "seconds for one fit",
        "predict_seconds": "seconds to predict the test rows",
    }
    for panel, (column, title) in zip(ax[0], titles.items()):
        plot_front(cells, column, looks, panel).set_xlabel(title)
    ax[0, 0].set_title(plain(name), loc="left")
    shared_legend(ax[0])


def _finding(name: str, cells: pd.DataFrame) -> str:
    def words(cell: Any) -> str:
        score = f"R² {cell.score:.3f}" if pd.isna(cell.accuracy) else f"{100 * cell.score:.2f}%"
        return f"{score}, fitted in {significant(cell.seconds, 2)} s"

    steps = list(front(cells, "seconds").itertuples())
    best, near = steps[-1], next(cell for cell in steps if cell.score >= steps[-1].score - NEAR)
    within = f"{NEAR:g}" if pd.isna(best.accuracy) else "half a point"
    rest = f"nothing quicker is within {within} of it"
    if near is not best:
        rest = f"the quickest within {within} is {near.label}, at {words(near)}"
    return f"On {name} the best score is {best.label}'s, {words(best)}; {rest}."
