"""What a fit costs at any M: each kind of work grows by its own law, at its measured price.

One slope through wall times is too low at the sizes of a laptop. Terms of lower order still take
much of the time there, and BLAS gets faster as its matrices grow. Counts suffer from neither.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from marginlab.kernels.arrays import Array

from .scaling import (
    LEEWAY,
    PowerLaw,
    finished_sizes,
    fit_power_law,
    is_overhead,
    superscript,
)

FEWEST_SIZES, LEAST_SPAN = 3, 3.9  # prices come from the largest sizes, as few as these allow
COUNTED_SIZES = 4  # the law of a count, which changes less with M than a price does
NOISE = 0.07  # the usual scatter of a time about its law, as a logarithm
# Prices rise as the arrays outgrow the processor's caches. This exponent raises every solver's
# prices by 12% between the largest measured size and four times that size.
PRICE_DRIFT = 0.08
DRAWS = 4096
CUBIC, FACTORISING, OVERHEAD = 3, "factorising", "overhead, fixed and per row"
Size = TypeVar("Size", float, Array)


@dataclass(frozen=True)
class Powers:
    """Σ amount · (M / rows)^exponent. None of them is negative, so it never falls with M."""

    rows: float
    amounts: Array
    exponents: Array

    def __call__(self, M: Size) -> Size:
        return np.power.outer(M / self.rows, self.exponents) @ self.amounts  # type: ignore[return-value]


@dataclass(frozen=True)
class Term:
    """The seconds in one kind of work.

    Attributes:
        work: How the amount of it grows, if that was counted.
        timed: The column in which the solver timed it. Otherwise it is inferred from the total.
    """

    name: str
    seconds: Powers
    work: PowerLaw | None = None
    timed: str | None = None


@dataclass(frozen=True)
class CostModel:
    """The seconds of one solver's fit on one task, as a function of M.

    Attributes:
        terms: From the overhead up to the leading term.
        times: At the sizes that it is fitted on.
    """

    terms: list[Term]
    times: pd.Series

    def __call__(self, M: Size) -> Size:
        drift = np.clip(M / self.largest, 1, 4) ** PRICE_DRIFT
        return drift * sum(term.seconds(M) for term in self.terms)

    @property
    def fitted(self) -> list[float]:
        return list(self.times.index)

    @property
    def largest(self) -> float:
        return self.fitted[-1]

    @cached_property
    def all_overhead(self) -> bool:
        return is_overhead(self.times)

    @property
    def leading(self) -> Term:
        return self.terms[-1]

    @property
    def factorises(self) -> bool:
        return self.leading.name == FACTORISING

    @property
    def scatter(self) -> float:
        """How far the times that it was fitted on lie from it, as a logarithm."""
        return float(np.sqrt(np.mean(np.log(self.times / self(np.array(self.fitted))) ** 2)))


def measured_sizes(trials: pd.DataFrame) -> pd.DataFrame:
    """Medians by M. What a search did is in its time and not in its counts, so none is timed."""
    columns = ["fit_seconds", "flops", "factor_flops", "factor_seconds", "kernel_seconds"]
    columns += ["kernel_evaluations", "n_support", "peak_mb"]
    done = finished_sizes(trials, "fit_seconds")
    sizes = done.groupby("M")[columns].median()
    if done.search_seconds.notna().any():
        return sizes.assign(factor_seconds=np.nan, kernel_seconds=np.nan)
    # Seconds on threads that run side by side can add to more than the fit's.
    timed = ["factor_seconds", "kernel_seconds"]
    excess = (sizes[timed].sum(axis=1) / (0.98 * sizes.fit_seconds)).clip(lower=1)
    sizes[timed] = sizes[timed].div(excess, axis=0)
    return sizes


def cost_model(sizes: pd.DataFrame, order: float) -> CostModel:
    """From three sizes or more. The expected `order` stands in where there are no counts."""
    priced = max(int(sum(sizes.index[-1] < sizes.index * LEAST_SPAN)) + 1, FEWEST_SIZES)
    last = sizes.iloc[-max(priced, COUNTED_SIZES) :]
    times = last.fit_seconds.iloc[-priced:]
    rest, known, terms = times, (last > 0).all(), []
    # An SMO's occasional Newton steps follow no law of their own.
    minor = order < CUBIC and last.factor_flops.iloc[-1] < 0.05 * last.flops.iloc[-1]
    factorises = known.factor_flops and not minor
    if known.kernel_seconds and known.kernel_evaluations:
        terms.append(_timed("kernel values", last.kernel_evaluations, last.kernel_seconds, priced))
        rest = rest - last.kernel_seconds.iloc[-priced:]
    if factorises and known.factor_seconds:
        terms.append(_timed(FACTORISING, last.factor_flops, last.factor_seconds, priced))
        rest = rest - last.factor_seconds.iloc[-priced:]
    counted = _counted_work(last, factorises, order)
    assumed = [] if known.flops or factorises else _assumed_exponents(times, counted, order)
    M = last.index.to_series()
    amounts = iter(apportion(rest, [M**0, M, *counted.values(), *(M**p for p in assumed)]))

    def powers(*exponents: float) -> Powers:
        return Powers(M.iloc[-1], np.array([next(amounts) for _ in exponents]), np.array(exponents))

    overhead = Term(OVERHEAD, powers(0, 1))
    terms += [Term(name, powers(_exponent(work)), _law(work)) for name, work in counted.items()]
    terms += [Term(f"assumed M{superscript(round(p, 1))}", powers(p)) for p in assumed]
    terms.sort(key=lambda term: term.seconds.exponents.max())
    return CostModel([overhead, *terms], times)


def _counted_work(last: pd.DataFrame, factorises: bool, order: float) -> dict[str, pd.Series]:
    """The kinds of work whose amounts are known and whose seconds are not."""
    found = {}
    if factorises:
        found["other operations"] = last.flops - last.factor_flops
        found |= {} if (last.factor_seconds > 0).all() else {FACTORISING: last.factor_flops}
    elif (last.flops > 0).all():
        found["operations"] = last.flops
    elif 2 <= order < CUBIC:  # each support vector's column of K is computed at least once
        found["M × SV"] = last.n_support * last.index
    return {name: work for name, work in found.items() if (work > 0).all()}


def _assumed_exponents(
    times: pd.Series, counted: dict[str, pd.Series], order: float
) -> list[float]:
    """Without `flops`: what the solver says of itself, unless its times grow faster than that."""
    slope = _exponent(times)
    if counted:
        return [slope] if slope > max(map(_exponent, counted.values())) + 2 * LEEWAY else []
    leading = order if order > slope - LEEWAY else slope
    return [2.0, leading] if leading >= CUBIC else [leading]


def _law(work: pd.Series) -> PowerLaw:
    return fit_power_law(work, len(work))


def _exponent(work: pd.Series) -> float:
    """At least 1: a count may have a fixed part that hides it, but every row has to be read."""
    return max(_law(work).exponent, 1.0)


def _timed(name: str, work: pd.Series, seconds: pd.Series, priced: int) -> Term:
    """The price of an operation is a + b/M, since a matrix's edges are slower than its inside."""
    M, exponent = work.index.to_series(), _exponent(work)
    amounts = apportion(seconds.iloc[-priced:], [M**0, work / M, work])
    exponents = np.array([0, exponent - 1, exponent])
    return Term(name, Powers(M.iloc[-1], amounts, exponents), _law(work), str(seconds.name))


def apportion(total: pd.Series, parts: list[pd.Series]) -> Array:
    """How much of the total at the largest size is due to each part, given how each grows.

    With so few sizes, least squares would give it all to one part or another by the noise. This is
    the posterior mean instead: random shares, each weighted by how well it explains the totals.
    The likelihood is Student's, so that one disturbed timing counts for little. The last part
    is the one of highest order, and is presumed to have twice the share of another.
    """
    shares = np.random.default_rng(0).dirichlet([0.5] * (len(parts) - 1) + [1.0], DRAWS)
    growth = np.array([part[total.index] / part.iloc[-1] for part in parts])
    misses = np.log(total.to_numpy()) - np.log(shares @ growth)
    level = misses[:, -2:] @ np.array([1 / 3, 2 / 3])
    likelihood = np.prod(1 + ((misses - level[:, None]) / NOISE) ** 2 / 3, axis=1) ** -2
    return np.average(shares * np.exp(level)[:, None], axis=0, weights=likelihood)
