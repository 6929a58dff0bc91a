"""Newton steps on the free variables of a small QP, for where pair steps converge slowly.

A pair step moves two coordinates, so in a long narrow valley it needs millions. A Newton step goes
straight to the minimum over the free variables, or to the first bound on the way; that variable is
then fixed and the step repeated. Where K is singular the step slides along its null space.
"""

import numpy as np
from scipy.linalg import lapack

from marginlab.kernels.arrays import EPSILON, Array
from marginlab.kernels.compute.jit import helper, inline, jit
from marginlab.kernels.compute.work import count, factorising

from .cholesky import cholesky
from .vectors import add_multiple, dot


def newton_steps(
    K: Array, gradient: Array, beta: Array, low: Array, high: Array, group: Array
) -> Array:
    """Return a β no worse than the given one, within the box and with the same sums."""
    L = cholesky(K := np.ascontiguousarray(K, float), 0.0)
    with factorising(len(K) ** 3 / 3):
        root = lapack.dtrtri(L, lower=True, overwrite_c=True)[0]
    beta = beta.copy()
    for k in (0, 1):  # a constant in the gradient does not matter, and would only cost digits
        if (member := group == k).any():
            gradient = gradient - member * gradient[member].mean()
    S, room = np.ascontiguousarray(root.T), np.empty((5, len(K)))
    steps = _active_set_steps(K, S, gradient, beta, low, high, group, room)
    count(10 * K.size * (steps + 1))  # four products with a vector, and an update of rank one
    return beta


@helper
def _combine_rows(weights: Array, S: Array, out: Array) -> None:
    for k in range(len(out)):
        out[k] = 0.0
    for i in range(len(S)):
        add_multiple(out, weights[i], S[i])


@helper
def _project_out(S: Array, u: Array) -> None:
    """Remove the direction u = Sᵀa from S, where S·Sᵀ is the inverse Hessian on those allowed."""
    length = dot(u, u)
    for i in range(len(S) if length > 0 else 0):
        add_multiple(S[i], -dot(S[i], u) / length, u)


@inline
def _restore_constraints(direction: Array, moving: Array, group: Array) -> None:
    """Take out what rounding put into a direction: moves of fixed variables and of the sums."""
    for k in range(2):
        excess = members = 0.0
        for i in range(len(direction)):
            if group[i] == k and moving[i]:
                excess, members = excess + direction[i], members + 1
        for i in range(len(direction)):
            if group[i] == k:
                direction[i] = direction[i] - excess / members if moving[i] else 0.0


@jit
def _active_set_steps(
    K: Array, S: Array, g: Array, beta: Array, low: Array, high: Array, group: Array, room: Array
) -> int:
    n = len(beta)
    moving, member, u, ascent, hessian_product = room[0], room[1], room[2], room[3], room[4]
    for k in range(2):
        for i in range(n):
            moving[i], member[i] = 1.0, group[i] == k
        _combine_rows(member, S, u)
        _project_out(S, u)
    for taken in range(n):
        _combine_rows(g, S, u)
        for i in range(n):
            ascent[i] = dot(S[i], u)
        _restore_constraints(ascent, moving, group)
        noise = 0.0
        for i in range(n):
            hessian_product[i] = dot(K[i], ascent)
            noise += EPSILON * abs(K[i, i]) * ascent[i] ** 2
        slope, curvature = dot(g, ascent), max(dot(ascent, hessian_product), noise)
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
