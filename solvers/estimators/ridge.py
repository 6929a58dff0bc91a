"""Kernel ridge regression."""

import dataclasses
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from marginlab.kernels import Custom, Kernel
from marginlab.kernels.arrays import Array, Items, positive
from marginlab.kernels.custom import MatrixFunction
from marginlab.kernels.precomputed import MatrixRows

from ..models.expansion import Machine
from ..ridge.loo import leave_one_out
from .base import KernelEstimator

DEFAULT_ALPHAS = 10.0 ** np.arange(-8, 4.1, 0.25)
SCIKIT_LEARN_ONLY = ("additive_chi2", "chi2", "cosine")


class KernelRidge(MultiOutputMixin, RegressorMixin, KernelEstimator):
    """a = (K + alpha·I)⁻¹y, with scikit-learn's parameters and fitted attributes.

    Args:
        alpha: λ > 0, or one for each target, or "loo" to choose it by exact leave-one-out error
            among 10⁻⁸, 10⁻⁷·⁷⁵, …, 10⁴. The value used is `alpha_`.
        fit_intercept: Off as in scikit-learn, though targets far from 0 need it.
        solver: "ridge" (Cholesky), or "ridge-cg" for more rows than fit in memory.
        tol: The relative residual at which "ridge-cg" stops.
    """

    _kind = "regression"

    alpha: Any
    kernel_params: dict[str, Any] | None
    fit_intercept: bool

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: Any = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        solver: Any = "ridge",
        tol: float = 1e-4,
        time_limit: float | None = None,
    ) -> None:
        self._remember(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        kernel, solver = self._make_kernel(), self._make_solver(intercept=self.fit_intercept)
        X, y = self._training_data(kernel, X, y, multi_output=True, y_numeric=True)
        targets = np.reshape(y, (len(y), -1)).T
        if np.size(self.alpha) not in (1, len(targets)):
            raise ValueError(f"alpha has {np.size(self.alpha)} values for {len(targets)} targets")
        alphas, fits = np.resize(np.array(self.alpha, object), len(targets)), []
        for k, target in enumerate(targets):
            task = self._task(kernel, X, target, sample_weight, C=1.0)
            if alphas[k] == "loo":
                errors = leave_one_out(task.problem(0), DEFAULT_ALPHAS, self.fit_intercept)
                alphas[k] = DEFAULT_ALPHAS[np.nanargmin(errors)]
            C = 1 / positive('alpha (if not "loo")', alphas[k])
            fits.append(self._train(task.with_settings(C=C), solver))
            if fits[-1].solutions.loss != "squared":
                raise ValueError(f"{solver.name} trains SVMs; KernelRidge takes ridge or ridge-cg")
        solutions, task = [fit.solutions[0] for fit in fits], fits[0].task
        coef, bias = np.array([s.coef for s in solutions]).T, np.array([s.bias for s in solutions])
        rows, balanced = np.arange(len(coef)), all(s.balanced for s in solutions)
        machine = Machine.plain(task.kernel, task.X[rows], coef, bias, balanced)
        self.model_ = dataclasses.replace(fits[0].model, machine=machine, support=rows)
        self._keep(fits)
        self.target_shape_ = np.shape(y)[1:]
        self.status_ = next((fit.status for fit in fits if fit.status != "converged"), "converged")
        self.alpha_ = self._shaped(alphas.astype(float))
        return self

    def predict(self, X: Any) -> Array:
        return self._shaped(self._values(X))

    @property
    def dual_coef_(self) -> Array:
        return self._shaped(self.model_.machine.coef)

    @property
    def intercept_(self) -> Any:
        return self._shaped(self.model_.machine.bias)

    @property
    def X_fit_(self) -> Items:
        support = self.model_.machine.support
        return support.matrix if isinstance(support, MatrixRows) else support

    def _shaped(self, by_target: Array) -> Any:
        return by_target if self.target_shape_ else by_target[..., 0][()]

    def _make_kernel(self) -> Kernel:
        if isinstance(self.kernel, str) and self.kernel in SCIKIT_LEARN_ONLY:
            from sklearn.metrics import pairwise_kernels

            width = {} if self.gamma is None else {"gamma": self.gamma}
            settings = {"metric": self.kernel, "filter_params": True, **width}
            return MatrixFunction(partial(pairwise_kernels, **settings))
        if callable(self.kernel) and not isinstance(self.kernel, Kernel):
            return Custom(partial(self.kernel, **self.kernel_params or {}))
        return self._kernel_with("auto" if self.gamma is None else self.gamma)
