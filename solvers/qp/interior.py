"""cvxopt's interior-point method, with the linear algebra left to the caller.

cvxopt's own KKT solver would treat the bounds as dense constraints, and its BLAS has one thread.
Here the one factorisation an iteration runs on SciPy's.
"""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.work import count

from ..clock import Clock

ACCURACY = 1e-10  # of the relative gap: small enough for complementarity to tell 0 from free
MAX_ITERATIONS = 80
BLAS_REMARK = "cvxopt has its own single-threaded BLAS; its factorisations here run on SciPy's."

Solve = Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Programme:
    """min ½xᵀPx + qᵀx with Gx ≤ h and Ax = b. P and G may be sparse, and G an operator.

    `factor(d)` returns a function of (r, s) that solves (P + Gᵀ diag(d) G) x + Aᵀy = r, Ax = s.
    """

    P: Any
    q: Array
    G: Any
    h: Array
    A: Array
    b: Array
    factor: Callable[[Array], Solve]


@dataclass(frozen=True)
class Point:
    """The variables, each inequality's slack and multiplier, and each equality's multiplier."""

    x: Array
    slacks: Array
    multipliers: Array
    levels: Array
    iterations: int


def missing_cvxopt() -> str | None:
    """Return a sentence that says how to get cvxopt, or None if it is installed."""
    if importlib.util.find_spec("cvxopt"):
        return None
    return (
        "cvxopt is not installed; run `pip install cvxopt`, which on Python 3.15 and on Windows on "
        "ARM needs a C compiler"
    )


def interior_point(
    programme: Programme,
    clock: Clock,
    gap: float = ACCURACY,
    start: Point | None = None,
    noise: float = 0.0,
    least_gap: float = 1e-13,
) -> Point | None:
    """Iterate to this relative duality `gap`, and return the last point, or None if there is none.

    Residuals below `noise` count as 0.
    """
    from cvxopt import matrix, solvers

    G, factored = programme.G, 0

    def view(vector: Any) -> Array:
        return np.asarray(vector).reshape(-1)

    def column(vector: Array) -> Any:
        return matrix(vector, (len(vector), 1), "d")

    def operator(M: Any) -> Callable[..., None]:
        def apply(x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N") -> None:
            count(0 if isinstance(M, LinearOperator) else 2 * M.size)  # an operator counts its own
            view(y)[:] = alpha * ((M if trans == "N" else M.T) @ view(x)) + beta * view(y)

        return apply

    def kkt_solver(W: Any) -> Callable[..., None]:
        nonlocal factored
        inverse, factored = view(W["di"]).copy(), factored + 1
        if clock.expired or not (np.isfinite(inverse).all() and inverse.max() < 1e75):
            raise ArithmeticError  # on which cvxopt returns its current iterate
        solve = programme.factor(inverse**2)

        def apply(x: Any, y: Any, z: Any) -> None:
            view(x)[:], view(y)[:] = solve(view(x) + G.T @ (inverse**2 * view(z)), view(y))
            view(z)[:] = inverse * (G @ view(x) - view(z))

        return apply

    options = {
        "show_progress": False,
        "maxiters": MAX_ITERATIONS,
        "abstol": least_gap,
        "reltol": gap,
        "feastol": max(1e-9, noise, gap),
    }
    q, h, b = map(column, (programme.q, programme.h, programme.b))
    earlier = (start.x, start.slacks, start.multipliers, start.levels) if start else ()
    try:
        result = solvers.coneqp(
            *(operator(programme.P), q, operator(G), h, None, operator(programme.A), b),
            initvals=dict(zip("xszy", map(column, earlier))) or None,
            kktsolver=kkt_solver,
            options=options,
        )
    except (ValueError, ArithmeticError):  # the first step failed, or the iterates diverged
        return None
    x, slacks, multipliers, levels = (view(result[name]).copy() for name in "xszy")
    point = Point(x, slacks, multipliers, levels, factored + (start.iterations if start else -1))
    return point if np.isfinite(point.x).all() and np.isfinite(point.multipliers).all() else None
