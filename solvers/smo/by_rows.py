"""Solving a batch in float32, and checking in float64 only the variables that could matter.

With rows of K computed on demand, that is 1.5× as fast as float64 on letter and on satimage.
"""

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.gram.panel import PanelGram

from ..clock import Clock
from ..problems.batch import Batch
from .batch import minimise_batch

FEWEST_VALUES = 2e6  # in all the QPs' K, below which the check would cost more than float32 saves


def minimise_by_rows(
    gram: PanelGram,
    batch: Batch,
    groups: int,
    C: Array,
    tol: float,
    max_iter: int | None,
    clock: Clock,
) -> tuple[Array, Array]:
    """β / C and results as from `minimise_batch`, for one C."""
    single = gram.single() if (batch.sizes**2).sum() > FEWEST_VALUES else gram
    error = single.rounding * np.abs(gram.diagonal()).max()  # of one value
    if (
        not isinstance(single, PanelGram)
        or single is gram
        or error * C[0] * (batch.high - batch.low).max() > 2 * tol
    ):
        return minimise_batch(gram, batch, groups, C, tol, max_iter, clock)[:2]
    (beta,), (rough,), outputs = minimise_batch(
        single, batch, groups, C, 0.85 * tol, max_iter, clock
    )
    batch = batch._replace(start=beta)
    level = rough["multipliers"][batch.repeat(np.arange(len(rough))), batch.group]
    distance = np.abs(outputs + batch.p + level)
    margin = batch.reduce(np.minimum, distance) + 20 * (
        tol + error * rough["squares"] ** 0.5 * C[0]
    )
    needed = (beta != 0) | ~(distance > batch.repeat(margin))
    found = minimise_batch(gram, batch.only(needed), groups, C, tol, 0, clock)[1]
    again = ~((rough["violation"] <= tol) & (found["violation"][0] <= tol))
    if again.any():
        left = batch.repeat(again)
        rest = minimise_batch(gram, batch.only(left), groups, C, tol, max_iter, clock)
        beta[left], found[:, again] = rest[0][0], rest[1]
    found["steps"] += rough["steps"]
    return beta[None], found
