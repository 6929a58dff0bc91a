"""Kernel ridge by conjugate gradients, which only ever multiplies by K.

The preconditioner is a randomly pivoted Cholesky factor, K ≈ FᵀF (Díaz, Epperly, Frangella, Tropp
and Webber, 2023). It takes out K's large eigenvalues, and what is left is close to λI.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array, whole
from marginlab.kernels.compute.work import count

from ..clock import Clock
from ..errors import Declined
from ..linalg.cholesky import cholesky, normal_matrix, solve_factored
from ..linalg.guards import NOT_MERCER
from ..linalg.low_rank import pivoted_cholesky
from .system import Answer, RidgeSolver, System

MAX_FACTOR_VALUES = 2**26  # 512 MB
MAX_ITERATIONS = 1000


@dataclass(frozen=True)
class RidgeCG(RidgeSolver):
    """Kernel ridge by preconditioned conjugate gradients, in bounded memory."""

    rank: int | None = None  # of the preconditioner, at most; by default 8√M

    name, method = "ridge-cg", "conjugate gradients"
    default_cache_mb = 8 * MAX_FACTOR_VALUES / 2**20

    def __post_init__(self) -> None:
        if self.rank is not None:
            whole("rank", self.rank, 1)

    def coefficients(self, system: System, tol: float, clock: Clock) -> Answer:
        if system.kernel.mercer is False:
            raise Declined(NOT_MERCER)
        M = len(system.rows)
        rank = min(M, self.rank or max(min(int(8 * M**0.5), MAX_FACTOR_VALUES // M), 1))

        def enough(unexplained: Array) -> bool:
            return (unexplained / system.ridge).sum() <= 1 or clock.expired

        F, _ = pivoted_cholesky(system.gram, system.rows, rank, 0, enough)
        precondition = _preconditioner(system, F)
        single = system.gram.single()
        needs_float64 = single.rounding * system.gram.diagonal().max() > 0.1 * system.ridge.min()
        grams = system.gram if needs_float64 else single, system.gram
        each = (replace(system, targets=targets) for targets in system.targets)
        a, residual, steps = zip(*(_refined(one, grams, precondition, tol, clock) for one in each))
        return np.array(a), np.array(residual), np.array(steps)


def _refined(
    system: System,
    grams: tuple[Gram, Gram],
    precondition: Callable[[Array], Array],
    tol: float,
    clock: Clock,
) -> tuple[Array, Array, int]:
    """Solve in float32 where λ is well above its rounding; refine what that leaves in float64."""
    a, residual, iterations = np.zeros(len(system.rows)), system.targets, 0
    for gram in grams:
        goal = max(0.9 * tol, 1e-5 if gram is not system.gram else 1e-15)
        if system.error(residual) > tol:
            step, taken = _conjugate_gradients(system, gram, residual, precondition, goal, clock)
            a, iterations = system.without_bias(a + step), iterations + taken
            residual = system.residual(a)
    return a, residual, iterations


def _conjugate_gradients(
    system: System,
    gram: Gram,
    residual: Array,
    precondition: Callable[[Array], Array],
    goal: float,
    clock: Clock,
) -> tuple[Array, int]:
    a, direction, last = np.zeros(len(residual)), np.zeros(len(residual)), 1.0
    for iteration in range(MAX_ITERATIONS):
        residual = system.without_bias(residual)
        if system.error(residual) <= goal or clock.expired:
            return a, iteration
        z = precondition(residual)
        direction, last = z + (residual @ z / last) * direction, float(residual @ z)
        image = system.times(direction, gram)
        if (curvature := direction @ image) < 0 and not system.kernel.mercer:
            raise Declined(NOT_MERCER)
        if not (last > 0 and curvature > 0):
            return a, iteration
        a, residual = a + last / curvature * direction, residual - last / curvature * image
    return a, MAX_ITERATIONS


def _preconditioner(system: System, F: Array) -> Callable[[Array], Array]:
    """Apply (FᵀF + Λ)⁻¹ by Woodbury's identity, within Σa = 0 if there is an intercept."""
    root = np.sqrt(system.ridge)
    F /= root
    L = cholesky(normal_matrix(F.T), 1.0) if len(F) else None

    def invert(r: Array) -> Array:
        r = r / root
        count(4 * F.size)
        return (r if L is None else r - solve_factored(L, F @ r) @ F) / root

    ones = invert(np.ones(len(root)))

    def precondition(r: Array) -> Array:
        z = invert(r)
        return z - system.intercept * z.sum() / ones.sum() * ones

    return precondition
