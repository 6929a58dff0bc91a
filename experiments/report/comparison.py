"""A comparison of two runs as Markdown, for a pull request."""

from typing import Any

import numpy as np

from ..analysis.compare import Comparison
from ..analysis.summary import CELL, by
from ..results.words import counted, number, setting_of
from .table import Table, as_markdown, markdown_text

MOST_ROWS = 100  # a comment on a pull request has a limit


def comparison_markdown(comparison: Comparison) -> str:
    pairs, worse = comparison.pairs, comparison.regressions
    verdict = counted(len(worse), "regression") if len(worse) else "No regression"
    parts = [f"### {verdict} in {counted(pairs.status_old.count(), 'trial')}\n"]
    parts += [f"> **Warning.** {markdown_text(warning)}\n" for warning in comparison.warnings]
    if added := pairs.status_old.isna().sum():
        parts.append(f"The new run also has {counted(added, 'trial')} that the old one lacks.\n")
    worse = worse.assign(alike=by(worse, [*CELL, "problems"]).problems.transform("size"))
    worse = worse.drop_duplicates([*CELL, "problems"])
    rows = [_row(pair) for pair in worse.head(MOST_ROWS).itertuples()]
    if rows:
        caption = f"The first {MOST_ROWS}:" if len(worse) > MOST_ROWS else "What got worse:"
        header = ["data set", "setting", "solver", "what happened", "old (s)", "new (s)"]
        parts.append(as_markdown(Table("regressions", caption, header, rows, keys=4)))
    both = pairs[
        pairs.scored.eq(True) & pairs.scored_old.eq(True) & pairs.timed.eq(pairs.timed_old)
    ]
    logs = np.log(both.fastest / both.fastest_old).groupby(both.label).agg(["size", "mean"])
    rows = [
        [label, f"{count:,}", f"{np.exp(mean):.2f}"] for label, count, mean in logs.itertuples()
    ]
    caption = "New time over old, as a geometric mean of each trial's fastest repeat:"
    parts += (
        [as_markdown(Table("ratios", caption, ["solver", "trials", "ratio"], rows))] if rows else []
    )
    return "\n".join(parts)


def _row(pair: Any) -> list[str]:
    fold = f", split {pair.split:.0f}" * (pair.split > 0) + f", fold {pair.fold:.0f}"
    fold += f" and {pair.alike - 1} more" * (pair.alike > 1)
    times = (number("fit_seconds", time) for time in (pair.fastest_old, pair.fastest))
    return [pair.dataset, setting_of(pair) + fold, pair.label, pair.problems, *times]
