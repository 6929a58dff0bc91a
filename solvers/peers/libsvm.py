"""The reference: LIBSVM, as scikit-learn builds it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from marginlab.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from marginlab.kernels.arrays import Array, Items, dense, positive
from marginlab.kernels.gram.symmetric import symmetric_block

from ..clock import Clock
from ..errors import Declined, InfeasibleNu
from ..interface import Solver
from ..linalg.guards import require_memory
from ..problems.base import Solution
from ..problems.formulations import NuClassification, Problem
from ..problems.least_squares import NOT_AN_SVM
from ..problems.solutions import Solutions
from ..problems.task import Task
from .child import fit_in_child

ESTIMATORS = {
    "classification": "SVC",
    "nu-classification": "NuSVC",
    "regression": "SVR",
    "nu-regression": "NuSVR",
    "novelty": "OneClassSVM",
}
SPARSE_BELOW = 0.3  # the share of non-zeros under which LIBSVM is faster on sparse rows


def native_kernel(kernel: Kernel) -> dict[str, Any] | None:
    """The kernel in scikit-learn's terms, if LIBSVM has it."""
    if type(kernel) is Gaussian:
        return {"kernel": "rbf", "gamma": kernel.gamma}
    names = {Linear: "linear", Polynomial: "poly", Sigmoid: "sigmoid"}
    return {"kernel": names[type(kernel)], **kernel.parameters()} if type(kernel) in names else None


@dataclass(frozen=True)
class LibSVM(Solver):
    """LIBSVM, the reference, with sparse or dense rows as suits it and a 2,000 MB cache."""

    cache_mb: float = 2000
    shrinking: bool = True
    max_iter: int | None = None  # by default LIBSVM's own limit, which scikit-learn removes

    name, interruptible = "libsvm", False
    remark = "LIBSVM uses one thread."
    default_cache_mb = cache_mb

    def __post_init__(self) -> None:
        positive("cache_mb", self.cache_mb)

    def declines(self, problem: Problem) -> str | None:
        return None if problem.loss == "svm" else NOT_AN_SVM

    def solve(self, problem: Problem, tol: float, time_limit: float | None) -> Solution:
        rows = np.flatnonzero(problem.weights)
        try:
            fitted = self._fit(
                problem.name, problem.settings, problem, problem.targets, tol, time_limit
            )
        except ValueError as error:
            # The input is checked, so a plain ValueError is for coefficients that are not finite.
            if isinstance(problem, NuClassification) and type(error) is ValueError:
                raise InfeasibleNu(problem.no_margin()) from error
            raise
        if fitted is None:
            return _unstarted(problem)
        coef = np.zeros(len(problem.weights))
        coef[rows[fitted.support_]] = dense(fitted.dual_coef_)[0]
        return self._solution(problem, coef, fitted, 0)

    def _solve_together(
        self, grid: Sequence[Sequence[Solutions]], tol: float, clock: Clock
    ) -> None:
        """Let LIBSVM train all class pairs of a fit in one call."""
        solutions, task = grid[0][0], grid[0][0].task
        if not task.pairwise or len(grid) * len(grid[0]) > 1:
            return
        if reason := self.declines(task.problem(0)):
            raise Declined(f"{self.name} declines: {reason}")
        task.check_settings()
        fitted = self._fit(task.kind, task.settings, task, task.y, tol, clock.remaining)
        if fitted is None:
            solutions.put(0, _unstarted(task.problem(0, shared=True)))
            return
        solutions.coef[np.flatnonzero(task.weights)[fitted.support_]] = dense(fitted.dual_coef_).T
        solutions.counts["kernel_evaluations"][:] = np.nan
        self._record(solutions, fitted)

    def _record(self, solutions: Solutions, fitted: Any) -> None:
        stalled = fitted.n_iter_ >= fitted.max_iter
        for status, parts in (("stalled", stalled), ("converged", ~stalled)):
            solutions.put_many(parts, fitted.intercept_[parts], status, fitted.n_iter_[parts])

    def _fit(
        self,
        kind: str,
        settings: dict[str, float],
        data: Problem | Task,
        y: Array,
        tol: float,
        time_limit: float | None,
    ) -> Any:
        """The fitted estimator, or None if time ran out."""
        rows, parameters = np.flatnonzero(data.weights), native_kernel(data.kernel)
        X = data.X if len(rows) == len(y) else data.X[rows]
        if parameters is None:
            require_memory(2 * len(rows) ** 2, f"{self.name} on a matrix of {len(rows):,} rows")
        limit = max(10**7, 100 * len(rows)) if self.max_iter is None else self.max_iter
        options = {"cache_size": self.cache_mb, "shrinking": self.shrinking, "max_iter": limit}
        options |= (parameters or {"kernel": "precomputed"}) | settings
        estimator, clock = self._estimator(ESTIMATORS[kind], tol=tol, **options), Clock(time_limit)

        def arguments() -> tuple[Any, ...]:
            if parameters is None:
                given = symmetric_block(data.kernel.bind(X), np.arange(len(rows)), clock.check)
            else:
                given = self._best_input(X)
            return given, y[rows], None if (data.weights[rows] == 1).all() else data.weights[rows]

        if clock.remaining is not None:
            return fit_in_child(estimator, arguments, clock)
        with warnings.catch_warnings():  # the status says it
            warnings.filterwarnings("ignore", "Solver terminated early")
            return estimator.fit(*arguments())

    def _estimator(self, name: str, **parameters: Any) -> Any:
        from sklearn import svm

        return getattr(svm, name)(**parameters)

    def _best_input(self, X: Items) -> Items:
        filled = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
        return as_csr32(X) if 0 < filled < SPARSE_BELOW * X.shape[0] * X.shape[1] else dense(X)

    def _solution(self, problem: Problem, coef: Array, fitted: Any, index: int) -> Solution:
        iterations = int(np.ravel(fitted.n_iter_)[index])
        status = "stalled" if iterations >= fitted.max_iter else "converged"
        return Solution(problem, coef, float(fitted.intercept_[index]), status, iterations)


def as_csr32(X: Items) -> Items:
    X = sparse.csr_matrix(X)
    return sparse.csr_matrix((X.data, X.indices.astype("i4"), X.indptr.astype("i4")), X.shape)


def _unstarted(problem: Problem) -> Solution:
    qp = problem.dual()
    return Solution(problem, qp.collect(qp.start), 0.0, "time_limit")
