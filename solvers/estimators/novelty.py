"""Novelty detection."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from marginlab.kernels.arrays import Array

from .base import SupportVectorEstimator
from .parameters import SVMParameters


@dataclass(eq=False, repr=False, kw_only=True)
class OneClassSVM(OutlierMixin, SupportVectorEstimator, SVMParameters):
    """Predicts +1 where the training rows are, and −1 for what is novel."""

    problem_kind = "novelty"

    nu: float = 0.5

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
