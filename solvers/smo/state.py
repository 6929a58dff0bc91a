"""The gradient, kept up to date cheaply, with a bound on its error.

Two things make it cheap. Updates are in float32 where that is safe, and rows that are far from
violating the KKT conditions are shrunk. Before convergence is declared both are undone: shrunk rows
are updated, and `verify.py` computes in float64 every row whose error could decide the matter.
Between rounds, some rows' outputs may also be one update behind (`overlap.py`).
"""

from typing import NamedTuple

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import EPSILON, Array, sample
from marginlab.kernels.compute.jit import jit
from marginlab.kernels.gram.cache import CachedGram
from marginlab.kernels.gram.operator import Started, checked, spans

from ..clock import Clock
from ..problems.dual_qp import DualQP
from .overlap import Split, split

WORK_BETWEEN_CLOCK_CHECKS = 2e10  # multiply-adds


class Shrunk(NamedTuple):
    """Rows shrunk together. Their outputs reflect these values of the active variables."""

    rows: Array
    variables: Array
    values: Array


class State:
    """β, and `outputs` = K·coef for each row of data: one value serves both variables of an SVR.

    `scores[v]` is (−p, p), so that with ∓ the output it gives the rate of descent as variable v
    rises and as it falls; or −∞, where a bound forbids that.
    """

    def __init__(self, qp: DualQP, beta: Array, clock: Clock) -> None:
        self.qp, self.clock = qp, clock
        self.all_variables = np.arange(len(beta))
        self.all_rows = self._rows_of(self.all_variables)
        self.beta, self.scores = np.zeros(len(beta)), np.empty((len(beta), 2))
        self.outputs = np.zeros(qp.gram.shape[0])
        self.errors = np.zeros(len(self.outputs))  # no output is further than this from float64's
        self.active, self.active_rows = self.all_variables, self.all_rows
        self.late: tuple[Split, Started, float] | None = None  # an update that far rows still lack
        self.shrunk = [Shrunk(self.all_rows, self.active, self.beta.copy())] if beta.any() else []
        self._assign(self.all_variables, beta)

    @property
    def exact(self) -> bool:
        return self.gram.dtype is np.float64

    @property
    def noise(self) -> float:
        """The typical error that rounded rows give an output: its terms' errors act as random."""
        return self.gram.noise and self.gram.noise * float(np.linalg.norm(self.beta))

    @property
    def is_shrunk(self) -> bool:
        return len(self.active) < len(self.beta)

    @property
    def current(self) -> Array:
        """The active variables whose outputs are up to date."""
        return self.late[0].variables if self.late else self.active

    def at(self, qp: DualQP, beta: Array) -> "State":
        """Return a new state on the same rows of data, with this one's clock and operator."""
        other = State(qp, beta, self.clock)
        other.gram, other.bounds = self.gram, self.bounds
        return other

    def compute_with(self, gram: Gram, cache_mb: float) -> None:
        self.gram = CachedGram(gram, cache_mb) if gram.cost > gram.cached_above else gram
        self.bounds = gram.error_bounds()

    def gradient(self, variables: Array | slice = slice(None)) -> Array:
        return self.outputs[self.qp.rows[variables]] + self.qp.p[variables]

    def move(self, variables: Array, values: Array, added: Array, level: Array) -> int:
        """Set these active variables, update the active rows, and return how many moved.

        `added` is what that adds to their own outputs. `level` is as in `Heaps`.
        """
        qp, change = self.qp, values - self.beta[variables]
        moved, own = change.nonzero()[0], qp.rows[variables]
        others = np.ones(len(self.outputs), bool)
        others[own] = False
        rows, columns = self.active_rows[others[self.active_rows]], own[moved]
        weight = np.abs(change).sum()
        if len(rows) > len(own) and self.gram.overlaps(len(rows), len(moved)):
            parts = split(qp, self.active, rows, self.outputs, self.scores, level)
            self.catch_up()
            product = self.gram.start_product(change[moved], parts.rows, columns)
            product.finish(parts.near)
            self._scatter(parts.rows[: parts.near], product.sums, weight)
            self.late = parts, product, weight
        else:
            self.catch_up()
            self._add(rows, columns, change[moved])
        by_row = np.empty(len(self.outputs))
        by_row[own], once = added, np.flatnonzero(~others)  # a row may have two of the variables
        self._scatter(once, by_row[once], weight)
        self._assign(variables, values)  # last, so that a time-out leaves β and outputs agreeing
        return len(moved)

    def catch_up(self) -> None:
        """Finish the update of the far rows."""
        if self.late:
            ((rows, near, _), product, weight), self.late = self.late, None
            product.finish(len(rows))
            self._scatter(rows[near:], product.sums[near:], weight)

    def shrink(self, worst: Array) -> bool:
        """Shrink the variables that can be in no violating pair, if many. False if nothing changed.

        `worst` has each group's greatest rates of descent, rising and falling.
        """
        qp, found = self.qp, np.empty_like(self.active)
        count = _candidates(self.active, qp.rows, self.outputs, self.scores, qp.group, worst, found)
        if not 0 < count < 0.85 * len(self.active):
            return False
        if self.late:
            self.catch_up()
            self.shrink(worst)  # now from the far rows' true outputs
            return True
        self.active, stays = found[:count], np.zeros(len(self.outputs), bool)
        stays[qp.rows[self.active]] = True
        gone = self.active_rows[~stays[self.active_rows]]
        self.shrunk.append(Shrunk(gone, self.active, self.beta[self.active]))
        self.active_rows = np.flatnonzero(stays)
        return True

    def start_on(self, variables: Array) -> None:
        """Make only these variables active, in place of the first `unshrink`."""
        self.active, self.active_rows = variables, self._rows_of(variables)
        rest = np.setdiff1d(self.all_rows, self.active_rows, assume_unique=True)
        self.shrunk = [Shrunk(rest, self.all_variables, np.zeros(len(self.beta)))]
        self.recompute(self.active_rows, self.gram)

    def confine(self, rows: Array) -> None:
        """Let only these rows move until `unshrink`.

        The other rows are never told of those moves, so their errors have no bound.
        """
        inside = np.zeros(len(self.outputs), bool)
        inside[rows] = True
        self.errors[~inside] = np.inf
        self.active, self.active_rows = np.flatnonzero(inside[self.qp.rows]), np.sort(rows)

    def unshrink(self) -> None:
        """Bring every shrunk row up to date, and make all variables active."""
        for rows, variables, then in self.shrunk:
            self._add(rows, *self._moved(variables, then))
        self.shrunk = []
        self.active, self.active_rows = self.all_variables, self.all_rows

    def gradient_at_time_out(self) -> Array:
        """Return a gradient to read the bias from, without the time that `unshrink` would take.

        Of the shrunk variables, the free ones and a sample of the rest are brought up to date. The
        others get the infinite value that violates nothing, so no stale value is ever read.
        """
        qp, stale = self.qp, np.zeros(len(self.outputs), bool)
        for batch in self.shrunk:
            stale[batch.rows] = True
        stale = stale[qp.rows]
        needed = stale & qp.free(self.beta)
        for member in qp.members:
            for bound in (qp.low, qp.high):
                needed[sample(np.flatnonzero(stale & member & (self.beta == bound)))] = True
        self.clock = Clock(None)
        rows = self._rows_of(np.flatnonzero(needed))
        self.recompute(rows)
        inactive = np.where(self.beta == qp.low, np.inf, -np.inf)
        return np.where(stale & ~needed, inactive, self.gradient())

    def recompute(self, rows: Array, gram: Gram | None = None) -> None:
        """Compute these outputs from scratch. In float64, the default, they count as exact."""
        support, coef = self._moved(self.all_variables, np.zeros(len(self.beta)))
        found = self.product(gram or self.qp.gram, rows, support, coef, bounded=bool(gram))
        self.outputs[rows], self.errors[rows] = found if gram else (found, 0.0)

    def _moved(self, variables: Array, then: Array) -> tuple[Array, Array]:
        """Return the rows whose coefficients differ from what they were `then`, and by how much."""
        change = np.bincount(self.qp.rows[variables], self.beta[variables] - then)
        moved = np.flatnonzero(change)
        return moved, change[moved]

    def _assign(self, variables: Array, values: Array) -> None:
        _assign(variables, values, self.beta, self.scores, self.qp.p, self.qp.low, self.qp.high)

    def _add(self, rows: Array, columns: Array, weights: Array) -> None:
        if len(rows) and len(columns):
            added = self.product(self.gram, rows, columns, weights)
            self._scatter(rows, added, np.abs(weights).sum())

    def _scatter(self, rows: Array, added: Array, weight: float) -> None:
        """Add a product to these rows. `weight` is the sum of the sizes of its weights."""
        if weight:
            _scatter(self.outputs, self.errors, self.bounds, rows, added, weight)

    def product(
        self, gram: Gram, rows: Array, columns: Array, weights: Array, bounded: bool = False
    ) -> Array:
        """Multiply by K, in pieces if that takes long, to look at the clock between them."""
        multiply = gram.bounded_product if bounded else gram.product
        piece = int(WORK_BETWEEN_CLOCK_CHECKS / gram.cost / max(len(columns), 1))
        shape = (2, len(rows)) if bounded else rows.shape
        if len(rows) <= piece or not self.clock.watched:
            return checked(multiply(weights, rows, columns), shape, "product")
        parts = []
        for part in spans(len(rows), max(piece, 256)):
            self.clock.check()
            parts.append(multiply(weights, rows[part], columns))
        return checked(np.concatenate(parts, axis=-1), shape, "product")

    def _rows_of(self, variables: Array) -> Array:
        return np.flatnonzero(np.bincount(self.qp.rows[variables]))


@jit
def _assign(
    variables: Array, values: Array, beta: Array, scores: Array, p: Array, low: Array, high: Array
) -> None:
    for k, v in enumerate(variables):
        beta[v] = values[k]
        scores[v, 0] = -p[v] if beta[v] < high[v] else -np.inf
        scores[v, 1] = p[v] if beta[v] > low[v] else -np.inf


@jit
def _scatter(
    outputs: Array, errors: Array, bounds: Array, rows: Array, added: Array, weight: float
) -> None:
    for k in range(len(rows)):
        row = np.uintp(rows[k])
        outputs[row] += added[k]
        errors[row] += weight * bounds[row] + EPSILON * abs(outputs[row])


@jit
def _candidates(
    active: Array,
    rows: Array,
    outputs: Array,
    scores: Array,
    group: Array,
    worst: Array,
    candidates: Array,
) -> int:
    count = 0
    for k in range(len(active)):
        v = np.uintp(active[k])
        output, up = outputs[np.uintp(rows[v])], 2 * group[v]
        rise, fall = scores[v, 0] - output, scores[v, 1] + output
        candidates[np.uintp(count)] = v
        count += (rise >= -worst[np.uintp(up + 1)]) | (fall >= -worst[np.uintp(up)])
    return count
