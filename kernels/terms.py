"""The sums of a machine with many functions, such as one for each pair of classes.

A support vector has a coefficient for each of its class's pairs, and most are 0. So the others are
listed by function, and each sum is taken in registers, for several items side by side.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Array, read_only
from .compute.jit import inline, jit
from .compute.lanes import NARROW, WIDE, Lanes, aligned, load, load_like, load_wide, store

FEW, MANY = NARROW // 8, WIDE // 8  # items that are taken side by side


class Terms(NamedTuple):
    """Run r adds to `functions[r]` the terms from `starts[r]` up to `starts[r + 1]`."""

    functions: Array
    starts: Array
    support: Array  # each term's support vector
    weights: Array

    @staticmethod
    def of(coef: Array, group: Array, outputs: Array) -> "Terms":
        """List the terms of some support vectors. The arrays are as in a `Machine`."""
        edges = np.flatnonzero(np.diff(group, prepend=-1, append=-1))
        functions = outputs[group[edges[:-1]]].astype(np.intp).ravel()
        room = np.empty(np.count_nonzero(coef) + 1, np.uint32)
        terms = Terms(functions, np.zeros(len(functions) + 1, np.intp), room, np.empty(len(room)))
        _list(read_only(np.ascontiguousarray(coef)), edges, terms)
        return terms

    def add(self, K: Array, values: Array) -> None:
        """Add the sums to what `start_values` gave. K is items × support vectors."""
        _add(self, np.ascontiguousarray(K), aligned(K.shape[1] * MANY, float), values)


def start_values(bias: Array, items: int) -> Array:
    """Return the biases as functions × items, padded to whole vectors."""
    width = FEW if items <= FEW else items + -items % MANY
    values = aligned(len(bias) * width, float).reshape(-1, width)
    values[:] = bias[:, None]
    return values


@jit
def _list(coef: Array, edges: Array, terms: Terms) -> None:
    count = 0
    for g in range(len(edges) - 1):
        for c in range(coef.shape[1]):
            for m in range(edges[g], edges[g + 1]):
                terms.support[count], terms.weights[count] = m, coef[m, c]
                count += coef[m, c] != 0  # the next term overwrites a zero: no branch
            terms.starts[g * coef.shape[1] + c + 1] = count


@inline
def _add_runs(terms: Terms, lines: Array, values: Array, first: int, like: Lanes) -> None:
    functions, starts, support, weights = terms
    for r in range(len(functions)):
        at = functions[r] * values.shape[1] + first
        sums = load_like(values, at, like)
        for k in range(np.uintp(starts[r]), np.uintp(starts[r + 1])):
            sums = sums + weights[k] * load_like(lines, support[k] * MANY, like)
        store(values, at, sums)


@jit
def _add(terms: Terms, K: Array, lines: Array, values: Array) -> None:
    for first in range(0, len(K), MANY):
        for lane in range(min(MANY, values.shape[1])):
            row = K[min(first + lane, len(K) - 1)]
            for m in range(len(row)):
                lines[np.uintp(m * MANY + lane)] = row[m]
        if values.shape[1] == FEW:
            _add_runs(terms, lines, values, first, load(values, 0))
        else:
            _add_runs(terms, lines, values, first, load_wide(values, 0))
