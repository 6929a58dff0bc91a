import bisect
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from marginlab.experiments.analysis import statistics
from marginlab.experiments.analysis.scaling import crossing

# Demšar (2006), table 6: the AUC of four variants of C4.5 on fourteen data sets. His ranks
# separate the two 0.975 of the last row but one, which are equal only as printed.
AUC = pd.DataFrame(
    [
        [763, 768, 771, 798], [599, 591, 590, 569], [954, 971, 968, 967], [628, 661, 654, 657],
        [882, 888, 886, 898], [936, 931, 916, 931], [661, 668, 609, 685], [583, 583, 563, 625],
        [775, 838, 866, 875], [1000, 1000, 1000, 1000], [940, 962, 965, 962], [619, 666, 614, 669],
        [972, 981, 975.1, 975], [957, 978, 946, 970],
    ]
) / 1000  # fmt: skip


def test_friedman_agrees_with_demsar():
    test = statistics.friedman(AUC)
    assert list(test.ranks) == pytest.approx([3.143, 2.000, 2.893, 1.964], abs=5e-4)
    assert (test.chi_squared, test.F, test.critical_difference) == pytest.approx(
        (9.28, 3.69, 1.25), abs=5e-3
    )
    assert test.p < 0.05


def test_wilcoxon_agrees_with_demsar():
    plus, minus, p = statistics.wilcoxon((AUC[1] - AUC[0]).to_numpy())
    assert (plus, minus) == (93, 12)
    assert p < 0.05


def wins(count, of):
    return pd.DataFrame({"a": np.where(np.arange(of) < count, 1.0, -1.0), "b": 0.0})


@pytest.mark.parametrize(("count", "of"), [(6, 7), (5, 5), (12, 15), (30, 50)])
def test_with_two_solvers_friedmans_test_is_the_sign_test(count, of):
    test = statistics.friedman(wins(count, of))
    assert test.p == pytest.approx(stats.binomtest(count, of).pvalue)
    assert test.least_p == pytest.approx(2 / 2**of)
    assert (np.ptp(test.ranks) >= test.critical_difference) == (test.p <= 0.05)
    assert (count, of) != (6, 7) or test.p == 0.125


@pytest.mark.parametrize("seed", range(3))
def test_p_values_with_ties_equal_those_of_every_rearrangement(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    scores, differences = pd.DataFrame(rng.integers(0, 3, (5, 3))), rng.integers(-2, 5, 9)
    ranks = scores.rank(axis=1).to_numpy()
    tables = np.array([*itertools.product(*map(itertools.permutations, ranks))])
    expected = np.mean((tables.sum(axis=1) ** 2).sum(axis=1) >= (ranks.sum(axis=0) ** 2).sum())
    assert statistics.friedman(scores).p == pytest.approx(expected)
    monkeypatch.setattr(statistics, "MOST_ENUMERATED", 0)
    monkeypatch.setattr(statistics, "_null_distribution", statistics._null_distribution.__wrapped__)
    assert statistics.friedman(scores).p == pytest.approx(expected, abs=0.01)
    zeros = np.flatnonzero(differences == 0)
    paired = np.delete(differences, zeros[: len(zeros) % 2])
    exact = stats.wilcoxon(paired, zero_method="zsplit", method=stats.PermutationMethod())
    assert statistics.wilcoxon(differences)[2] == pytest.approx(exact.pvalue)


@pytest.mark.parametrize("solvers", range(2, 7))
def test_equal_solvers_are_called_different_at_most_6_times_in_100(solvers):
    """No pair is called different unless Friedman's test rejects, so this is the whole rate."""
    rng, rates = np.random.default_rng(solvers), []
    for sets in range(5, 16):
        ranks = stats.rankdata(rng.normal(size=(20_000, sets, solvers)), axis=2)
        squares = (ranks.sum(axis=1) ** 2).sum(axis=1)
        ordered = np.argsort(squares)  # p falls as the statistic rises, so bisect for the threshold
        first = bisect.bisect(
            ordered, False, key=lambda k, r=ranks: statistics.friedman(pd.DataFrame(r[k])).p < 0.05
        )
        rates.append(1 - first / len(ordered))
    assert 0.035 < max(rates) <= 0.06


def test_no_pair_differs_unless_friedmans_test_says_that_some_do():
    scores = pd.DataFrame({"a": [9.0, 8, 7, 6, 5, 4, -1], "b": 0.0})
    (pair,) = statistics.pairwise(scores, statistics.friedman(scores)).itertuples()
    assert (pair.holm, pair.differs) == (4 / 128, False)


@pytest.mark.parametrize("solvers", [2, 3, 6])
def test_the_fewest_data_sets_on_which_a_pair_can_differ(solvers):
    needed = statistics.data_sets_needed(solvers * (solvers - 1) // 2)
    for sets in (needed - 1, needed):
        scores = pd.DataFrame(np.outer(1 + np.arange(sets), np.arange(solvers)))
        assert statistics.pairwise(scores, statistics.friedman(scores)).differs.any() == (
            sets == needed
        )


def test_holm_by_hand():
    assert statistics.holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx(
        [0.09, 0.04, 0.09, 0.9]
    )


def test_performance_ratios_by_hand():
    times = pd.DataFrame({"a": [1, 6, np.inf], "b": [2, 2, np.inf]})
    assert statistics.performance_ratios(times).to_numpy().tolist() == [
        [1, 2],
        [3, 1],
        [np.inf] * 2,
    ]


def test_the_crossing_of_two_power_laws():
    D = pd.Series([10.0, 100, 1000], [10, 100, 1000])
    assert crossing(D**3, 0 * D + 300**3) == pytest.approx(300)
    assert crossing(D, 2 * D) is None


@pytest.mark.parametrize(("zeros", "sums"), [(1, (5, 1)), (2, (10.5, 4.5)), (3, (10.5, 4.5))])
def test_one_of_an_odd_number_of_zero_differences_is_dropped(zeros, sums):
    assert statistics.wilcoxon(np.r_[np.zeros(zeros), -1, 2, 3])[:2] == sums


def test_scores_that_only_rounding_parts_tie_in_every_test():
    scores = pd.DataFrame({"a": [0.1 + 0.2] * 8, "b": [0.3] * 8})
    omnibus = statistics.friedman(scores)
    assert (list(omnibus.ranks), omnibus.p) == ([1.5, 1.5], 1)
    assert statistics.pairwise(scores, omnibus).p[0] == 1
    assert statistics.against_control(scores, "a").ties[0] == 8
