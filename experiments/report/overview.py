"""The sections that every run has: the solvers side by side, and the tables for a paper."""

from collections.abc import Iterator

import numpy as np

from ..analysis.summary import by, comparable_times
from ..plots import plot_times
from ..results.columns import METRICS
from ..results.words import counted, listing, significant
from . import paper, verdicts
from .section import Evidence, Picture, Section

MOST_TASKS_DRAWN = 24


def overview(evidence: Evidence) -> Section:
    section, cells = Section("Solvers side by side"), evidence.headline
    section.findings += [*_speed(evidence), *verdicts.findings(evidence.trials)]
    # Of a sweep over M, show the largest size among those that the most solvers finished.
    ranked = cells.assign(done=by(cells, ["task"]).finished.transform("sum"))
    ranked = ranked[ranked["size"].notna()].sort_values(["done", "size"])
    cells = cells[cells["size"].isna() | cells.task.isin(by(ranked, ["size_sweep"]).task.last())]
    section.tables.append(paper.solver_table("solvers", cells))
    counts = by(cells[cells.timed & (cells.n_bound > 0)], ["task"]).n_support.agg(["min", "max"])
    if (counts["max"] > counts["min"]).any():
        section.notes.append(
            "Correct solvers can differ in their support vectors: duplicate rows make the "
            "multipliers non-unique, and tol leaves some undecided. Compare the objectives."
        )
    drawn = cells[cells.task.isin(cells.task.unique()[:MOST_TASKS_DRAWN])]
    if drawn.scored.any():
        trials, size = (
            evidence.trials_of(drawn),
            (8.0, 1.1 + 0.42 * drawn.task.nunique() + 0.07 * drawn.label.nunique()),
        )
        caption = "Mean fit time" + " of the first tasks" * (len(drawn) < len(cells)) + "."
        caption += " § marks a method with another problem." * bool(drawn.differs.notna().any())
        caption += " Refuted and stalled results are not drawn." * bool(
            (drawn.finished & ~drawn.scored).any()
        )
        section.pictures.append(
            Picture("times", caption, lambda ax: plot_times(trials, ax[0, 0]), size)
        )
    return section


def paper_tables(evidence: Evidence) -> Section:
    shapes = evidence.run.description["datasets"].values()
    uneven = any(
        3 * data.get("smallest_class", 0) < 2 * data.get("largest_class", 0) for data in shapes
    )
    asked = {METRICS.get(settings.get("metric", "")) for settings in evidence.run.settings.values()}
    columns = [c for c in paper.TABLES if uneven or c in asked or c not in paper.FOR_UNEVEN_CLASSES]
    tables = {column: paper.paper_table(evidence, column) for column in columns}
    section = Section("Tables for a paper")
    for column, table in tables.items():
        folded = column in ("n_support", "iterations", "f1", "auc", "search_seconds")
        (section.details if folded else section.tables).extend([table] if table else [])
    section.details += [paper.cost_table(evidence), paper.solver_table("cells", evidence.cells)]
    return section


def _speed(evidence: Evidence) -> Iterator[str]:
    times = comparable_times(evidence.results)
    times = times[(times.notna().sum(axis=1) > 1) & np.isfinite(times).any(axis=1)]
    if not len(times):
        return
    wins = times.idxmin(axis=1).value_counts()
    leader, times = wins.index[0], times.replace(np.inf, np.nan)
    cells = evidence.cells
    others = (cells.verdict == "approximate") | cells.differs.notna()
    among = " exact solver" * bool(others.any())
    sentence = (
        f"{leader} was the fastest{among} on {wins.iloc[0]:,} of {counted(len(times), 'task')}."
    )
    rivals = {"the best of the others on each": times.drop(columns=leader).min(axis=1)}
    if evidence.baseline in times and evidence.baseline != leader:
        rivals = {evidence.baseline: times[evidence.baseline]} | (
            rivals if times.shape[1] > 2 else {}
        )
    ratios = {name: (theirs / times[leader]).dropna() for name, theirs in rivals.items()}
    gains = [
        f"{significant(np.exp(np.log(r).mean()), 2)}× over {name} "
        f"({significant(r.min(), 2)} to {significant(r.max(), 2)})"
        for name, r in ratios.items()
        if len(r)
    ]
    sentence += f" Its speed-up, as a geometric mean, is {listing(gains)}." if gains else ""
    own = cells[cells.finished & (cells.label == leader)]
    certified = (own.verdict.dropna() == "certified").all()
    yield sentence + ("" if certified else " Not all of its results are certified.")
