"""Support-vector regression."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .base import SupportVectorEstimator


class SVR(RegressorMixin, SupportVectorEstimator):
    """ε-support-vector regression. `kernel`, `solver` and `time_limit` are as for `SVC`."""

    problem_kind = "regression"

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: Any = False,
        max_iter: int = -1,
        solver: Any = "smo",
        time_limit: float | None = None,
    ) -> None:
        self._remember(locals())

    def problem_settings(self, y: Any) -> dict[str, Any]:
        """For C = inf, a bound that no coefficient reaches if a tube holds all the rows."""
        if np.inf != self.C:
            return super().problem_settings(y)
        return super().problem_settings(y) | {"C": 1e10 * (float(np.ptp(y)) or 1.0)}


class NuSVR(RegressorMixin, SupportVectorEstimator):
    """ν-support-vector regression, which finds the tube that leaves out a share ν of the rows."""

    problem_kind = "nu-regression"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: Any = False,
        max_iter: int = -1,
        solver: Any = "smo",
        time_limit: float | None = None,
    ) -> None:
        self._remember(locals())
