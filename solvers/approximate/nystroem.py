"""The Nyström method (Williams and Seeger, 2001): a linear model on a few rows' kernel values.

With K = LLᵀ on the landmarks, the features φ(x) = L⁻¹k(landmarks, x) are coordinates in the span of
the landmarks. A linear model w on them is the kernel expansion with coefficients L⁻ᵀw. So this is
the exact problem with all other coefficients held at 0, and its objective is a true primal value.
"""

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
from ..interface import COUNTED, Grid, Solver
from ..linalg.cholesky import cholesky, normal_matrix, solve_factored
from ..linalg.guards import NOT_MERCER, kernel_matrix, require_memory
from ..linalg.low_rank import pivoted_cholesky
from ..problems.base import STATUSES, Problem, Solution, restated
from ..problems.inputs import stratified_order
from ..problems.least_squares import LeastSquares, no_least_squares
from ..problems.solutions import Solutions, machine_of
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

    def solve_task(self, task: Task, tol: float, time_limit: float | None) -> Solutions:
        return self.solve_grid([[task]], tol, time_limit)[0][0]

    def solve_grid(self, grid: Grid, tol: float, time_limit: float | None) -> list[list[Solutions]]:
        clock = Clock(time_limit)
        return [self._solve_fold(tasks, tol, clock) for tasks in grid]

    def _solve_fold(self, tasks: Sequence[Task], tol: float, clock: Clock) -> list[Solutions]:
        """Solve one fold's tasks. All classes and settings share one set of landmarks."""
        features = self._features(tasks[0])
        linear = [task.with_data(features.values, Linear()) for task in tasks]
        if "squared" in (self.loss, tasks[0].formulation.loss):
            fits, weights = zip(*(_least_squares(task, self.intercept) for task in linear))
        else:
            fits = tuple(SMO().solve_grid([linear], tol, clock.remaining)[0])
            weights = tuple(machine_of([fit])[0].weight_vectors() for fit in fits)
        found = [features.model(*each) for each in zip(tasks, fits, weights)]
        found[0].counts["kernel_evaluations"][0] = features.evaluations
        return found

    def _features(self, task: Task) -> "Features":
        """Take as landmarks the first rows of an order that does not depend on their number."""
        rows, seed, gram = np.flatnonzero(task.weights), self.seed or 0, task.shared.bound
        count = min(self.components, len(rows))
        needed = f"{self.name} with {count:,} components on {len(rows):,} rows"
        require_memory(2 * count * (len(task.weights) + count), needed, "ask for fewer")
        if self.landmarks == "pivoted":
            chosen = pivoted_cholesky(gram, rows, count, seed, lambda _: False)[1]
        else:
            chosen = stratified_order(task.y[rows] if len(task.classes) else 0 * rows, seed)
        return Features(task.kernel, gram, rows[chosen[:count]] if len(chosen) else rows[:1])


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

    def model(self, task: Task, linear: Solutions, weights: Array) -> Solutions:
        """Return the kernel expansions that equal w·φ(x), for each row w of `weights`.

        The linear problems' dual points are feasible for the exact ones, whose box is the same.
        """
        coef = solve_triangular(self.L, weights.T, "T", lower=True)
        found = restated(linear, task=task, landmarks=(self.landmarks, coef), balanced=False)
        found.statuses = np.maximum(linear.statuses, STATUSES.index("approximate"))
        found.details = {k: {"message": text} for k, text in linear.each("message").items()}
        found.routes = "Nyström features, and on them " + linear.routes
        found.counts["kernel_evaluations"][:] = 0
        return found


def _least_squares(task: Task, intercept: bool) -> tuple[Solutions, Array]:
    """Solve each part's normal equations. Return the dual points with the biases, and each w."""
    solutions, weights = Solutions(task), []
    for index in range(task.part_count):
        problem = LeastSquares.of(task.problem(index), intercept)
        penalties, features = problem.C * problem.weights, problem.X
        shares = problem.intercept * penalties / penalties.sum()
        centre, level = shares @ features, shares @ problem.targets
        A = features - centre
        A *= (root := np.sqrt(penalties))[:, None]
        count_flops(8 * A.size)
        w = solve_factored(cholesky(normal_matrix(A), 1.0), root * (problem.targets - level) @ A)
        bias = float(level - centre @ w)
        a = penalties * (problem.targets - features @ w - bias)
        a -= shares * a.sum()
        solutions.put(index, Solution(problem, a, bias, route="normal equations"))
        weights.append(w)
    return solutions, np.array(weights)
