"""A few rows against many, as when a service predicts one row at a time.

Packing the many for an engine would take longer than computing every value from its two rows.
"""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from ..arrays import Array, Items, PackedRows, dense, read_only
from ..compute.jit import inline, jit
from .operator import Gram, TileGram
from .profile import Profile

FEW_ROWS = 4


def is_few(A: Items, B: Items) -> bool:
    return A is not B and A.shape[0] <= FEW_ROWS


def few_dots(A: Items, B: Items) -> Array:
    """Return A Bᵀ without BLAS, whose threads would take longer to wake."""
    if sparse.issparse(B):
        return (B @ dense(A).T).T if B.shape[1] <= B.nnz else dense(B @ A.T).T
    return np.einsum("ik,jk->ij", dense(A), B)


def direct_gram(A: Items, B: Items, profile: Profile, power: int = 2) -> Gram:
    """Return the operator with all its values computed. The profile's centre is not used."""
    if not profile.radial:
        arguments = profile.scale**2 * few_dots(A, B)
    elif sparse.issparse(B):
        _all_distances(
            as_stored(A, True), as_stored(B, True), power, out := np.empty((A.shape[0], B.shape[0]))
        )
        arguments = -(profile.scale**power) / 2 * out
    else:
        metric = "sqeuclidean" if power == 2 else "cityblock"
        arguments = -(profile.scale**power) / 2 * cdist(dense(A), B, metric)
    if not np.isfinite(K := profile.values(arguments.ravel()).reshape(arguments.shape)).all():
        raise ValueError("the kernel's values are NaN or infinity on these rows; scale X")
    return TileGram(
        (A.shape[0], B.shape[0]), lambda rows, columns: K.take(rows, 0).take(columns, 1)
    )


def as_stored(X: Items, is_sparse: bool) -> PackedRows:
    """Return (starts, indices, values), with no indices if the rows are dense."""
    if not is_sparse:
        return np.arange(len(X) + 1) * X.shape[1], np.empty(0, np.intp), read_only(dense(X).ravel())
    X = X if sparse.issparse(X) else sparse.csr_array(X)
    X = X if X.has_sorted_indices else X.sorted_indices()  # a product of matrices may not have
    return X.indptr.astype(np.intp), X.indices.astype(np.intp), read_only(X.data)


@inline
def distance(left: PackedRows, i: int, right: PackedRows, j: int, power: int) -> float:
    """Return Σ|a − b|^power between two stored rows."""
    (starts, indices, values), (other_starts, other_indices, others) = left, right
    a, a_end, b, b_end = starts[i], starts[i + 1], other_starts[j], other_starts[j + 1]
    found, aligned = 0.0, not len(indices) and not len(other_indices)
    while a < a_end and b < b_end:
        i, j = (0, 0) if aligned else (indices[np.uintp(a)], other_indices[np.uintp(b)])
        difference = values[np.uintp(a)] * (i <= j) - others[np.uintp(b)] * (j <= i)
        found += abs(difference) if power == 1 else difference * difference
        a, b = a + (i <= j), b + (j <= i)
    for rest in (values[a:a_end], others[b:b_end]):
        for value in rest:
            found += abs(value) if power == 1 else value * value
    return found


@jit
def _all_distances(left: PackedRows, right: PackedRows, power: int, out: Array) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = distance(left, i, right, j, power)
