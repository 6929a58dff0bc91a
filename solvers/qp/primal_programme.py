"""An SVM's primal as a programme for the interior-point method, and the dual point it implies."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.work import count

from ..linalg.cholesky import cholesky, normal_matrix, solve_factored
from ..problems.dual_qp import DualQP
from .interior import Point, Programme, Solve


def primal_programme(qp: DualQP, features: Array, penalty: Array | None = None) -> Programme:
    """Pose min ½wᵀPw + Σ b·sum + Σ Cξ with side·(φᵀw + p + b) ≥ −ξ and ξ ≥ 0, over (w, b, ξ).

    `features` has each variable's φ. P is the `penalty`, which by default is the identity.
    """
    side, D = np.sign(qp.high + qp.low), features.shape[1]
    B = np.column_stack([features, *qp.members]) * side[:, None]
    n, width = B.shape
    slacks = 0 if qp.hard else n
    P = sparse.eye_array(D, format="coo") if penalty is None else sparse.coo_array(penalty)

    def constraints(x: Array) -> Array:
        count(2 * B.size)
        return -np.concatenate([B @ x[:width] + (x[width:] if slacks else 0), x[width:]])

    def transposed(z: Array) -> Array:
        count(2 * B.size)
        return -np.concatenate([z[:n] @ B, z[:slacks] + z[n:]])

    def factor(d: Array) -> Solve:
        """Eliminate ξ, which enters the equations diagonally, and factorise for D + 1 unknowns."""
        share = d[:n] / (d[:n] + d[n:]) if slacks else np.zeros(0)
        weighted = B * np.sqrt(share * d[n:] if slacks else d)[:, None]
        normal = normal_matrix(weighted)
        normal[P.coords] += P.data
        L = cholesky(normal, 0.0)

        def solve(r: Array, s: Array) -> tuple[Array, Array]:
            count(4 * slacks * width)
            v = solve_factored(L, r[:width] - (share * r[width:]) @ B[:slacks])
            xi = r[width:] / (d[:slacks] + d[n:]) - share * (B[:slacks] @ v)
            return np.concatenate([v, xi]), s

        return solve

    sums = np.bincount(qp.group, qp.start)
    return Programme(
        P=sparse.csr_array((P.data, P.coords), (width + slacks, width + slacks)),
        q=np.concatenate([np.zeros(D), sums, (qp.high - qp.low)[:slacks]]),
        G=LinearOperator((n + slacks, width + slacks), constraints, transposed, dtype=float),
        h=np.concatenate([side * qp.p, np.zeros(slacks)]),
        A=np.zeros((0, width + slacks)),
        b=np.zeros(0),
        factor=factor,
    )


def dual_point(qp: DualQP, point: Point) -> tuple[Array, Array, Array]:
    """Return β, and the multipliers of its lower and upper bounds.

    The multipliers of the margins are the dual's |β|, and their slacks its multipliers.
    """
    n, side = len(qp.p), np.sign(qp.high + qp.low)
    at_zero, at_end = point.slacks[:n], np.zeros(n) if qp.hard else point.slacks[n:]
    at_low, at_high = np.where(side > 0, [at_zero, at_end], [at_end, at_zero])
    return side * point.multipliers[:n], at_low, at_high
