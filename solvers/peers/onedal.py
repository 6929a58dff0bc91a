"""Intel's oneDAL, through scikit-learn-intelex: the fastest peer on a CPU."""

import importlib.util
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from marginlab.kernels.arrays import Array, Items, dense
from marginlab.kernels.compute.threads import thread_count

from ..errors import Declined
from ..problems.base import Solution
from ..problems.formulations import Novelty, Problem
from ..problems.solutions import Solutions
from .libsvm import LibSVM, as_csr32, native_kernel

MAX_DENSE_VALUES = 2**29  # 2 GB; below it dense is oneDAL's best input, even for sparse data


@dataclass(frozen=True)
class OneDAL(LibSVM):
    """oneDAL on dense float32 rows. It needs the extra `peers`."""

    name, library, remark = "onedal", "oneDAL", "oneDAL works in float32."
    one_thread = False
    distributions = ("scikit-learn-intelex", "daal")

    def declines(self, problem: Problem) -> str | None:
        if importlib.util.find_spec("sklearnex") is None:
            return "scikit-learn-intelex is not installed; install marginlab's extra `peers` (x86)"
        if isinstance(problem, Novelty) or problem.hard_margin:
            return "oneDAL has neither a one-class SVM nor a hard margin"
        if native_kernel(problem.kernel) is None:
            return f"oneDAL has no {problem.kernel.name} kernel"
        return super().declines(problem)

    def _record(self, solutions: Solutions, fitted: Any) -> None:
        if getattr(fitted, "_onedal_estimator", None) is None:  # its only record of a fallback
            raise Declined("scikit-learn-intelex fell back to scikit-learn, so this is not oneDAL")
        for index, bias in enumerate(np.ravel(fitted.intercept_).tolist()):
            found = solutions.part(index, shared=True)
            coef = _feasible_coefficients(found.problem, found.coef)
            solutions.put(index, Solution(found.problem, coef, bias, route=self.library))

    def _estimator(self, name: str, **parameters: Any) -> Any:
        from sklearnex import svm

        unlimited = {"max_iter": -1 if self.max_iter is None else self.max_iter}
        return getattr(svm, name)(**parameters | unlimited, n_jobs=thread_count())

    def _best_input(self, X: Items) -> Items:
        if sparse.issparse(X) and X.shape[0] * X.shape[1] > MAX_DENSE_VALUES:
            return as_csr32(X)
        return dense(X.astype(np.float32))


def _feasible_coefficients(problem: Problem, coef: Array) -> Array:
    """Mend float32 coefficients, which miss the bounds and the equalities by their rounding."""
    qp = problem.dual()
    beta, factor = problem.variables(qp, coef)
    beta[np.abs(beta) < 1e-6 * np.abs(beta).max()] = 0.0  # or ν-SVR takes rounding for unused ν
    return qp.collect(qp.restore(qp.snap(beta, 1e-6))) / factor
