"""Time and memory at sizes that were not measured."""

import json
import math
import numbers
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marginlab.solvers.linalg.guards import usable_bytes
from marginlab.solvers.registry import SOLVERS

from ..results.lines import lined
from ..results.table import Run, read_run
from ..results.words import counted, setting_of
from .cost import (
    COUNTED_SIZES,
    CUBIC,
    FEWEST_SIZES,
    CostModel,
    apportion,
    cost_model,
    measured_sizes,
)
from .scaling import PowerLaw, crossing, fit_power_law
from .summary import by

COLUMNS = ["dataset", "label", "setting", "rows", "seconds", "seconds_low", "seconds_high"]
COLUMNS += ["peak_mb", "fits_in_memory", "note"]
GUESS = 30  # times the largest measured size
MOST_ROWS = 10**12
# The interval's half-width as a logarithm: an error in the level, and one in the exponent, which
# is smaller where a factorisation leads. docs/cost.md says how well they cover.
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
    def law(self) -> PowerLaw | None:
        """How the leading term's work grows, if that was counted and shows in the times."""
        seen = self.long_enough and (self.model.factorises or not self.model.all_overhead)
        return self.model.leading.work if seen else None

    @cached_property
    def operations(self) -> PowerLaw | None:
        counts = self.sizes.flops[self.sizes.flops > 0]
        return fit_power_law(counts, COUNTED_SIZES) if len(counts) > 1 else None

    def seconds(self, M: float) -> float:
        """The model's, but read from the measurements below its sizes, and above any time-out."""
        model, start = self.model, self.model.fitted[0]
        if M < start:
            times = np.minimum(self.sizes.fit_seconds[:start], model(start))[::-1].cummin()[::-1]
            times[start] = model(start)
            return math.exp(np.interp(math.log(M), np.log(times.index), np.log(times)))
        shortfalls = [bound / model(size) for size, bound in self._time_outs if size <= M]
        return model(M) * max([1.0, *shortfalls])

    @cached_property
    def _time_outs(self) -> list[tuple[float, float]]:
        late = self.trials[self.trials.status == "time_limit"].groupby("n_train").fit_seconds.min()
        return [(M, bound) for M, bound in late.items() if M > self.model.largest]

    def interval(self, M: float) -> tuple[float, float]:
        model, seconds = self.model, self.seconds(M)
        beyond = max(M / model.largest, 1.0)
        error = FACTORISING_ERROR if model.factorises else EXPONENT_ERROR
        factor = math.exp(LEVEL_ERROR) * beyond**error
        high = seconds * factor
        if model.all_overhead and not model.factorises:  # which may hide anything
            high = max(high, self.seconds(M / beyond) * beyond ** np.fmax(self.order, 2))
        return seconds / factor, high

    def megabytes(self, M: float) -> float:
        """The rise in memory. A cubic solver holds K, and any other at most its cache of it."""
        peaks, growth = self.sizes.peak_mb[self.model.fitted].clip(0.1), M / self.model.largest
        if peaks.isna().any():
            return math.nan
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
        return float(json.loads(options).get("cache_mb", kind._cache_mb)) if kind else math.inf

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
        return M > GUESS * self.model.largest

    def caveat(self, M: float) -> str:
        model, notes = self.model, []
        if self.is_guess(M):
            notes.append(f"a guess: over {GUESS} times the largest size measured")
        if model.all_overhead and M > model.largest:
            notes.append("a guess: the measured times are all overhead; add larger sizes")
        elif model.scatter > LEVEL_ERROR:
            notes.append("the times scatter by more than the interval allows; add repeats")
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


def read_sweeps(folder: str | os.PathLike[str]) -> list[list[Curve]]:
    run = read_run(Path(folder))
    rows = lined(run.rows, run.settings)
    if not (sweeps := sweeps_of(run, rows[rows.budget.isna()])):
        raise ValueError(
            f"{folder} has no sweep over M; give its study three `sizes` or more, and run it again"
        )
    return sweeps


def forecasts(curves: list[Curve], rows: float | None, seconds: float | None) -> pd.DataFrame:
    """See `forecast`."""
    if (rows is None) == (seconds is None):
        raise ValueError("give either rows or seconds")
    for name, value in {"rows": rows, "seconds": seconds}.items():
        real = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if value is not None and not (real and 0 < value <= MOST_ROWS):
            raise ValueError(f"{name} must be a positive number of at most 10¹², not {value!r}")
    table = pd.DataFrame([_row(curve, rows, seconds) for curve in curves], columns=COLUMNS)
    if table.seconds.isna().all():
        long = [curve.long_enough for curve in curves]
        raise ValueError(table.note[np.argmax(long)])
    fits = (table.peak_mb * MEGABYTE <= usable_bytes()).astype("boolean").mask(table.peak_mb.isna())
    return table.assign(fits_in_memory=fits if fits.hasnans else fits.astype(bool))


def _row(curve: Curve, rows: float | None, seconds: float | None) -> dict[str, Any]:
    row = dict(zip(("dataset", "setting", "label"), curve.words)) | {"rows": rows and round(rows)}
    if not curve.long_enough:
        done = counted(len(curve.sizes), "size")
        return row | {
            "note": f"a forecast needs three finished sizes, and {curve.label} has {done}"
        }
    smallest = f"the smallest size measured, {curve.sizes.index[0]:,.0f}"
    if (M := curve.rows_within(seconds) if seconds else row["rows"]) is None:
        return row | {"note": f"{curve.label} takes over {seconds:g} s even at {smallest}"}
    if M < math.floor(curve.sizes.index[0]):
        return row | {"note": f"M = {M:,} is below {smallest}; run that size instead"}
    figures = [M, curve.seconds(M), *curve.interval(M), curve.megabytes(M)]
    return row | dict(zip(COLUMNS[3:], figures)) | {"note": curve.caveat(M)}


def forecast(
    run_folder: str | os.PathLike[str], rows: float | None = None, *, seconds: float | None = None
) -> pd.DataFrame:
    """Each method's fit time and memory at a size that a run's `sizes` did not reach.

    Args:
        run_folder: A run with three finished sizes or more.
        rows: The number of training rows to forecast at.
        seconds: Instead, a time budget. `rows` is then the most that each method fits in it.

    Returns:
        A row for each curve: `dataset`, `label`, `setting`, `rows`, `seconds`, `seconds_low`,
        `seconds_high`, `peak_mb`, `fits_in_memory` (in what is free here and now), and a `note`
        that marks a guess or says why there are no figures.
    """
    return forecasts([curve for sweep in read_sweeps(run_folder) for curve in sweep], rows, seconds)
