"""Arithmetic on contiguous float64 vectors, for compiled code."""

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.jit import inline
from marginlab.kernels.compute.lanes import NARROW, full_like, load, total


@inline
def dot(a: Array, b: Array) -> float:
    lanes, found = NARROW // 8, 0.0
    whole = len(b) - len(b) % lanes
    if whole:
        sums = full_like(load(b, 0), 0.0)
        for k in range(0, whole, lanes):
            sums = sums + load(a, k) * load(b, k)
        found = total(sums)
    for k in range(whole, len(b)):
        found += a[k] * b[k]
    return found


@inline
def add_multiple(out: Array, factor: float, row: Array) -> None:
    for k in range(len(out)):
        out[k] += factor * row[k]
