"""Which engine takes the dot products."""

import contextlib

import numpy as np
from scipy import sparse

from ..arrays import Items, dense, sample, shifted, used_columns
from ..compute.processor import has_avx2, has_vnni
from .dot import DotGram
from .gemm import GemmGram
from .integer_gemm import ExactIntegerGram, NotIntegers
from .integers import FEWEST_VALUES, likely_step
from .panel import PanelGram
from .profile import Profile


def non_zeros(A: Items, B: Items, profile: Profile) -> tuple[Items, Items, Profile, float]:
    """Drop the columns that sparse rows never use, and count the non-zeros of a centred row."""
    if sparse.issparse(A) and sparse.issparse(B) and B.shape[1] > A.nnz + B.nnz:
        same = A is B
        A, B, centre = used_columns(A, B, sparse.csr_array(profile.centre[None]))
        A, profile = B if same else A, profile._replace(centre=centre.toarray()[0])
    rows = sample(B)
    if sparse.issparse(rows):
        filled = shifted(rows, profile.centre).nnz
    else:
        filled = np.count_nonzero(rows != profile.centre)
    return A, B, profile, filled / max(rows.shape[0], 1)


def dot_gram(A: Items, B: Items, profile: Profile) -> DotGram:
    """Bind with the engine that is cheaper, going by the non-zeros a row has once centred."""
    A, B, profile, terms = non_zeros(A, B, profile)
    if terms <= 64:
        return PanelGram(A, B, profile, terms)
    # A panel that outgrows the first-level cache runs at about a third of GEMM's rate. Integers
    # run at up to twice that rate, or in bytes at four times, and are exact.
    many = A.shape[0] * B.shape[0] * B.shape[1] >= 64 * FEWEST_VALUES
    full_enough = (6 if has_vnni() else 3) * terms > B.shape[1]
    if (
        many
        and full_enough
        and has_avx2()
        and (step := likely_step(dense(sample(B)) - profile.centre))
    ):
        with contextlib.suppress(NotIntegers):
            return ExactIntegerGram(A, B, profile, step)
    return GemmGram(A, B, profile) if 3 * terms > B.shape[1] else PanelGram(A, B, profile, terms)
