"""What solvers that hold the whole kernel matrix check first."""

import numpy as np

from marginlab.kernels import Gram, Kernel
from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.resources import free_bytes
from marginlab.kernels.compute.work import computing_kernel

from ..errors import Declined
from .cholesky import factorise

NOT_MERCER = (
    "the kernel matrix is indefinite (it is not positive semi-definite, so this is not a Mercer "
    "kernel) and the problem is not convex; use smo, which ends at a KKT point, or another kernel"
)
USABLE = 0.9  # of the free memory


def usable_bytes() -> float:
    return USABLE * free_bytes()


def require_memory(
    doubles: float, what: str, remedy: str = "use smo or ridge-cg, whose memory is bounded"
) -> None:
    """Decline, before anything is allocated, work that needs more memory than is free."""
    if doubles >= 2**23 and 8 * doubles > (usable := usable_bytes()):
        needed, free = 8 * doubles / 1e9, usable / USABLE / 1e9
        raise Declined(
            f"{what} would need {needed:,.1f} GB of memory, and {free:,.1f} GB is free; {remedy}"
        )


def kernel_matrix(kernel: Kernel, gram: Gram, rows: Array, indefinite: bool = False) -> Array:
    """Return K[rows, rows], or decline if it has a negative eigenvalue beyond rounding."""
    with computing_kernel():
        K = gram.block(rows, rows)
    if not (kernel.mercer or indefinite):
        shifted = np.array(K.T, float, order="F")  # a user's matrix may have passed through float32
        np.fill_diagonal(shifted, K.diagonal() + 1e-6 * len(K) ** 0.5 * np.abs(K).max() + 1e-300)
        if not factorise(shifted):
            raise Declined(NOT_MERCER)
    return K
