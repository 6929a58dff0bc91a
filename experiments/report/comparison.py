"""A comparison of two runs as Markdown, for a pull request."""

from typing import Any

import numpy as np
import pandas as pd

from ..analysis.compare import Comparison
from ..analysis.summary import CELL, by
from ..results.words import counted, number, setting_of
from .table import Table, as_markdown, markdown_text

MOST_ROWS = 100  # a comment on a pull request has a limit


def comparison_markdown(comparison: Comparison) -> str:
    pairs, worse = comparison.pairs, comparison.regressions
    verdict = counted(len(worse), "regression") if len(worse) else "No regression"
    heading = f"{verdict} in {counted(pairs.status_old.count(), 'trial')}"
    if comparison.exit_code == 2:
        heading = f"Could not judge {counted(len(comparison.unjudged), 'trial')}"
    parts = [f"### {heading}\n"]
    parts += [f"> **Warning.** {markdown_text(warning)}\n" for warning in comparison.warnings]
    if added := pairs.status_old.isna().sum():
        parts.append(f"The new run also has {counted(added, 'trial')} that the old one lacks.\n")
    parts += _changes(worse, "problems", "What got worse")
    parts += _changes(comparison.unjudged, "doubts", "What could not be judged")
    parts += _changes(comparison.improvements, "gains", "Improvements")
    both = pairs[
        pairs.scored.eq(True) & pairs.scored_old.eq(True) & pairs.timed.eq(pairs.timed_old)
    ]
    if rows := [_ratio_row(label, own) for label, own in both.groupby("label")]:
        caption = "New time over old, as a geometric mean of each trial's fastest repeat:"
        header = ["solver", "trials", "ratio", "noise"]
        parts.append(as_markdown(Table("ratios", caption, header, rows, prose=("noise",))))
        parts.append(
            "Repeats show only the noise within a run, and a machine drifts between runs. To judge "
            "times, use `marginlab track gate`, in which two commits take turns."
        )
    return "\n".join(parts)


def _changes(pairs: pd.DataFrame, column: str, title: str) -> list[str]:
    pairs = pairs.assign(what=pairs[column])
    pairs = pairs.assign(alike=by(pairs, [*CELL, "what"]).what.transform("size"))
    pairs = pairs.drop_duplicates([*CELL, "what"])
    rows = [_row(pair) for pair in pairs.head(MOST_ROWS).itertuples()]
    caption = title + f" (the first {MOST_ROWS})" * (len(pairs) > MOST_ROWS) + ":"
    header = ["data set", "setting", "solver", "what happened", "old (s)", "new (s)"]
    return [as_markdown(Table("changes", caption, header, rows, keys=4))] if rows else []


def _ratio_row(label: str, pairs: pd.DataFrame) -> list[str]:
    ratio, noise = np.exp(np.log(pairs.fastest / pairs.fastest_old).mean()), "unknown"
    if (pairs[["repeats", "repeats_old"]] > 1).all(axis=None):
        spread = np.sqrt((pairs.slowest / pairs.fastest) * (pairs.slowest_old / pairs.fastest_old))
        seen = np.exp(np.log(spread).mean())
        place = "within" if max(ratio, 1 / ratio) <= seen else "beyond"
        noise = f"{place} the noise of the repeats, {seen:.2f}×"
    return [label, f"{len(pairs):,}", f"{ratio:.2f}", noise]


def _row(pair: Any) -> list[str]:
    fold = f", split {pair.split:.0f}" * (pair.split > 0) + f", fold {pair.fold:.0f}"
    fold += f" and {pair.alike - 1} more" * (pair.alike > 1)
    times = (number("fit_seconds", time) for time in (pair.fastest_old, pair.fastest))
    return [pair.dataset, setting_of(pair) + fold, pair.label, pair.what, *times]
