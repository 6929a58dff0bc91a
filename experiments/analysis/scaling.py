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
    """cost ∝ M^exponent, with a 95% interval for the exponent.

    Attributes:
        means: The cost at each size at which every trial finished.
        fitted: The sizes that the law was fitted on.
    """

    exponent: float
    low: float
    high: float
    means: pd.Series
    fitted: list[float]

    def __call__(self, size: float) -> float:
        logs = np.log(self.means[self.fitted]) + self.exponent * np.log(
            size / np.array(self.fitted)
        )
        return math.exp(logs.mean())

    def verdict(self, order: float) -> str:
        if math.isnan(order):
            return "no order is expected"
        power, excess = f"M{superscript(order)}", self.exponent - order
        if abs(excess) <= LEEWAY and self.high - self.low < 2:
            return f"agrees with {power}"
        if self.low <= order <= self.high:
            return f"too uncertain to set against {power}"
        return f"grows {'faster' if excess > 0 else 'more slowly'} than {power}"


def superscript(order: float) -> str:
    return {1: "", 2: "²", 3: "³"}.get(order, f"^{order:g}")  # type: ignore[call-overload]


def finished_sizes(trials: pd.DataFrame, column: str) -> pd.DataFrame:
    """One solver's trials with their `M`, at the sizes at which all of them count."""
    done = trials.assign(done=score_counts(trials) & (trials[column] > 0))
    sizes = by(done, ["size"])
    return done.assign(M=sizes.n_train.transform("mean"))[sizes.done.transform("all")]


def power_law(trials: pd.DataFrame, column: str = "fit_seconds") -> PowerLaw | None:
    """The slope of a column in one solver's trials, over the sizes that finished."""
    trials = finished_sizes(trials, column)
    means = np.exp(np.log(trials[column]).groupby(trials.M).mean())
    return fit_power_law(means) if len(means) > 1 else None


def fit_power_law(means: pd.Series, count: int | None = None) -> PowerLaw:
    """Least squares in logarithms on the `count` largest sizes, or on half and 3 or more.

    A size is the unit of evidence. Its trials share their rows and their fit in the caches, so more
    of them cannot show whether it lies off the line. Three sizes say little of that either, so
    where there are more, their scatter about a parabola is used.
    """
    count = count or max(len(means) // 2, 3)
    x, y = np.log(means.index.to_numpy(float)), np.log(means.to_numpy(float))
    x -= x[-1]
    slope, reach = float(np.polyfit(x[-count:], y[-count:], 1)[0]), math.inf
    used, degree = (len(x), 2) if len(x) > count + 1 else (min(count, len(x)), 1)
    if free := used - degree - 1:
        misses = y[-used:] - np.polyval(np.polyfit(x[-used:], y[-used:], degree), x[-used:])
        spread = np.sum((x[-count:] - x[-count:].mean()) ** 2)
        reach = stats.t.ppf(0.975, free) * math.sqrt(misses @ misses / free / spread)
    return PowerLaw(slope, slope - reach, slope + reach, means, list(means.index[-count:]))


def is_overhead(seconds: pd.Series) -> bool:
    """Are these times, by M, too short or too flat to say anything of growth?"""
    slope, last_slope = (fit_power_law(seconds, count).exponent for count in (len(seconds), 2))
    return bool(seconds.max() < 1e-3 or (slope < 0.5 and last_slope < 0.75))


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
