"""Kernel ridge, solved directly."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import lstsq

from marginlab.kernels.arrays import Array

from ..clock import Clock
from ..linalg.cholesky import cholesky, factorise, solve_factored
from ..linalg.guards import kernel_matrix, require_memory
from .system import Answer, RidgeSolver, System


@dataclass(frozen=True)
class Ridge(RidgeSolver):
    """Kernel ridge by Cholesky factorisation."""

    indefinite: bool = False  # take such a kernel, and solve the system though it is no minimum

    name, order, method = "ridge", 3, "Cholesky factorisation"
    budgets: ClassVar = {}  # it takes the same time whatever `tol` is

    def coefficients(self, systems: list[System], tol: float, clock: Clock) -> list[Answer]:
        system, M = systems[0], len(systems[0].rows)
        require_memory((1.3 if system.kernel.mercer else 3) * M**2, f"ridge on {M:,} rows")
        K = kernel_matrix(system.kernel, system.gram, system.rows, self.indefinite)
        if clock.expired:
            return [(np.zeros(M), one.targets, None) for one in systems]
        np.fill_diagonal(K, K.diagonal() + system.ridge)
        sides = np.column_stack([*(one.without_bias(one.targets) for one in systems), np.ones(M)])
        if factorise(L := np.asfortranarray(K.T, float)):
            *solved, ones = solve_factored(L, sides).T
        else:
            del K, L
            *solved, ones = self._solve_without_factor(system, sides).T
        found = [
            system.without_bias(a - system.intercept * a.sum() / ones.sum() * ones) for a in solved
        ]
        images = system.times(np.column_stack(found), system.gram).T
        return [(a, one.targets - image, None) for a, one, image in zip(found, systems, images)]

    def _solve_without_factor(self, system: System, sides: Array) -> Array:
        """Solve the system where K is indefinite, or λ is lost in its rounding."""
        require_memory(2.1 * len(sides) ** 2, f"ridge on {len(sides):,} rows")
        K = system.gram.block(system.rows, system.rows)
        if system.kernel.mercer or not self.indefinite:
            return solve_factored(cholesky(K, system.ridge), sides)
        np.fill_diagonal(K, K.diagonal() + system.ridge)
        return np.asarray(lstsq(K, sides, overwrite_a=True, lapack_driver="gelsy")[0])
