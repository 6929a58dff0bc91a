"""Solving a batch in float32, and checking in float64 only the variables that could matter.

With rows of K computed on demand, that is 1.5× as fast as float64 on letter and on satimage.
"""

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.gram.panel import PanelGram

from ..problems.batch import Batch
from .batch import Limits, minimise_batch

FEWEST_VALUES = 2e6  # in all the QPs' K, below which the check would cost more than float32 saves


def minimise_by_rows(
    gram: PanelGram, scale: float, batch: Batch, C: Array, tol: float, limits: Limits
) -> tuple[Array, Array]:
    """Return β / C and the results, as `minimise_batch` does, for one C."""
    single = gram.single() if (batch.sizes**2).sum() > FEWEST_VALUES else gram
    error = single.rounding * scale  # of one value
    helps = single is not gram and error * C[0] * (batch.high - batch.low).max() <= 2 * tol
    if not (helps and isinstance(single, PanelGram)):
        return minimise_batch(gram, batch, C, tol, limits)[:2]
    (beta,), (rough,), outputs = minimise_batch(single, batch, C, 0.85 * tol, limits)
    batch = batch._replace(start=beta)
    level = rough["multipliers"][batch.repeat(np.arange(len(rough))), batch.group]
    distance = np.abs(outputs + batch.p + level)
    # Beyond this, a variable at 0 is in no violating pair, even if both its outputs are far off.
    errors = batch.reduce(np.maximum, single.error_bounds()[batch.rows]) * rough["total_step"]
    margin = batch.reduce(np.minimum, distance) + 2 * (tol + errors * C[0])
    needed = (beta != 0) | ~(distance > batch.repeat(margin))
    found = minimise_batch(gram, batch.only(needed), C, tol, Limits(0, limits.clock))[1]
    again = ~((rough["violation"] <= tol) & (found["violation"][0] <= tol))
    if again.any():
        left = batch.repeat(again)
        rest = minimise_batch(gram, batch.only(left), C, tol, limits._replace(report=None))
        beta[left], found[:, again] = rest[0][0], rest[1]
    found["steps"] += rough["steps"]
    return beta[None], found
