"""Novelty detection."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from marginlab.kernels.arrays import Array

from .base import SupportVectorEstimator


class OneClassSVM(OutlierMixin, SupportVectorEstimator):
    """Predicts +1 where the training rows are, and −1 for what is novel."""

    problem_kind = "novelty"

    def __init__(
        self,
        *,
        nu: float = 0.5,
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return super().fit(X, None, sample_weight)

    def decision_function(self, X: Any) -> Array:
        return self._values(X)[:, 0]

    def score_samples(self, X: Any) -> Array:
        return self.decision_function(X) + self.offset_

    @property
    def offset_(self) -> Array:
        return -self.intercept_

    @offset_.setter
    def offset_(self, value: Any) -> None:
        self._set_bias(np.negative(value))
