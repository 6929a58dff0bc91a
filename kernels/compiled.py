"""A user's own function of the distance or the dot product, compiled into the fast operators."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from .arrays import Items, centre_of, positive, sample
from .base import Kernel
from .gram.choose import dot_gram
from .gram.distances import distance_gram
from .gram.formulas import users_formula
from .gram.operator import Gram
from .gram.profile import OF_DISTANCE, OF_DOT, Profile


@dataclass(frozen=True)
class _Compiled(Kernel):
    function: Callable[[float], float]

    def __post_init__(self) -> None:
        if not isinstance(
            inspect.unwrap(self.function), FunctionType | BuiltinFunctionType | np.ufunc
        ):
            raise ValueError(
                f"{type(self).__name__} takes a function of one number, such as a lambda, "
                f"not {self.function!r}"
            )

    def _profile(self, centre: Items, scale: float, degree: int) -> Profile:
        formula = users_formula(self.function, degree == OF_DISTANCE)
        profile = Profile(centre, scale, degree, 0.0, formula)
        try:
            profile.shape(np.float64)
        except (NumbaError, UnsupportedBytecodeError, TypeError, AttributeError) as error:
            lines = str(error).splitlines()
            cause = next((line for line in lines if line and not line.startswith("Failed in")), "")
            raise ValueError(
                f"Numba cannot compile the function of {type(self).__name__}: {cause.strip(': ')}. "
                "It must turn one number into another by arithmetic, math or numpy, and call no "
                "other Python function; Custom takes any function"
            ) from error
        return profile


def _tried(gram: Gram) -> Gram:
    """Raise if the function fails on a sample of pairs, which has some of a row with itself."""
    some = (sample(np.arange(count)).copy() for count in gram.shape)
    if not np.isfinite(gram.tile(*some)).all():
        raise ValueError(
            "the kernel's function returned NaN or infinity; it needs a value everywhere, even at 0"
        )
    return gram


@dataclass(frozen=True)
class Radial(_Compiled):
    """function(‖x − z‖ / σ), for a function that Numba can compile."""

    sigma: float = 1.0

    name = "radial"

    def __post_init__(self) -> None:
        super().__post_init__()
        positive("sigma", self.sigma)

    def operator(self, A: Items, B: Items) -> Gram:
        profile = self._profile(centre_of(B), 1 / self.sigma, OF_DISTANCE)
        return _tried(distance_gram(A, B, profile, 2))


@dataclass(frozen=True)
class DotProduct(_Compiled):
    """function(γ x·z), for a function that Numba can compile."""

    gamma: float = 1.0

    name = "dot-product"

    def __post_init__(self) -> None:
        super().__post_init__()
        positive("gamma", self.gamma)

    def operator(self, A: Items, B: Items) -> Gram:
        return _tried(dot_gram(A, B, self._profile(np.zeros(B.shape[1]), self.gamma**0.5, OF_DOT)))
