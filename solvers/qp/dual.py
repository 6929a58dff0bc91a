"""The dual QP, handed whole to an interior-point method: one M × M Cholesky an iteration."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from marginlab.kernels.arrays import EPSILON, Array

from ..clock import Clock
from ..dual_solver import DualSolver, Outcome
from ..linalg.cholesky import cholesky, solve_factored
from ..linalg.guards import kernel_matrix, require_memory
from ..problems.base import Problem
from ..problems.dual_qp import DualQP
from .crossover import solve_programme
from .interior import BLAS_REMARK, Point, Programme, Solve, missing_cvxopt


@dataclass(frozen=True)
class QP(DualSolver):
    """cvxopt on the dual, with support vectors decided by complementarity."""

    name, order = "qp", 3
    remark, distributions = BLAS_REMARK, ("cvxopt",)

    def declines(self, problem: Problem) -> str | None:
        return missing_cvxopt()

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

        def dual_point(point: Point) -> tuple[Array, Array, Array]:
            at_low, at_high = np.zeros((2, n))
            at_low[lower], at_high[upper] = np.split(point.multipliers, [np.count_nonzero(lower)])
            return point.x, at_low, at_high

        programme = Programme(K, qp.p, G, h, A, A @ qp.start, factor)
        route, noise = "cvxopt on the dual", n * EPSILON * qp.scale * max(h.max(), 1.0)
        return solve_programme(qp, programme, dual_point, tol, clock, route, noise)
