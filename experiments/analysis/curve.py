"""A curve: one method on one task at growing sizes, and what it would cost at any other."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from marginlab.solvers.registry import SOLVERS

from ..results.table import Run
from ..results.words import setting_of
from .cost import (
    COUNTED_SIZES,
    CUBIC,
    FACTORISING,
    FEWEST_SIZES,
    CostModel,
    apportion,
    cost_model,
    measured_sizes,
)
from .scaling import PowerLaw, crossing, fit_power_law
from .summary import by

GUESS = 30  # times the largest measured size
MOST_ROWS = 10**12
# The interval's half-width, as a logarithm, is an error in the level plus an error in the exponent.
# The exponent's error is smaller where a factorisation is the leading term. At four times the
# largest measured size, at least four intervals in five are meant to contain the true time.
LEVEL_ERROR, EXPONENT_ERROR, FACTORISING_ERROR = 0.2, 0.35, 0.25
BYTES_A_ROW = 400  # of a solver's own vectors, at most
MEGABYTE = 2**20


@dataclass(frozen=True, eq=False)
class Curve:
    """One method's trials on one task, at growing sizes."""

    trials: pd.DataFrame
    order: float

    @cached_property
    def first(self) -> Any:
        return next(self.trials.assign(size=None).itertuples())

    @property
    def label(self) -> str:
        return str(self.first.label)

    @property
    def words(self) -> list[str]:
        return [self.first.dataset, setting_of(self.first), self.label]

    @cached_property
    def sizes(self) -> pd.DataFrame:
        return measured_sizes(self.trials)

    @cached_property
    def model(self) -> CostModel:
        """Only for a curve that is `long_enough`."""
        return cost_model(self.sizes, self.order)

    @property
    def long_enough(self) -> bool:
        return len(self.sizes) >= FEWEST_SIZES

    @property
    def grows(self) -> bool:
        """Is there a model, with more than overhead in it?"""
        return self.long_enough and (self.model.factorises or not self.model.all_overhead)

    @property
    def law(self) -> PowerLaw | None:
        """How the leading term's work grows, if that was counted."""
        return self.model.leading.work if self.grows else None

    def shares(self, rows: float) -> pd.DataFrame:
        """Each term's share of the time, by M: as timed where it was, and else by the model."""
        terms, measured = self.model.terms, self.sizes
        M = np.append(measured.index, np.geomspace(self.model.largest, rows, 50)[1:])
        seconds = pd.DataFrame({term.name: term.seconds(M) for term in terms}, M)
        shares = seconds.div(seconds.sum(axis=1), axis=0)
        timed = {
            term.name: measured[term.timed] / measured.fit_seconds for term in terms if term.timed
        }
        shares.update(pd.DataFrame(timed))
        rest = shares.drop(columns=list(timed))
        left = (1 - shares[list(timed)].sum(axis=1)).clip(lower=0)
        shares.update(rest.mul(left / rest.sum(axis=1), axis=0))
        return shares

    @property
    def takeover(self) -> float | None:
        """The M from which a leading factorisation is over half of the time."""
        if not self.model.factorises:
            return None
        share = self.shares(1e4 * self.model.largest)[FACTORISING]
        return share.index[0] if share.min() > 0.5 else crossing(share, 1 - share)

    @cached_property
    def operations(self) -> PowerLaw | None:
        counts = self.sizes.flops[self.sizes.flops > 0]
        return fit_power_law(counts, COUNTED_SIZES) if len(counts) > 1 else None

    def seconds(self, M: float) -> float:
        """The model's, but read from the measurements below its sizes, and above any time-out."""
        model, start = self.model, self.model.fitted[0]
        if start > M:
            times = np.minimum(self.sizes.fit_seconds[:start], model(start))[::-1].cummin()[::-1]
            times[start] = model(start)
            return math.exp(np.interp(math.log(M), np.log(times.index), np.log(times)))
        shortfalls = [bound / model(size) for size, bound in self._time_outs if size <= M]
        return model(M) * max([1.0, *shortfalls])

    @cached_property
    def _time_outs(self) -> list[tuple[float, float]]:
        late = self.trials[self.trials.status == "time_limit"].groupby("n_train").fit_seconds.min()
        return [(M, bound) for M, bound in late.items() if self.model.largest < M]

    def interval(self, M: float) -> tuple[float, float]:
        model = self.model
        error = FACTORISING_ERROR if model.factorises else EXPONENT_ERROR

        def factor(size: float) -> float:
            return float(math.exp(LEVEL_ERROR) * max(size / model.largest, 1.0) ** error)

        known = [min(size, M) for size in (model.largest, *dict(self._time_outs), M)]
        low, high = max(self.seconds(m) / factor(m) for m in known), self.seconds(M) * factor(M)
        if not self.grows:  # overhead may hide anything
            high = max(high, self.seconds(known[0]) * (M / known[0]) ** np.fmax(self.order, 2))
        return low, high

    def megabytes(self, M: float) -> float:
        """The rise in memory. A cubic solver holds K, and any other at most its cache of it."""
        peaks, growth = self.sizes.peak_mb[self.model.fitted].clip(0.1), M / self.model.largest
        if peaks.isna().any():
            return math.nan
        if growth < 1:
            seen = self.sizes.peak_mb.dropna().cummax()
            return min(float(np.interp(M, seen.index, seen)), self.megabytes(self.model.largest))
        if self.order >= CUBIC:
            rows = peaks.index.to_series()
            found = apportion(peaks, [rows**0, rows, rows**2]) @ growth ** np.arange(3)
            one_matrix = 8 * M**2 / MEGABYTE  # which may be too small to see at these sizes
            return float(found if self.first.multiclass == "ovo" else max(found, one_matrix))
        exponent = np.clip(fit_power_law(peaks, len(peaks)).exponent, 0.5, 2)
        row_bytes = BYTES_A_ROW + 16 * np.nan_to_num(self.first.n_features)
        most = max(self._cache_mb, peaks.max()) + M * row_bytes / MEGABYTE
        return float(min(peaks.iloc[-1] * growth**exponent, most))

    @property
    def _cache_mb(self) -> float:
        kind, options = SOLVERS.own.get(self.first.solver), self.trials.options.fillna("{}").iloc[0]
        return (
            float(np.max(json.loads(options).get("cache_mb", kind.default_cache_mb)))
            if kind
            else math.inf
        )

    def rows_within(self, seconds: float) -> int | None:
        """The largest M that takes no longer. None if the smallest that was measured does."""
        low, high = math.ceil(self.sizes.index[0]), MOST_ROWS + 1
        if self.seconds(low) > seconds:
            return None
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.seconds(middle) <= seconds else (low, middle)
        return low

    def is_guess(self, M: float) -> bool:
        return GUESS * self.model.largest < M

    def caveat(self, M: float) -> str:
        model, notes = self.model, []
        if self.is_guess(M):
            notes.append(f"a guess, at over {GUESS} times the largest size measured")
        if model.all_overhead and model.largest < M:
            notes.append("a guess, as the sizes are so small that their times are all overhead")
        elif model.scatter > LEVEL_ERROR:
            notes.append("the times scatter by more than the interval allows")
        return "; ".join(notes)

    @property
    def self_check(self) -> float | None:
        """The largest size's time, as a model without it predicts it."""
        if len(self.sizes) <= FEWEST_SIZES:
            return None
        return cost_model(self.sizes.iloc[:-1], self.order)(self.model.largest)


def sweeps_of(run: Run, results: pd.DataFrame) -> list[list[Curve]]:
    """The curves of each task that was run at `sizes`."""
    sized = results[results["size"].notna()]
    return [
        [Curve(own, run.order(next(own.itertuples()))) for _, own in by(trials, ["label"])]
        for _, trials in by(sized, ["size_sweep"])
    ]


def crossings(sweep: list[Curve]) -> Iterator[tuple[Curve, Curve, float]]:
    """Pairs of which the first is the quicker up to an M, and then never, short of guessing."""
    for pair in combinations([curve for curve in sweep if curve.long_enough], 2):
        low = max(curve.sizes.index[0] for curve in pair)
        high = GUESS * min(curve.model.largest for curve in pair)
        if low < high:
            grid = np.geomspace(low, high, 60)
            times = [pd.Series(map(curve.seconds, grid), grid) for curve in pair]
            for first, second in ((0, 1), (1, 0)):
                if M := crossing(times[first], times[second]):
                    yield pair[first], pair[second], M
