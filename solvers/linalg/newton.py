"""Newton steps on the free variables of a small QP, for where pair steps converge slowly.

A pair step moves two coordinates, so in a long narrow valley it needs millions. A Newton step goes
straight to the minimum over the free variables, or to the first bound on the way; that variable is
then fixed and the step repeated. Where K is singular the step slides along its null space.
"""

import numpy as np
from scipy.linalg import lapack

from marginlab.kernels.arrays import EPSILON, Array
from marginlab.kernels.compute.jit import inline, jit_allocating
from marginlab.kernels.compute.work import count, factorising

from .cholesky import cholesky


def newton_steps(
    K: Array, gradient: Array, beta: Array, low: Array, high: Array, group: Array
) -> Array:
    """Return a β no worse than the given one, within the box and with the same sums."""
    L = cholesky(K, 0.0)
    with factorising(len(K) ** 3 / 3):
        root = lapack.dtrtri(L, lower=True, overwrite_c=True)[0]
    beta = beta.copy()
    for k in (0, 1):  # a constant in the gradient does not matter, and would only cost digits
        if (member := group == k).any():
            gradient = gradient - member * gradient[member].mean()
    steps = _active_set_steps(K, np.ascontiguousarray(root.T), gradient, beta, low, high, group)
    count(10 * K.size * (steps + 1))  # four products with a vector, and an update of rank one
    return beta


@inline
def _project_out(S: Array, u: Array) -> None:
    """Remove the direction u = Sᵀa from S, where S·Sᵀ is the inverse Hessian on those allowed."""
    length = np.dot(u, u)
    if length > 0:
        along = np.dot(S, u)
        for i in range(len(S)):
            share = along[i] / length
            for j in range(len(u)):
                S[i, j] -= share * u[j]


@inline
def _restore_constraints(direction: Array, moving: Array, group: Array) -> None:
    """Take out what rounding put into a direction: moves of fixed variables and of the sums."""
    sums, counts = np.zeros(2), np.zeros(2)
    for i in range(len(direction)):
        sums[group[i]] += moving[i] * direction[i]
        counts[group[i]] += moving[i]
    for i in range(len(direction)):
        direction[i] = direction[i] - sums[group[i]] / counts[group[i]] if moving[i] else 0.0


@jit_allocating
def _active_set_steps(
    K: Array, S: Array, g: Array, beta: Array, low: Array, high: Array, group: Array
) -> int:
    n = len(beta)
    moving, member, noise = np.ones(n), np.empty(n), 0.0
    for k in range(2):
        for i in range(n):
            member[i] = group[i] == k
        _project_out(S, np.dot(member, S))
    for taken in range(n):
        ascent = np.dot(S, np.dot(g, S))
        _restore_constraints(ascent, moving, group)
        hessian_product, noise = np.dot(K, ascent), 0.0
        for i in range(n):
            noise += EPSILON * abs(K[i, i]) * ascent[i] ** 2
        slope, curvature = np.dot(g, ascent), max(np.dot(ascent, hessian_product), noise)
        if not (slope > 0 and curvature < np.inf):
            return taken
        step, blocked = slope / max(curvature, 1e-200), -1
        for i in range(n):
            room = beta[i] - low[i] if ascent[i] > 0 else high[i] - beta[i]
            if room < step * abs(ascent[i]):
                step, blocked = room / abs(ascent[i]), i
        for i in range(n):
            moved = beta[i] - step * ascent[i]
            end = low[i] if ascent[i] > 0 else high[i]
            arrived = i == blocked or abs(moved - end) <= 1e-13 * abs(beta[i] - moved)
            beta[i] = end if arrived else min(max(moved, low[i]), high[i])
            g[i] -= step * hessian_product[i]
        if blocked < 0:
            return taken + 1
        moving[blocked] = 0.0
        for i in range(n):
            member[i] = S[blocked, i]
        _project_out(S, member)
    return n
