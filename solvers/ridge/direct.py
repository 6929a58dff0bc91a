"""Kernel ridge, solved directly."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import blas, lstsq

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.work import count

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

    def coefficients(self, system: System, tol: float, clock: Clock) -> Answer:
        M, uncounted = len(system.rows), np.full(len(system.targets), np.nan)
        require_memory((1.3 if system.kernel.mercer else 3) * M**2, f"ridge on {M:,} rows")
        K = kernel_matrix(system.kernel, system.gram, system.rows, self.indefinite)
        if clock.expired:
            return np.zeros(system.targets.shape), system.targets, uncounted
        np.fill_diagonal(K, diagonal := K.diagonal() + system.ridge)
        sides = np.vstack([system.without_bias(system.targets), np.ones(M)]).T
        if factored := factorise(L := np.asfortranarray(K.T, float), clean=False):
            solved = solve_factored(L, sides).T
        else:
            del K, L
            solved = self._solve_without_factor(system, sides).T
        a, ones = solved[:-1], solved[-1]
        if system.intercept:
            a = system.without_bias(a - np.outer(a.sum(axis=1) / ones.sum(), ones))
        if not factored:
            return a, system.residual(a), uncounted
        np.fill_diagonal(L, diagonal)  # its upper triangle is then the system's matrix again
        count(2 * M * a.size)
        image = blas.dsymm(1.0, L, a.T).T if len(a) > 1 else blas.dsymv(1.0, L, a[0])
        return a, system.targets - image, uncounted

    def _solve_without_factor(self, system: System, sides: Array) -> Array:
        """Solve the system where K is indefinite, or λ is lost in its rounding."""
        require_memory(2.1 * len(sides) ** 2, f"ridge on {len(sides):,} rows")
        K = system.gram.block(system.rows, system.rows)
        if system.kernel.mercer or not self.indefinite:
            return solve_factored(cholesky(K, system.ridge), sides)
        np.fill_diagonal(K, K.diagonal() + system.ridge)
        return np.asarray(lstsq(K, sides, overwrite_a=True, lapack_driver="gelsy")[0])
