"""A trained kernel machine: support vectors, coefficients and biases, and nothing else."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array, Items


@dataclass(frozen=True, eq=False)
class Machine:
    """Several functions f over one set of support vectors, whose kernel values they share.

    The support vectors come in groups of `sizes` (the classes, for one-against-one). Column c of
    `coef` (support vectors × width) feeds function `outputs[group, c]`.
    """

    kernel: Kernel
    support: Items
    coef: Array
    bias: Array
    sizes: Array
    outputs: Array
    balanced: bool

    @classmethod
    def plain(
        cls, kernel: Kernel, support: Items, coef: Array, bias: Array, balanced: bool
    ) -> Self:
        """One group, in which column c is function c."""
        sizes, outputs = np.array([len(coef)]), np.arange(len(bias))[None]
        return cls(kernel, support, coef, bias, sizes, outputs, balanced)

    def groups(self) -> list[tuple[Array, Array]]:
        """The rows of each group, and the functions that they feed."""
        rows = np.split(np.arange(len(self.coef)), np.cumsum(self.sizes)[:-1])
        return list(zip(rows, self.outputs))

    def weight_vectors(self) -> Array:
        """Each f's w, for a linear kernel: functions × features."""
        kernel = self.kernel.centred(self.support) if self.balanced else self.kernel
        features = kernel.feature_map(self.support)
        w = np.zeros((len(self.bias), features.shape[1]))
        for rows, outputs in self.groups():
            w[outputs] += (features[rows].T @ self.coef[rows]).T
        return w

    def values(self, Z: Any) -> Array:
        """Every f on every item: items × functions."""
        kernel = self.kernel.centred(self.support) if self.balanced else self.kernel
        gram = kernel.bind(Z, self.support)
        values = np.tile(self.bias, (gram.shape[0], 1))
        for rows, outputs in self.groups():
            coef = self.coef[rows] if len(outputs) > 1 else self.coef[rows, 0]
            part = gram.product(coef, None, rows)
            if kernel is not self.kernel:
                part += kernel.offset(self.support[rows], coef)
            values[:, outputs] += part.reshape(len(values), len(outputs))
        return values
