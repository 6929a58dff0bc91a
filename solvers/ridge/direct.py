"""Kernel ridge, solved directly."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..clock import Clock
from ..linalg.cholesky import cholesky, factorise, solve_factored
from ..linalg.guards import kernel_matrix, require_memory
from .system import Answer, RidgeSolver, System


@dataclass(frozen=True)
class Ridge(RidgeSolver):
    """Kernel ridge by Cholesky factorisation."""

    name, order = "ridge", 3
    budgets: ClassVar = {}  # it takes the same time whatever `tol` is

    def coefficients(self, systems: list[System], tol: float, clock: Clock) -> list[Answer]:
        system, M = systems[0], len(systems[0].rows)
        require_memory((1.3 if system.kernel.mercer else 3) * M**2, f"ridge on {M:,} rows")
        K = kernel_matrix(system.kernel, system.gram, system.rows)
        if clock.expired:
            return [(np.zeros(M), one.targets, None) for one in systems]
        np.fill_diagonal(K, K.diagonal() + system.ridge)
        if not factorise(L := np.asfortranarray(K.T, float)):  # λ is lost in the rounding of K
            del K, L
            require_memory(2.1 * M**2, f"ridge on {M:,} rows")
            L = cholesky(system.gram.block(system.rows, system.rows), system.ridge)
        sides = [*(one.without_bias(one.targets) for one in systems), np.ones(M)]
        *solved, ones = solve_factored(L, np.column_stack(sides)).T
        found = [
            system.without_bias(a - system.intercept * a.sum() / ones.sum() * ones) for a in solved
        ]
        images = system.times(np.column_stack(found), system.gram).T
        return [(a, one.targets - image, None) for a, one, image in zip(found, systems, images)]
