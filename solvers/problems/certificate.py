"""How far a solution is from the optimum, recomputed in float64 from its coefficients alone.

The primal objective P is that of the model that predicts, and the dual objective D that of a dual
point. For an exact solver these are the same coefficients. Weak duality puts the optimum between.
"""

import math
from dataclasses import dataclass

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array, centre_of, sample, shifted
from marginlab.kernels.checks import check_matrix
from marginlab.kernels.definitions import spot_check
from marginlab.kernels.gram.linear import LinearGram

from .base import Problem, Solution, margin_of, sums_to_zero
from .dual_qp import EPSILON, ROUNDING, DualQP
from .least_squares import LeastSquares, residual_unit


@dataclass(frozen=True)
class Certificate:
    """How far a solution is from the optimum, which lies between the two objectives.

    Attributes:
        feasible: The dual point is within the box and meets the equalities, to rounding.
        dual_objective: D. NaN when not feasible, since such a point bounds nothing.
        primal_objective: P, of the model that predicts, whether feasible or not.
        gap: (P − D) / max(|P|, |D|). NaN when not feasible, or if the kernel is indefinite.
        kkt: The largest violation over pairs, as LIBSVM measures it; for least squares, the
            relative residual. Infinite when not feasible.
        n_free: Support vectors on the margin, strictly inside the box.
        n_bound: Support vectors whose multiplier is at its upper bound.
        margin: 1/‖w‖.
        bias_error: The largest violation of one row's KKT condition at the solution's bias, which
            `kkt` does not see. For least squares `kkt` does, and this is 0.
    """

    feasible: bool
    dual_objective: float
    primal_objective: float
    gap: float
    kkt: float
    n_support: int
    n_free: int
    n_bound: int
    margin: float
    bias_error: float = 0.0

    def meets(self, tol: float) -> bool:
        """Is the solution feasible, with `kkt` and `bias_error` at most `tol`?"""
        return bool(self.feasible and self.kkt <= tol and self.bias_error <= tol)

    def __str__(self) -> str:
        return (
            f"{'feasible' if self.feasible else 'NOT FEASIBLE'}, KKT violation {self.kkt:.2g}, "
            f"bias error {self.bias_error:.2g}, gap {self.gap:.2g}\n"
            f"dual {self.dual_objective:.9g}, primal {self.primal_objective:.9g}\n"
            f"{self.n_support:,} support vectors: {self.n_free:,} free, {self.n_bound:,} bound"
        )

    def _repr_pretty_(self, printer: object, _: bool) -> None:
        printer.text(str(self))  # type: ignore[attr-defined]


NOT_FINITE = Certificate(False, math.nan, math.nan, math.nan, math.inf, 0, 0, 0, math.nan, math.inf)


@dataclass(frozen=True)
class _Expansion:
    """f = `outputs` + `bias` on the training rows, under a kernel that is centred if it may be.

    Where a solution predicts through w, `gram` is of the explicit features, and f is w's.
    """

    coef: Array
    gram: Gram
    outputs: Array
    bias: float
    w: Array | None = None

    @staticmethod
    def of(problem: Problem, coef: Array, bias: float, centred: bool) -> "_Expansion":
        kernel, support = problem.working_kernel(centred), np.flatnonzero(coef)
        gram = kernel.operator(problem.X, problem.X)
        outputs = gram.product(coef[support], None, support)
        spot_check(kernel, problem.X, gram, coef, outputs)
        return _Expansion(coef, gram, outputs, bias + problem.offset(kernel, coef))

    @staticmethod
    def pair(
        problem: Problem, w: Array, bias: float, coef: Array, centred: bool
    ) -> tuple["_Expansion", "_Expansion"]:
        """The model of this w, and the expansion of the dual point."""
        features = problem.kernel.feature_map(problem.X)
        if w.shape != features.shape[1:]:
            raise ValueError(f"primal has shape {w.shape} for {features.shape[1]} features")
        centre = (problem.balanced and centred) * centre_of(features)
        features = shifted(features, centre)
        gram, implied = LinearGram(features, features), coef @ features
        model = _Expansion(coef, gram, features @ w, float(bias + centre @ w), w)
        return model, _Expansion(coef, gram, features @ implied, 0.0, implied)

    @property
    def squared_norm(self) -> float:
        return float(self.coef @ self.outputs if self.w is None else self.w @ self.w)


