"""A bounded cache of kernel columns, for kernels whose values are expensive."""

from functools import partial

import numpy as np

from ..arrays import Array
from ..compute.jit import jit
from ..compute.threads import parallel_map
from .operator import Gram, checked, checked_tile, spans


class CachedGram(Gram):
    """Keeps the columns of a symmetric operator that products have used, least recent first out."""

    def __init__(self, gram: Gram, megabytes: float) -> None:
        super().__init__(gram.shape)
        self.gram, self._tally = gram, gram._tally
        self.dtype, self.rounding, self.cost = gram.dtype, gram.rounding, gram.cost
        size = gram.shape[0]
        capacity = min(size, int(megabytes * 2**20) // (size * np.dtype(gram.dtype).itemsize))
        self.lines = np.empty((capacity, size), gram.dtype)  # takes memory only as it is written
        self.line_of = np.full(size, -1)
        self.owner, self.last_used = np.full(capacity, -1), np.zeros(capacity, int)
        self.clock = 0

    def tile(self, rows: Array, columns: Array) -> Array:
        return self.gram.tile(rows, columns)

    def diagonal(self) -> Array:
        return self.gram.diagonal()

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        if rows is None or rows is not columns:
            return self.gram.block(rows, columns)
        out = np.empty((len(rows), len(rows)), self.dtype)
        absent = self.line_of[rows] < 0
        missing, held = np.flatnonzero(absent), np.flatnonzero(~absent)
        shares = [held[part] for part in spans(len(held), 128)]
        parallel_map(lambda share: _copy_lines(self.lines, self.line_of, rows, share, out), shares)
        fresh = self.gram.block(rows[missing], rows[missing])
        _complete(missing, held, checked(fresh, (len(missing),) * 2, "block", self.dtype), out)
        return out

    def product(
        self, weights: Array, rows: Array | None = None, columns: Array | None = None
    ) -> Array:
        every = np.arange(self.shape[0])
        wanted, columns = every if rows is None else rows, every if columns is None else columns
        self._admit(columns, evict=2 * len(wanted) > len(every))
        lines = self.line_of[columns]
        held = lines >= 0
        if held.all():
            out = np.zeros(len(wanted))
        else:
            rest = self.gram.product(weights[~held], wanted, columns[~held])
            out = checked(rest, wanted.shape, "product")
        lines, weights = lines[held], weights[held]

        def add(part: slice) -> None:
            _add_lines(self.lines, lines, weights, wanted[part], out[part])

        parallel_map(add, spans(len(wanted), max(1024, min(4096, len(wanted) // 4 + 1))))
        return out

    def _admit(self, columns: Array, evict: bool) -> None:
        """Compute missing columns whole. For a few rows that pays only while there is room."""
        self.clock += 1
        lines = self.line_of[columns]
        self.last_used[lines[lines >= 0]] = self.clock
        spare = np.flatnonzero(self.last_used < (self.clock if evict else 1))
        missing = np.unique(columns[lines < 0])[: len(spare)]
        spare = spare[np.argsort(self.last_used[spare], kind="stable")[: len(missing)]]
        evicted = self.owner[spare]
        self.line_of[evicted[evicted >= 0]] = -1
        self._fill_lines(spare, missing)
        self.owner[spare], self.last_used[spare], self.line_of[missing] = missing, self.clock, spare

    def _fill_lines(self, lines: Array, columns: Array) -> None:
        """K is symmetric, so the rows that have a line already are copied from theirs."""
        held, rest = np.flatnonzero(self.line_of >= 0), np.flatnonzero(self.line_of < 0)
        self._tally[0] += len(columns) * len(rest)

        def compute(some: slice, rows: Array) -> None:
            K = np.ascontiguousarray(checked_tile(self.gram, columns[some], rows))
            _put(self.lines, lines[some], rows, K)

        sides = spans(len(rest), min(1024, max(256, len(rest) // 2)))
        tasks = [
            partial(compute, some, rest[side])
            for some in spans(len(columns), 768)
            for side in sides
        ]
        if len(columns):
            mirror = partial(_mirror, self.lines, self.line_of, lines, columns)
            tasks += [partial(mirror, held[side]) for side in spans(len(held), 512)]
        parallel_map(lambda task: task(), tasks)


@jit
def _put(store: Array, lines: Array, rows: Array, K: Array) -> None:
    for k, line in enumerate(lines):
        for r in range(len(rows)):
            store[line, np.uintp(rows[r])] = K[k, r]


@jit
def _mirror(store: Array, line_of: Array, lines: Array, columns: Array, held: Array) -> None:
    for first in range(0, len(held), 16):  # in strips that stay in cache
        for k, column in enumerate(columns):
            for row in held[first : first + 16]:
                store[lines[k], np.uintp(row)] = store[line_of[row], np.uintp(column)]


@jit
def _add_lines(lines: Array, chosen: Array, weights: Array, rows: Array, out: Array) -> None:
    consecutive, last = True, len(chosen) - 1
    for r in range(len(rows)):
        consecutive &= rows[r] == rows[0] + r
    for k in range(0, len(chosen), 4):  # four lines at a time, to wait for memory only once
        i, j, m, n = k, min(k + 1, last), min(k + 2, last), min(k + 3, last)
        a, b, c, d = weights[i], weights[j] * (j > i), weights[m] * (m > j), weights[n] * (n > m)
        first = rows[0] if consecutive else 0
        A, B = lines[chosen[i]][first:], lines[chosen[j]][first:]
        C, D = lines[chosen[m]][first:], lines[chosen[n]][first:]
        if consecutive:  # the same sum, in the form that vectorises
            for r in range(len(rows)):
                out[r] += (a * A[r] + b * B[r]) + (c * C[r] + d * D[r])
        else:
            for r in range(len(rows)):
                at = np.uintp(rows[r])
                out[r] += (a * A[at] + b * B[at]) + (c * C[at] + d * D[at])


@jit
def _copy_lines(lines: Array, line_of: Array, rows: Array, held: Array, out: Array) -> None:
    for a in held:
        line, target = lines[line_of[rows[a]]], out[a]
        for b in range(len(rows)):
            target[b] = line[np.uintp(rows[b])]


@jit
def _complete(missing: Array, held: Array, fresh: Array, out: Array) -> None:
    """The rest of a symmetric block: mirrored where one index has a line, else from `fresh`."""
    for first in range(0, len(held), 8):  # in strips that stay in cache
        for a in missing:
            for k in range(first, min(first + 8, len(held))):
                out[a, held[k]] = out[held[k], a]
    for m, a in enumerate(missing):
        for n, b in enumerate(missing):
            out[a, b] = fresh[m, n]
