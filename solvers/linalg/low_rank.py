"""A low-rank factor of a kernel matrix, from few of its columns."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, solve_triangular

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.work import computing_kernel, factorising

PIVOTS = 96  # drawn at once, so that the updates are matrix products


def pivoted_cholesky(
    gram: Gram, rows: Array, rank: int, seed: int, enough: Callable[[Array], bool]
) -> tuple[Array, Array]:
    """Return F with K[rows, rows] ≈ FᵀF, and its pivots among `rows`. F[:, pivots] is upper.

    Pivots are drawn in proportion to how much of their k(x, x) is unexplained (Chen, Epperly, Tropp
    and Webber, 2022), and those for a smaller `rank` are the first of those for a larger. It stops
    early once only rounding is left, or if what is unexplained is `enough`.
    """
    rng, done = np.random.default_rng(seed), 0
    F, pivots = np.empty((rank, len(rows))), np.empty(rank, np.intp)
    unexplained = np.maximum(gram.diagonal()[rows], 0.0)
    noise = 1e-12 * unexplained.max()
    while done < rank and unexplained.max() > noise and not enough(unexplained):
        drawn = np.unique(rng.choice(len(rows), PIVOTS, p=unexplained / unexplained.sum()))
        with computing_kernel():
            columns = gram.block(rows[drawn], rows)
        with factorising(2 * done * columns.size):
            rest = columns - F[:done, drawn].T @ F[:done]
        L, order, found, _ = lapack.dpstrf(rest[:, drawn], tol=noise, lower=True)
        if not (found := min(found, rank - done)):
            break
        kept = order[:found] - 1
        inverse = solve_triangular(L[:found, :found], np.eye(found), lower=True)
        with factorising(2 * found**2 * len(rows)):
            new = np.matmul(inverse, rest[kept], out=F[done : done + found])
        unexplained = np.maximum(unexplained - np.einsum("ij,ij->j", new, new), 0.0)
        pivots[done : done + found], done = drawn[kept], done + found
    return F[:done], pivots[:done]
