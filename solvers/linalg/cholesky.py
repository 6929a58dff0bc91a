"""Cholesky factors, of any size and of matrices that rounding has made singular."""

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from marginlab.kernels.arrays import EPSILON, Array
from marginlab.kernels.compute.work import count, factorising
from marginlab.kernels.gram.operator import spans

# OpenBLAS's threaded symmetric product, and so its Cholesky, can overrun a buffer and crash: from
# about 16,000 rows on two AVX-512 cores. Larger matrices than this go through general products.
SYMMETRIC_ROWS, STRIP = 8192, 1024


def factorise(A: Array, clean: bool = True) -> bool:
    """Overwrite a float64 A, in Fortran order, with its lower factor. Return False if it has none.

    Unless it is to be `clean`, the values above the diagonal stay as they were.
    """
    with factorising(len(A) ** 3 / 3):
        return _factorise(A, clean)


def _factorise(A: Array, clean: bool) -> bool:
    if len(A) <= SYMMETRIC_ROWS:
        return not lapack.dpotrf(A, lower=True, clean=clean, overwrite_a=True)[1]
    for strip in spans(len(A), STRIP):
        start, end = strip.start, strip.stop
        A[:start, strip] *= not clean
        above = np.triu(A[strip, strip], 1) * (not clean)
        A[start:, strip] -= (A[strip, :start] @ A[start:, :start].T).T
        L, failed = lapack.dpotrf(A[strip, strip], lower=True)
        if failed:
            return False
        A[strip, strip] = L + above
        A[end:, strip] = solve_triangular(L, A[end:, strip].T, lower=True, check_finite=False).T
    return True


def cholesky(K: Array, added: Array | float, out: Array | None = None) -> Array:
    """Return the lower factor of K + diag(added), with the least jitter that lets it exist."""
    factor = np.empty(K.shape, order="F") if out is None else out
    diagonal = K.diagonal() + added
    size = np.abs(diagonal) + 1e-30 * np.abs(diagonal).max() + 1e-150
    for jitter in 8 * EPSILON * 10.0 ** np.arange(20):
        factor[:] = K.T
        np.fill_diagonal(factor, diagonal + jitter * size)
        if factorise(factor):
            return factor
    raise ArithmeticError("the matrix is far from positive definite")


def solve_factored(L: Array, sides: Array) -> Array:
    """Return (LLᵀ)⁻¹ sides, by two triangular solves."""
    count(2 * len(L) * sides.size)
    return np.asarray(cho_solve((L, True), sides, check_finite=False))


def normal_matrix(B: Array) -> Array:
    """Return BᵀB. NumPy takes the symmetric product only if both factors are one array."""
    with factorising(B.size * B.shape[1]):
        return B.T @ (B if B.shape[1] <= SYMMETRIC_ROWS else B.copy())
