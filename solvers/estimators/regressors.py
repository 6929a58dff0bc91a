"""Support-vector regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .base import SupportVectorEstimator
from .parameters import SVMParameters


@dataclass(eq=False, repr=False, kw_only=True)
class SVR(RegressorMixin, SupportVectorEstimator, SVMParameters):
    """ε-support-vector regression. `kernel`, `solver` and `time_limit` are as for `SVC`."""

    problem_kind = "regression"

    C: float = 1.0
    epsilon: float = 0.1

    def problem_settings(self, y: Any) -> dict[str, Any]:
        """Replace C = inf by a bound that no coefficient reaches if a tube holds all the rows."""
        if np.inf != self.C:
            return super().problem_settings(y)
        return super().problem_settings(y) | {"C": 1e10 * (float(np.ptp(y)) or 1.0)}


@dataclass(eq=False, repr=False, kw_only=True)
class NuSVR(RegressorMixin, SupportVectorEstimator, SVMParameters):
    """ν-support-vector regression, which finds the tube that leaves out a share ν of the rows."""

    problem_kind = "nu-regression"

    nu: float = 0.5
    C: float = 1.0
