"""Kernel ridge regression."""

import dataclasses
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from marginlab.kernels import Custom, Kernel
from marginlab.kernels.arrays import EPSILON, Array, Items, positive
from marginlab.kernels.custom import Pairwise, matrix_function
from marginlab.kernels.precomputed import MatrixRows

from ..problems.least_squares import LeastSquares
from ..problems.task import Task
from ..ridge.loo import errors_by_target
from .base import KernelEstimator

DEFAULT_ALPHAS = 10.0 ** np.arange(-8, 4.1, 0.25)
SCIKIT_LEARN_ONLY = ("additive_chi2", "chi2", "cosine")


@dataclass(eq=False, repr=False, kw_only=True)
class KernelRidge(MultiOutputMixin, RegressorMixin, KernelEstimator):
    """β = (K + alpha·I)⁻¹y, with scikit-learn's parameters and fitted attributes.

    Args:
        alpha: λ, or one for each target, or "loo" to choose it by exact leave-one-out error
            among 10⁻⁸, 10⁻⁷·⁷⁵, …, 10⁴. The value used is `alpha_`; for 0 that is K's rounding.
        fit_intercept: Off as in scikit-learn, though targets far from 0 need it.
        solver: "ridge" (Cholesky), "ridge-cg" for more rows than fit in memory, or the
            approximation "falkon" for millions.
        tol: The relative residual at which "ridge-cg" stops.
    """

    problem_kind = "regression"

    alpha: Any = field(default=1, kw_only=False)
    kernel: Any = "linear"
    gamma: Any = None
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None
    fit_intercept: bool = False
    solver: Any = "ridge"
    tol: float = 1e-4

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        kernel = self._make_kernel(X)
        solver = self.configured_solver(intercept=self.fit_intercept, indefinite=True)
        X, y = self._training_data(kernel, X, y, multi_output=True, y_numeric=True)
        targets = np.reshape(y, (len(y), -1))
        if np.size(self.alpha) not in (1, count := targets.shape[1]):
            raise ValueError(f"alpha has {np.size(self.alpha)} values for {count} targets")
        task = self._task(kernel, X, targets if count > 1 else targets[:, 0], sample_weight)
        alphas = self._alphas(task, targets.T)
        C = 1 / (alphas if np.ptp(alphas) else alphas[0])
        solutions = self._train(task.with_settings(C=C), solver)
        if solutions.loss != "squared":
            raise ValueError(
                f"{solver.name} trains SVMs; KernelRidge takes ridge, ridge-cg or falkon"
            )
        self._adopt(solutions)
        if not solutions.landmarks:  # scikit-learn keeps every row, whatever its coefficient
            model, rows, coef = self.model_, np.arange(len(targets)), np.zeros(targets.shape)
            coef[model.support] = model.machine.coef
            every_row = {"support": task.X[rows], "coef": coef, "sizes": np.array([len(rows)])}
            machine = dataclasses.replace(model.machine, **every_row)
            self.model_ = dataclasses.replace(model, machine=machine, support=rows)
        self.target_shape_ = np.shape(y)[1:]
        self.alpha_ = self._shaped(alphas)
        return self

    def _alphas(self, task: Task, targets: Array) -> Array:
        alphas = np.resize(np.array(self.alpha, object), len(targets))
        if (chosen := alphas == "loo").any():
            problem = LeastSquares.of(task.problem(0), self.fit_intercept)
            errors = errors_by_target(problem, np.array(targets[chosen].T, float), DEFAULT_ALPHAS)
            alphas[chosen] = DEFAULT_ALPHAS[np.nanargmin(errors, axis=0)]
        values = np.array([positive('alpha (if not "loo")', one, zero=True) for one in alphas])
        if not values.all():
            values[values == 0] = EPSILON * (task.problem(0).dual().scale or 1.0)
        return values

    def predict(self, X: Any) -> Array:
        return self._shaped(self._values(X))

    @property
    def dual_coef_(self) -> Array:
        return self._shaped(self.model_.machine.coef)

    @property
    def intercept_(self) -> Any:
        return self._shaped(self.model_.machine.bias)

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self._set_bias(value)

    @property
    def X_fit_(self) -> Items:
        support = self.model_.machine.support
        return support.matrix if isinstance(support, MatrixRows) else support

    def _shaped(self, by_target: Array) -> Any:
        return by_target if self.target_shape_ else by_target[..., 0][()]

    def _make_kernel(self, X: Any) -> Kernel:
        if callable(self.kernel) and not isinstance(self.kernel, Kernel):
            from sklearn.gaussian_process import kernels

            function = partial(self.kernel, **self.kernel_params or {})
            takes_matrices = isinstance(self.kernel, kernels.Kernel)  # and others, two rows
            return matrix_function(function, X) if takes_matrices else Custom(function)
        polynomial = self.kernel in ("poly", "polynomial")
        if self.kernel in SCIKIT_LEARN_ONLY or (polynomial and _is_fraction(self.degree)):
            return Pairwise(self.kernel, self.gamma, self.degree, self.coef0)
        degree = int(self.degree) if isinstance(self.degree, float | np.floating) else self.degree
        return self._kernel_with("auto" if self.gamma is None else self.gamma, degree, X)


def _is_fraction(degree: Any) -> bool:
    return isinstance(degree, Real) and float(degree) > 0 and float(degree) % 1 != 0
