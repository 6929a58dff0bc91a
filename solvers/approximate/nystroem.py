"""The Nyström method (Williams and Seeger, 2001): a linear model on a few rows' kernel values.

With K = LLᵀ on the landmarks, the features φ(x) = L⁻¹k(landmarks, x) are coordinates in the span of
the landmarks. A linear model w on them is the kernel expansion with coefficients L⁻ᵀw. So this is
the exact problem with all other coefficients held at 0, and its objective is a true primal value.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import blas, cho_solve, solve_triangular

from marginlab.kernels import Gram, Kernel, Linear
from marginlab.kernels.arrays import Array, whole

from ..clock import Clock
from ..errors import Declined, InfeasibleNu
from ..interface import Solver, warm_start
from ..linalg.cholesky import cholesky, normal_matrix
from ..linalg.guards import NOT_MERCER, kernel_matrix, require_memory
from ..linalg.low_rank import pivoted_cholesky
from ..problems.base import Problem, Solution
from ..problems.inputs import stratified_order
from ..problems.least_squares import LeastSquares, no_least_squares
from ..problems.solutions import Solutions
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

    name, order, gram_only = "nystroem", 1, True
    budgets: ClassVar = {"tol": (1.0, 0.3, 0.1, 0.01)}
    remark = (
        "With many classes, each of nystroem's class pairs uses its own two classes' landmarks."
    )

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
        landmarks = self._choose(gram, problem, problem.targets if problem.classifies else None)
        return self._fit(problem, Features(problem.kernel, gram, landmarks), tol, clock, None)

    def _seeded(self, seed: int) -> "Nystroem":
        return dataclasses.replace(self, seed=seed) if self.seed is None else self

    def _solve_together(
        self, grid: Sequence[Sequence[Solutions]], tol: float, clock: Clock
    ) -> None:
        """All classes draw on one set of landmarks, and all settings share their features."""
        for path in grid:
            task = path[0].task
            if reason := self.declines(task.problem(0, shared=True)):
                raise Declined(f"{self.name} declines: {reason}")
            chosen = self._choose(task.shared.bound, task, task.y if len(task.classes) else None)
            features = None
            for index in range(task.part_count):
                if clock.expired and index:
                    return
                if (rows := task.part(index).rows) is not None:
                    gram = task.shared.operator(rows, rows)
                    features = Features(task.kernel, gram, np.flatnonzero(np.isin(rows, chosen)))
                features = features or Features(task.kernel, task.shared.bound, chosen)
                self._fit_path(path, index, features, tol, clock)

    def _choose(self, gram: Gram, data: Problem | Task, labels: Array | None) -> Array:
        """The landmarks: the first `components` of an order that does not depend on that number."""
        rows, seed = np.flatnonzero(data.weights), self.seed or 0
        count = min(self.components, len(rows))
        needed = f"{self.name} with {count:,} components on {len(rows):,} rows"
        require_memory(2 * count * (len(data.weights) + count), needed)
        if self.landmarks == "pivoted":
            return rows[pivoted_cholesky(gram, rows, count, seed, lambda _: False)[1]]
        strata = np.zeros(len(rows)) if labels is None else labels[rows]
        return rows[stratified_order(strata, seed)[:count]]

    def _fit_path(
        self, path: Sequence[Solutions], index: int, features: "Features", tol: float, clock: Clock
    ) -> None:
        """One two-class problem under each setting, each from the dual point of the one before."""
        last: Any = None
        for solutions in path:
            problem, start = solutions.task.problem(index, shared=True), None
            if last and self.loss == "svm":
                start = warm_start(last[0], last[1], solutions.task)
            try:
                solution = self._fit(problem, features, tol, clock, start)
            except InfeasibleNu:
                continue
            solutions.put(index, solution)
            last = Solution(problem, solution.dual_coef, 0.0), solutions.task  # type: ignore[arg-type]

    def _fit(
        self, problem: Problem, features: "Features", tol: float, clock: Clock, start: Array | None
    ) -> Solution:
        if "squared" in (self.loss, problem.loss):
            problem = LeastSquares.of(problem)
            linear, w = _least_squares(problem, features.values)
        else:
            on_features = dataclasses.replace(problem, X=features.values, kernel=Linear())  # type: ignore[type-var]
            linear = SMO().solve_from(on_features, tol, clock.remaining, start)
            w = linear.w
        evaluations, features.evaluations = features.evaluations, 0
        return Solution(
            *(problem, features.expansion(w), linear.bias),
            status="approximate" if linear.status == "converged" else linear.status,
            iterations=linear.iterations,
            kernel_evaluations=evaluations,
            message=linear.message,
            dual_coef=linear.coef,  # the constraints do not depend on the kernel, so it is feasible
        )


class Features:
    """φ of every row. Without a landmark there is one feature, which is 0."""

    def __init__(self, kernel: Kernel, gram: Gram, landmarks: Array) -> None:
        self.landmarks, self.evaluations = landmarks, len(landmarks) * gram.shape[0]
        self.values = np.zeros((gram.shape[0], 1))
        if len(landmarks):
            K = kernel_matrix(kernel, gram, landmarks)
            self.L = cholesky(K, JITTER * (K.diagonal().max() or 1.0))
            columns = np.asarray(gram.block(None, landmarks), float).T
            self.values = blas.dtrsm(1.0, self.L, columns, lower=True, overwrite_b=True).T

    def expansion(self, w: Array) -> Array:
        """Each row's coefficient in the kernel expansion that equals w·φ(x)."""
        coef = np.zeros(len(self.values))
        if len(self.landmarks):
            coef[self.landmarks] = solve_triangular(self.L, w, lower=True, trans="T")
        return coef


def _least_squares(problem: LeastSquares, features: Array) -> tuple[Solution, Array]:
    """The dual point with the bias, and w, from the normal equations."""
    penalties = problem.C * problem.weights
    shares = problem.intercept * penalties / penalties.sum()
    centre, level = shares @ features, shares @ problem.targets
    A = features - centre
    A *= (root := np.sqrt(penalties))[:, None]
    w = cho_solve((cholesky(normal_matrix(A), 1.0), True), root * (problem.targets - level) @ A)
    bias = float(level - centre @ w)
    a = penalties * (problem.targets - features @ w - bias)
    return Solution(problem, a - shares * a.sum(), bias), w
