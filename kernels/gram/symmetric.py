"""A whole kernel matrix, from the values on and below its diagonal."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..compute.threads import parallel_map, serial_blas
from .operator import Gram, indices

STRIP = 128  # columns
THREADED_WORK = 2e7  # multiply-adds, below which another thread would wake too late


def symmetric_block(gram: Gram, rows: Array, check: Callable[[], None] = lambda: None) -> Array:
    """Return K[rows, rows]. `check` is called between pieces, and may raise to stop it."""
    rows, size = indices(rows, gram.shape[0]), len(rows)
    K = np.empty((size, size), gram.dtype)
    gram.tally[0] += size * (size + 1) // 2

    def fill(first: int, width: int = STRIP) -> None:
        gram.fill_mirrored(K, rows, slice(first, first + width), check)

    if size * size * gram.cost < THREADED_WORK:
        fill(0, size)
    else:
        with serial_blas:
            parallel_map(fill, range(0, size, STRIP))
    return K
