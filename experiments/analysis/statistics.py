"""Comparing methods over several data sets, as Demšar (2006) recommends.

`scores` has data sets down and methods across, and higher is better. The usual χ², F and normal
approximations fail on a few data sets or methods (his section 3.2.2), so each p here comes from the
statistic's own distribution when all methods are equal.
"""

import functools
import itertools
import math
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from scipy import stats

from marginlab.kernels.arrays import Array

ALPHA = 0.05
FEWEST_DATA_SETS = 5
TIE = 1e-12  # a difference of scores below this comes from adding in another order
MOST_ENUMERATED = 100_000  # outcomes at any step of an exact distribution
PERMUTATIONS = 19_999  # drawn at random where there would be more
MOST_EXACT_PAIRS = 300  # for Wilcoxon's test, whose normal approximation is good long before


@dataclass(frozen=True)
class Friedman:
    """Mean ranks, Friedman's χ², Iman and Davenport's F, and Nemenyi's critical difference.

    Attributes:
        p: The chance of so large a χ², and so of so large an F, among equal methods.
        exact: False if p is from random permutations.
        least_p: What p would be if every data set gave the same order.
    """

    ranks: pd.Series
    chi_squared: float
    F: float
    p: float
    critical_difference: float
    exact: bool
    least_p: float


def with_ties(scores: pd.DataFrame) -> pd.DataFrame:
    """Make a data set's scores equal where only rounding parts them, as every test needs."""
    values = scores.to_numpy(float, copy=True)
    for row in values:
        for lower, higher in itertools.pairwise(row.argsort()):
            row[higher] = row[lower] if row[higher] - row[lower] < TIE else row[higher]
    return pd.DataFrame(values, scores.index, scores.columns)


def ranks_of(scores: pd.DataFrame) -> pd.DataFrame:
    return with_ties(scores).rank(axis=1, ascending=False)


def friedman(scores: pd.DataFrame) -> Friedman:
    N, k = scores.shape
    each = ranks_of(scores)
    ranks = each.mean()
    chi_squared = 12 * N / (k * (k + 1)) * float(((ranks - (k + 1) / 2) ** 2).sum())
    disagreement = N * (k - 1) - chi_squared
    F = (N - 1) * chi_squared / disagreement if disagreement > 1e-9 else math.inf

    doubled = (2 * each).to_numpy(int)  # ties make halves
    null = _null_distribution(tuple(sorted(map(tuple, np.sort(doubled, axis=1).tolist()))))
    p, least_p = (
        null.tail(null.squares, (table.sum(axis=0) ** 2).sum())
        for table in (doubled, np.sort(doubled, axis=1))
    )
    difference = max(_nemenyi(k, N), (null.critical_range - 0.5) / (2 * N))
    return Friedman(ranks, chi_squared, F, p, difference, null.exact, least_p)


@functools.cache
def _nemenyi(k: int, N: int) -> float:
    q = stats.studentized_range.ppf(1 - ALPHA, k, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(k * (k + 1) / (6 * N)))


@dataclass(frozen=True)
class _Null:
    """The methods' sums of doubled ranks, by their sum of squares and their range, with chances."""

    squares: Array
    ranges: Array
    chances: Array
    exact: bool

    def tail(self, statistic: Array, observed: float) -> float:
        """With random permutations the observed table counts as one more, which keeps p valid."""
        own = 0.0 if self.exact else 1 / (PERMUTATIONS + 1)
        return min(float(self.chances[statistic >= observed].sum()) + own, 1.0)

    @functools.cached_property
    def critical_range(self) -> int:
        """The least range that equal methods reach at most ALPHA of the time."""
        return next(r for r in range(self.ranges.max() + 2) if self.tail(self.ranges, r) <= ALPHA)


@functools.lru_cache(maxsize=16)
def _null_distribution(rows: tuple[tuple[int, ...], ...]) -> _Null:
    """Among equal methods, every order of a data set's ranks is as likely as any other."""
    k = len(rows[0])
    chances: Array = np.ones(1)
    sums, exact = np.zeros((1, k), int), True
    for row in rows:
        if len(sums) * math.factorial(k) > MOST_ENUMERATED:
            rng, exact = np.random.default_rng(0), False
            sums = sum(rng.permuted(np.tile(row, (PERMUTATIONS, 1)), axis=1) for row in rows)  # type: ignore[assignment]
            chances = np.full(PERMUTATIONS, 1 / (PERMUTATIONS + 1))
            break
        orders = np.array(list(permutations(row)))
        outcomes = np.sort((sums[:, None] + orders).reshape(-1, k))  # which is which never matters
        sums, index = np.unique(outcomes, axis=0, return_inverse=True)
        chances = np.bincount(index.ravel(), np.repeat(chances / len(orders), len(orders)))
    return _Null((sums**2).sum(axis=1), np.ptp(sums, axis=1), chances, exact)


