"""The certificate and its equations, which take a batch of QPs and the values of f on its rows.

The primal objective P is that of the model that predicts, and the dual objective W that of a dual
point. For an exact solver these are the same coefficients. Weak duality puts the optimum between.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marginlab.kernels.arrays import EPSILON, Array

from .base import Problem, margin_of
from .batch import ROUNDING, Batch


@dataclass(frozen=True)
class Certificate:
    """How far a solution is from the optimum, which lies between the two objectives.

    Attributes:
        feasible: The dual point is within the box and meets the equalities, to rounding.
        dual_objective: W. NaN when not feasible, since such a point bounds nothing.
        primal_objective: P, of the model that predicts, whether feasible or not.
        gap: (P − W) / max(|P|, |W|). NaN when not feasible, or if the kernel is indefinite.
        kkt: The largest violation over pairs, as LIBSVM measures it; for least squares, the
            relative residual. Infinite when not feasible.
        n_free: Support vectors on the margin, strictly inside the box.
        n_bound: Support vectors whose multiplier is at its upper bound.
        margin: 1/‖w‖.
        bias_error: The largest violation of one row's KKT condition at the solution's bias, which
            `kkt` does not see. For least squares `kkt` does, and this is 0.
    """

    feasible: bool
    dual_objective: float
    primal_objective: float
    gap: float
    kkt: float
    n_support: int
    n_free: int
    n_bound: int
    margin: float
    bias_error: float

    def meets(self, tol: float) -> bool:
        """Is the solution feasible, with `kkt` and `bias_error` at most `tol`?"""
        return bool(self.feasible and self.kkt <= tol and self.bias_error <= tol)

    def __str__(self) -> str:
        return (
            f"{'feasible' if self.feasible else 'NOT FEASIBLE'}, KKT violation {self.kkt:.2g}, "
            f"bias error {self.bias_error:.2g}, gap {self.gap:.2g}\n"
            f"dual {self.dual_objective:.9g}, primal {self.primal_objective:.9g}\n"
            f"{self.n_support:,} support vectors: {self.n_free:,} free, {self.n_bound:,} bound"
        )

    def _repr_pretty_(self, printer: object, _: bool) -> None:
        printer.text(str(self))  # type: ignore[attr-defined]


NOT_FINITE = Certificate(False, math.nan, math.nan, math.nan, math.inf, 0, 0, 0, math.nan, math.inf)


class Evaluated(NamedTuple):
    """The solutions of a batch. `coef` and `outputs` are by variable, and the rest is by QP."""

    coef: Array  # of the dual point
    dual_norm: Array  # its ‖Σ coef·φ‖²
    outputs: Array  # the model's f, without its bias
    bias: Array
    norm: Array  # the model's ‖w‖²
    norm_size: Array | float  # the size of its terms, to which its rounding is proportional
    distance: float = 0.0  # the most by which the model and the dual point differ at a row


def certify_batch(
    formulation: type[Problem], batch: Batch, found: Evaluated
) -> tuple[Certificate, Array]:
    """Return the certificate of these SVMs, without its counts, and the rows at their bound."""
    beta, factors = formulation.variables_of(batch, found.coef)
    P = float(_primal(batch, found, formulation.scale_is_free).sum())
    W, kkt, bias_error = math.nan, math.inf, math.inf
    if feasible := batch.feasible(beta):
        W = -float(factors**2 @ found.dual_norm) / 2 - float(beta @ batch.p)
        gradient, bias = batch.repeat(factors) * found.outputs + batch.p, factors * found.bias
        least, most = batch.extremes(batch.snap(beta), gradient)
        kkt = max(0.0, float((most - least).max()), float(factors.max()) * found.distance)
        # gradient + b must be at least 0 where β can rise, and at most 0 where it can fall. The ν
        # forms add ρ or ε to one group's b and take it from the other's; the best one halves it.
        bias_error = max(0.0, float(np.maximum(-least - bias, most[::-1] + bias).mean(0).max()))
    bound = np.abs(batch.repeat(factors) * found.coef) >= (batch.high - batch.low) * (1 - ROUNDING)
    margin = margin_of(float(found.norm.max())) if found.norm.min() >= 0 else math.nan
    figures = W, P, relative_gap(P, W), kkt, 0, 0, 0, margin, bias_error
    return Certificate(feasible, *figures), batch.rows[bound]


def _primal(batch: Batch, found: Evaluated, scale_is_free: bool) -> Array:
    """Return ½‖w‖² plus the loss. What changes no prediction is given its best value."""
    side, width, norm = np.sign(batch.high + batch.low), batch.high - batch.low, found.norm
    slack = -side * (found.outputs + batch.repeat(found.bias) + batch.p)  # 1 − t·f for C-SVC
    if np.isinf(width).any():  # a hard margin's f is divided by its least t·f
        least = 1 - batch.reduce(np.maximum, slack)
        return np.where(least > 0, norm / 2 / least**2, np.inf)
    if batch.groups == 1:  # the last term is −ρνM for novelty detection, and otherwise 0
        loss = batch.sum(width * np.maximum(slack, 0.0)) + found.bias * batch.sum(batch.start)
        return np.asarray(norm / 2 + loss)
    budget = batch.sum(np.abs(batch.start))
    level = _quantiles(batch, slack, budget)  # the best ε or −ρ
    loss = batch.sum(width * np.maximum(slack - batch.repeat(level), 0.0)) + budget * level
    if scale_is_free:  # the least, over s ≥ 0, of ½s²‖w‖² + s·loss
        has_margin = (loss < 0) & (norm > 100 * EPSILON * found.norm_size)
        return np.where(has_margin, -(loss**2) / 2 / norm, 0.0)
    return np.asarray(norm / 2 + loss)


def _quantiles(batch: Batch, slack: Array, budget: Array) -> Array:
    """Return, for each QP, the slack that is exceeded by variables of total width `budget`."""
    order = np.lexsort((-slack, batch.repeat(np.arange(len(budget)))))
    width = (batch.high - batch.low)[order]
    passed = width.cumsum()
    passed -= batch.repeat((passed - width)[batch.starts[:-1]])
    count = np.minimum(batch.sum(passed < batch.repeat(budget)), batch.sizes - 1)
    return np.asarray(slack[order[batch.starts[:-1] + count]])


def combined(parts: Sequence[Certificate], n_support: int, n_bound: int) -> Certificate:
    """Return the certificate of several problems. Objectives add, and the rest is the worst."""
    W, P = sum(c.dual_objective for c in parts), sum(c.primal_objective for c in parts)
    gap = math.nan if any(math.isnan(c.gap) for c in parts) else relative_gap(P, W)
    return Certificate(
        *(all(c.feasible for c in parts), W, P, gap, max(c.kkt for c in parts)),
        *(n_support, n_support - n_bound, n_bound),
        margin=float(np.min([c.margin for c in parts])),
        bias_error=max(c.bias_error for c in parts),
    )


def relative_gap(primal: float, dual: float) -> float:
    if math.isinf(primal) and not math.isnan(dual):
        return 1.0
    return (primal - dual) / (max(abs(primal), abs(dual)) or 1.0)


def close_tolerance(tol: float) -> float:
    """Return the violation up to which a false claim to meet `tol` is put down to float32."""
    return min(100 * tol, tol + 0.05)
