"""The explicit features of a linear or polynomial kernel, in coordinates where all have one size.

K = ΦΦᵀ squares the ratio between the columns' sizes: beside a Unix time, a column of size 1 is
lost in K's rounding. Householder's QR of Φ itself is indifferent to the size of each column.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, solve_triangular

from marginlab.kernels import Linear, Polynomial
from marginlab.kernels.arrays import Array, dense
from marginlab.kernels.compute.work import factorising
from marginlab.kernels.shared import unshared

from ..linalg.guards import usable_bytes
from .base import Problem

MAX_FLOPS = 2e11  # of one factorisation
COPIES = 10  # of the features, that are in memory at once


def factorisation_flops(problem: Problem) -> float | None:
    """Return the cost of factorising this problem's features, or None if they cannot be had."""
    kernel = unshared(problem.kernel)
    if type(kernel) not in (Linear, Polynomial) or not (D := problem.kernel.dimension(problem.X)):
        return None
    M = len(problem.weights)
    flops = M * D * min(M, D)
    fits = flops <= MAX_FLOPS and (M * D < 2**20 or usable_bytes() > 8 * COPIES * M * D)
    return float(flops) if fits else None


def sorted_qr(A: Array) -> tuple[Array, Array, Array]:
    """Factorise A[:, columns] = QR, accurately in even a tiny row (Cox and Higham, 1998)."""
    order = np.argsort(-np.abs(A).max(axis=1))
    with factorising(2 * A.size * min(A.shape)):
        Q, R, columns = qr(A[order], mode="economic", pivoting=True, overwrite_a=True)
    return Q[order.argsort()], R, columns


@dataclass(frozen=True)
class ScaledFeatures:
    """w = `basis` · `to_w` · v, and w·(φ − `centre`) = v·`values` for each row.

    `unscaled` are the centred features in the orthonormal `basis`. That is None unless there are
    more features than rows, and then spans the rows' features, among which the best w lies.
    """

    values: Array
    unscaled: Array
    centre: Array
    to_w: Array
    basis: Array | None

    @classmethod
    def of(cls, problem: Problem, penalties: Array) -> "ScaledFeatures":
        """Choose coordinates v in which ‖w‖² + Σ penalty · f² is ‖v‖² · Σ penalty."""
        shares, basis = penalties / penalties.sum(), None
        features = dense(problem.kernel.feature_map(problem.X))
        centre = problem.balanced * (shares @ features)
        features = features - centre
        if problem.balanced:  # a constant feature is the bias's work, and not rounding noise
            features[:, np.ptp(features[shares > 0], axis=0) == 0] = 0.0
        if features.shape[1] > len(features):
            basis = sorted_qr(features.T)[0]
            features = features @ basis
        D = features.shape[1]
        stack = np.vstack([features * np.sqrt(shares)[:, None], np.eye(D) / penalties.sum() ** 0.5])
        with factorising(3 * stack.size * D):
            to_w = solve_triangular(qr(stack, mode="r", overwrite_a=True)[0][:D], np.eye(D))
            return cls(features @ to_w, features, centre, to_w, basis)

    def w(self, v: Array) -> Array:
        return self.to_w @ v if self.basis is None else self.basis @ (self.to_w @ v)
