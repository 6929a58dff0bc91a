"""What a product with K costs for each kernel, beside the Gaussian's."""

import math
from functools import partial

import numpy as np

from marginlab.kernels import (
    NTK,
    Gaussian,
    Kernel,
    Laplacian,
    Linear,
    Matern,
    Normalized,
    Polynomial,
    Radial,
    Sigmoid,
)

from .timing import Rows, in_turns


def _kernels(gaussian: Kernel) -> dict[str, Kernel]:
    cubic, laplacian = Polynomial(gamma=0.05, degree=3, coef0=1), Laplacian(gamma=0.05)
    return {
        "Laplacian": laplacian,
        "sigmoid": Sigmoid(gamma=0.01),
        **{f"Matérn, ν = {nu}": Matern(sigma=4, nu=nu) for nu in (0.5, 1.5, 2.5)},
        "Gaussian, a width for each feature": Gaussian(sigma=tuple(np.linspace(2, 5, 20))),
        "NTK of depth 2": NTK(depth=2),
        "normalised cubic": Normalized(cubic),
        "Gaussian + linear": gaussian + Linear(),
        "Gaussian + Laplacian": gaussian + laplacian,
        "Gaussian × cubic": gaussian * cubic,
        "`Radial`, with a quotient": Radial(lambda d: 1 / (1 + d * d), sigma=4),
        "`Radial`, with `math.exp`": Radial(lambda d: math.exp(-d), sigma=4),
    }


def products() -> Rows:
    X, gaussian = np.random.default_rng(0).normal(size=(9000, 20)), Gaussian(gamma=0.05)
    for name, kernel in _kernels(gaussian).items():
        exact = kernel.bind(X), gaussian.bind(X)
        ratios = []
        for grams in exact, [gram.single() for gram in exact]:
            first, second = (partial(gram.product, X[:, 0]) for gram in grams)
            own, other = in_turns(first, second)
            ratios.append(own / other)
        yield (
            f"a product with K, 9,000 × 20 rows: {name}",
            "**{:.1f}×** the Gaussian's time in float64; {:.1f}× where that uses float32".format(
                *ratios
            ),
        )
