"""Kernels that count things in an item, and take the dot product of the counts."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from .arrays import Array, Items
from .base import Kernel
from .gram.operator import Gram
from .vector import Linear


def count_matrix(*collections: Iterable[Iterable[Any]], known: Iterable[Any] = ()) -> list[Items]:
    """Return a sparse matrix of counts for each collection of bags, over one growing vocabulary."""
    column = {token: k for k, token in enumerate(known)}
    layouts = []
    for bags in collections:
        indices: list[int] = []
        starts = [0]
        for bag in bags:
            indices += [column.setdefault(token, len(column)) for token in bag]
            starts.append(len(indices))
        layouts.append((np.ones(len(indices)), np.array(indices, int), starts))
    matrices = [sparse.csr_array(at, shape=(len(at[2]) - 1, len(column) or 1)) for at in layouts]
    for matrix in matrices:
        matrix.sum_duplicates()
    return matrices


@dataclass(frozen=True)
class Counting(Kernel):
    """Σ over tokens of count(x) · count(z): a linear kernel on sparse rows, and as fast.

    Kernel values need no vocabulary, so a token unseen in training still counts in k(x, x). `fit`
    learns one only to fix the columns of `feature_map`.
    """

    vocabulary: tuple[str, ...] | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )

    mercer = True

    @abstractmethod
    def tokens(self, item: Any) -> Iterable[str]:
        """Return what is counted in one item, with repeats."""

    def fit(self, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        seen = {token for item in self.items(X) for token in self.tokens(item)}
        return dataclasses.replace(self, vocabulary=tuple(sorted(seen)))

    def feature_map(self, X: Any) -> Items:
        """Return sparse counts, one column for each token of `vocabulary` (of X, if not fitted)."""
        known = self.vocabulary
        (counts,) = count_matrix(map(self.tokens, self.items(X)), known=known or ())
        return counts if known is None else counts[:, : len(known)]

    def dimension(self, X: Items) -> int:
        return int(self.feature_map(X).shape[1])

    def operator(self, A: Items, B: Items) -> Gram:
        return Linear().operator(*self._counts(A, B))

    def normalized_operator(self, A: Items, B: Items) -> Gram:
        return Linear().normalized_operator(*self._counts(A, B))

    def _counts(self, A: Items, B: Items) -> list[Items]:
        if A is B:
            return 2 * count_matrix(map(self.tokens, A))
        return count_matrix(map(self.tokens, A), map(self.tokens, B))