def certify(problem: Problem, solution: Solution) -> Certificate:
    """Judge any solver's solution, trusting only its coefficients and bias. Memory is O(M).

    A solution of kernel ridge is judged on `LeastSquares.of(problem)`.
    """
    coef, bias = _per_row("coef", solution.coef, problem), float(solution.bias)
    own = solution.dual_coef is None
    dual_coef = coef if own else _per_row("dual_coef", solution.dual_coef, problem)
    if not (np.isfinite(coef).all() and np.isfinite(dual_coef).all() and math.isfinite(bias)):
        return NOT_FINITE
    if solution.loss == "squared":
        problem = LeastSquares.of(problem, solution.intercept)
    with np.errstate(over="ignore", invalid="ignore"):
        if solution.primal is None:
            model = _Expansion.of(problem, coef, bias, solution.intercept and sums_to_zero(coef))
            dual = model if own else _Expansion.of(problem, dual_coef, 0.0, sums_to_zero(dual_coef))
        else:
            w, centred = np.array(solution.primal, float), sums_to_zero(dual_coef)
            model, dual = _Expansion.pair(problem, w, bias, dual_coef, centred)
        if not math.isfinite(model.squared_norm + dual.squared_norm + model.bias):
            return NOT_FINITE
    if isinstance(problem, LeastSquares):
        return _least_squares(problem, model, dual)
    return _support_vector(problem, model, dual)


def _per_row(name: str, values: object, problem: Problem) -> Array:
    array = np.array(values, float)
    if array.shape != problem.weights.shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but there are {len(problem.weights)} rows"
        )
    return array


def _support_vector(problem: Problem, model: _Expansion, dual: _Expansion) -> Certificate:
    qp = problem.dual()
    beta, factor = problem.variables(qp, dual.coef)
    feasible = qp.feasible(beta) and not dual.coef[problem.weights == 0].any()
    P, D, kkt, bias_error = _primal(qp, model, problem.scale_is_free), math.nan, math.inf, math.inf
    if feasible:
        D = qp.objective(beta, factor * dual.outputs[qp.rows] + qp.p)
        if dual.w is not None:  # βᵀKβ would cancel
            D = -(factor**2) * dual.squared_norm / 2 - float(beta @ qp.p)
        beta, gradient = qp.snap(beta), factor * model.outputs[qp.rows] + qp.p
        kkt = max(qp.violation(beta, gradient), factor * _distance(problem, model, dual))
        bias_error = _bias_error(qp, beta, gradient, factor * model.bias)

    bound = np.abs(qp.collect(beta)[qp.rows]) >= (qp.high - qp.low) * (1 - ROUNDING)
    n_support = int(np.count_nonzero(model.coef))
    n_bound = int(np.count_nonzero(model.coef[np.unique(qp.rows[bound])]))
    counts = n_support, n_support - n_bound, n_bound
    gap = relative_gap(P, D) if _definite(problem, dual) else math.nan
    return Certificate(feasible, D, P, gap, kkt, *counts, margin_of(model.squared_norm), bias_error)


def _primal(qp: DualQP, model: _Expansion, scale_is_free: bool) -> float:
    """½‖w‖² plus the loss. What does not change a prediction is given its best value."""
    side, width = np.sign(qp.high + qp.low), qp.high - qp.low
    slack = -side * (model.outputs[qp.rows] + model.bias + qp.p)  # 1 − t·f for C-SVC
    if qp.hard:  # f is divided by its least margin
        least = 1 - float(slack.max())
        return model.squared_norm / 2 / least**2 if least > 0 else math.inf
    if len(qp.members) == 1:
        loss = width @ np.maximum(slack, 0.0) + model.bias * qp.start.sum()  # −ρνM for novelty
        return float(model.squared_norm / 2 + loss)
    # In the ν forms, the best ε or −ρ is the slack that a share ν of the rows exceed.
    order, budget = np.argsort(-slack), np.abs(qp.start).sum()
    level = slack[order[np.searchsorted(np.cumsum(width[order])[:-1], budget)]]
    loss = width @ np.maximum(slack - level, 0.0) + budget * level
    if scale_is_free:  # the least, over s ≥ 0, of ½s²‖w‖² + s·loss
        rounding = 100 * EPSILON * qp.scale * np.abs(model.coef).sum() ** 2
        has_margin = loss < 0 and model.squared_norm > (rounding if model.w is None else 0.0)
        return float(-(loss**2) / 2 / model.squared_norm) if has_margin else 0.0
    return float(model.squared_norm / 2 + loss)


