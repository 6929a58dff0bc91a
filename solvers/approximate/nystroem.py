"""The Nyström method (Williams and Seeger, 2001): a linear model on a few rows' kernel values.

With K = LLᵀ on the landmarks, the features φ(x) = L⁻¹k(landmarks, x) are coordinates in the span of
the landmarks. A linear model w on them is the kernel expansion with coefficients L⁻ᵀw. So this is
the exact problem with all other coefficients held at 0, and its objective is a true primal value.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import blas, solve_triangular

from marginlab.kernels import Gram, Kernel, Linear
from marginlab.kernels.arrays import Array, whole
from marginlab.kernels.compute.work import computing_kernel, factorising
from marginlab.kernels.compute.work import count as count_flops

from ..clock import Clock
from ..errors import Declined, InfeasibleNu
from ..interface import COUNTED, Solver, solve_the_rest
from ..linalg.cholesky import cholesky, normal_matrix, solve_factored
from ..linalg.guards import NOT_MERCER, kernel_matrix, require_memory
from ..linalg.low_rank import pivoted_cholesky
from ..models.fitted import model_of
from ..problems.base import STATUSES, Problem, Solution
from ..problems.inputs import stratified_order
from ..problems.least_squares import LeastSquares, no_least_squares
from ..problems.solutions import Expansion, Solutions
from ..problems.task import Task
from ..smo.solver import SMO

LANDMARKS, LOSSES = ("uniform", "pivoted"), ("svm", "squared")
JITTER = 1e-10  # relative to k(x, x), so that landmarks may be equal or nearly dependent


@dataclass(frozen=True)
class Nystroem(Solver):
    """The Nyström approximation: the best model whose support vectors are a few landmarks."""

    components: int = 300  # landmarks, over all classes
    landmarks: str = "uniform"
    loss: str = "svm"
    seed: int | None = None  # by default the study's, or 0
    intercept: bool = True  # for least squares

    name, order, gram_only = "nystroem", 1, True
    counted_columns = COUNTED
    budgets: ClassVar = {"tol": (1.0, 0.3, 0.1, 0.01)}

    def __post_init__(self) -> None:
        whole("components", self.components, 1)
        whole("seed", self.seed or 0, 0)
        for name, known in (("landmarks", LANDMARKS), ("loss", LOSSES)):
            if getattr(self, name) not in known:
                raise ValueError(f"{name} must be one of {known}, not {getattr(self, name)!r}")

    def declines(self, problem: Problem) -> str | None:
        if problem.kernel.mercer is False:
            return NOT_MERCER
        if self.loss == "squared":
            return no_least_squares(problem)
        return "it needs a finite C" if problem.hard_margin else None

    def solve(self, problem: Problem, tol: float, time_limit: float | None) -> Solution:
        clock, gram = Clock(time_limit), problem.kernel.operator(problem.X, problem.X)
        features = self._features(problem, gram, problem.targets if problem.classifies else None)
        if "squared" in (self.loss, problem.loss):
            problem = LeastSquares.of(problem, self.intercept)
            linear, w = _least_squares(problem, features.values)
        else:
            on_features = dataclasses.replace(problem, X=features.values, kernel=Linear())  # type: ignore[type-var]
            linear = SMO().solve(on_features, tol, clock.remaining)
            w = linear.w
        coef = np.zeros(len(problem.weights))
        coef[features.landmarks] = features.expansion(w)
        return Solution(
            *(problem, coef, linear.bias),
            status="approximate" if linear.status == "converged" else linear.status,
            iterations=linear.iterations,
            kernel_evaluations=features.evaluations,
            message=linear.message,
            dual_coef=linear.coef,  # the constraints do not depend on the kernel, so it is feasible
        )

    def _solve_together(
        self, grid: Sequence[Sequence[Solutions]], tol: float, clock: Clock
    ) -> None:
        """All classes draw on one set of landmarks, and all settings share their features."""
        for path in grid:
            task = path[0].task
            if reason := self.declines(task.problem(0, shared=True)):
                raise Declined(f"{self.name} declines: {reason}")
            features = self._features(
                task, task.shared.bound, task.y if len(task.classes) else None
            )
            linear = Task(
                task.kind, features.values, task.y, Linear(), task.weights, None, task.multiclass
            )
            fits = [Solutions(linear.with_settings(**one.task.settings)) for one in path]
            if "squared" in (self.loss, task.formulation.loss):
                weights = [_fit_least_squares(fit, self.intercept) for fit in fits]
            else:
                weights = _fit_svms(fits, tol, clock, len(grid) * len(path) > 1)
            for solutions, fit, w in zip(path, fits, weights):
                _adopt(solutions, fit, features.landmarks, features.expansion(w.T))
            path[0].counts["kernel_evaluations"][0] = features.evaluations

    def _features(self, data: Problem | Task, gram: Gram, labels: Array | None) -> "Features":
        """On the first `components` rows of an order that does not depend on that number."""
        rows, seed = np.flatnonzero(data.weights), self.seed or 0
        count = min(self.components, len(rows))
        needed = f"{self.name} with {count:,} components on {len(rows):,} rows"
        require_memory(2 * count * (len(data.weights) + count), needed, "ask for fewer")
        if self.landmarks == "pivoted":
            chosen = pivoted_cholesky(gram, rows, count, seed, lambda _: False)[1]
        else:
            chosen = stratified_order(np.zeros(len(rows)) if labels is None else labels[rows], seed)
        return Features(data.kernel, gram, rows[chosen[:count]] if len(chosen) else rows[:1])


class Features:
    """φ of every row."""

    def __init__(self, kernel: Kernel, gram: Gram, landmarks: Array) -> None:
        K = kernel_matrix(kernel, gram, landmarks)
        self.L = cholesky(K, JITTER * (K.diagonal().max() or 1.0))
        with computing_kernel():
            columns = np.asarray(gram.block(None, landmarks), float).T
        with factorising(columns.size * len(K)):
            self.values = blas.dtrsm(1.0, self.L, columns, lower=True, overwrite_b=True).T
        self.landmarks, self.evaluations = landmarks, gram.evaluations

    def expansion(self, w: Array) -> Array:
        """The landmarks' coefficients in the kernel expansion that equals w·φ(x)."""
        return np.asarray(solve_triangular(self.L, w, lower=True, trans="T"))


