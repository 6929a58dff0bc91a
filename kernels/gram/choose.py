"""Which engine takes the dot products."""

import contextlib

import numpy as np
from scipy import sparse

from ..arrays import Items, dense, sample, shifted, used_columns
from ..compute.lanes import has_avx2
from .dot import DotGram
from .gemm import GemmGram
from .integer_gemm import IntegerGemmGram, NotIntegers
from .integers import FEWEST_VALUES, likely_step
from .panel import PanelGram
from .profile import Profile


def dot_gram(A: Items, B: Items, profile: Profile) -> DotGram:
    """Bind with the engine that is cheaper, going by the non-zeros a row has once centred."""
    if sparse.issparse(A) and sparse.issparse(B) and B.shape[1] > A.nnz + B.nnz:
        same = A is B
        A, B, centre = used_columns(A, B, sparse.csr_array(profile.centre[None]))
        A, profile = B if same else A, profile._replace(centre=centre.toarray()[0])
    rows = sample(B)
    if sparse.issparse(rows):
        filled = shifted(rows, profile.centre).nnz
    else:
        filled = np.count_nonzero(rows != profile.centre)
    terms = filled / max(rows.shape[0], 1)
    # A panel that outgrows the first-level cache runs at about a third of GEMM's rate.
    if terms <= 64 or 3 * terms <= B.shape[1]:
        return PanelGram(A, B, profile, terms)
    many = A.shape[0] * B.shape[0] * B.shape[1] >= 64 * FEWEST_VALUES
    if many and has_avx2() and (step := likely_step(dense(rows) - profile.centre)):
        with contextlib.suppress(NotIntegers):
            return IntegerGemmGram(A, B, profile, step)  # 1.5 to 2× float32's rate, and exact
    return GemmGram(A, B, profile, B.shape[1])
