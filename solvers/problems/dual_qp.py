"""One problem's dual QP with its Gram operator: what a solver of the dual works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from marginlab.kernels import Gram, Kernel
from marginlab.kernels.arrays import EPSILON, Array, Items
from marginlab.kernels.compute.work import computing_kernel

from .batch import ROUNDING, Batch


def operator_on(kernel: Kernel, X: Items) -> Gram:
    gram, rows = kernel.operator(X, X), X.shape[0]
    if tuple(gram.shape) != (rows, rows):
        raise ValueError(f"the kernel's operator has shape {gram.shape} for {rows} items")
    return gram


@dataclass(frozen=True, eq=False)
class DualQP:
    """min ½βᵀKβ + pᵀβ over low ≤ β ≤ high, where the sum of β over each group is fixed.

    Variable i belongs to row `rows[i]` of X (regression has two a row), and to `group[i]`, which is
    0, or 0 and 1. `start` is feasible, and so gives the sums.
    """

    kernel: Kernel
    X: Items
    rows: Array
    p: Array
    low: Array
    high: Array
    group: Array
    start: Array

    @cached_property
    def batch(self) -> Batch:
        """This QP as a batch of one."""
        starts = np.array([0, len(self.p)])
        return Batch(starts, self.rows, self.p, self.low, self.high, self.group, self.start)

    @cached_property
    def gram(self) -> Gram:
        """The kernel on X: one row and column for each row of data, not for each variable."""
        return operator_on(self.kernel, self.X)

    @cached_property
    def members(self) -> list[Array]:
        """For each group, a mask of its variables."""
        return self.batch.members

    @cached_property
    def hard(self) -> bool:
        """Is the box unbounded, as for a hard margin?"""
        return bool(np.isinf(self.high).any())

    @cached_property
    def diagonal(self) -> Array:
        return self.gram.diagonal()

    @cached_property
    def scale(self) -> float:
        """The largest k(x, x), which bounds every value of a Mercer kernel."""
        return float(np.abs(self.diagonal).max())

    def with_variables(self, **arrays: Any) -> "DualQP":
        """Return another QP on the same rows, which shares this one's operator."""
        other = replace(self, **arrays)
        other.__dict__.update(gram=self.gram, diagonal=self.diagonal)
        return other

    def matrix(self) -> Array:
        """Return the whole of K over the variables, for dense solvers."""
        return self.gram.block(self.rows, self.rows)

    def collect(self, beta: Array) -> Array:
        """Return the sum of each data row's variables."""
        return np.bincount(self.rows, beta, self.X.shape[0])

    def outputs(self, beta: Array, rows: Array | None = None) -> Array:
        """Compute Σₙ βₙ k(x, xₙ) for these data rows, from scratch and in float64."""
        coef = self.collect(beta)
        support = np.flatnonzero(coef)
        with computing_kernel():
            return self.gram.product(coef[support], rows, support)

    def gradient(self, beta: Array) -> Array:
        """Compute Kβ + p."""
        return self.outputs(beta)[self.rows] + self.p

    def objective(self, beta: Array, gradient: Array) -> float:
        """Return the dual objective as textbooks maximise it, −(½βᵀKβ + pᵀβ)."""
        return -0.5 * float((beta * (gradient + self.p)).sum())

    def extremes(self, beta: Array, gradient: Array) -> Array:
        """Return, for each group, the least gradient that can rise and the most that can fall."""
        return np.hstack(self.batch.extremes(beta, gradient))

    def violation(self, beta: Array, gradient: Array) -> float:
        """Return the steepest slope along which a pair can still descend: 0 at the optimum."""
        return float(self.batch.violation(beta, gradient)[0])

    def free(self, beta: Array) -> Array:
        return (beta > self.low) & (beta < self.high)

    def multipliers(self, beta: Array, gradient: Array) -> Array:
        """Return the b of each equality, which makes gradient + b zero on the free variables.

        With none free, any b in an interval will do, and this is its middle.
        """
        found, free = [], self.free(beta)
        for k, member in enumerate(self.members):
            level = gradient[free & member]
            if not len(level):
                level = self.extremes(beta, gradient)[k]
                level = level[np.isfinite(level)]
            found.append(-level.sum() / len(level))
        return np.array(found)

    def snap(self, beta: Array, rounding: float = ROUNDING) -> Array:
        """Return β with the values that differ from a bound by rounding put on it."""
        return self.batch.snap(beta, rounding)

    def feasible(self, beta: Array) -> bool:
        """Do the box and the equalities hold, to rounding?"""
        return self.batch.feasible(beta)

    def restore(self, beta: Array) -> Array:
        """Return a feasible point near β. Free variables make up the equalities, if they can."""
        beta = np.clip(beta, self.low, self.high)
        for member in self.members:
            excess = (beta - self.start)[member].sum()
            size = np.abs(beta).max() + abs(excess)
            if abs(excess) <= 1e-13 * size:
                continue
            room = np.minimum(beta - self.low if excess > 0 else self.high - beta, size) * member
            if (room * self.free(beta)).sum() >= abs(excess) - 1e-13 * size:
                room *= self.free(beta)
            beta = np.clip(beta - excess * room / room.sum(), self.low, self.high)
        return beta

    def unbounded(self, beta: Array) -> bool:
        """Has a hard-margin β grown until its rounding error is as wide as the margin?

        At an optimum Σ|β| = 1/margin², so then no margin exists that float64 could hold.
        """
        return self.hard and not (self.scale and np.abs(beta).sum() * EPSILON * self.scale < 0.1)
