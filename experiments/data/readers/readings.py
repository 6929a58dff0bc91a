"""Cells that two conventions read differently, such as 1,234 and 03/04/2024."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from marginlab.kernels.arrays import Array

Pair = tuple[float, float]
NEITHER = (math.nan, math.nan)


@dataclass(frozen=True)
class Readings:
    """Each word's value under conventions 0 and 1, with NaN where one cannot read it."""

    words: Sequence[str]
    values: Array

    @classmethod
    def of(cls, words: Sequence[str], read: Callable[[str], Pair]) -> Self:
        return cls(words, np.array(list(map(read, words)), float).reshape(-1, 2))

    @property
    def readable(self) -> Array:
        return ~np.isnan(self.under(0))

    @property
    def shown(self) -> set[int]:
        """The conventions that some word needs."""
        absent = np.isnan(self.values)
        return {k for k in (0, 1) if (absent[:, 1 - k] & ~absent[:, k]).any()}

    @property
    def doubtful(self) -> list[str]:
        """The words that have two values."""
        first, second = self.values.T
        return [self.words[k] for k in np.flatnonzero((first < second) | (first > second)).tolist()]

    def under(self, convention: int) -> Array:
        """A word that has only one value keeps it."""
        preferred, other = self.values[:, convention], self.values[:, 1 - convention]
        return np.where(np.isnan(preferred), other, preferred)
