"""The section on the searches: what each could choose from, what it chose, and if that was fair."""

import json
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from ..analysis.summary import CELL, by
from ..results.words import counted, listing, setting_of, value_words
from .section import Evidence, Section
from .table import Table

UNEQUAL = 2  # the ratio of two grids' sizes from which the larger is an advantage worth naming


def tuning(evidence: Evidence) -> Section | None:
    results = evidence.results[
        (evidence.results.repeat == 0) & evidence.results.fit_seconds.notna()
    ]
    if results.chosen.isna().all():
        return None
    tables = [table for table in (_grids(results), _chosen(evidence, results)) if table.rows]
    return Section(
        "How the methods were tuned", [*_unequal(results), *_edges(results)], tables=tables
    )


def _grids(results: pd.DataFrame) -> Table:
    rows = []
    for (label, grid), own in by(results.dropna(subset="searched"), ["label", "searched"]):
        edges = f"{own.grid_edge.count()} of {len(own)}"
        rows.append([label, value_words(json.loads(grid)), f"{own.search_cells.max():,.0f}", edges])
    caption = (
        "The values that each search tried, by cross-validation inside the training rows, and how "
        "often it chose the least or the greatest of some parameter."
    )
    return Table("grids", caption, ["method", "searched", "cells", "on an edge"], rows, 2)


def _chosen(evidence: Evidence, results: pd.DataFrame) -> Table:
    choices = {key: Counter(own) for key, own in by(results.dropna(subset="chosen"), CELL).chosen}
    rows, last = [], None
    for cell in evidence.cells.sort_values("position", kind="stable").itertuples():
        if counts := choices.get((cell.task, cell.label)):
            (chosen, times), task = counts.most_common(1)[0], [cell.dataset, setting_of(cell)]
            words = [cell.label, value_words(json.loads(chosen)), f"{times} of {counts.total()}"]
            rows.append((["", ""] if cell.task == last else task) + words)
            last = cell.task
    caption = "What each search chose most often, over the folds and seeds."
    return Table("chosen", caption, ["data set", "setting", "method", "chosen", "times"], rows, 4)


def _unequal(results: pd.DataFrame) -> Iterator[str]:
    known = results[results.chosen.isna() | results.search_cells.notna()]
    sizes = known.search_cells.fillna(1).groupby([known.task, known.curve], sort=False).max()
    spread = sizes.groupby(level=0).transform("max") / sizes.groupby(level=0).transform("min")
    sizes = sizes[spread >= UNEQUAL].groupby(level=1, sort=False).max()
    if len(sizes):
        each = (
            f"{listing(own.index)} "
            + (f"chose among {count:,.0f} settings" if count > 1 else "had no search")
            for count, own in reversed([*sizes.groupby(sizes)])
        )
        yield f"The methods were tuned unequally: {'; '.join(each)}."


def _edges(results: pd.DataFrame) -> Iterator[str]:
    searched = results.dropna(subset="searched").drop_duplicates("trial")
    if len(edges := searched.grid_edge.dropna()):
        commonest = edges.str.split(", ").explode().mode().iloc[0]
        yield (
            f"A choice lay on its grid's edge in {len(edges):,} of "
            f"{counted(len(searched), 'fit')}, most often at {commonest}, so a wider grid might "
            "do better."
        )
