"""What is common to kernels that are a function of a dot product.

Three engines take the dot products: `panel` for sparse or narrow rows, `gemm` for wide dense ones,
and `integer_gemm` for wide rows of whole numbers. All apply the same `Profile` to them, in float64
or float32.
"""

import copy
import math
from abc import abstractmethod
from typing import Any

import numpy as np

from ..arrays import EPSILON, Array, Items, PackedRows, read_only
from ..compute.lanes import WIDE
from .bounds import Errors, product_bounds
from .operator import Gram
from .profile import GAUSSIAN, Profile


class DotGram(Gram):
    """The base of the dot-product engines. The last array of their packed rows has each ½‖a‖²."""

    def __init__(self, A: Items, B: Items, profile: Profile, terms: float) -> None:
        super().__init__((A.shape[0], B.shape[0]))
        self.profile, self.terms = profile._replace(centre=read_only(profile.centre)), terms
        self.right = self._pack(B)
        self.left = self.right if A is B else self._pack(A)
        self.max_half_norm = float(self.right[-1].max(initial=0.0))
        if not math.isfinite(self.max_half_norm + self.left[-1].max(initial=0.0)):
            raise ValueError("X is too large for float64 to hold its squares; scale it")
        self.cost = terms + (40 if profile.formula else 16)  # with the map of the dot product
        self.rounding = self._rounding(np.float64, terms)

    def _rounding(self, dtype: Any, terms: float) -> float:
        """Estimate the error: n roundings that act as random add up to √n (Higham and Mary, 2019).

        It is no bound. Rows of equal values round the same way, and can pass it several times over.
        """
        degree = self.profile.degree
        growth = 2 * self.max_half_norm + (degree != GAUSSIAN) if degree < 0 else degree
        return float(np.finfo(dtype).eps) / 2 * (8 + growth * (3 + math.sqrt(terms)))

    def error_bounds(self) -> Array:
        return product_bounds(self.profile, self.left[-1], self.max_half_norm, self._errors())

    def _errors(self, run: int | None = None) -> Errors:
        """Count the roundings. A `run` is how many terms are added in this precision, if not usual.

        Rounding the operands and their scales adds at most 7 to a dot product's own. `exp2` is off
        by at most 8, and a weight and its product by one each. Runs are added up in float64.
        """
        u, (in_dots, in_sums) = float(np.finfo(self.dtype).eps) / 2, self._roundings()
        sums = u * ((run or in_sums) + 10) + self.shape[1] * EPSILON
        return Errors(u * (in_dots + 7), 3 * u, sums)

    def diagonal(self) -> Array:
        return self.profile.diagonal(self.left[-1])

    def largest(self) -> float:
        formula = self.profile.formula
        return 1.0 if formula and formula.slope < np.inf else super().largest()

    def single(self) -> Gram:
        if self.profile.formula and not self.profile.formula.single:
            return self
        if not (1e-8 < np.abs(self.diagonal()).max() < 1e8 and self.max_half_norm < 1e8):
            return self  # squares of such values would leave float32's range
        if (rounding := self._rounding(np.float32, self.terms)) > 1:
            return self
        single = self._single()
        single.rounding = rounding
        return single

    def _single(self) -> Gram:
        single = copy.copy(self)
        single.dtype = np.float32
        single.left = self._to_float32(self.left)
        single.right = single.left if self.right is self.left else self._to_float32(self.right)
        return single

    @property
    def _lanes(self) -> int:
        return WIDE // self.right[-1].itemsize

    @abstractmethod
    def _roundings(self) -> tuple[Any, int]:
        """Return the most roundings in each row's dot products, and in one run of a product."""

    @abstractmethod
    def _pack(self, X: Items) -> PackedRows:
        """Return the rows in this engine's layout."""

    @abstractmethod
    def _to_float32(self, packed: PackedRows) -> Any:
        """Return the packed rows in float32."""
