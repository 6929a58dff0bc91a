"""An SVM by the interior-point method on scaled features, with the best dual point for its w."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from marginlab.kernels.arrays import Array

from ..clock import Clock
from ..linalg.cholesky import normal_matrix
from ..problems.base import THROUGH_W, Problem, Solution
from ..problems.dual_qp import EPSILON, DualQP
from ..problems.scaled_features import ScaledFeatures, sorted_qr
from .crossover import onto_bounds
from .interior import interior_point
from .primal_programme import dual_point, primal_programme

LARGEST_OUTPUT = 1e3  # at which rounding is still far below cvxopt's tolerance of 1e-9


@dataclass(frozen=True)
class PrimalOptimum:
    """f = w·φ + `levels`, which has the b of each of the QP's equalities."""

    w: Array
    levels: Array
    beta: Array
    iterations: int

    def replacing(self, solution: Solution, qp: DualQP) -> Solution:
        """In place of a solution that stalled."""
        unit = solution.problem.divisor(self.levels)
        return dataclasses.replace(
            solution,
            coef=qp.collect(self.beta) / unit,
            bias=float(self.levels.mean()) / unit,
            primal=self.w / unit,
            status="stalled",
            message=THROUGH_W,
        )


def primal_optimum(
    problem: Problem, qp: DualQP, clock: Clock, unit: float = 1.0
) -> PrimalOptimum | None:
    """None if time ran out first, or if there is no margin where one is needed.

    The programme is solved for f / `unit`. In ν-classification f grows with the square of the
    features, and cvxopt's tolerance on the constraints is absolute. If f is far above 1, rounding
    keeps it from stopping, and the further iterations spoil the dual point. Such a problem is
    solved again in units of its own f.
    """
    penalties = (
        problem.weights if qp.hard else np.bincount(qp.rows, qp.high - qp.low, qp.X.shape[0])
    )
    scaled = ScaledFeatures.of(problem, penalties / unit)
    values, D = scaled.values[qp.rows], scaled.values.shape[1]
    programme = primal_programme(qp, values, unit * normal_matrix(scaled.to_w))
    if not (point := interior_point(programme, clock, least_gap=0.0)) or clock.expired:
        return None
    v, levels = point.x[:D], point.x[D : D + len(qp.members)]
    outputs, side = values @ v, np.sign(qp.high + qp.low)
    size = float(np.abs(outputs).max())
    if problem.scale_is_free and unit == 1 and size > LARGEST_OUTPUT:
        return primal_optimum(problem, qp, clock, size)
    if qp.hard and not (side * (outputs + levels[0]) > 0.5).all():
        return None
    if not problem.divisor(levels) > 1e-6 * size:
        return None
    beta = onto_bounds(qp, *dual_point(qp, point), qp.p.std() or np.median(np.abs(outputs)))
    v, levels = unit * v, unit * levels
    beta, w = _closest_dual(qp, beta, scaled.unscaled[qp.rows], scaled.to_w @ v), scaled.w(v)
    return PrimalOptimum(w, levels - scaled.centre @ w, beta, point.iterations)


def _closest_dual(qp: DualQP, beta: Array, features: Array, w: Array) -> Array:
    """Move the free variables so that Σβφ is as near to w as can be. That distance is the gap.

    In each group the freest variable makes up for the others' moves, which keeps the sum.
    """
    room = np.minimum(beta - qp.low, qp.high - beta)
    partner = np.array([np.argmax(room * member) for member in qp.members])[qp.group]
    moved = np.flatnonzero((room > 0) & (partner != np.arange(len(beta))))
    if not len(moved):
        return beta
    Q, R, columns = sorted_qr((features[moved] - features[partner[moved]]).T)
    rank = np.count_nonzero(np.abs(R.diagonal()) > EPSILON * abs(R[0, 0]))
    moved, best = moved[columns[:rank]], beta
    for _ in range(2):  # the second step refines the first
        step = solve_triangular(R[:rank, :rank], (w - beta @ features) @ Q[:, :rank])
        beta = beta - np.bincount(partner[moved], step, len(beta))
        beta[moved] += step
        beta = qp.restore(beta)
        best = min(best, beta, key=lambda point: float(np.linalg.norm(w - point @ features)))
    return best
