"""A trained kernel machine: support vectors, coefficients and biases, and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from . import Gram, Kernel
from .arrays import Array, Items, centre_of, is_vectors, shifted
from .compute.threads import parallel_map, serial_blas
from .gram.direct import FEW_ROWS
from .gram.linear import LinearGram
from .gram.operator import TILE, checked_tile, spans
from .terms import FEW, MANY, Terms, start_values

BOUND_VALUES = 2**22  # of new items, and of their results, that are in hand at a time
BLOCK_VALUES = 2**18  # of f, for class pairs, that a thread holds at a time
# The worst case that a faster operator may have. Its usual error is a thousand times smaller.
VALUE_ERROR, OUTPUT_ERROR = 1e-9, 1e-5
MAX_WEIGHTS = 2**25  # in all the pairs' w, above which a linear kernel is treated as any other


@dataclass(frozen=True, eq=False)
class Machine:
    """Several functions f over one set of support vectors, whose kernel values they share.

    The support vectors come in groups of `sizes` (the classes, for one-against-one). Column c of
    `coef` (support vectors × width) feeds function `outputs[group, c]`.

    If there are `weights` (functions × features), it is they that predict: f = w·φ(x) + bias.
    """

    kernel: Kernel
    support: Items
    coef: Array
    bias: Array
    sizes: Array
    outputs: Array
    balanced: bool
    weights: Array | None = None

    @classmethod
    def plain(
        cls, kernel: Kernel, support: Items, coef: Array, bias: Array, balanced: bool
    ) -> Self:
        """Return a machine with one group, in which column c is function c."""
        sizes, outputs = np.array([len(coef)]), np.arange(len(bias))[None]
        return cls(kernel, support, coef, bias, sizes, outputs, balanced)

    def groups(self) -> list[tuple[Array, Array]]:
        """Return the rows of each group, and the functions that they feed."""
        rows = np.split(np.arange(len(self.coef)), np.cumsum(self.sizes)[:-1])
        return list(zip(rows, self.outputs))

    def with_primal_weights(self, given: dict[int, Array]) -> Self:
        """Return a machine that predicts through w, which is `given` or else Σβφ."""
        features = self.kernel.feature_map(self.support)
        weights = self._weights(shifted(features, self.balanced * centre_of(features)))
        weights[list(given)] = list(given.values())
        return replace(self, weights=weights)

    def weight_vectors(self) -> Array:
        """Return each f's w, for a linear kernel: functions × features."""
        if self.weights is not None:
            return self.weights
        return self._weights(self._working_kernel.feature_map(self.support))

    def values(self, Z: Any) -> Array:
        """Return every f on every item: items × functions."""
        return self.map(Z, lambda values: values)

    def map(self, Z: Any, function: Callable[[Array], Array]) -> Array:
        """Apply `function` to `values(Z)` a block of items at a time, without storing them all."""
        if self.weights is not None:
            return self._map_features(self.kernel.items(Z), self.weights, function)
        kernel, bias = self._working_kernel, self.bias
        if kernel is not self.kernel:
            bias = bias + offsets(kernel, self.support, self.coef, self.groups())
        Z = kernel.items(Z)
        if 0 < Z.shape[0] <= FEW_ROWS and is_vectors(Z):
            return function(self._few_values(kernel, Z, bias))
        none = function(np.empty((0, len(bias))))
        out = np.empty((Z.shape[0], *none.shape[1:]), none.dtype)
        parts = spans(len(out), self._items_to_bind(Z)) or [slice(0)]
        error = min(VALUE_ERROR, OUTPUT_ERROR / (np.abs(self.coef).sum(axis=0).max() or 1.0))
        for part in parts:
            items = Z if len(parts) == 1 else Z[np.arange(part.start, part.stop)]
            gram = kernel.bind(items, self.support).within(error)
            if len(self.sizes) > 1:
                self._map_pairs(gram, bias, function, out[part])
            else:
                sums = gram.product(self.coef if len(bias) > 1 else self.coef[:, 0])
                out[part] = function(sums.reshape(-1, len(bias)) + bias)
        return out

    @cached_property
    def _working_kernel(self) -> Kernel:
        return self.kernel.centred(self.support) if self.balanced else self.kernel

    def _few_values(self, kernel: Kernel, Z: Items, bias: Array) -> Array:
        """Do without threads, tiles and a second check of the support vectors."""
        if Z.shape[1:] != self.support.shape[1:]:
            kernel.bind(Z, self.support)  # which says what is wrong
        K = checked_tile(
            kernel.operator(Z, self.support), np.arange(Z.shape[0]), np.arange(len(self.coef))
        )
        if len(self.sizes) == 1:
            return np.einsum("im,mf->if", K, self.coef) + bias
        return self._pair_values(bias, len(K), lambda side: K[:, side])

    @cached_property
    def _terms(self) -> list[tuple[slice, Terms]]:
        group, sides = np.arange(len(self.sizes)).repeat(self.sizes), spans(len(self.coef), TILE)
        return [(side, Terms.of(self.coef[side], group[side], self.outputs)) for side in sides]

    def _pair_values(self, bias: Array, items: int, K: Callable[[slice], Array]) -> Array:
        """Return items × functions, given their kernel values with each run of support vectors."""
        values = start_values(bias, items)
        for side, terms in self._terms:
            terms.add(K(side), values)
        return values[:, :items].T

    def _map_features(self, Z: Items, weights: Array, function: Callable[[Array], Array]) -> Array:
        parts = spans(Z.shape[0], BOUND_VALUES // max(weights.shape) + 1) or [slice(0)]
        blocks = (self.kernel.feature_map(Z[part]) @ weights.T + self.bias for part in parts)
        return np.concatenate(list(map(function, blocks)))

    def _items_to_bind(self, Z: Items) -> int:
        """Return how many items to bind at once.

        Each binding prepares the support vectors again.
        """
        width = (
            Z.size // max(Z.shape[0], 1) + 1 if isinstance(Z, np.ndarray | sparse.csr_array) else 1
        )
        count = max(BOUND_VALUES // width, len(self.coef))
        return count if len(self.sizes) > 1 else min(count, BOUND_VALUES // len(self.bias) + 1)

    def _weights(self, features: Items) -> Array:
        w = np.zeros((len(self.bias), features.shape[1]))
        for rows, outputs in self.groups():
            w[outputs] += (features[rows].T @ self.coef[rows]).T
        return w

    def _map_pairs(
        self, gram: Gram, bias: Array, function: Callable[[Array], Array], out: Array
    ) -> None:
        w, every = None, np.arange(max(gram.shape))
        if isinstance(gram, LinearGram) and len(bias) * gram.B.shape[1] <= MAX_WEIGHTS:
            w = np.ascontiguousarray(self._weights(gram.B).T)

        def block(part: slice) -> None:
            if w is not None:
                out[part] = function(gram.A[part] @ w + bias)  # type: ignore[attr-defined]
                return
            rows = every[part]
            values = self._pair_values(
                bias, len(rows), lambda s: checked_tile(gram, rows, every[s])
            )
            out[part] = function(values)

        least = MANY if len(bias) * MANY <= BOUND_VALUES else FEW
        with serial_blas:
            height = min(max(BLOCK_VALUES // len(bias) // MANY * MANY, least), 256)
            parallel_map(block, spans(len(out), height))


def offsets(kernel: Kernel, X: Items, coef: Array, groups: list[tuple[Array, Array]]) -> Array:
    """Return how much each function's bias under a centred kernel exceeds its true one."""
    found = np.zeros(1 + max(outputs.max() for _, outputs in groups))
    for rows, outputs in groups:
        rows = rows[coef[rows].any(axis=1)]
        found[outputs] += kernel.offset(X[rows], coef[rows] if len(outputs) > 1 else coef[rows, 0])
    return found
