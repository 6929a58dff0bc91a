"""The kernels again, as textbooks write them and in plain NumPy, to check the fast operators by.

Nothing here shares a line with `gram/` or `compute/`, so one bug cannot be in both.
"""

import inspect
from typing import Any

import numpy as np

from .arrays import Array, Items, sample, shifted
from .base import Kernel, Multiple, Product, Sum, inverse_roots
from .compiled import DotProduct, Radial
from .gram.operator import Gram, spans
from .normalized import Normalized
from .ntk import NTK
from .sets import Subsets
from .shared import Shared
from .vector import (
    CentredLinear,
    Gaussian,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Sigmoid,
    scale_rows,
)

CHECKED_ROWS = 8


class KernelMismatch(ArithmeticError):
    """A Gram operator's values are not its kernel's."""


class _Undefined(Exception):
    """The kernel has no second definition."""


def _dots(A: Items, B: Items) -> Array:
    return (A * B).sum(axis=1)


def _weighted(terms: Items, gamma: Any) -> Array:
    return terms @ np.array(gamma) if isinstance(gamma, tuple) else gamma * terms.sum(axis=1)


def _matern(kernel: Matern, A: Items, B: Items) -> Array:
    t = np.sqrt(4 * kernel.nu * _weighted((A - B) ** 2, kernel.gamma))
    return {0.5: 1, 1.5: 1 + t, 2.5: 1 + t + t**2 / 3}[kernel.nu] * np.exp(-t)


def _tangent_kernel(kernel: NTK, A: Items, B: Items) -> Array:
    """The arccosine would lose half the digits of a small angle, so chords give the angles."""
    squares = _dots(A, A), _dots(B, B)
    a, b = (scale_rows(X, inverse_roots(square)) for X, square in zip((A, B), squares))
    angle = 2 * np.arctan2(np.sqrt(_dots(a - b, a - b)), np.sqrt(_dots(a + b, a + b)))
    K = np.cos(angle)
    for _ in range(kernel.depth):
        lost = 2 * np.sin(angle / 2) ** 2 + (angle * np.cos(angle) - np.sin(angle)) / np.pi
        K = K * (1 - angle / np.pi) + 1 - lost
        angle = 2 * np.arcsin(np.sqrt(lost.clip(0) / 2))
    return K * np.sqrt(squares[0]) * np.sqrt(squares[1])


def _each(kernel: Radial | DotProduct, arguments: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.array(list(map(inspect.unwrap(kernel.function), arguments)), float)


def _parts(kernel: Any, A: Items, B: Items) -> list[Array]:
    return [paired(part, part.items(A), part.items(B)) for part in kernel.parts.values()]


def _cosines(kernel: Kernel, A: Items, B: Items) -> Array:
    if type(kernel) is Subsets:
        return np.array([0.5 ** (len(a ^ b) / 2) for a, b in zip(A, B)])
    lengths = inverse_roots(paired(kernel, A, A)) * inverse_roots(paired(kernel, B, B))
    return paired(kernel, A, B) * lengths


_DEFINITIONS: dict[type, Any] = {
    Linear: lambda k, A, B: _dots(A, B),
    CentredLinear: lambda k, A, B: k.factor * _dots(shifted(A, k.origin), shifted(B, k.origin)),
    Polynomial: lambda k, A, B: (k.gamma * _dots(A, B) + k.coef0) ** k.degree,
    Sigmoid: lambda k, A, B: np.tanh(k.gamma * _dots(A, B) + k.coef0),
    Gaussian: lambda k, A, B: np.exp(-_weighted((A - B) ** 2, k.gamma)),
    Laplacian: lambda k, A, B: np.exp(-_weighted(abs(A - B), k.gamma)),
    Matern: _matern,
    NTK: _tangent_kernel,
    Radial: lambda k, A, B: _each(k, np.sqrt(_dots(A - B, A - B)) / k.sigma),
    DotProduct: lambda k, A, B: _each(k, k.gamma * _dots(A, B)),
    Sum: lambda k, A, B: np.add(*_parts(k, A, B)),
    Product: lambda k, A, B: np.multiply(*_parts(k, A, B)),
    Multiple: lambda k, A, B: k.factor * paired(k.kernel, A, B),
    Normalized: lambda k, A, B: _cosines(k.kernel, A, B),
    Shared: lambda k, A, B: paired(k.kernel, k.X[A], k.X[B]),
}


def paired(kernel: Kernel, A: Items, B: Items) -> Array:
    """Return k(A[i], B[i]) for each i.

    Only exact classes count: a subclass may be another kernel.
    """
    if type(kernel) not in _DEFINITIONS:
        raise _Undefined
    return _DEFINITIONS[type(kernel)](kernel, A, B)


def spot_check(kernel: Kernel, X: Items, gram: Gram, coef: Array, outputs: Array) -> None:
    """Raise unless, on a few rows, `gram` and `outputs` = K·coef agree with the definition.

    For a kernel with none here, the product is checked against the operator's own values.
    """
    rows, support = sample(np.arange(len(coef)), CHECKED_ROWS), np.flatnonzero(coef)
    sums, largest, worst, tolerance = np.zeros(len(rows)), 0.0, 0.0, 1e-8
    for part in spans(len(support), 128):
        columns = support[part]
        K = fast = gram.block(rows, columns)
        try:
            left, right = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
            K = paired(kernel, X[left], X[right]).reshape(fast.shape)
        except _Undefined:
            tolerance = 1e-5  # a user's kernel may work in float32
        sums += K @ coef[columns]
        largest, worst = max(largest, np.abs(K).max()), max(worst, np.abs(K - fast).max())
    worst = max(worst, np.abs(sums - outputs[rows]).max() / (np.abs(coef).sum() or 1.0))
    allowed = max(tolerance, 10 * gram.rounding)
    if worst > allowed * largest and worst > allowed * np.abs(gram.diagonal()).max():
        raise KernelMismatch(
            f"the {kernel.name} kernel's operator is off by {worst:.2g} from its definition, "
            "so nothing can be certified; run check_kernel on it"
        )
