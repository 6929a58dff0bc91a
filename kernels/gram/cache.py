"""A bounded cache of kernel columns, for kernels whose values are expensive."""

import numpy as np

from ..arrays import Array, read_only
from ..compute.jit import inline, jit
from ..compute.threads import parallel_map, thread_count
from ..compute.work import count
from .operator import Gram, checked, checked_tile, spans


class CachedGram(Gram):
    """Keeps the columns of a symmetric operator that products have used, least recent first out."""

    def __init__(self, gram: Gram, megabytes: float) -> None:
        super().__init__(gram.shape)
        self.gram, self.tally = gram, gram.tally
        self.dtype, self.rounding, self.cost = gram.dtype, gram.rounding, gram.cost
        self.noise = gram.noise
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
        fresh = self.gram.block(new := rows[missing], new)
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
        return out + line_sums(self.lines, lines[held], weights[held], wanted)

    def claim_first(self, count: int) -> Array:
        """Return lines for as many of the first columns as an empty cache holds, to be filled."""
        first = np.arange(min(count, len(self.lines)))
        self.owner[first] = self.line_of[first] = first
        self.last_used[first] = self.clock = 1
        return self.lines[: len(first)]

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
        self.owner[spare], self.last_used[spare], self.line_of[missing] = missing, self.clock, spare
        every = np.arange(self.shape[0])
        self.tally[0] += len(missing) * len(every)

        def fill(task: tuple[slice, slice]) -> None:
            some, side = task
            self.lines[spare[some], side] = checked_tile(self.gram, missing[some], every[side])

        sides = spans(len(every), min(1280, max(256, len(every) // 2)))
        parallel_map(fill, [(some, side) for some in spans(len(missing), 512) for side in sides])


def line_sums(K: Array, lines: Array, weights: Array, wanted: Array) -> Array:
    """Return weights @ K[lines, wanted]."""
    some = wanted if 10 * len(wanted) < K.shape[1] else None  # else every cache line would be read
    sums = np.zeros(K.shape[1] if some is None else len(some))
    count(2 * len(sums) * len(lines))

    def add(part: slice) -> None:
        columns = None if some is None else some[part]
        sum_lines(read_only(K), lines, weights, part.start, columns, sums[part])

    parallel_map(add, spans(len(sums), max(2048, len(sums) // thread_count() + 1)))
    return sums[wanted] if some is None else sums


@inline
def add_lines(
    K: Array, lines: Array, weights: Array, first: int, columns: Array | None, out: Array
) -> None:
    """Add weights @ K[lines, columns] to `out`. Without `columns`, those from `first` on."""
    last = len(lines) - 1
    for k in range(0, len(lines), 4):  # four lines at a time, to wait for memory only once
        i, j, m, n = k, min(k + 1, last), min(k + 2, last), min(k + 3, last)
        a, b, c, d = weights[i], weights[j] * (j > i), weights[m] * (m > j), weights[n] * (n > m)
        i, j, m, n = lines[i], lines[j], lines[m], lines[n]
        for u in range(len(out)):
            at = np.uintp(first + u if columns is None else columns[u])
            out[u] += (a * K[i, at] + b * K[j, at]) + (c * K[m, at] + d * K[n, at])


@jit
def sum_lines(
    K: Array, lines: Array, weights: Array, first: int, columns: Array | None, out: Array
) -> None:
    add_lines(K, lines, weights, first, columns, out)


@jit
def _copy_lines(lines: Array, line_of: Array, rows: Array, held: Array, out: Array) -> None:
    for a in held:
        line, target = lines[line_of[rows[a]]], out[a]
        for b in range(len(rows)):
            target[b] = line[np.uintp(rows[b])]


@jit
def _complete(missing: Array, held: Array, fresh: Array, out: Array) -> None:
    """Fill the rest of a symmetric block, from the cache by symmetry, or else from `fresh`."""
    for first in range(0, len(held), 8):  # in strips that stay in cache
        for a in missing:
            for k in range(first, min(first + 8, len(held))):
                out[a, held[k]] = out[held[k], a]
    for m, a in enumerate(missing):
        for n, b in enumerate(missing):
            out[a, b] = fresh[m, n]
