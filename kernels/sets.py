"""The kernel that counts the subsets two sets have in common."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import Items, as_objects
from .base import Kernel
from .counts import count_matrix
from .gram.linear import LinearGram
from .gram.operator import Gram, TileGram
from .strings import words
from .vector import Gaussian

MAX_SUBSETS = 2**22  # that `feature_map` will list


@dataclass(frozen=True)
class Subsets(Kernel):
    """2^|A ∩ B|. A text stands for the set of its words."""

    name = "subsets"
    mercer = True

    def items(self, X: Any) -> Items:
        if (
            (isinstance(X, np.ndarray) or sparse.issparse(X))
            and X.ndim == 2
            and X.dtype.kind == "f"
        ):
            raise ValueError("the subsets kernel takes sets or texts, not rows of numbers")
        items = as_objects(X, Collection, "sets or texts")
        return as_objects(frozenset(words(x) if isinstance(x, str) else x) for x in items)

    def operator(self, A: Items, B: Items) -> Gram:
        def power(common: Any) -> Any:
            if common.max(initial=0) > 1023:
                raise ValueError("2^|A ∩ B| overflows for these sets; use Normalized(Subsets())")
            return np.exp2(common)

        common = LinearGram(*_indicators(A, B))
        return TileGram(
            common.shape, lambda *at: power(common.tile(*at)), lambda: power(common.diagonal())
        )

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        """Compute 2^(|A ∩ B| − |A|/2 − |B|/2) as a Gaussian on indicators, to avoid overflow."""
        return Gaussian(gamma=math.log(2) / 2).operator(*_indicators(A, B))

    def dimension(self, X: Items) -> int | None:
        listed = sum(2 ** len(item) for item in X) <= MAX_SUBSETS
        return int(self.feature_map(X).shape[1]) if listed else None

    def feature_map(self, X: Any) -> Items:
        """Return one column for each subset that occurs in X, so map all items in one call."""
        sets = self.items(X)
        if sum(2 ** len(item) for item in sets) > MAX_SUBSETS:
            raise ValueError(f"these sets have over {MAX_SUBSETS:,} subsets, too many to list")
        subsets = (
            (frozenset(part) for n in range(len(item) + 1) for part in combinations(item, n))
            for item in map(_ordered, sets)
        )
        return count_matrix(subsets)[0]


def _ordered(item: Any) -> list[Any]:
    """Return a set's members in a fixed order, since hashes differ between processes."""
    return sorted(item, key=repr)


def _indicators(A: Items, B: Items) -> list[Items]:
    if A is B:
        return 2 * count_matrix(map(_ordered, A))
    return count_matrix(map(_ordered, A), map(_ordered, B))
