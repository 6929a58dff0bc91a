"""The engine for sparse or narrow rows, which fuses the dot products, the kernel and the sum."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array, Items, read_only, shifted, squared_norms
from ..compute.jit import inline, jit
from ..compute.lanes import (
    WIDE,
    aligned_zeros,
    as_floats,
    full_like,
    load_like,
    load_wide,
    prefetch,
    store,
    total,
)
from ..compute.threads import thread_count
from .dot import DotGram, Profile, kernel_values
from .integers import FEWEST_VALUES, sparse_integers
from .operator import spans

NO_VALUES = np.empty(0)


class Panel(NamedTuple):
    """All that `sweep` needs: the two sides, the kernel, and one thread's room to work in."""

    left: Any
    right: Any
    degree: int
    constant: float
    unit: float  # what a dot product of the sides' values is multiplied by
    lines: Array
    line_of: Array
    others: Array
    factors: Array


class PanelGram(DotGram):
    """Sparse or narrow rows, as (starts, indices, values, ½‖a‖²).

    A few dozen columns of K are laid side by side in a panel, one line a feature. Each non-zero of
    a row then multiplies one line, so a kernel value costs the row's non-zeros, not its width, and
    never leaves the registers. Small integers take 16 bits each, and indicators 8.
    """

    def __init__(self, A: Items, B: Items, profile: Profile, terms: float) -> None:
        super().__init__(A, B, profile, terms)
        self.integers: tuple[Array, Array] | None = None  # each side's values, in steps
        self.unit = 1.0
        if terms > 4 and A.shape[0] * B.shape[0] >= FEWEST_VALUES:
            sides = [self.right] if A is B else [self.left, self.right]
            if found := sparse_integers(sides):
                step, values = found
                self.integers, self.unit = (values[0], values[-1]), step**2
                self.cost -= terms * (1 - values[0].itemsize / 4)

    def tile(self, rows: Array, columns: Array) -> Array:
        out = np.empty((len(rows), -(-len(columns) // self._lanes) * self._lanes), self.dtype)
        sweep(self.panel(columns), rows, columns, NO_VALUES, NO_VALUES, out, -1)
        return out[:, : len(columns)]

    def panel(self, columns: Array) -> Panel:
        """With room for any of these columns."""
        centre, _, degree, constant = self.profile
        lines, lanes, starts = len(centre), self._lanes, self.right[0]
        if lines > 256:  # it needs lines only for the features that its columns have
            lines = min(
                lines, lanes * int((starts[1:][columns] - starts[:-1][columns]).max(initial=0))
            )
        sides = [self.left, self.right]
        if self.integers:
            sides = [(*side[:2], values, side[3]) for side, values in zip(sides, self.integers)]
        room = aligned_zeros((lines + 1) * lanes, sides[0][2].dtype)
        others, factors = np.empty((2, lanes), self.dtype)
        work = room, np.zeros(len(centre), np.uint32), others, factors
        return Panel(sides[0], sides[1], degree, constant, self.unit, *work)

    def _fill(self, out: Array, rows: Array, columns: Array) -> None:
        if len(columns) % self._lanes:
            super()._fill(out, rows, columns)
        else:
            sweep(self.panel(columns), rows, columns, NO_VALUES, NO_VALUES, out, -1)

    def _fill_mirrored(
        self, K: Array, rows: Array, strip: slice, check: Callable[[], None]
    ) -> None:
        check()
        sweep(self.panel(rows[strip]), rows, rows[strip], NO_VALUES, NO_VALUES, K, strip.start)

    def _add_product(self, out: Array, rows: Array, columns: Array, weights: Array) -> None:
        if weights.ndim > 1:
            super()._add_product(out, rows, columns, weights)
        elif len(columns):
            no_tile = np.empty((0, 0), self.dtype)
            sweep(self.panel(columns), rows, columns, np.array(weights, float), out, no_tile, -1)

    def _tasks(self, rows: int, columns: int) -> list[slice]:
        """Any sharing of the rows gives the same bits here, so it may follow the thread count."""
        work = max(columns, 1) * self.cost  # a row's
        if rows * work < 4e6:  # over before another thread would wake
            return spans(rows, max(rows, 1))
        return spans(rows, int(max(min(rows / (2 * thread_count()) + 1, 4096, 1e9 / work), 128)))

    def _side(self, X: Items) -> Any:
        centre, scale, _, _ = self.profile
        if not sparse.issparse(X):
            X = read_only(X)
            size = np.count_nonzero(centre != X) + 1
            starts, half_norms = np.zeros(len(X) + 1, np.uint64), np.zeros(len(X))
            side = starts, np.empty(size, np.uint32), np.zeros(size), half_norms
            _compress(X, centre, scale, side)
            return side
        X = shifted(X, centre) * scale
        return X.indptr.astype(np.uint64), X.indices.astype(np.uint32), X.data, squared_norms(X) / 2

    def _to_float32(self, side: Any) -> Any:
        return *side[:2], side[2].astype(np.float32), side[3].astype(np.float32)


@inline
def _fill_panel(side: Any, columns: Array, line_of: Array, panel: Array, lanes: int) -> int:
    """Give each feature that `columns` use a line of the panel; line 0 stays zero for the rest."""
    starts, indices, values, _ = side
    end = lanes
    for lane, j in enumerate(columns):
        for k in range(starts[j], starts[j + 1]):
            if line_of[indices[k]] == 0:
                line_of[indices[k]] = end
                end += lanes
            panel[line_of[indices[k]] + lane] = values[k]
    return end


@inline
def _clear_panel(side: Any, columns: Array, line_of: Array, panel: Array, end: int) -> None:
    starts, indices, _, _ = side
    for j in columns:
        for k in range(starts[j], starts[j + 1]):
            line_of[indices[k]] = 0
    for k in range(end):
        panel[k] = 0


@inline
def _mirror(values: Array, count: int, K: Array, row: int, column: int) -> None:
    """The writes are scattered, so the cache lines of later ones are fetched meanwhile."""
    for k in range(5):
        prefetch(K, (row + 8) * len(K) + column + 8 * k)
        prefetch(K, (column + row % 8 * 4 + k) * len(K) + row + 16)
    for lane in range(count):
        K[np.uintp(row), np.uintp(column + lane)] = values[lane]
    for lane in range(count):
        K[np.uintp(column + lane), np.uintp(row)] = values[lane]


@jit
def sweep(
    work: Panel, rows: Array, columns: Array, weights: Array, sums: Array, tile: Array, corner: int
) -> None:
    """Add K[rows, columns] @ weights to `sums`; with no weights, write the block into `tile`.

    With a `corner` other than −1, the columns are the rows from that one on, and `tile` is all of
    K[rows, rows]. Otherwise its width is at least the columns' number, padded to whole vectors.
    """
    left, right, degree, constant, unit, panel, line_of, others, factors = work
    starts, indices, values, half_norms = left
    lanes, stride = WIDE // others.itemsize, tile.shape[1]
    for first in range(0, len(columns), lanes):
        group = columns[first : first + lanes]
        end = _fill_panel(right, group, line_of, panel, lanes)
        for lane in range(lanes):
            others[lane] = right[3][group[lane]] if lane < len(group) else 0
            factors[lane] = weights[first + lane] if first + lane < len(weights) else 0
        for r in range(0 if corner < 0 else corner + first, len(rows)):
            i = np.uintp(rows[np.uintp(r)])
            own, across = half_norms[i], load_wide(others, 0)
            dots = full_like(load_like(panel, 0, across), 0)
            for k in range(starts[i], starts[i + np.uintp(1)]):
                line = load_like(panel, line_of[indices[k]], across)
                dots = dots + (line if values.itemsize == 1 else values[k] * line)
            K = kernel_values(as_floats(dots, own) * unit, own, across, degree, constant)
            if len(weights):
                sums[np.uintp(r)] += total(K * load_wide(factors, 0))
            elif corner < 0:
                store(tile, r * stride + first, K)
                for lane in range(0, lanes, 64 // others.itemsize):  # too far apart to be foreseen
                    prefetch(tile, (r + 8) * stride + first + lane)
            else:
                store(factors, 0, K)
                _mirror(factors, len(group), tile, r, corner + first)
        _clear_panel(right, group, line_of, panel, end)


@jit
def _compress(X: Array, centre: Array, scale: float, side: Any) -> None:
    starts, indices, values, half_norms = side
    count = 0
    for i in range(len(X)):
        half = 0.0
        for k in range(len(centre)):
            value = scale * (X[i, k] - centre[k])
            indices[count], values[count] = k, value
            count += X[i, k] != centre[k]  # a zero is overwritten by the next value: no branch
            half += 0.5 * value * value
        starts[i + 1], half_norms[i] = count, half