def _bias_error(qp: DualQP, beta: Array, gradient: Array, bias: float) -> float:
    """gradient + b must be at least 0 where β can rise, and at most 0 where it can fall."""
    errors = [(-least - bias, most + bias) for least, most in qp.extremes(beta, gradient)]
    if len(errors) == 1:
        return max(0.0, *errors[0])
    # The ν forms add ρ or ε to one group's b and take it from the other's; the best one halves it.
    (low, high), (other_low, other_high) = errors
    return max(0.0, (max(low, other_high) + max(high, other_low)) / 2)


def _distance(problem: Problem, model: _Expansion, dual: _Expansion) -> float:
    """The violation of w = Σ βφ(x), as the most by which it can move f at a training row."""
    if model is dual:
        return 0.0
    if model.w is not None and dual.w is not None:
        return float(np.linalg.norm(model.w - dual.w) * model.gram.diagonal().max() ** 0.5)
    centred = sums_to_zero(model.coef) and sums_to_zero(dual.coef)
    difference = _Expansion.of(problem, model.coef - dual.coef, 0.0, centred)
    bound = math.sqrt(abs(difference.squared_norm) * np.abs(difference.gram.diagonal()).max())
    return max(bound, float(np.abs(difference.outputs).max()))  # indefinite kernels pass the bound


def _least_squares(problem: LeastSquares, model: _Expansion, dual: _Expansion) -> Certificate:
    rows = np.flatnonzero(problem.weights)
    a, t, penalties = dual.coef[rows], problem.targets[rows], problem.C * problem.weights[rows]
    errors, allowed = t - model.outputs[rows] - model.bias, problem.intercept or model.bias == 0
    P = (model.squared_norm + float(penalties @ errors**2)) / 2 if allowed else math.inf
    feasible = sums_to_zero(a) if problem.intercept else allowed
    feasible, D, kkt = feasible and not dual.coef[problem.weights == 0].any(), math.nan, math.inf
    if feasible:
        D = float(t @ a - a @ (a / penalties) / 2) - dual.squared_norm / 2
        residual = max(
            float(np.linalg.norm(errors - a / penalties)), _distance(problem, model, dual)
        )
        kkt = residual / residual_unit(t, problem.intercept)
    gap = relative_gap(P, D) if _definite(problem, dual) else math.nan
    kept = int(np.count_nonzero(model.coef))
    return Certificate(feasible, D, P, gap, kkt, kept, kept, 0, margin_of(model.squared_norm))


def relative_gap(primal: float, dual: float) -> float:
    if math.isinf(primal) and not math.isnan(dual):
        return 1.0
    return (primal - dual) / (max(abs(primal), abs(dual)) or 1.0)


def close_tolerance(tol: float) -> float:
    """The violation up to which a claim to have met `tol` is put down to float32's rounding."""
    return min(100 * tol, tol + 0.05)


def _definite(problem: Problem, dual: _Expansion) -> bool:
    """Weak duality needs a Mercer kernel. An unknown one is tried on some support vectors."""
    if problem.kernel.mercer is not None:
        return problem.kernel.mercer
    rows = sample(np.flatnonzero(dual.coef), 256)
    if not len(rows):
        return True
    K = dual.gram.block(rows, rows)
    rounding = 1e-7 * np.abs(K).max() * (dual.coef @ dual.coef)
    return dual.squared_norm >= -rounding and bool(check_matrix(K, 1e-7))
