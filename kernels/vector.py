"""Kernels on rows of numbers, dense or sparse."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from . import width
from .arrays import Array, Items, centre_of, dense, positive, sample, shifted, squared_norms, whole
from .base import Kernel, inverse_roots
from .gram.choose import dot_gram
from .gram.direct import direct_gram, is_few
from .gram.distances import distance_gram
from .gram.formulas import MATERN, TANH
from .gram.linear import LinearGram
from .gram.operator import Gram
from .gram.profile import GAUSSIAN, OF_DISTANCE, OF_DOT, Profile

NEAR_ORIGIN = 16  # the centre's squared length, over the rows' median squared distance from it
MAX_FEATURE_VALUES = 2**30  # of an explicit feature map: 8 GB


def scale_rows(X: Items, factors: Array) -> Items:
    return (
        sparse.csr_array(sparse.diags_array(factors) @ X)
        if sparse.issparse(X)
        else X * factors[:, None]
    )


def scale_columns(X: Items, factors: Array) -> Items:
    if not sparse.issparse(X):
        return X * factors
    return sparse.csr_array((X.data * factors[X.indices], X.indices, X.indptr), shape=X.shape)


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

    def with_gamma(self, gamma: Any) -> Self:
        """Return the same kernel with this γ, in place of the γ or σ that it was given."""
        others = {key: value for key, value in self.parameters().items() if key != "sigma"}
        return type(self)(**others | {"gamma": gamma})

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
        profile = Profile(origin, scale, int(self.degree), float(self.coef0))
        if is_few(A, B):
            return direct_gram(A, B, profile)
        gram = dot_gram(A, B, profile)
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
        scale, origin = math.sqrt(self.gamma), np.zeros(B.shape[1])
        engine = direct_gram if is_few(A, B) else dot_gram
        return engine(A, B, Profile(origin, scale, OF_DOT, float(self.coef0), TANH))


class RadialKernel(_Scaled):
    """A function of d / σ, where γ = 1 / (power · σ^power). Give one of the two; both can be read.

    Either may be a sequence, with one value for each feature. It is kept as a tuple.
    """

    sigma: Any

    mercer = True
    power: ClassVar[int] = 2
    _given = ""  # which of the two was given

    def __post_init__(self) -> None:
        if (self.sigma is None) == (self.gamma is None):
            raise ValueError(f"give the {self.name} kernel exactly one of sigma and gamma")
        given, power = "gamma" if self.sigma is None else "sigma", self.power
        found = {"_given": given, given: _widths(given, getattr(self, given))}
        if not isinstance(value := found[given], str):
            if given == "sigma":
                found["gamma"] = _each(value, lambda sigma: 1 / (power * sigma**power))
            else:
                found["sigma"] = _each(value, lambda gamma: (power * gamma) ** (-1 / power))
        self.__dict__.update(found)

    @property
    def fitted(self) -> bool:
        return isinstance(self.gamma, Real | tuple)

    def parameters(self) -> dict[str, Any]:
        other = "gamma" if self._given == "sigma" else "sigma"
        return {key: value for key, value in super().parameters().items() if key != other}

    def fit(self, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        if isinstance(self.sigma, str):
            sigma = width.sigma_from(self.sigma, self.items(X), y, weights, self.power)
            return type(self)(**self.parameters() | {"sigma": sigma})
        return super().fit(X, y, weights)

    def operator(self, A: Items, B: Items) -> Gram:
        gamma = self.gamma
        if isinstance(gamma, tuple):
            A, B = self._in_widths(A, B)
            gamma = 1 / self.power
        centre = np.empty(0) if is_few(A, B) else centre_of(B)
        return distance_gram(A, B, self._profile(centre, gamma), self.power)

    def _in_widths(self, A: Items, B: Items) -> tuple[Items, Items]:
        if len(self.sigma) != B.shape[1]:
            count = len(self.sigma)
            raise ValueError(f"{self._given} has {count} values, but X has {B.shape[1]} features")
        centre, factors = centre_of(B), 1 / np.array(self.sigma)  # centred first, to keep digits
        right = scale_columns(shifted(B, centre), factors)
        return right if A is B else scale_columns(shifted(A, centre), factors), right

    def _profile(self, centre: Array, gamma: float) -> Profile:
        """Return that of exp(−γ d^power)."""
        return Profile(centre, (2 * gamma / math.log(2)) ** (1 / self.power), GAUSSIAN)

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        return self.operator(A, B)

    def __repr__(self) -> str:
        words = (
            f"{name}={value:.12g}" if isinstance(value, Real) else f"{name}={value!r}"
            for name, value in self.parameters().items()
        )
        return f"{type(self).__name__}({', '.join(words)})"


def _widths(name: str, value: Any) -> Any:
    """Check a σ or a γ, which is a number, a sequence of them, or the name of a rule."""
    rules = width.SIGMA_RULES if name == "sigma" else width.GAMMA_RULES
    if isinstance(value, str) and value in rules:
        return value
    if isinstance(value, list | tuple) or np.ndim(value) == 1:
        value = tuple(positive(f"each feature's {name}", one) for one in value)
    else:
        positive(f'{name} (if not "{rules[0]}" or "{rules[1]}")', value)
    if name == "sigma" and not all(1e-150 < one < 1e150 for one in np.ravel(value)):
        raise ValueError(f"sigma must be between 1e-150 and 1e150, not {value}")
    return value


def _each(value: Any, function: Callable[[float], float]) -> Any:
    return tuple(map(function, value)) if isinstance(value, tuple) else function(float(value))


@dataclass(frozen=True, kw_only=True, repr=False)
class Gaussian(RadialKernel):
    """exp(−‖x − z‖² / 2σ²) = exp(−γ‖x − z‖²). Give one of `sigma` and `gamma`; both can be read.

    A sequence gives each feature a width of its own. To learn one width in `fit`, give `gamma` as
    "scale" or "auto" (as in scikit-learn), or `sigma` as "closest" (the least non-zero distance
    between classes) or "median" (of all distances).
    """

    sigma: Any = None
    gamma: Any = None

    name = "gaussian"


@dataclass(frozen=True, kw_only=True, repr=False)
class Laplacian(RadialKernel):
    """exp(−‖x − z‖₁ / σ) = exp(−γ‖x − z‖₁). The width is given as for `Gaussian`."""

    sigma: Any = None
    gamma: Any = None

    name, power = "laplacian", 1


@dataclass(frozen=True, repr=False)
class Matern(RadialKernel):
    """e^−r times 1, 1 + r or 1 + r + r²/3, for ν = 0.5, 1.5 or 2.5, where r = √(2ν) ‖x − z‖ / σ.

    The width is given as for `Gaussian`, which is the limit for large ν. By default σ is 1.
    """

    nu: float = 2.5
    sigma: Any = None
    gamma: Any = field(default=None, kw_only=True)

    name = "matern"

    def __post_init__(self) -> None:
        if not (isinstance(self.nu, Real) and self.nu in MATERN):
            raise ValueError(f"the matern kernel's nu must be 0.5, 1.5 or 2.5, not {self.nu!r}")
        if self.sigma is None and self.gamma is None:
            object.__setattr__(self, "sigma", 1.0)
        super().__post_init__()

    def _profile(self, centre: Array, gamma: float) -> Profile:
        scale = math.sqrt(8 * self.nu * gamma)  # so that ½‖a − b‖² is t²
        return Profile(centre, scale, OF_DISTANCE, float(self.nu), MATERN[self.nu])
