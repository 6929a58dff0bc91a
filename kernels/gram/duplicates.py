"""Finding equal rows, which categorical data has many of: a fifth of a9a, and a third of w8a."""

from typing import Any

import numpy as np

from ..arrays import Array, PackedRows
from ..compute.jit import inline, jit

PRIME = 2654435761  # near 2³² over the golden ratio, as in Knuth's multiplicative hashing


def first_copies(packed: PackedRows) -> Array:
    """Return, for each row of packed integers, the first row that is equal to it."""
    count = len(packed[-1])
    first, table = np.empty(count, np.intp), np.full(2 << count.bit_length(), -1)
    _look_up(*packed[:3], table, first)
    return first


@inline
def _equal(starts: Array, indices: Array, values: Array, i: int, j: int) -> bool:
    a, b, length = np.intp(starts[i]), np.intp(starts[j]), np.intp(starts[i + 1] - starts[i])
    same = length == np.intp(starts[j + 1]) - b
    for k in range(length if same else 0):
        same &= (indices[a + k] == indices[b + k]) & (values[a + k] == values[b + k])
    return bool(same)


@jit
def _look_up(starts: Array, indices: Array, values: Array, table: Array, first: Array) -> None:
    """Look each row up in a hash table with linear probing, whose length is a power of two."""
    for i in range(len(first)):
        code: Any = 0
        for k in range(starts[i], starts[i + 1]):
            code = (code * 65599 + np.intp(indices[k]) + (np.intp(values[k]) << 10)) & (2**31 - 1)
        slot = (code * PRIME >> 16) % len(table)
        while table[slot] >= 0 and not _equal(starts, indices, values, i, table[slot]):
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]
