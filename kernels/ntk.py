"""The neural tangent kernel (Jacot, Gabriel and Hongler, 2018; Arora and others, 2019)."""

from dataclasses import dataclass

import numpy as np

from .arrays import Items, centre_of, squared_norms, whole
from .base import Kernel, inverse_roots
from .gram.composite import ScaledGram
from .gram.distances import distance_gram
from .gram.formulas import TANGENT_KERNEL
from .gram.operator import Gram
from .gram.profile import OF_DISTANCE, Profile
from .vector import scale_rows


@dataclass(frozen=True)
class NTK(Kernel):
    """That of an infinitely wide ReLU network with `depth` hidden layers and no biases.

    Start with Θ = s = cos θ, for the angle θ between x and z. With θ = arccos s, each layer sets
    s = (s (π − θ) + sin θ) / π, and then Θ = Θ (π − θ) / π + s. The kernel is ‖x‖ ‖z‖ Θ.
    """

    depth: int = 2

    name = "ntk"
    mercer = True

    def __post_init__(self) -> None:
        if whole("depth", self.depth, 1) > 1000:
            raise ValueError(f"depth must be at most 1,000, not {self.depth}")

    def operator(self, A: Items, B: Items) -> Gram:
        squares = squared_norms(A), squared_norms(B)
        if not all(np.isfinite(each).all() for each in squares):
            raise ValueError("X is too large for float64 to hold its squares; scale it")
        right = scale_rows(B, inverse_roots(squares[1]))
        left = right if A is B else scale_rows(A, inverse_roots(squares[0]))
        profile = Profile(centre_of(right), 1.0, OF_DISTANCE, float(self.depth), TANGENT_KERNEL)
        return ScaledGram(distance_gram(left, right, profile, 2), *map(np.sqrt, squares))
