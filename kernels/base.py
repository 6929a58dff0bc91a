"""What a kernel is, and the sums, products and multiples that every kernel gets for free."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from .arrays import Array, Items, as_vectors, dense, positive
from .gram.composite import ProductGram, ScaledGram, SumGram
from .gram.operator import Gram


class Kernel(ABC):
    """An immutable definition of similarity, k(x, z).

    A new kernel is a frozen dataclass of its parameters with a `name` and one method, `operator`.
    """

    name: ClassVar[str] = "kernel"

    @abstractmethod
    def operator(self, A: Items, B: Items) -> Gram:
        """Return the Gram operator between checked items. `A is B` for a training set."""

    def items(self, X: Any) -> Items:
        """Check the user's data and return it in a form that takes `[rows]`. Vectors by default."""
        return as_vectors(X)

    @property
    def takes_vectors(self) -> bool:
        return type(self).items is Kernel.items

    @property
    def mercer(self) -> bool | None:
        """Is every Gram matrix positive semi-definite? None if that is not known."""
        return None

    @property
    def fitted(self) -> bool:
        """False while the kernel has something to learn before it can be evaluated."""
        return True

    def fit(self, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        """Return the kernel with what it learns from these training rows filled in."""
        return self

    def bind(self, X: Any, Z: Any = None) -> Gram:
        """Return the Gram operator K(X, Z), or K(X, X)."""
        if not self.fitted:
            raise ValueError(f"{self!r} learns from data: use the kernel that `fit(X, y)` returns")
        A = self.items(X)
        B = A if Z is None else self.items(Z)
        if A.shape[1:] != B.shape[1:]:
            raise ValueError(f"X has {A.shape[1]} features, but the kernel expects {B.shape[1]}")
        return self.operator(A, B)

    def gram(self, X: Any, Z: Any = None) -> Array:
        """Return the whole matrix K(X, Z), or K(X, X), in float64."""
        return self.bind(X, Z).block()

    def feature_map(self, X: Any) -> Items:
        """Return rows φ(x) with φ(x)·φ(z) = k(x, z), if the kernel has finitely many features."""
        raise ValueError(f"the {self.name} kernel has no finite feature map")

    def dimension(self, X: Items) -> int | None:
        """Return the number of columns of `feature_map(X)`, or None if there is no such map."""
        return None

    def parameters(self) -> dict[str, Any]:
        """Return arguments that would build this kernel again."""
        fields: Any = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        return {field.name: getattr(self, field.name) for field in fields if field.init}

    def centred(self, X: Items) -> "Kernel":
        """Return a better-conditioned kernel that gives the same models where Σ coef = 0."""
        return self

    def offset(self, X: Items, coef: Array) -> Any:
        """Return how much the bias under this `centred` kernel exceeds the original's."""
        return 0.0

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        """Return k(x, z) / √(k(x, x) k(z, z)), and 0 for an item of length 0."""
        gram = self.operator(A, B)
        right = inverse_roots((gram if A is B else self.operator(B, B)).diagonal())
        left = right if A is B else inverse_roots(self.operator(A, A).diagonal())
        return ScaledGram(gram, left, right)

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return Product(self, other)
        return Multiple(self, float(other)) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to __rmul__


def inverse_roots(squares: Array) -> Array:
    """Return 1/√s, and 0 where s is 0."""
    if not (np.isfinite(squares) & (squares >= 0)).all():
        raise ValueError("the kernel cannot be normalised: some k(x, x) is negative or not finite")
    return np.divide(1.0, np.sqrt(squares), out=np.zeros(len(squares)), where=squares > 0)


class Composite(Kernel):
    """A kernel made of others, which all take the same items."""

    @property
    def parts(self) -> dict[str, Kernel]:
        return {name: part for name, part in self.parameters().items() if isinstance(part, Kernel)}

    def items(self, X: Any) -> Items:
        forms = [part.items(X) for part in self.parts.values()]
        return max(forms, key=lambda form: len(form.shape))  # vectors, if any part needs them

    @property
    def takes_vectors(self) -> bool:
        return any(part.takes_vectors for part in self.parts.values())

    @property
    def mercer(self) -> bool | None:
        return True if all(part.mercer for part in self.parts.values()) else None

    @property
    def fitted(self) -> bool:
        return all(part.fitted for part in self.parts.values())

    def fit(self, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        learned = {name: part.fit(X, y, weights) for name, part in self.parts.items()}
        return type(self)(**self.parameters() | learned)


@dataclass(frozen=True)
class _Pair(Composite):
    first: Kernel
    second: Kernel

    combine: ClassVar[np.ufunc]  # the numbers of features
    combined: ClassVar[type[SumGram | ProductGram]]

    def operator(self, A: Items, B: Items) -> Gram:
        Z = None if A is B else B
        return self.combined(self.first.bind(A, Z), self.second.bind(A, Z))

    def dimension(self, X: Items) -> int | None:
        sizes = self.first.dimension(X), self.second.dimension(X)
        return None if None in sizes else int(self.combine(*np.array(sizes, float)))


class Sum(_Pair):
    """k₁ + k₂, whose features are those of both."""

    name, combine, combined = "sum", np.add, SumGram

    def feature_map(self, X: Any) -> Items:
        return np.hstack([dense(self.first.feature_map(X)), dense(self.second.feature_map(X))])


class Product(_Pair):
    """k₁ · k₂, whose features are all products of one of each."""

    name, combine, combined = "product", np.multiply, ProductGram

    def feature_map(self, X: Any) -> Items:
        first, second = dense(self.first.feature_map(X)), dense(self.second.feature_map(X))
        return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


@dataclass(frozen=True)
class Multiple(Composite):
    """c · k for c > 0."""

    kernel: Kernel
    factor: float

    name = "multiple"

    def __post_init__(self) -> None:
        positive("a kernel's factor", self.factor)

    def operator(self, A: Items, B: Items) -> Gram:
        factors = np.full(A.shape[0], float(self.factor)), np.ones(B.shape[0])
        return ScaledGram(self.kernel.operator(A, B), *factors)

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        return self.kernel.normalized_operator(A, B)

    def feature_map(self, X: Any) -> Items:
        return self.kernel.feature_map(X) * self.factor**0.5

    def dimension(self, X: Items) -> int | None:
        return self.kernel.dimension(X)
