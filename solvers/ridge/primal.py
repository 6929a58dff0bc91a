"""Kernel ridge as ridge regression on scaled features."""

import numpy as np

from marginlab.kernels.arrays import Array

from ..linalg.cholesky import cholesky, normal_matrix, solve_factored
from ..problems.least_squares import LeastSquares
from ..problems.scaled_features import ScaledFeatures


def ridge_in_primal(problem: LeastSquares, targets: Array) -> tuple[Array, Array, Array]:
    """Return the dual point, the bias and w, each with a column for each of `targets`."""
    penalties = problem.C * problem.weights
    scaled, shares = ScaledFeatures.of(problem, penalties), penalties / penalties.sum()
    level = problem.intercept * (shares @ targets)
    weighted = scaled.values * np.sqrt(shares)[:, None]
    hessian = normal_matrix(weighted) + normal_matrix(scaled.to_w) / penalties.sum()  # nearly I
    v = solve_factored(cholesky(hessian, 0.0), (scaled.values.T * shares) @ (targets - level))
    a, w = penalties[:, None] * (targets - level - scaled.values @ v), scaled.w(v)
    return a - problem.intercept * np.outer(shares, a.sum(axis=0)), level - scaled.centre @ w, w