def wilcoxon(differences: Array) -> tuple[float, float, float]:
    """The signed-rank sums R⁺ and R⁻, and the two-sided p.

    The ranks of zero differences are split between the sums. Of an odd number, one is dropped.
    """
    sizes = with_ties(pd.DataFrame([np.r_[0.0, np.abs(differences)]])).to_numpy()[0, 1:]
    differences, zeros = np.sign(differences) * sizes, np.flatnonzero(sizes == 0)
    differences = np.delete(differences, zeros[: len(zeros) % 2])
    ranks = stats.rankdata(np.abs(differences))
    plus = float(ranks @ (np.sign(differences) + 1) / 2)
    minus, doubled = float(ranks.sum()) - plus, (2 * ranks[differences != 0]).astype(int)
    if len(doubled) > MOST_EXACT_PAIRS:
        return plus, minus, float(stats.wilcoxon(differences, zero_method="zsplit").pvalue)
    # SciPy's exact distribution allows no ties. This is that of the sum with random signs.
    chances = np.zeros(doubled.sum() + 1)
    chances[0] = 1.0
    for rank in doubled:
        chances = (chances + np.roll(chances, rank)) / 2
    smaller = min(round(2 * ranks[sign * differences > 0].sum()) for sign in (1, -1))
    return plus, minus, min(2 * float(chances[: smaller + 1].sum()), 1.0)


def holm(p: Array) -> Array:
    """p-values corrected for being one of many, by Holm's step-down method."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1.0)


def pairwise(scores: pd.DataFrame, omnibus: Friedman) -> pd.DataFrame:
    """Wilcoxon's test on each pair. A pair `differs` only if Friedman's test found that some do."""
    scores = with_ties(scores)
    rows = [
        (a, b, *wilcoxon((scores[a] - scores[b]).to_numpy())) for a, b in combinations(scores, 2)
    ]
    tests = pd.DataFrame(rows, columns=["first", "second", "plus", "minus", "p"])
    corrected = holm(tests.p.to_numpy())
    return tests.assign(holm=corrected, differs=(corrected < ALPHA) & (omnibus.p < ALPHA))


def against_control(scores: pd.DataFrame, control: str) -> pd.DataFrame:
    """Each other method's wins, ties and losses, and Wilcoxon's p, corrected over these alone."""
    rows, scores = [], with_ties(scores)
    for method in scores.columns.drop(control):
        lead = (scores[method] - scores[control]).to_numpy()
        rows.append(
            (method, (lead > 0).sum(), (lead == 0).sum(), (lead < 0).sum(), wilcoxon(lead)[2])
        )
    tests = pd.DataFrame(rows, columns=["method", "wins", "ties", "losses", "p"])
    return tests.assign(holm=holm(tests.p.to_numpy()))


def data_sets_needed(comparisons: int) -> int:
    """The fewest on which one pair can differ after Holm's correction, by winning them all."""
    return math.floor(math.log2(2 * comparisons / ALPHA)) + 1


def by_data_set(scores: pd.DataFrame, families: dict[str, str]) -> pd.DataFrame:
    """Tasks on one family of data sets are not independent, so they become one row: their mean."""
    return _complete(scores).rename(index=families, level="dataset").groupby(level="dataset").mean()


def performance_ratios(times: pd.DataFrame) -> pd.DataFrame:
    """Dolan and Moré's (2002) ratio of each time to the best on its task; infinite if unsolved."""
    times = _complete(times)
    return times.div(times.min(axis=1), axis=0).fillna(np.inf)


def _complete(scores: pd.DataFrame) -> pd.DataFrame:
    """Without any method that is absent from most tasks, and then any task that lacks one."""
    scores = scores.dropna(how="all")
    return scores.loc[:, scores.notna().mean() > 0.5].dropna()
