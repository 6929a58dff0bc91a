"""Time and memory at sizes that were not measured, as a table."""

import math
import numbers
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marginlab.solvers.linalg.guards import usable_bytes

from ..results.lines import table_rows
from ..results.table import read_run
from ..results.words import counted
from .curve import MEGABYTE, MOST_ROWS, Curve, sweeps_of

COLUMNS = ["dataset", "label", "setting", "rows", "seconds", "seconds_low", "seconds_high"]
COLUMNS += ["peak_mb", "fits_in_memory", "note"]


def read_sweeps(folder: str | os.PathLike[str]) -> list[list[Curve]]:
    run = read_run(Path(folder))
    rows = table_rows(run.rows, run.settings)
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
    row: dict[str, Any] = dict(zip(("dataset", "setting", "label"), curve.words)) | {
        "rows": rows and round(rows)
    }
    if not curve.long_enough:
        done = counted(len(curve.sizes), "size")
        return row | {
            "note": f"a forecast needs three finished sizes, and {curve.label} has {done}"
        }
    smallest = f"the smallest size measured, {curve.sizes.index[0]:,.0f}"
    if (M := curve.rows_within(seconds) if seconds else row["rows"]) is None:
        return row | {"note": f"{curve.label} takes over {seconds:g} s even at {smallest}"}
    if math.floor(curve.sizes.index[0]) > M:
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
