"""The primal QP in w, through the kernel's explicit features: one D × D Cholesky an iteration."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from marginlab.kernels.arrays import Array, dense
from marginlab.kernels.compute.work import count

from ..clock import Clock
from ..dual_solver import DualSolver, Outcome
from ..interface import COUNTED
from ..linalg.cholesky import cholesky, normal_matrix, solve_factored
from ..linalg.guards import require_memory
from ..problems.dual_qp import DualQP
from ..problems.formulations import Problem
from .crossover import cross_over, without_point
from .interior import BLAS_REMARK, Programme, Solve, interior_point


@dataclass(frozen=True)
class PrimalQP(DualSolver):
    """cvxopt on the primal, for kernels with a finite feature map."""

    name, order = "qp-primal", 1
    _counted = COUNTED
    remark, distributions = BLAS_REMARK, ("cvxopt",)

    def declines(self, problem: Problem) -> str | None:
        if problem.kernel.dimension(problem.X) is None:
            return f"this {problem.kernel.name} kernel has no finite feature map; use qp or smo"
        return None

    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        D = qp.kernel.dimension(qp.X) or 0
        require_memory(3 * D**2 + 3 * D * len(beta), f"qp-primal on {D:,} features")
        side = np.sign(qp.high + qp.low)
        point = interior_point(_primal(qp, side), clock)
        if point is None:
            end = without_point(qp, tol, clock)
        else:  # the multipliers of the margins are the dual's |β|, and their slacks its multipliers
            n = len(beta)
            at_zero, at_end = point.slacks[:n], np.zeros(n) if qp.hard else point.slacks[n:]
            at_low, at_high = np.where(side > 0, [at_zero, at_end], [at_end, at_zero])
            beta = side * point.multipliers[:n]
            end = cross_over(qp, beta, at_low, at_high, tol, clock, point.iterations)
        end.extras["dimension"] = D
        return end


def _primal(qp: DualQP, side: Array) -> Programme:
    """min ½‖w‖² + Σ b·sum + Σ Cξ with side·(φᵀw + p + b) ≥ −ξ and ξ ≥ 0, over x = (w, b, ξ)."""
    B = np.column_stack([dense(qp.kernel.feature_map(qp.X)[qp.rows]), *qp.members]) * side[:, None]
    n, width = B.shape
    slacks = 0 if qp.hard else n
    is_w = np.arange(width) < width - len(qp.members)

    def constraints(x: Array) -> Array:
        count(2 * B.size)
        return -np.concatenate([B @ x[:width] + (x[width:] if slacks else 0), x[width:]])

    def transposed(z: Array) -> Array:
        count(2 * B.size)
        return -np.concatenate([z[:n] @ B, z[:slacks] + z[n:]])

    def factor(d: Array) -> Solve:
        """ξ enters the equations diagonally, so it is eliminated and D + 1 unknowns remain."""
        share = d[:n] / (d[:n] + d[n:]) if slacks else np.zeros(0)
        weighted = B * np.sqrt(share * d[n:] if slacks else d)[:, None]
        L = cholesky(normal_matrix(weighted), is_w)

        def solve(r: Array, s: Array) -> tuple[Array, Array]:
            count(4 * slacks * width)
            v = solve_factored(L, r[:width] - (share * r[width:]) @ B[:slacks])
            return np.concatenate(
                [v, r[width:] / (d[:slacks] + d[n:]) - share * (B[:slacks] @ v)]
            ), s

        return solve

    sums = np.bincount(qp.group, qp.start)
    return Programme(
        P=sparse.diags_array(np.concatenate([is_w, np.zeros(slacks)])),
        q=np.concatenate([np.zeros(width - len(sums)), sums, (qp.high - qp.low)[:slacks]]),
        G=LinearOperator((n + slacks, width + slacks), constraints, transposed, dtype=float),
        h=np.concatenate([side * qp.p, np.zeros(slacks)]),
        A=np.zeros((0, width + slacks)),
        b=np.zeros(0),
        factor=factor,
    )
