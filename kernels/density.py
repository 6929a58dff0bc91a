"""Kernels from a probability model of the data, computed through log densities."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from .arrays import Array, Items, dense, whole
from .base import Kernel
from .gram.linear import LinearGram
from .gram.operator import Gram
from .vector import Linear


@runtime_checkable
class DensityModel(Protocol):
    def score_samples(self, X: Array) -> Array: ...


@runtime_checkable
class MixtureModel(DensityModel, Protocol):
    def predict_proba(self, X: Array) -> Array: ...


@runtime_checkable
class FittedModel(Protocol):
    n_features_in_: int


@dataclass(frozen=True)
class _Generative(Kernel):
    """`model` is a scikit-learn density model, or a number of Gaussian components."""

    model: Any = field(default=2)

    mercer = True

    def __post_init__(self) -> None:
        if not isinstance(self.model, DensityModel):
            from sklearn.mixture import GaussianMixture

            components = whole("model (if not a scikit-learn density model)", self.model, 1)
            object.__setattr__(self, "model", GaussianMixture(components, random_state=0))

    @abstractmethod
    def log_features(self, X: Array) -> Array:
        """Return the logarithm of `feature_map(X)`."""

    @property
    def fitted(self) -> bool:
        return isinstance(self.model, FittedModel)

    def fit(self, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        from sklearn.base import clone

        X = dense(self.items(X))
        return type(self)(clone(self.model).fit(X if weights is None else X[weights > 0]))

    def feature_map(self, X: Any) -> Items:
        logs = self._logs(self.items(X))
        peak = logs.max(initial=-np.inf)
        if peak > 170:
            raise ValueError("the densities overflow float64; rescale X or use Normalized(kernel)")
        return np.exp(logs)

    def operator(self, A: Items, B: Items) -> Gram:
        right = self.feature_map(B)
        return LinearGram(right if A is B else self.feature_map(A), right)

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        """Normalise the features while they are still logarithms, before they can underflow."""

        def directions(X: Items) -> Array:
            logs = self._logs(X)
            return np.exp(logs - np.nan_to_num(logs.max(axis=1, keepdims=True)))

        right = directions(B)
        return Linear().normalized_operator(right if A is B else directions(A), right)

    def _logs(self, X: Items) -> Array:
        if not X.shape[0]:
            return np.empty((0, self.dimension(X) or 1))
        return self.log_features(dense(X))


class DensityProduct(_Generative):
    """p(x) p(z), for a scikit-learn density `model` that `fit` fits on the training rows."""

    name = "density-product"

    def log_features(self, X: Array) -> Array:
        return self.model.score_samples(X)[:, None]

    def dimension(self, X: Items) -> int:
        return 1


class Mixture(_Generative):
    """Σₙ p(x|n) p(z|n) p(n), for a scikit-learn mixture `model` that `fit` fits."""

    name = "mixture"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.model, MixtureModel):
            raise ValueError("the mixture kernel needs a model with components, as GaussianMixture")

    def log_features(self, X: Array) -> Array:
        """Apply Bayes' rule: p(x|n) √p(n) = p(n|x) p(x) / √p(n)."""
        with np.errstate(divide="ignore"):
            posterior = np.log(self.model.predict_proba(X))
        return posterior + self.model.score_samples(X)[:, None] - np.log(self.model.weights_) / 2

    def dimension(self, X: Items) -> int:
        return int(self.model.n_components)
