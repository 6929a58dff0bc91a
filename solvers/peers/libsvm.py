"""The reference: LIBSVM, as scikit-learn builds it."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from marginlab.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from marginlab.kernels.arrays import Items, dense, positive
from marginlab.kernels.gram.symmetric import symmetric_block

from ..clock import Clock
from ..errors import InfeasibleNu
from ..interface import Answers, Solver
from ..linalg.guards import require_memory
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
    """Return the kernel in scikit-learn's terms, or None if LIBSVM lacks it."""
    if type(kernel) is Gaussian and not isinstance(kernel.gamma, tuple):
        return {"kernel": "rbf", "gamma": kernel.gamma}
    names = {Linear: "linear", Polynomial: "poly", Sigmoid: "sigmoid"}
    return {"kernel": names[type(kernel)], **kernel.parameters()} if type(kernel) in names else None


@dataclass(frozen=True)
class LibSVM(Solver):
    """LIBSVM, the reference, with sparse or dense rows as suits it and a 2,000 MB cache."""

    cache_mb: float = 2000
    shrinking: bool = True
    max_iter: int | None = None  # by default LIBSVM's own limit, which scikit-learn removes

    name, library, interruptible = "libsvm", "LIBSVM", False
    remark, one_thread = "LIBSVM uses one thread.", True
    default_cache_mb = cache_mb

    def __post_init__(self) -> None:
        positive("cache_mb", self.cache_mb)

    def declines(self, problem: Problem) -> str | None:
        return None if problem.loss == "svm" else NOT_AN_SVM

    def solve_task(self, task: Task, tol: float, time_limit: float | None) -> Answers:
        """Let the library train one problem, or all class pairs, in one call."""
        if task.part_count > 1 and not task.pairwise:
            return super().solve_task(task, tol, time_limit)
        task.check_nu()
        try:
            fitted = self._fit(task, tol, time_limit)
        except ValueError as error:
            # The input is checked, so a plain ValueError is for coefficients that are not finite.
            if isinstance(first := task.problem(0), NuClassification) and type(error) is ValueError:
                raise InfeasibleNu(first.no_margin()) from error
            raise
        solutions = Solutions(task)
        solutions.routes[:] = self.library
        for counts in solutions.counts.values():
            counts[:] = np.nan
        if fitted is not None:
            rows = np.flatnonzero(task.weights)[fitted.support_]
            solutions.coef[rows] = dense(fitted.dual_coef_).T
            self._record(solutions, fitted)
        solutions.start_unsolved()
        return solutions

    def _record(self, solutions: Solutions, fitted: Any) -> None:
        steps = np.ravel(fitted.n_iter_)
        stalled = steps >= fitted.max_iter
        for status, parts in (("stalled", stalled), ("converged", ~stalled)):
            solutions.put_many(parts, fitted.intercept_[parts], status, steps[parts], self.library)

    def _fit(self, task: Task, tol: float, time_limit: float | None) -> Any:
        """Return the fitted estimator, or None if time ran out."""
        rows, parameters = np.flatnonzero(task.weights), native_kernel(task.kernel)
        X = task.X if len(rows) == len(task.y) else task.X[rows]
        if parameters is None:
            require_memory(2 * len(rows) ** 2, f"{self.name} on a matrix of {len(rows):,} rows")
        limit = max(10**7, 100 * len(rows)) if self.max_iter is None else self.max_iter
        options = {"cache_size": self.cache_mb, "shrinking": self.shrinking, "max_iter": limit}
        options |= (parameters or {"kernel": "precomputed"}) | task.settings
        estimator = self._estimator(ESTIMATORS[task.kind], tol=tol, **options)
        clock = Clock(time_limit)

        def arguments() -> tuple[Any, ...]:
            if parameters is None:
                given = symmetric_block(task.kernel.bind(X), np.arange(len(rows)), clock.check)
            else:
                given = self._best_input(X)
            weights = task.weights[rows]
            return given, task.y[rows].ravel(), None if (weights == 1).all() else weights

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


def as_csr32(X: Items) -> Items:
    X = sparse.csr_matrix(X)
    return sparse.csr_matrix((X.data, X.indices.astype("i4"), X.indptr.astype("i4")), X.shape)
