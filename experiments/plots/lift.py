"""Two features lifted to three, where the boundary of a quadratic kernel is a plane."""

import itertools
from typing import Any

import numpy as np
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from marginlab.kernels import Polynomial
from marginlab.kernels.arrays import Array
from marginlab.solvers import Solution

from .style import CLASSES, GREEN, GREY, legend


def lifted(X: Array) -> Array:
    """Return φ(x) = (x₁², x₂², √2 x₁x₂), whose dot product is (x·z)²."""
    x1, x2 = np.moveaxis(X, -1, 0)
    return np.stack([x1**2, x2**2, np.sqrt(2) * x1 * x2], axis=-1)


def plot_lift(solution: Solution, ax: Any = None) -> Any:
    """Draw the lifted points on their cone, and the plane that separates them.

    The solution must be a classification of two features, by `Polynomial(degree=2, coef0=0)`.
    `ax` must have `projection="3d"`.
    """
    problem = solution.problem
    if not (problem.classifies and problem.kernel == Polynomial(degree=2, coef0=0)):
        raise ValueError("plot_lift takes a classification by Polynomial(degree=2, coef0=0)")
    if (X := np.asarray(problem.X)).shape[1:] != (2,):
        raise ValueError("this picture is of dense data with 2 features")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(5.6, 5), layout="constrained").add_subplot(projection="3d")
    ax.computed_zorder = False  # the points stay in front of the surfaces, which are translucent
    points, radius = lifted(X), 1.02 * np.linalg.norm(X, axis=1).max()
    w, b = solution.coef @ points, solution.bias

    # x and −x have the same φ, so half a turn in the plane goes once round the cone.
    angles = np.linspace(0, np.pi, 361)
    rim = lifted(radius * np.column_stack([np.cos(angles), np.sin(angles)]))
    facets = [[(0, 0, 0), *pair] for pair in itertools.pairwise(rim[::12])]
    ax.add_collection3d(Poly3DCollection(facets, fc=(GREY, 0.08), ec=(GREY, 0.3), lw=0.4))
    ax.plot([], [], color=GREY, lw=0.6, label="the cone")

    low, high = rim.min(axis=0), rim.max(axis=0)
    if len(corners := _cut_of_box(w, b, low, high)):
        ax.add_collection3d(Poly3DCollection([corners], fc=(GREEN, 0.22), ec=GREEN))
    ax.plot([], [], color=GREEN, lw=5, alpha=0.5, label="the plane, f = 0")
    with np.errstate(divide="ignore", invalid="ignore"):
        share = -b / (rim @ w)  # of the way from the tip to the rim, at which f = 0
    curve = rim * np.where((share >= 0) & (share <= 1), share, np.nan)[:, None]
    ax.plot(*curve.T, color="black", lw=1.8, label="where they meet")

    for code, target in enumerate((-1, 1)):
        look = {"color": CLASSES[code], "marker": "o^"[code], "s": 14, "depthshade": False}
        ax.scatter(*points[problem.targets == target].T, **look)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
    ax.set(xlabel="x₁²", ylabel="x₂²", zlabel="√2 x₁x₂", xticks=[], yticks=[], zticks=[])
    for axis in ax.xaxis, ax.yaxis, ax.zaxis:
        axis.labelpad = -10
    ax.set_box_aspect(high - low)
    ax.view_init(elev=15, azim=-35)
    legend(ax)
    return ax


def _cut_of_box(w: Array, b: float, low: Array, high: Array) -> Array:
    """Return, in order, the corners of the polygon in which the plane w·φ + b = 0 cuts a box."""
    found = []
    for p, q in itertools.combinations(np.array([*itertools.product(*zip(low, high))]), 2):
        if np.count_nonzero(p != q) == 1 and (p @ w + b) * (q @ w + b) < 0:  # an edge that it cuts
            found.append(p + (q - p) * (p @ w + b) / ((p - q) @ w))
    if len(found) < 3:
        return np.empty((0, 3))
    spokes = np.array(found) - np.mean(found, axis=0)
    return np.array(found)[
        np.arctan2(spokes @ np.cross(w, spokes[0]), spokes @ spokes[0]).argsort()
    ]
