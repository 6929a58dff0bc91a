"""Dual QPs laid end to end, so that NumPy and compiled code can treat them all at once.

Each QP is min ½βᵀKβ + pᵀβ over low ≤ β ≤ high, with the sum of β fixed in one or two groups. A
single problem is a batch of one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import EPSILON, Array
from marginlab.kernels.compute.jit import jit

ROUNDING = 1e-10  # relative: what a long chain of float64 updates may do to a bound or an equality


class TrainingRows(NamedTuple):
    """The rows of several problems. Problem q has those from `starts[q]` up to `starts[q + 1]`."""

    starts: Array
    rows: Array
    targets: Array
    weights: Array


class Batch(NamedTuple):
    """QP q has the variables from `starts[q]` up to `starts[q + 1]`. The rest is as in `DualQP`.

    Methods take arrays whose last axis runs over all variables, and return one value for each QP.
    """

    starts: Array
    rows: Array
    p: Array
    low: Array
    high: Array
    group: Array
    start: Array

    @staticmethod
    def of(starts: Array, rows: Array, p: Array, ends: Array, nu: float | None = None) -> "Batch":
        """Return QPs in which each variable runs from 0 to its end.

        With `nu`, each sign is a group, and the groups' |β| sum to equal parts of that share of
        the whole box. Without it, Σβ = 0.
        """
        box = np.minimum(ends, 0.0), np.maximum(ends, 0.0)
        batch = Batch(starts, rows, p, *box, np.zeros(len(p), np.intp), np.zeros(len(p)))
        if nu is not None:
            batch.group[:], before = ends < 0, np.empty(len(p))
            _widths_before(starts, ends, before)
            totals = batch.repeat(nu * batch.sum(np.abs(ends)) / batch.groups)
            batch.start[:] = np.sign(ends) * fill_up_to(totals, np.abs(ends), before)
        return batch

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        sizes = np.concatenate([[0], *(batch.sizes for batch in batches)])
        return Batch(sizes.cumsum(), *map(np.concatenate, list(zip(*batches))[1:]))

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def groups(self) -> int:
        return 2 if self.group.any() else 1

    @property
    def members(self) -> list[Array]:
        """For each group, a mask of its variables."""
        return [self.group == k for k in range(self.groups)]

    def only(self, kept: Array) -> "Batch":
        """Return the variables of this mask. A QP that has none of them is left out."""
        sizes = self.sum(kept.astype(np.intp))
        return Batch(np.append(0, sizes[sizes > 0].cumsum()), *(array[kept] for array in self[1:]))

    def reduce(self, operation: np.ufunc, values: Array) -> Array:
        return operation.reduceat(values, self.starts[:-1], axis=-1)

    def sum(self, values: Array) -> Array:
        return self.reduce(np.add, values)

    def repeat(self, values: Array) -> Array:
        """Repeat each QP's value for each of its variables."""
        return values.repeat(self.sizes, axis=-1)

    def extremes(self, beta: Array, gradient: Array) -> tuple[Array, Array]:
        """Return the least gradient that can rise and the greatest that can fall: groups × QPs."""
        members = np.array(self.members)
        rising = np.where(members & (beta < self.high), gradient, np.inf)
        falling = np.where(members & (beta > self.low), gradient, -np.inf)
        return self.reduce(np.minimum, rising), self.reduce(np.maximum, falling)

    def violation(self, beta: Array, gradient: Array) -> Array:
        """Return the steepest slope along which a pair of variables can still descend."""
        least, most = self.extremes(beta, gradient)
        return np.asarray((most - least).max(axis=0, initial=0.0))

    def snap(self, beta: Array, rounding: float = ROUNDING) -> Array:
        """Return β with the values that differ from a bound by rounding put on it."""
        for bound in (self.low, self.high):
            beta = np.where(np.abs(beta - bound) <= rounding * np.abs(beta), bound, beta)
        return beta

    def feasible(self, beta: Array) -> bool:
        """Do the box and the equalities of every QP hold, to rounding?"""
        if not np.isfinite(beta).all():
            return False
        slack = ROUNDING * self.repeat(self.reduce(np.maximum, np.abs(beta)))
        drift = np.abs(self.sum((beta - self.start) * self.members))
        inside = (beta >= self.low - slack) & (beta <= self.high + slack)
        return bool(inside.all() and (drift <= ROUNDING * self.sum(np.abs(beta))).all())


def fill_up_to(total: float | Array, capacities: Array, before: Array) -> Array:
    """Fill the capacities in order until `total` is used up. `before` sums the earlier ones."""
    filled, rounding = np.clip(total - before, 0.0, capacities), 8 * EPSILON * total
    return np.where(
        filled >= capacities - rounding, capacities, np.where(filled > rounding, filled, 0.0)
    )


@jit
def _widths_before(starts: Array, ends: Array, before: Array) -> None:
    """Sum, for each variable, the widths of the earlier ones that have its QP and its sign."""
    for q in range(len(starts) - 1):
        positive = negative = 0.0
        for v in range(starts[q], starts[q + 1]):
            before[v] = positive if ends[v] > 0 else negative
            positive, negative = positive + max(ends[v], 0.0), negative - min(ends[v], 0.0)


@jit
def grows_with_c(beta: Array, low: Array, high: Array) -> bool:
    """Should a warm start at a larger C scale β with it? Variables at their bound mostly stay."""
    found = False
    for v in range(len(beta)):
        found |= abs(beta[v]) >= (high[v] - low[v]) * (1 - ROUNDING)
    return found
