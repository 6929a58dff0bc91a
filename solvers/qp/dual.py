"""The dual QP, handed whole to an interior-point method: one M × M Cholesky an iteration."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from marginlab.kernels.arrays import Array

from ..clock import Clock
from ..dual_solver import DualSolver
from ..interface import COUNTED
from ..linalg.cholesky import cholesky, solve_factored
from ..linalg.guards import kernel_matrix, require_memory
from ..problems.dual_qp import EPSILON, DualQP, Outcome
from .crossover import cross_over, without_point
from .interior import BLAS_REMARK, Programme, Solve, interior_point


@dataclass(frozen=True)
class QP(DualSolver):
    """cvxopt on the dual, with support vectors decided by complementarity."""

    name, order = "qp", 3
    counted_columns = COUNTED
    remark, distributions = BLAS_REMARK, ("cvxopt",)

    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        n = len(beta)
        require_memory(4 * n**2, f"qp on {n:,} variables")
        K = kernel_matrix(qp.kernel, qp.gram, qp.rows)
        lower, upper = np.isfinite(qp.low), np.isfinite(qp.high)
        identity = sparse.eye_array(n, format="csr")
        G = sparse.vstack([-identity[lower], identity[upper]], format="csr")
        h, A = np.concatenate([-qp.low[lower], qp.high[upper]]), np.array(qp.members, float)
        work = np.empty((n, n), order="F")

        def factor(d: Array) -> Solve:
            L = cholesky(K, abs(G).T @ d, work)
            across = solve_factored(L, A.T)

            def solve(r: Array, s: Array) -> tuple[Array, Array]:
                x = solve_factored(L, r)
                y = np.linalg.lstsq(A @ across, np.nan_to_num(A @ x - s))[0]
                return x - across @ y, y

            return solve

        noise = n * EPSILON * qp.scale * max(h.max(), 1.0)
        point = interior_point(Programme(K, qp.p, G, h, A, A @ qp.start, factor), clock, noise)
        if point is None:
            return without_point(qp, tol, clock)
        at_low, at_high = np.zeros((2, n))
        at_low[lower], at_high[upper] = np.split(point.multipliers, [np.count_nonzero(lower)])
        return cross_over(qp, point.x, at_low, at_high, tol, clock, point.iterations)
