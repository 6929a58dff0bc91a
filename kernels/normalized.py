"""The cosine of the angle between two items in feature space."""

from dataclasses import dataclass
from typing import Any

from .arrays import Items
from .base import Composite, Kernel, inverse_roots
from .gram.operator import Gram
from .vector import scale_rows


@dataclass(frozen=True)
class Normalized(Composite):
    """k(x, z) / √(k(x, x) k(z, z)). An item with k(x, x) = 0, such as an empty text, gives 0."""

    kernel: Kernel

    name = "normalized"

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise ValueError(f"Normalized wraps a kernel, not {self.kernel!r}")

    def operator(self, A: Items, B: Items) -> Gram:
        return self.kernel.normalized_operator(A, B)

    def feature_map(self, X: Any) -> Items:
        factors = inverse_roots(self.kernel.bind(X).diagonal())
        return scale_rows(self.kernel.feature_map(X), factors)

    def dimension(self, X: Items) -> int | None:
        return self.kernel.dimension(X)
