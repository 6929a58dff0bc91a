"""Comparing methods over several data sets, as Demšar (2006) recommends.

`scores` has data sets down and methods across, and higher is better.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from marginlab.kernels.arrays import Array

ALPHA = 0.05
FEWEST_DATA_SETS = 5


@dataclass(frozen=True)
class Friedman:
    """Mean ranks, Friedman's χ², Iman and Davenport's F with its p, and Nemenyi's difference."""

    ranks: pd.Series
    chi_squared: float
    F: float
    p: float
    critical_difference: float


def friedman(scores: pd.DataFrame) -> Friedman:
    N, k = scores.shape
    ranks = scores.rank(axis=1, ascending=False).mean()
    chi_squared = 12 * N / (k * (k + 1)) * float(((ranks - (k + 1) / 2) ** 2).sum())
    disagreement = N * (k - 1) - chi_squared
    if disagreement > 1e-9:
        F = (N - 1) * chi_squared / disagreement
        p = float(stats.f.sf(F, k - 1, (k - 1) * (N - 1)))
    else:  # every data set gives the same order, and the chance of that is known exactly
        F, p = math.inf, float(math.factorial(k)) ** (1 - N)
    q = stats.studentized_range.ppf(1 - ALPHA, k, np.inf) / math.sqrt(2)
    return Friedman(ranks, chi_squared, F, p, float(q * math.sqrt(k * (k + 1) / (6 * N))))


def wilcoxon(differences: Array) -> tuple[float, float, float]:
    """The signed-rank sums R⁺ and R⁻, between which ties are split, and the two-sided p."""
    differences = np.round(differences, 12)  # so that equal differences tie
    ranks = stats.rankdata(np.abs(differences))
    plus = float(ranks @ (np.sign(differences) + 1) / 2)
    p = stats.wilcoxon(differences, zero_method="zsplit").pvalue if differences.any() else 1.0
    return plus, float(ranks.sum()) - plus, float(p)


def holm(p: Array) -> Array:
    """p-values corrected for being one of many, by Holm's step-down method."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1.0)


def pairwise(scores: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (a, b, *wilcoxon((scores[a] - scores[b]).to_numpy())) for a, b in combinations(scores, 2)
    ]
    tests = pd.DataFrame(rows, columns=["first", "second", "plus", "minus", "p"])
    return tests.assign(holm=holm(tests.p.to_numpy()))


def by_data_set(scores: pd.DataFrame) -> pd.DataFrame:
    """Tasks on one data set are not independent, so they become one row: their mean.

    A method that is absent from most tasks is left out, and then any task that lacks a method.
    """
    complete = scores.loc[:, scores.notna().mean() > 0.5].dropna()
    return complete.groupby(level="dataset").mean()


def performance_ratios(times: pd.DataFrame) -> pd.DataFrame:
    """Dolan and Moré's (2002) ratio of each time to the best on its task; infinite if unsolved."""
    times = times.loc[:, times.notna().mean() > 0.5].dropna()
    return times.div(times.min(axis=1), axis=0).fillna(np.inf)
