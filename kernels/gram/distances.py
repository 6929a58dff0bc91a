"""Kernels of a distance that ‖a‖² + ‖b‖² − 2a·b does not give, or gives with too few digits.

That sum cancels between rows that are close to each other and far from the centre. The Gaussian
minds only if they are very far, but a kernel that takes the square root magnifies any error near 0.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, Items, PackedRows
from ..compute.jit import jit
from ..compute.lanes import WIDE, largest, load_wide, store
from .bounds import formula_bounds
from .choose import dot_gram, non_zeros
from .direct import as_stored, direct_gram, distance, is_few
from .dot import DotGram
from .operator import Gram
from .panel import PanelGram
from .profile import Profile, apply_shape
from .sweep import MINIMA, SQUARES

DIFFERENCED_FEATURES = 96  # up to which subtracting every feature is the faster way
CANCELLED = 2.0**-10  # the share of the norms below which a distance is computed again
MOST_ROUNDING = 1e-9


def distance_gram(A: Items, B: Items, profile: Profile, power: int) -> Gram:
    """Bind a radial profile. With `power` 1, Σ|a − b| takes the place of Σ(a − b)²."""
    if is_few(A, B):
        return direct_gram(A, B, profile, power)
    engine = dot_gram if power == 2 else minima_gram
    rough = profile.formula and profile.formula.rough
    if not rough and (gram := engine(A, B, profile)).rounding < MOST_ROUNDING:
        return gram
    if power == 2 and B.shape[1] <= DIFFERENCED_FEATURES:
        return DifferenceGram(A, B, profile)
    return MendedGram(A, B, profile, engine(A, B, Profile(*profile[:2], 1)), power)


class MinimaGram(PanelGram):
    """Σ|a − b| is Σa + Σb − 2Σ min(a, b), once each feature is split in two by its sign.

    A minimum is itself a dot product, of the indicators of [0, a] and [0, b]. So all that holds for
    the other engines holds here, their error bounds too, and sparse rows stay sparse.
    """

    measure = MINIMA

    def _pack(self, X: Items) -> PackedRows:
        starts, indices, values, _ = super()._pack(X)
        sizes, ends = np.abs(values), starts.astype(np.intp)
        sums, filled = np.zeros(len(ends) - 1), np.flatnonzero(np.diff(ends))
        sums[filled] = np.add.reduceat(sizes[: ends[-1]], ends[filled])
        return starts, 2 * indices + (values < 0), sizes, sums / 2


def minima_gram(A: Items, B: Items, profile: Profile) -> DotGram:
    return MinimaGram(*non_zeros(A, B, profile))


class DifferenceGram(PanelGram):
    """Narrow rows, which are subtracted. Packed rows have norms of 0, since none is needed.

    In float64 they are scaled by a power of two and not centred, so that nothing is rounded.
    """

    measure = SQUARES

    def __init__(self, A: Items, B: Items, profile: Profile) -> None:
        mantissa, exponent = math.frexp(profile.scale)
        exact = profile._replace(centre=np.zeros(B.shape[1]), scale=2.0**exponent)
        super().__init__(A, B, exact, B.shape[1])
        self.unit, self.centre = -(mantissa**2) / 2, profile.centre * exact.scale
        self.cost += self.terms

    def _pack(self, X: Items) -> PackedRows:
        *rows, half_norms = super()._pack(X)
        return *rows, half_norms - half_norms  # which is not a number if they have overflowed

    def _centred(self, packed: PackedRows) -> Array:
        return packed[2][:-1].reshape(-1, self.features) - self.centre

    def _lengths(self) -> tuple[Array, float]:
        """Return the length of each left row, and of the longest right one."""
        own, others = (np.linalg.norm(self._centred(p), axis=1) for p in (self.left, self.right))
        return own, float(others.max(initial=0.0))

    def single(self) -> Gram:
        own, longest = self.lengths = self._lengths()
        rounding = 2.0**-24 * (16 + 4 * max(own.max(initial=0.0), longest))
        if rounding > 1e-4 or not self.profile.formula or (single := super().single()) is self:
            return self
        single.rounding = rounding
        return single

    def _to_float32(self, packed: PackedRows) -> Any:
        values = np.r_[self._centred(packed).ravel(), 0].astype(np.float32)
        return *packed[:2], values, packed[3].astype(np.float32)

    def error_bounds(self) -> Array:
        """Rounding the rows moves t = √−g by u(‖a‖ + ‖b‖) at most. The rest is relative to t."""
        if self.dtype is np.float64 or not self.profile.formula:
            return Gram.error_bounds(self)
        (own, longest), errors = self.lengths, self._errors()
        return formula_bounds(
            self.profile.formula, 2.0**-24 * (own + longest) + errors.dots, errors
        )


class MendedGram(Gram):
    """Takes distances from `dots`, and computes again from the rows those that have cancelled."""

    def __init__(self, A: Items, B: Items, profile: Profile, dots: DotGram, power: int) -> None:
        super().__init__(dots.shape)
        self.profile, self.dots, self.power, self.cost = profile, dots, power, dots.cost + 80
        self.rounding = 2.0**-53 * (3 + math.sqrt(dots.terms)) / CANCELLED
        self.unit = -(profile.scale**power) / 2
        is_sparse = sparse.issparse(A) or sparse.issparse(B)
        self.right = as_stored(B, is_sparse)
        self.left = self.right if A is B else as_stored(A, is_sparse)

    def diagonal(self) -> Array:
        return self.profile.diagonal(np.zeros(self.shape[0]))

    def tile(self, rows: Array, columns: Array) -> Array:
        count, width = len(columns), len(columns) + -len(columns) % (WIDE // 8)
        gaps, others = np.zeros((len(rows), width)), np.zeros(width)
        gaps[:, :count], others[:count] = (
            self.dots.tile(rows, columns),
            self.dots.right[-1][columns],
        )
        own = self.dots.left[-1][rows]
        _mend(gaps, own, others, self.left, rows, self.right, columns, self.power, self.unit)
        apply_shape(gaps, 0 * own, 0 * others, self.profile.shape(np.float64))
        return gaps[:, :count]


@jit
def _mend(
    dots: Array,
    own: Array,
    others: Array,
    left: PackedRows,
    rows: Array,
    right: PackedRows,
    columns: Array,
    power: int,
    unit: float,
) -> None:
    """Turn each a·b into −½‖a − b‖²."""
    for r in range(len(rows)):
        for first in range(0, len(others), WIDE // 8):
            norms = load_wide(others, first) + own[r]
            gaps = load_wide(dots, r * len(others) + first) - norms
            store(dots, r * len(others) + first, gaps)
            if largest(gaps + CANCELLED * norms) > 0:
                for c in range(first, min(first + WIDE // 8, len(columns))):
                    if dots[r, c] + CANCELLED * (own[r] + others[c]) > 0:
                        dots[r, c] = unit * distance(left, rows[r], right, columns[c], power)
