"""Is it a kernel? Mercer's condition, and the conformance check that every kernel passes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from .arrays import Array, dense
from .base import Kernel

MAX_MERCER_ITEMS = 10_000  # the check holds the whole matrix and takes cubic time


@dataclass(frozen=True, eq=False)
class MercerCheck:
    """True if the Gram matrix is positive semi-definite. If not, `witness` is c with cᵀKc < 0."""

    least_eigenvalue: float
    witness: Array | None

    def __bool__(self) -> bool:
        return self.witness is None


def check_matrix(K: Array, tolerance: float = 1e-10) -> MercerCheck:
    """Test whether K has an eigenvalue below −tolerance · ‖K‖, which rounding cannot explain."""
    values, vectors = scipy.linalg.eigh((K + K.T) / 2, subset_by_index=(0, 0))
    negative = values[0] < -tolerance * np.abs(K).sum(axis=1).max()
    return MercerCheck(float(values[0]), vectors[:, 0] if negative else None)


def check_mercer(kernel: Kernel, items: Any) -> MercerCheck:
    """Test Mercer's condition on these items. Passing is evidence; failing is proof."""
    gram = (kernel if kernel.fitted else kernel.fit(items)).bind(items)
    if not 0 < gram.shape[0] <= MAX_MERCER_ITEMS:
        raise ValueError(
            f"check_mercer takes 1 to {MAX_MERCER_ITEMS:,} items, not {gram.shape[0]:,}"
        )
    K = gram.block()
    if not np.allclose(K, K.T, atol=1e-8 * np.abs(K).max()):
        raise ValueError("k(x, z) differs from k(z, x): a kernel must be symmetric")
    return check_matrix(K)


def check_kernel(kernel: Kernel, items: Any) -> None:
    """Raise AssertionError unless `kernel` behaves, on a few dozen `items`, as solvers assume."""
    kernel = kernel.fit(items)
    items = kernel.items(items)
    gram, rng = kernel.bind(items), np.random.default_rng(0)
    K, size = gram.block(), items.shape[0]
    if K.shape != (size, size) or K.dtype != np.float64 or not np.isfinite(K).all():
        raise AssertionError(f"{kernel!r}: the Gram matrix is not finite, square and float64")

    def expect(found: Any, wanted: Any, rule: str, tolerance: float = 1e-9) -> None:
        if not np.allclose(found, wanted, rtol=0, atol=tolerance * size * np.abs(K).max()):
            raise AssertionError(f"{kernel!r}: {rule}")

    rows, columns, v = rng.integers(size, size=size), rng.permutation(size)[::2], rng.random(size)
    part = K[np.ix_(rows, columns)]
    expect(K, K.T, "k(x, z) differs from k(z, x)")
    expect(gram.diagonal(), K.diagonal(), "the diagonal differs from the matrix's")
    expect(gram.block(rows, columns), part, "a block differs from the matrix")
    expect(gram.product(v), K @ v, "a product differs from the matrix's")
    expect(kernel.gram(items[rows], items[columns]), part, "a value depends on the other items")
    single = gram.single()
    expect(single.block(), K, "float32 is further off than `rounding`", max(single.rounding, 1e-9))
    if (dimension := kernel.dimension(items)) is not None and dimension * size < 10**7:
        features = dense(kernel.feature_map(items))
        expect(features @ features.T, K, "the feature map gives other values")
    if kernel.mercer is not False and not (check := check_matrix(K)):
        raise AssertionError(
            f"{kernel!r}: not Mercer, with eigenvalue {check.least_eigenvalue:.3g}"
        )