def _fit_svms(fits: list[Solutions], tol: float, clock: Clock, searching: bool) -> list[Array]:
    """Solve each, from the one before, and return its weight vectors: parts × features."""
    solver, last = SMO(), None
    solver._solve_together([fits], tol, clock)
    for fit in fits:
        try:
            solve_the_rest(solver, fit, tol, clock, last)
        except InfeasibleNu:
            if not searching:
                raise
            fit.status[:] = STATUSES.index("infeasible")
        last = fit if fit.solved.all() else None
    return [model_of([fit]).machine.weight_vectors() for fit in fits]


def _fit_least_squares(fit: Solutions, intercept: bool) -> Array:
    weights = []
    for index in range(len(fit)):
        problem = LeastSquares.of(fit.task.problem(index), intercept)
        solution, w = _least_squares(problem, problem.X)
        fit.put(index, solution)
        weights.append(w)
    return np.array(weights)


def _adopt(solutions: Solutions, linear: Solutions, landmarks: Array, coef: Array) -> None:
    """The linear problems' dual points are feasible for the exact ones, whose box is the same."""
    solutions.coef, solutions.bias, solutions.solved[:] = linear.coef, linear.bias, True
    solutions.status = np.maximum(linear.status, STATUSES.index("approximate"))
    solutions.counts["iterations"] = linear.counts["iterations"]
    solutions.expansion = Expansion(landmarks, coef, linear.loss, linear.intercept, linear.message)


def _least_squares(problem: LeastSquares, features: Array) -> tuple[Solution, Array]:
    """The dual point with the bias, and w, from the normal equations."""
    penalties = problem.C * problem.weights
    shares = problem.intercept * penalties / penalties.sum()
    centre, level = shares @ features, shares @ problem.targets
    A = features - centre
    A *= (root := np.sqrt(penalties))[:, None]
    count_flops(8 * A.size)
    w = solve_factored(cholesky(normal_matrix(A), 1.0), root * (problem.targets - level) @ A)
    bias = float(level - centre @ w)
    a = penalties * (problem.targets - features @ w - bias)
    return Solution(problem, a - shares * a.sum(), bias), w
