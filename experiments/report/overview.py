"""The sections that every run has: the solvers side by side, and what went wrong."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..analysis.scaling import SERIES
from ..analysis.summary import FINISHED, by, comparable_times
from ..plots import plot_times
from ..results.words import counted, listing, significant
from . import paper
from .section import Evidence, Picture, Section

MOST_TASKS_DRAWN = 24


def overview(evidence: Evidence) -> Section:
    section, cells = Section("Solvers side by side"), evidence.headline
    section.findings += [*_speed(evidence), *_certificates(evidence.results)]
    # Of a sweep over M, show the largest size among those that the most solvers finished.
    ranked = cells.assign(done=by(cells, ["task"]).finished.transform("sum"))
    ranked = ranked[ranked["size"].notna()].sort_values(["done", "size"])
    cells = cells[cells["size"].isna() | cells.task.isin(by(ranked, SERIES).task.last())]
    section.tables.append(paper.solver_table("solvers", cells))
    counts = by(cells[cells.n_bound > 0], ["task"]).n_support.agg(["min", "max"])
    if (counts["max"] > counts["min"]).any():
        section.notes.append(
            "Correct solvers can differ in their support vectors: duplicate rows make the "
            "multipliers non-unique, and tol leaves some undecided. Compare the objectives."
        )
    drawn = cells[cells.task.isin(cells.task.unique()[:MOST_TASKS_DRAWN])]
    if drawn.fit_seconds.notna().any():
        trials, size = evidence.trials_of(drawn), (8.0, 1.3 + 0.42 * drawn.task.nunique())
        caption = "Mean fit time" + " of the first tasks" * (len(drawn) < len(cells)) + "."
        section.pictures.append(
            Picture("times", caption, lambda ax: plot_times(trials, ax[0, 0]), size)
        )
    return section


def paper_tables(evidence: Evidence) -> Section:
    tables = {column: paper.paper_table(evidence, column) for column in paper.COLUMNS}
    section = Section("Tables for a paper")
    for column, table in tables.items():
        folded = column in ("n_support", "iterations")
        (section.details if folded else section.tables).extend([table] if table else [])
    section.details += [paper.cost_table(evidence), paper.solver_table("cells", evidence.cells)]
    return section


def trouble(evidence: Evidence) -> Section | None:
    if not (table := paper.trouble_table(evidence.results)):
        return None
    ends = {
        "failed": "failed",
        "time_limit": "ran out of time",
        "stalled": "stalled",
        "infeasible": "found no hard margin",
        "skipped": "were skipped",
    }
    counts = evidence.results.status.value_counts()
    parts = listing(
        f"{counts[status]:,} {text}" for status, text in ends.items() if status in counts
    )
    finding = f"Of {counted(len(evidence.results), 'trial')}, {parts}."
    return Section("Trials that did not converge", [finding], tables=[table])


def _speed(evidence: Evidence) -> Iterator[str]:
    times = comparable_times(evidence.results)
    times = times[(times.notna().sum(axis=1) > 1) & np.isfinite(times).any(axis=1)]
    if not len(times):
        return
    wins = times.idxmin(axis=1).value_counts()
    leader, times = wins.index[0], times.replace(np.inf, np.nan)
    sentence = f"{leader} was the fastest on {wins.iloc[0]:,} of {counted(len(times), 'task')}."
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
    own = evidence.cells[evidence.cells.finished & (evidence.cells.label == leader)]
    yield sentence + ("" if own.certified.all() else " Not all of its results are certified.")


def _certificates(results: pd.DataFrame) -> Iterator[str]:
    done = results[results.status.isin(FINISHED)]
    loose = done[~(done.kkt <= done.tol)]
    if len(done) and not len(loose):
        yield "Every finished trial is certified: in float64, its KKT violation is within tol."
    elif len(done):
        worst = (loose.kkt / loose.tol).groupby(loose.label, sort=False).agg(["size", "max"])
        who = listing(
            f"{count:,} from {label} (up to {significant(ratio)} × tol)"
            for label, count, ratio in worst.itertuples()
        )
        share = f"{len(done) - len(loose):,} of {len(done):,}"
        yield f"{share} finished trials are certified to tol in float64; the rest are {who}."
