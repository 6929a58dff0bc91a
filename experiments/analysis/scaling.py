"""How cost grows with M, and with the number of features D."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ..results.verdict import score_counts
from .summary import by

LEEWAY = 0.25  # an exponent this close to the expected order agrees with it


@dataclass(frozen=True)
class PowerLaw:
    """cost ≈ factor · M^exponent, with a 95% interval for the exponent.

    Attributes:
        means: The cost at each size at which every trial finished.
        fitted: The sizes that the law was fitted on.
    """

    exponent: float
    low: float
    high: float
    factor: float
    means: pd.Series
    fitted: list[float]

    def __call__(self, size: float) -> float:
        return float(self.factor * size**self.exponent)

    @property
    def local_slopes(self) -> list[float]:
        return list(np.diff(np.log(self.means)) / np.diff(np.log(self.means.index)))

    def verdict(self, order: float) -> str:
        if math.isnan(order):
            return "no order is expected"
        power = f"M{superscript(order)}"
        if not self.high - self.low < 1.5:
            return f"too uncertain to set against {power}"
        if self.high < order - LEEWAY:
            return f"grows more slowly than {power}"
        return f"grows faster than {power}" if self.low > order + LEEWAY else f"agrees with {power}"


def superscript(order: float) -> str:
    return {1: "", 2: "²", 3: "³"}.get(order, f"^{order:g}")  # type: ignore[call-overload]


def finished_sizes(trials: pd.DataFrame, column: str) -> pd.DataFrame:
    """One solver's trials with their `M`, at the sizes at which all of them count."""
    done = trials.assign(done=score_counts(trials) & (trials[column] > 0))
    sizes = by(done, ["size"])
    return done.assign(M=sizes.n_train.transform("mean"))[sizes.done.transform("all")]


def power_law(trials: pd.DataFrame, column: str = "fit_seconds") -> PowerLaw | None:
    """Least squares in logarithms, over the larger half of the sizes and at least three.

    Overheads flatten the small sizes, so one slope over all of them hides a cubic law.
    """
    trials = finished_sizes(trials, column)
    means = trials.groupby("M")[column].mean()
    if len(means) < 2:
        return None
    fitted = list(means.index[-max(len(means) // 2, 3) :])
    used = trials[trials.M.isin(fitted)]
    line = stats.linregress(np.log(used.M), np.log(used[column]))
    reach = stats.t.ppf(0.975, len(used) - 2) * line.stderr if len(used) > 2 else math.inf
    slope = float(line.slope)
    return PowerLaw(slope, slope - reach, slope + reach, math.exp(line.intercept), means, fitted)


def series(results: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The trials of each sweep over two sizes or more."""
    sized = results[results["size"].notna()]
    for _, trials in by(sized, ["size_sweep"]):
        if trials["size"].nunique() > 1:
            yield trials


def dimension_sweeps(cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Cells with their `D`, wherever a primal solver met three values of it or more at one M."""
    cells = cells.assign(D=by(cells, ["task"]).dimension.transform("max"))
    for _, sweep in by(cells[cells.D.notna()], ["n_train", "C", "tol"]):
        if 3 <= sweep.D.nunique() == sweep.task.nunique():
            yield sweep.sort_values("D", kind="stable")


def crossing(first: pd.Series, second: pd.Series) -> float | None:
    """Where `first` overtakes `second` for good, between straight lines on log-log axes."""
    lead = np.log(first / second).dropna().sort_index()
    behind = np.flatnonzero(lead <= 0)
    if not len(behind) or behind[-1] == len(lead) - 1:
        return None
    pair = lead.iloc[behind[-1] : behind[-1] + 2]
    return float(np.exp(np.interp(0, pair, np.log(pair.index))))
