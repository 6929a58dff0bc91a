"""What a section of the report is made from, and what it is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from ..analysis.curve import Curve, sweeps_of
from ..analysis.summary import CELL, baseline_of, headline, labels_of, summarise
from ..results.lines import table_rows
from ..results.table import Run
from .table import Table

MOST_FIGURES = 6  # of one kind


@dataclass(frozen=True)
class Picture:
    """`draw` gets an array of axes of this `shape`, in a figure of this `size` in inches."""

    name: str
    caption: str
    draw: Callable[[Any], Any]
    size: tuple[float, float] = (7.0, 4.6)
    shape: tuple[int, int] = (1, 1)


@dataclass
class Section:
    """`findings` open the report. `details` are tables that start folded."""

    title: str
    findings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    details: list[Table] = field(default_factory=list)

    def first_few(self, things: list[Any], what: str) -> list[Any]:
        if len(things) > MOST_FIGURES:
            self.notes.append(f"The first {MOST_FIGURES} of {len(things):,} {what} are shown.")
        return things[:MOST_FIGURES]


@dataclass(frozen=True)
class Evidence:
    """A run, and the summaries that several sections need."""

    run: Run

    @cached_property
    def table_rows(self) -> pd.DataFrame:
        """Every row, in each line of the tables that it stands in."""
        return table_rows(self.run.rows, self.run.settings)

    @cached_property
    def results(self) -> pd.DataFrame:
        """Those that had no budget."""
        return self.table_rows[self.table_rows.budget.isna()]

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Each of those once, for counting."""
        return self.results.drop_duplicates("trial")

    @cached_property
    def cells(self) -> pd.DataFrame:
        return summarise(self.results)

    @cached_property
    def headline(self) -> pd.DataFrame:
        return headline(self.cells)

    @cached_property
    def sweeps(self) -> list[list[Curve]]:
        """The curves of each task that was run at two sizes or more."""
        found = sweeps_of(self.run, self.results)
        sweeps = ([curve for curve in sweep if len(curve.sizes) > 1] for sweep in found)
        return [sweep for sweep in sweeps if sweep]

    @cached_property
    def baseline(self) -> str:
        return baseline_of(
            self.results, next(filter(None, self.run.description["baselines"]), None)
        )

    @cached_property
    def control(self) -> str | None:
        asked = next(filter(None, self.run.description.get("controls", ())), None)
        return next(reversed(labels_of(self.results, asked)), None)

    def order(self, label: str) -> float:
        """The exponent that this method's time is expected to have."""
        return self.run.order(self.results[self.results.label == label].iloc[0])

    def trials_of(self, cells: pd.DataFrame) -> pd.DataFrame:
        return self.results.merge(cells[CELL], on=CELL)
