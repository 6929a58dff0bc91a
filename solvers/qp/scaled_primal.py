"""The primal on scaled features, for raw columns whose dual float64 cannot hold."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from marginlab.kernels.arrays import EPSILON, Array

from ..clock import Clock
from ..linalg.cholesky import normal_matrix
from ..problems.base import ILL_SCALED, THEN, THROUGH_W, Problem, Solution, with_zero_sum
from ..problems.certify import certify
from ..problems.dual_qp import DualQP
from ..problems.scaled_features import ScaledFeatures, factorisation_flops, sorted_qr
from .crossover import onto_bounds
from .interior import interior_point, missing_cvxopt
from .primal_programme import dual_point, primal_programme

SCALED_PRIMAL = "cvxopt on the scaled primal"  # the route
LARGEST_OUTPUT = 1e3  # at which rounding is still far below cvxopt's tolerance of 1e-9


class PrimalOptimum(NamedTuple):
    """f = w·φ + `levels`, which has the b of each of the QP's equalities."""

    w: Array
    levels: Array
    beta: Array
    iterations: int


def finish_in_primal(
    found: Solution,
    refine: Callable[[Array], Solution] | None,
    qp: DualQP,
    tol: float,
    clock: Clock,
) -> Solution:
    """Return the primal's optimum if `found` fell short and has explicit features, or else `found`.

    If float64 may hold that optimum as a dual point, `refine` tries to converge from there.
    Otherwise the model predicts through w.
    """
    problem, ill_scaled = found.problem, qp.scale > ILL_SCALED
    fell_short = found.status == "stalled" or (found.status == "infeasible" and ill_scaled)
    if not (fell_short and problem.balanced and factorisation_flops(problem)):
        return found
    if missing := missing_cvxopt():
        advice = f"scale the columns, for only cvxopt can finish on these, and {missing}"
        return replace(found, status="stalled", message=advice)
    found = replace(found, route=found.route + THEN + SCALED_PRIMAL)
    if not (optimum := primal_optimum(problem, qp, clock)):
        late = clock.expired and found.status == "stalled"
        return replace(found, status="time_limit") if late else found
    found = replace(found, extras=found.extras | {"primal_iterations": optimum.iterations})
    holds = EPSILON * qp.scale * np.abs(optimum.beta).max() < tol
    if refine and holds and (exact := refine(optimum.beta)).status == "converged":
        steps = (found.iterations or 0) + (exact.iterations or 0)
        return replace(exact, iterations=steps, extras=found.extras, route=found.route)
    unit = problem.divisor(optimum.levels)
    coef, bias = with_zero_sum(qp.collect(optimum.beta) / unit), float(optimum.levels.mean() / unit)
    through_w = replace(found, coef=coef, bias=bias, primal=optimum.w / unit)
    if (judged := certify(problem, through_w)).meets(tol * min(1.0, problem.units(qp.batch)[0])):
        return replace(through_w, status="converged", message="")
    better = judged.primal_objective <= certify(problem, found).primal_objective
    return replace(through_w, status="stalled", message=THROUGH_W) if better else found


def primal_optimum(
    problem: Problem, qp: DualQP, clock: Clock, unit: float = 1.0
) -> PrimalOptimum | None:
    """Solve the primal. Return None if time ran out first, or if a needed margin is lacking.

    The programme is solved for f / `unit`. In ν-classification f grows with the square of the
    features, and cvxopt's tolerance on the constraints is absolute. If f is far above 1, rounding
    keeps it from stopping, and the further iterations spoil the dual point. Such a problem is
    solved again in units of its own f.
    """
    penalties = problem.weights if qp.hard else qp.collect(qp.high - qp.low)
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
