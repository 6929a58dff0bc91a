"""The kernels that studies, the command line and model files can name."""

from typing import Any

from .arrays import positive
from .base import Kernel
from .density import DensityProduct, Mixture
from .graphs import ShortestPath, WeisfeilerLehman
from .normalized import Normalized
from .ntk import NTK
from .precomputed import Precomputed
from .registry import Registry, parameters_of
from .sets import Subsets
from .strings import BagOfWords, Spectrum, Subsequence
from .vector import Gaussian, Laplacian, Linear, Matern, Polynomial, Sigmoid

KERNELS = Registry(
    "kernel",
    [
        Linear,
        Polynomial,
        Gaussian,
        Laplacian,
        Matern,
        Sigmoid,
        NTK,
        Precomputed,
        Subsets,
        Spectrum,
        Subsequence,
        BagOfWords,
        WeisfeilerLehman,
        ShortestPath,
        DensityProduct,
        Mixture,
    ],
    aliases={"rbf": "gaussian", "poly": "polynomial"},
)


def register_kernel(kind: type[Kernel]) -> type[Kernel]:
    """Let studies and estimators name your kernel. Use it as a class decorator."""
    return KERNELS.register(kind)


def make_kernel(name: str, /, **parameters: Any) -> Kernel:
    """Build a kernel from a study's table or the command line.

    `normalize` wraps it, a missing width is gamma="scale", and "sum" and "product" take `of`, a
    list of such tables. `factor` multiplies the result.
    """
    normalize, factor = parameters.pop("normalize", False), parameters.pop("factor", None)
    if not isinstance(normalize, bool):
        raise ValueError(f"normalize must be true or false, not {normalize!r}")
    if name in ("sum", "product"):
        kernel = _combine(name, parameters)
    else:
        if "sigma" in parameters_of(KERNELS.find(name)) and not {"sigma", "gamma"} & {*parameters}:
            parameters["gamma"] = "scale"
        kernel = KERNELS.make(name, **parameters)
    kernel = Normalized(kernel) if normalize else kernel
    return kernel if factor is None else kernel * positive("a kernel's factor", factor)


def _combine(name: str, parameters: dict[str, Any]) -> Kernel:
    tables = parameters.get("of")
    named = isinstance(tables, list | tuple) and all(
        isinstance(t, dict) and "name" in t for t in tables
    )
    if {*parameters} != {"of"} or not (tables and named):
        raise ValueError(f'a {name} takes `of`, a list of kernels such as [{{name = "linear"}}]')
    first, *rest = (
        make_kernel(table["name"], **{k: v for k, v in table.items() if k != "name"})
        for table in tables
    )
    for kernel in rest:
        first = first + kernel if name == "sum" else first * kernel
    return first
