"""Published figures beside measured ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..results.columns import MEASURES
from ..results.table import Run
from .scaling import power_law
from .summary import baseline_of, by, summarise

# `exponent` is that of the time in M; `iteration_ratio` is against the baseline's iterations.
EXPECTABLE = [*MEASURES, "exponent", "iteration_ratio"]


@dataclass(frozen=True)
class Check:
    cell: Any
    expected: dict[str, Any]
    measured: float

    @property
    def verdict(self) -> str:
        if self.cell.status == "skipped":
            return "not run"
        if self.cell.verdict == "refuted":
            return "missed"
        if abs(self.measured - self.expected["value"]) <= self.expected["within"] + 1e-12:
            return "held"
        known = self.expected["known_mismatch"] and not math.isnan(self.measured)
        return "known mismatch" if known else "missed"


def check_expectations(run: Run) -> list[Check]:
    """Each case's expectations against its cells. An unfinished case is left for later."""
    asked = pd.DataFrame(run.cases, columns=["case", "key"]).drop_duplicates()
    checks = []
    for case, keys in asked.groupby("case").key:
        expectations = run.description["expectations"][case]
        if expectations and keys.isin(run.results.index).all():
            trials = run.results.loc[keys]
            baseline = baseline_of(trials, run.description["baselines"][case])
            for expected in expectations:
                checks += [
                    Check(cell, expected, measured)
                    for cell, measured in _measure(trials, expected["column"], baseline)
                    if expected["solver"] in (None, cell.given_label, cell.solver)
                ]
    return checks


def _measure(trials: pd.DataFrame, column: str, baseline: str) -> Iterator[tuple[Any, float]]:
    if column == "exponent":
        for _, own in by(trials, ["size_sweep", "label"]):
            law = power_law(own)
            cell = next(summarise(own).assign(size=math.nan).itertuples())
            yield cell, law.exponent if law else math.nan
        return
    cells = summarise(trials)
    theirs = cells.task.map(cells[cells.label == baseline].set_index("task").iterations)
    cells["iteration_ratio"] = cells.iterations / theirs
    yield from zip(cells.itertuples(), cells[column])
