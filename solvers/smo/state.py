"""The gradient, kept up to date cheaply, with an estimate of its error.

Two things make it cheap. Updates are in float32 where that is safe, and rows that are far from
violating the KKT conditions are shrunk. Before convergence is declared both are undone: shrunk rows
are updated, and every row whose error could decide the matter is computed again in float64.
"""

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array, sample
from marginlab.kernels.compute.jit import jit
from marginlab.kernels.gram.cache import CachedGram
from marginlab.kernels.gram.operator import checked, spans

from ..clock import Clock
from ..problems.dual_qp import DualQP

WORK_BETWEEN_CLOCK_CHECKS = 2e10  # multiply-adds


class State:
    """β, and `outputs` = K·coef for each row of data: one value serves both variables of an SVR.

    `scores[v]` is (−p, p), so that with ∓ the output it gives the rate of descent as variable v
    rises and as it falls; or −∞, where a bound forbids that.
    """

    def __init__(self, qp: DualQP, beta: Array, clock: Clock, cache_mb: float) -> None:
        self.qp, self.clock, self.cache_mb, self.gram = qp, clock, cache_mb, qp.gram
        self.all_variables = np.arange(len(beta))
        self.all_rows = self._rows_of(self.all_variables)
        self.beta, self.scores = np.zeros(len(beta)), np.empty((len(beta), 2))
        self.outputs = np.zeros(qp.gram.shape[0])
        self.error_estimate = np.zeros(len(self.outputs))  # of `outputs`, as of `unshrink`
        self.total_step = 0.0  # Σ|Δβ| since then
        self.active, self.active_rows = self.all_variables, self.all_rows
        # Each batch of shrunk rows, with the β that its outputs reflect: at first, all rows and 0.
        self.shrunk = [(self.all_rows, self.beta.copy())] if beta.any() else []
        self._assign(self.all_variables, beta)

    @property
    def exact(self) -> bool:
        return self.gram.dtype is np.float64

    def compute_with(self, gram: Gram) -> None:
        self.gram = CachedGram(gram, self.cache_mb) if gram.costly else gram

    def gradient(self, variables: Array | slice = slice(None)) -> Array:
        return self.outputs[self.qp.rows[variables]] + self.qp.p[variables]

    def move(self, variables: Array, values: Array) -> bool:
        """Set these variables, and update the active rows for those that moved, if any did."""
        change = values - self.beta[variables]
        moved = change.nonzero()[0]
        self._add(self.active_rows, self.qp.rows[variables[moved]], change[moved])
        self._assign(variables, values)  # last, so that a time-out leaves β and outputs agreeing
        return len(moved) > 0

    def shrink(self) -> None:
        """Shrink the variables that can be in no violating pair, if there are many."""
        qp, found = self.qp, np.empty_like(self.active)
        worst = np.full((2, 2), -np.inf)
        count = _candidates(self.active, qp.rows, self.outputs, self.scores, qp.group, worst, found)
        candidates = found[:count]
        if 0 < len(candidates) < 0.9 * len(self.active):
            rows = self._rows_of(candidates)
            gone = np.zeros(len(self.outputs), bool)
            gone[self.active_rows], gone[rows] = True, False
            self.shrunk.append((np.flatnonzero(gone), self.beta.copy()))
            self.active, self.active_rows = candidates, rows

    def unshrink(self) -> None:
        """Bring every shrunk row up to date, and make all variables active."""
        for rows, then in self.shrunk:
            change = self.qp.collect(self.beta - then)
            moved = np.flatnonzero(change)
            self._add(rows, moved, change[moved])
        self.error_estimate += self.gram.rounding * self.qp.scale * self.total_step
        self.shrunk, self.total_step = [], 0.0
        self.active, self.active_rows = self.all_variables, self.all_rows

    def verify_kkt(self, tol: float) -> bool:
        """Is the violation at most `tol` in float64? Only rows that could decide it are checked."""
        qp, beta = self.qp, self.beta
        g, error = self.gradient(), self.error_estimate[qp.rows]
        if qp.violation(beta, g) + 100 * error.max() <= tol:
            return True
        lowest = np.where(beta < qp.high, g - error, np.inf)
        highest = np.where(beta > qp.low, g + error, -np.inf)
        suspect = qp.free(beta)  # the bias is read from these
        for member in qp.members:
            least, most = lowest[member].min(), highest[member].max()
            suspect |= member & ((lowest < most) | (highest > least))
        inexact = self.all_rows[self.error_estimate[self.all_rows] > 0]
        rows = np.union1d(self._rows_of(np.flatnonzero(suspect)), sample(inexact, 8))
        estimated = self.error_estimate[rows]
        if (self._recompute(rows) > estimated / 2)[estimated > 0].any():  # it cannot be trusted
            self._recompute(np.setdiff1d(inexact, rows))
        return qp.violation(beta, self.gradient()) <= tol

    def gradient_at_time_out(self) -> Array:
        """A gradient to read the bias from, without the time that `unshrink` would take.

        Of the shrunk variables, the free ones and a sample of the rest are brought up to date. The
        others get the infinite value that violates nothing, so no stale value is ever read.
        """
        qp, stale = self.qp, np.zeros(len(self.outputs), bool)
        for rows, _ in self.shrunk:
            stale[rows] = True
        stale = stale[qp.rows]
        needed = stale & qp.free(self.beta)
        for member in qp.members:
            for bound in (qp.low, qp.high):
                needed[sample(np.flatnonzero(stale & member & (self.beta == bound)))] = True
        self.clock = Clock(None)
        self._recompute(self._rows_of(np.flatnonzero(needed)))
        inactive = np.where(self.beta == qp.low, np.inf, -np.inf)
        return np.where(stale & ~needed, inactive, self.gradient())

    def _recompute(self, rows: Array) -> Array:
        """Compute these outputs from scratch in float64, and return how far off each was."""
        coef, before = self.qp.collect(self.beta), self.outputs[rows]
        support = np.flatnonzero(coef)
        self.outputs[rows] = self._product(self.qp.gram, rows, support, coef[support])
        self.error_estimate[rows] = 0.0
        return np.abs(self.outputs[rows] - before)

    def _assign(self, variables: Array, values: Array) -> None:
        qp = self.qp
        self.total_step += _assign(variables, values, self.beta, self.scores, qp.p, qp.low, qp.high)

    def _add(self, rows: Array, columns: Array, weights: Array) -> None:
        if len(columns):
            _scatter(self.outputs, rows, self._product(self.gram, rows, columns, weights))

    def _product(self, gram: Gram, rows: Array, columns: Array, weights: Array) -> Array:
        """In pieces if it is long, to look at the clock between them."""
        piece = int(WORK_BETWEEN_CLOCK_CHECKS / gram.cost / max(len(columns), 1))
        if len(rows) <= piece or np.isinf(self.clock.deadline):
            return checked(gram.product(weights, rows, columns), rows.shape, "product")
        parts = []
        for part in spans(len(rows), max(piece, 256)):
            self.clock.check()
            parts.append(gram.product(weights, rows[part], columns))
        return checked(np.concatenate(parts), rows.shape, "product")

    def _rows_of(self, variables: Array) -> Array:
        return np.flatnonzero(np.bincount(self.qp.rows[variables]))


@jit
def _assign(
    variables: Array, values: Array, beta: Array, scores: Array, p: Array, low: Array, high: Array
) -> float:
    step = 0.0
    for k, v in enumerate(variables):
        step += abs(values[k] - beta[v])
        beta[v] = values[k]
        scores[v, 0] = -p[v] if beta[v] < high[v] else -np.inf
        scores[v, 1] = p[v] if beta[v] > low[v] else -np.inf
    return step


@jit
def _scatter(outputs: Array, rows: Array, added: Array) -> None:
    for k, row in enumerate(rows):
        outputs[row] += added[k]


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
    for v in active:
        worst[group[v], 0] = max(worst[group[v], 0], scores[v, 0] - outputs[rows[v]])
        worst[group[v], 1] = max(worst[group[v], 1], scores[v, 1] + outputs[rows[v]])
    count = 0
    for v in active:
        rise, fall = scores[v, 0] - outputs[rows[v]], scores[v, 1] + outputs[rows[v]]
        candidates[count] = v
        count += (rise >= -worst[group[v], 1]) | (fall >= -worst[group[v], 0])
    return count
