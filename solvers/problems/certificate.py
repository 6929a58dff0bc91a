"""The proof that a solution is optimal, recomputed in float64 from its coefficients alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array, sample
from marginlab.kernels.checks import check_matrix

from .dual_qp import ROUNDING
from .formulations import Problem
from .solution import Solution, margin_of


@dataclass(frozen=True)
class Certificate:
    """How far a solution is from the optimum, which lies between the two objectives.

    Attributes:
        feasible: The box and the equalities hold, to rounding.
        gap: (P − D) / max(|P|, |D|). NaN if the kernel is known or found to be indefinite.
        kkt: The largest violation over pairs, as LIBSVM measures it; for ridge, the relative
            residual. Infinite when not feasible.
        n_free: Support vectors on the margin, strictly inside the box.
        n_bound: Support vectors whose multiplier is at its upper bound.
        margin: 1/‖w‖.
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

    def __str__(self) -> str:
        return (
            f"{'feasible' if self.feasible else 'NOT FEASIBLE'}, KKT violation {self.kkt:.2g}, "
            f"gap {self.gap:.2g}\n"
            f"dual {self.dual_objective:.9g}, primal {self.primal_objective:.9g}\n"
            f"{self.n_support:,} support vectors: {self.n_free:,} free, {self.n_bound:,} bound"
        )

    def _repr_pretty_(self, printer: object, _: bool) -> None:
        printer.text(str(self))  # type: ignore[attr-defined]


def certify(problem: Problem, solution: Solution) -> Certificate:
    """Judge any solver's solution, trusting only its `coef` and `bias`. Memory is O(M)."""
    coef = np.asarray(solution.coef, float)
    if coef.shape != problem.weights.shape:
        raise ValueError(f"coef has shape {coef.shape}, but there are {len(problem.weights)} rows")
    if not (np.isfinite(coef).all() and math.isfinite(solution.bias)):
        return Certificate(False, math.nan, math.nan, math.nan, math.inf, 0, 0, 0, math.nan)
    if solution.loss == "squared":
        return _least_squares(problem, coef, solution.bias, solution.intercept)
    return _support_vector(problem, coef, solution.bias)


def _support_vector(problem: Problem, coef: Array, bias: float) -> Certificate:
    qp = problem.dual()
    beta, factor = problem.variables(qp, coef)
    feasible = qp.feasible(beta) and not coef[problem.weights == 0].any()
    outputs = qp.outputs(beta)[qp.rows]
    gradient, squared_norm = outputs + qp.p, float(beta @ outputs)
    dual = qp.objective(beta, gradient)

    # The primal uses the solution's own bias. With two equalities, the optimal ρ or ε is put in.
    beta = qp.snap(beta)
    multipliers = np.full(len(qp.members), factor * (bias + problem.offset(qp.kernel, coef)))
    if len(multipliers) > 1:
        best = qp.multipliers(beta, gradient)
        multipliers += best - best.mean()
    excess = np.sign(qp.high + qp.low) * (gradient + multipliers[qp.group])  # t·f − 1 for C-SVC
    if qp.hard:
        least = 1 + float(excess.min())
        primal = squared_norm / 2 / least**2 if least > 0 else math.inf
    else:
        penalty = (qp.high - qp.low) @ np.maximum(-excess, 0.0)
        primal = float(squared_norm / 2 + penalty + multipliers[qp.group] @ qp.start)

    bound = np.abs(qp.collect(beta)[qp.rows]) >= (qp.high - qp.low) * (1 - ROUNDING)
    n_support, n_bound = int(np.count_nonzero(coef)), len(np.unique(qp.rows[bound]))
    gap = _gap(primal, dual) if _definite(problem, qp.gram, coef, squared_norm) else math.nan
    kkt = qp.violation(beta, gradient) if feasible else math.inf
    margin = factor * margin_of(squared_norm)
    return Certificate(
        feasible, dual, primal, gap, kkt, n_support, n_support - n_bound, n_bound, margin
    )


def _least_squares(problem: Problem, coef: Array, bias: float, intercept: bool) -> Certificate:
    """min ½‖w‖² + ½C Σ(t − f)², whose dual is max tᵀa − ½aᵀ(K + λI)a with λ = 1/C."""
    kernel, rows = problem.working_kernel(intercept), np.flatnonzero(problem.weights)
    gram = kernel.operator(problem.X, problem.X)
    a, t, penalties = coef[rows], problem.targets[rows], vars(problem)["C"] * problem.weights[rows]
    outputs = gram.product(a, rows, rows)
    errors, squared_norm = t - outputs - bias - problem.offset(kernel, coef), float(a @ outputs)
    primal = (squared_norm + float(penalties @ errors**2)) / 2
    dual = float(t @ a - a @ (a / penalties) / 2) - squared_norm / 2
    balanced = abs(a.sum()) <= ROUNDING * np.abs(a).sum()
    feasible = bool(balanced or not intercept) and not coef[problem.weights == 0].any()
    kkt = relative_residual(errors - a / penalties, t, intercept) if feasible else math.inf
    gap = _gap(primal, dual) if _definite(problem, gram, coef, squared_norm) else math.nan
    kept = int(np.count_nonzero(coef))
    return Certificate(feasible, dual, primal, gap, kkt, kept, kept, 0, margin_of(squared_norm))


def relative_residual(residual: Array, targets: Array, intercept: bool) -> float:
    """Against the part of the targets that an intercept alone would not explain."""
    scale = np.linalg.norm(targets - targets.mean() * intercept)
    return float(np.linalg.norm(residual) / (scale if np.ptp(targets) else np.abs(targets[0]) or 1))


def _gap(primal: float, dual: float) -> float:
    return 1.0 if math.isinf(primal) else (primal - dual) / (max(abs(primal), abs(dual)) or 1.0)


def _definite(problem: Problem, gram: Gram, coef: Array, squared_norm: float) -> bool:
    """Weak duality needs a Mercer kernel. An unknown one is tried on some support vectors."""
    if problem.kernel.mercer is not None:
        return problem.kernel.mercer
    rows = sample(np.flatnonzero(coef), 256)
    if not len(rows):
        return True
    K = gram.block(rows, rows)
    return squared_norm >= -1e-7 * np.abs(K).max() * (coef @ coef) and bool(check_matrix(K, 1e-7))


def combine(certificates: Sequence[Certificate], n_support: int, n_bound: int) -> Certificate:
    """One certificate for many two-class problems: objectives add, and the worst of the rest."""
    dual = sum(part.dual_objective for part in certificates)
    primal = sum(part.primal_objective for part in certificates)
    return Certificate(
        all(part.feasible for part in certificates),
        dual,
        primal,
        math.nan if any(math.isnan(part.gap) for part in certificates) else _gap(primal, dual),
        max(part.kkt for part in certificates),
        n_support,
        n_support - n_bound,
        n_bound,
        min(part.margin for part in certificates),
    )
