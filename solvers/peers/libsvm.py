"""The reference: LIBSVM, as scikit-learn builds it."""

import pickle
import subprocess
import sys
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from marginlab.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from marginlab.kernels.arrays import Array, Items, dense, positive

from ..errors import InfeasibleNu
from ..interface import Solver
from ..linalg.guards import require_memory
from ..problems.base import Solution
from ..problems.formulations import NuClassification, Problem
from ..problems.least_squares import NOT_AN_SVM
from ..problems.task import Task

ESTIMATORS = {
    "classification": "SVC",
    "nu-classification": "NuSVC",
    "regression": "SVR",
    "nu-regression": "NuSVR",
    "novelty": "OneClassSVM",
}
SPARSE_BELOW = 0.3  # the share of non-zeros under which LIBSVM is faster on sparse rows

# LIBSVM cannot be interrupted, so under a time limit it runs in a process that ends itself.
_CHILD = """
import os, pickle, sys, threading
estimator, data, seconds = pickle.load(sys.stdin.buffer)
threading.Timer(seconds, os._exit, [0]).start()
try:
    result = estimator.fit(*data)
except Exception as error:
    result = error
pickle.dump(result, sys.stdout.buffer)
sys.stdout.flush()
os._exit(0)
"""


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

    def solve_task(self, task: Task, tol: float, time_limit: float | None) -> list[Solution]:
        """Let LIBSVM train all class pairs in one call."""
        if not task.pairwise:
            return super().solve_task(task, tol, time_limit)
        problems = [task.problem(k, shared=True) for k in range(len(task.parts))]
        fitted = self._fit(task.kind, task.settings, task, task.y, tol, time_limit)
        if fitted is None:
            return list(map(_unstarted, problems))
        coef, solutions = np.zeros((len(task.y), len(task.classes) - 1)), []
        coef[np.flatnonzero(task.weights)[fitted.support_]] = dense(fitted.dual_coef_).T
        for pair, (a, b) in enumerate(zip(*np.triu_indices(len(task.classes), 1))):
            rows = task.parts[pair].rows
            own = coef[rows, np.where(task.y[rows] == a, b - 1, a)]
            solutions.append(self._solution(problems[pair], own, fitted, pair))
        return solutions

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
            X, parameters = data.kernel.gram(X), {"kernel": "precomputed"}
        else:
            X = self._best_input(X)
        limit = max(10**7, 100 * len(rows)) if self.max_iter is None else self.max_iter
        options = {"cache_size": self.cache_mb, "shrinking": self.shrinking, "max_iter": limit}
        estimator = self._estimator(ESTIMATORS[kind], tol=tol, **options, **parameters, **settings)
        arguments = (X, y[rows], None if (data.weights[rows] == 1).all() else data.weights[rows])
        if time_limit is not None:
            return _fit_within(estimator, arguments, time_limit)
        with warnings.catch_warnings():  # the status says it
            warnings.filterwarnings("ignore", "Solver terminated early")
            return estimator.fit(*arguments)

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


def _fit_within(estimator: Any, arguments: tuple[Any, ...], seconds: float) -> Any:
    job = pickle.dumps((estimator, arguments, min(seconds, 1e9)))
    child = subprocess.run([sys.executable, "-c", _CHILD], input=job, capture_output=True)
    if child.returncode:
        raise RuntimeError(f"the solver's process failed: {child.stderr.decode()[-300:]}")
    try:
        result = pickle.loads(child.stdout)  # our own child's answer, never a user's file
    except (EOFError, pickle.UnpicklingError):
        return None
    if isinstance(result, Exception):
        raise result
    return result
