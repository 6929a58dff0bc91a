"""Kernels on rows of numbers, dense or sparse."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from . import width
from .arrays import Array, Items, centre_of, dense, positive, sample, shifted, squared_norms, whole
from .base import Kernel, inverse_roots
from .gram.choose import dot_gram
from .gram.linear import LinearGram
from .gram.operator import Gram, TileGram, elementwise
from .gram.profile import GAUSSIAN, Profile

NEAR_ORIGIN = 16  # the centre's squared length, over the rows' median squared distance from it
MAX_FEATURE_VALUES = 2**30  # of an explicit feature map: 8 GB


def scale_rows(X: Items, factors: Array) -> Items:
    return (
        sparse.csr_array(sparse.diags_array(factors) @ X)
        if sparse.issparse(X)
        else X * factors[:, None]
    )


@dataclass(frozen=True)
class Linear(Kernel):
    """x·z"""

    name = "linear"
    mercer = True

    def operator(self, A: Items, B: Items) -> Gram:
        return LinearGram(A, B)

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        right = scale_rows(B, inverse_roots(squared_norms(B)))
        left = right if A is B else scale_rows(A, inverse_roots(squared_norms(A)))
        return LinearGram(left, right)

    def feature_map(self, X: Any) -> Items:
        return self.items(X)

    def dimension(self, X: Items) -> int:
        return int(X.shape[1])

    def centred(self, X: Items) -> Kernel:
        """Return a centred kernel only for rows far from the origin, since centring copies them."""
        centre, rows = centre_of(X), sample(X)
        length = centre @ centre
        spread = squared_norms(rows) - 2 * (rows @ centre) + length
        near = len(spread) and length <= NEAR_ORIGIN * np.sort(spread)[len(spread) // 2]
        return self if near else CentredLinear(centre)


@dataclass(frozen=True, eq=False)
class CentredLinear(Kernel):
    """factor · (x − origin)·(z − origin): what solvers use for x·z, to keep its digits."""

    origin: Array
    factor: float = 1.0

    name = "centred-linear"
    mercer = True

    def operator(self, A: Items, B: Items) -> Gram:
        right = self._features(B)
        return LinearGram(right if A is B else self._features(A), right)

    def feature_map(self, X: Any) -> Items:
        return self._features(self.items(X))

    def dimension(self, X: Items) -> int:
        return int(X.shape[1])

    def offset(self, X: Items, coef: Array) -> Any:
        return self.factor * (self.origin @ (shifted(X, self.origin).T @ coef))

    def _features(self, X: Items) -> Items:
        X = shifted(X, self.origin)
        return X if self.factor == 1 else X * math.sqrt(self.factor)


class _Scaled(Kernel):
    """A kernel with a γ, which may be "scale" or "auto" until it is fitted."""

    gamma: Any

    @property
    def fitted(self) -> bool:
        return isinstance(self.gamma, Real)

    def fit(self, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        if self.fitted:
            return self
        gamma = width.gamma_from(self.gamma, self.items(X), weights)
        return type(self)(**self.parameters() | {"gamma": gamma})

    def _check_gamma(self) -> None:
        if not (isinstance(self.gamma, str) and self.gamma in width.GAMMA_RULES):
            positive('gamma (if not "scale" or "auto")', self.gamma)


def _check_constant(coef0: Any) -> None:
    if not isinstance(coef0, Real) or not math.isfinite(coef0):
        raise ValueError(f"coef0 must be a finite number, not {coef0!r}")


@dataclass(frozen=True)
class Polynomial(_Scaled):
    """(γ x·z + coef0)^degree"""

    degree: int = 3
    gamma: Any = 1.0
    coef0: float = 1.0

    name = "polynomial"

    def __post_init__(self) -> None:
        whole("degree", self.degree, 0)
        self._check_gamma()
        _check_constant(self.coef0)

    @property
    def mercer(self) -> bool | None:
        return True if self.coef0 >= 0 else None

    def operator(self, A: Items, B: Items) -> Gram:
        scale, origin = math.sqrt(self.gamma), np.zeros(B.shape[1])
        gram = dot_gram(A, B, Profile(origin, scale, int(self.degree), float(self.coef0)))
        largest = 2 * max(gram.max_half_norm, gram.left[-1].max(initial=0)) + abs(self.coef0)
        if self.degree * math.log10(max(largest, 1)) > 150:
            raise ValueError("the polynomial kernel overflows; scale X, or lower degree or gamma")
        return gram

    def centred(self, X: Items) -> Kernel:
        return CentredLinear(centre_of(X), self.gamma) if self.degree == 1 else self

    def dimension(self, X: Items) -> int | None:
        terms = X.shape[1] + (self.coef0 > 0)
        return math.comb(terms + self.degree - 1, self.degree) if self.coef0 >= 0 else None

    def feature_map(self, X: Any) -> Items:
        """Apply the multinomial theorem to the rows (√γ x, √coef0)."""
        X = self.items(X)
        size = self.dimension(X)
        if size is None:
            raise ValueError("a polynomial kernel with coef0 < 0 has no real feature map")
        if size * X.shape[0] > MAX_FEATURE_VALUES:
            raise ValueError(f"{X.shape[0]:,} rows of {size:,} features are too many to write out")
        terms = list(math.sqrt(self.gamma) * dense(X).T)
        if self.coef0 > 0:
            terms.append(np.full(X.shape[0], math.sqrt(self.coef0)))
        features = np.empty((size, X.shape[0]))
        monomials = combinations_with_replacement(range(len(terms)), self.degree)
        for feature, monomial in zip(features, monomials):
            repeats = math.prod(map(math.factorial, Counter(monomial).values()))
            orderings = math.factorial(self.degree) / repeats
            feature[:] = math.sqrt(orderings) * math.prod(terms[k] for k in monomial)
        return features.T


@dataclass(frozen=True, kw_only=True)
class Sigmoid(_Scaled):
    """tanh(γ x·z + coef0), which is not a Mercer kernel."""

    gamma: Any = 1.0
    coef0: float = 0.0

    name = "sigmoid"
    mercer = False

    def __post_init__(self) -> None:
        self._check_gamma()
        _check_constant(self.coef0)

    def operator(self, A: Items, B: Items) -> Gram:
        return elementwise(lambda dots: np.tanh(self.gamma * dots + self.coef0), LinearGram(A, B))


@dataclass(frozen=True, kw_only=True)
class _Radial(_Scaled):
    """exp(−γ d^power), with γ = 1 / (power · σ^power). Give one of σ and γ; both can be read."""

    sigma: Any = None
    gamma: Any = None

    mercer = True
    power: ClassVar[int]
    _given = ""  # which of the two was given

    def __post_init__(self) -> None:
        if (self.sigma is None) == (self.gamma is None):
            raise ValueError(f"give the {self.name} kernel exactly one of sigma and gamma")
        object.__setattr__(self, "_given", "gamma" if self.sigma is None else "sigma")
        if self.sigma is None:
            self._check_gamma()
            if self.fitted:
                object.__setattr__(self, "sigma", (self.power * self.gamma) ** (-1 / self.power))
        elif not (isinstance(self.sigma, str) and self.sigma in width.SIGMA_RULES):
            sigma = positive('sigma (if not "closest" or "median")', self.sigma)
            if not 1e-150 < sigma < 1e150:
                raise ValueError(f"sigma must be between 1e-150 and 1e150, not {sigma}")
            object.__setattr__(self, "gamma", 1 / (self.power * sigma**self.power))

    def parameters(self) -> dict[str, Any]:
        return {"sigma": self.sigma} if self._given == "sigma" else {"gamma": self.gamma}

    def fit(self, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        if isinstance(self.sigma, str):
            sigma = width.sigma_from(self.sigma, self.items(X), y, weights, self.power)
            return type(self)(sigma=sigma)
        return super().fit(X, y, weights)

    def operator(self, A: Items, B: Items) -> Gram:
        """Compute from the differences, which are accurate at any distance from the centre."""

        def tile(rows: Array, columns: Array) -> Array:
            return np.exp(-self.gamma * width.distances(A[rows], B[columns], self.power))

        return TileGram((A.shape[0], B.shape[0]), tile, lambda: np.ones(A.shape[0]))

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        return self.operator(A, B)

    def __repr__(self) -> str:
        ((name, value),) = self.parameters().items()
        text = repr(value) if isinstance(value, str) else f"{value:.12g}"
        return f"{type(self).__name__}({name}={text})"


class Gaussian(_Radial):
    """exp(−‖x − z‖² / 2σ²) = exp(−γ‖x − z‖²). Give one of `sigma` and `gamma`; both can be read.

    To learn the width in `fit`, give `gamma` as "scale" or "auto" (as in scikit-learn), or `sigma`
    as "closest" (the least non-zero distance between classes) or "median" (of all distances).
    """

    name, power = "gaussian", 2

    def operator(self, A: Items, B: Items) -> Gram:
        scale = math.sqrt(2 * self.gamma / math.log(2))
        gram = dot_gram(A, B, Profile(centre_of(B), scale, GAUSSIAN))
        # Far from the centre ‖x‖² + ‖z‖² − 2x·z cancels, even in float64.
        return gram if gram.rounding < 1e-9 else super().operator(A, B)


class Laplacian(_Radial):
    """exp(−‖x − z‖₁ / σ) = exp(−γ‖x − z‖₁). The width is given as for `Gaussian`."""

    name, power = "laplacian", 1
