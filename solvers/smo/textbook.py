"""SMO as it is taught: choose two variables, minimise over them exactly, repeat.

Platt (1998) gave the method, Keerthi and others (2001) the first-order choice of the pair, and Fan,
Chen and Lin (2005) the second-order one.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from marginlab.kernels.arrays import Array, whole
from marginlab.kernels.compute.jit import jit
from marginlab.kernels.compute.work import computing_kernel, count
from marginlab.kernels.gram.operator import checked

from ..clock import Clock
from ..dual_solver import DualSolver, Outcome
from ..problems.dual_qp import DualQP
from ..progress import Callback, Progress

SELECTIONS = ("first-order", "second-order")
STEP_FLOPS = {"first-order": 5, "second-order": 11}  # for each variable, to choose and to update
FLAT = 1e-12  # stands in for a curvature of zero or less


@dataclass(frozen=True)
class TextbookSMO(DualSolver):
    """Two-variable SMO, with first- or second-order selection and a cache of kernel rows."""

    selection: str = "second-order"
    max_iter: int | None = None  # by default, a million or 100 a variable, whichever is more
    callback: Callback | None = None

    name, gram_only = "smo-textbook", True
    default_cache_mb = 512

    def __post_init__(self) -> None:
        if self.selection not in SELECTIONS:
            raise ValueError(f"selection must be one of {SELECTIONS}, not {self.selection!r}")
        if self.max_iter is not None:
            whole("max_iter", self.max_iter, 0)

    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        @lru_cache(maxsize=int(self.default_cache_mb * 2**20 / beta.nbytes) + 2)
        def K(i: int) -> Array:
            with computing_kernel():
                column = qp.gram.block(None, qp.rows[i : i + 1])
            return checked(column, (qp.gram.shape[0], 1), "block")[qp.rows, 0]

        beta, g, diagonal = beta.copy(), qp.gradient(beta), qp.gram.diagonal()[qp.rows]
        box, status = (beta, qp.low, qp.high), "stalled"
        limit = max(10**6, 100 * len(beta)) if self.max_iter is None else self.max_iter
        for iteration in range(limit + 1):
            i, j, violation = _most_violating_pair(g, *box, qp.group)
            if violation <= tol:
                g = qp.gradient(beta)  # rounding has built up in g: believe only a fresh one
                status = "converged" if qp.violation(beta, g) <= tol else "stalled"
                break
            if clock.expired or iteration == limit or (qp.hard and qp.unbounded(beta)):
                status = "time_limit" if clock.expired else status
                break
            if self.selection == "second-order":
                j = _best_partner(i, K(i), diagonal, g, *box, qp.group)
            _step(i, j, K(i), K(j), g, *box)
            if self.callback:
                self.callback(Progress(iteration + 1, violation, beta.copy()))
        count(STEP_FLOPS[self.selection] * len(beta) * iteration)
        status = "infeasible" if qp.unbounded(beta) else status
        return Outcome(beta, g, status, iteration, f"{self.selection} pair steps")


@jit
def _most_violating_pair(
    g: Array, beta: Array, low: Array, high: Array, group: Array
) -> tuple[int, int, float]:
    """Return the pair that descends fastest as β[i] rises and β[j] falls, and its g[j] − g[i]."""
    best = (0, 0, 0.0)
    for which in range(2):
        i, j, least, most = 0, 0, np.inf, -np.inf
        for k in range(len(g)):
            if g[k] < least and group[k] == which and beta[k] < high[k]:
                i, least = k, g[k]
            if g[k] > most and group[k] == which and beta[k] > low[k]:
                j, most = k, g[k]
        if most - least > best[2]:
            best = (i, j, most - least)
    return best


@jit
def _best_partner(
    i: int, Ki: Array, diagonal: Array, g: Array, beta: Array, low: Array, _: Array, group: Array
) -> int:
    """Return the j whose step with i gains most, which is slope² / curvature."""
    j, best = i, -1.0
    for k in range(len(g)):
        if g[k] > g[i] and group[k] == group[i] and beta[k] > low[k]:
            gain = (g[k] - g[i]) ** 2 / max(diagonal[i] + diagonal[k] - 2 * Ki[k], FLAT)
            if gain > best:
                j, best = k, gain
    return j


@jit
def _step(
    i: int, j: int, Ki: Array, Kj: Array, g: Array, beta: Array, low: Array, high: Array
) -> None:
    """Go to the bottom of the parabola, or to the edge of the box if that comes first."""
    room_i, room_j = high[i] - beta[i], beta[j] - low[j]
    step = min((g[j] - g[i]) / max(Ki[i] + Kj[j] - 2 * Ki[j], FLAT), room_i, room_j)
    beta[i] = high[i] if step >= room_i * (1 - 1e-13) else beta[i] + step
    beta[j] = low[j] if step >= room_j * (1 - 1e-13) else beta[j] - step
    for k in range(len(g)):
        g[k] += step * (Ki[k] - Kj[k])
