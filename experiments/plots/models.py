"""A trained machine over its data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from sklearn.base import is_classifier

from marginlab.kernels import Gaussian
from marginlab.kernels.arrays import Array, as_vectors, dense
from marginlab.solvers import Classification, Solution, solve

from .style import BLUE, CLASSES, GREY, RED, axes, legend, plain

RESOLUTION = 250
Limits = tuple[float, float, float, float]
RINGS = {  # around a support vector, by its place: the marker, its relative area, and its colour
    "on": ("o", 6.5, "black"),
    "inside": ("s", 4.2, GREY),
    "misclassified": ("D", 4.2, RED),
    "kept": ("o", 4.2, GREY),  # kernel ridge has no margin, and keeps every row
}


def _solution_of(model: Any) -> Solution | None:
    """An estimator keeps its solutions until it is saved."""
    if isinstance(model, Solution):
        return model
    found = getattr(model, "solutions_", [])
    return found[0] if len(found) == 1 else None


def _points(X: Any, features: int) -> Array:
    if X is None:
        raise ValueError("this model does not hold its training rows; pass X and y too")
    if (X := dense(as_vectors(X))).shape[1] != features:
        raise ValueError(f"this picture is of data with {features} features, not {X.shape[1]}")
    return X


def _limits_around(X: Array) -> Limits:
    pad = 0.1 * np.where(np.ptp(X, axis=0), np.ptp(X, axis=0), 1.0)
    (left, bottom), (right, top) = X.min(0) - pad, X.max(0) + pad
    return left, right, bottom, top


def _over_plane(
    function: Callable[[Array], Array], limits: Limits, resolution: int
) -> tuple[Array, Array, Array]:
    """Return a grid's two coordinates, and the function's values on it."""
    u, v = np.meshgrid(np.linspace(*limits[:2], resolution), np.linspace(*limits[2:], resolution))
    return u, v, function(np.column_stack([u.ravel(), v.ravel()])).reshape(u.shape)


def _point_area(count: int) -> float:
    """Return the area of a marker, which shrinks as the picture fills."""
    return float(np.clip(2400 / count, 3, 16))


def _ring_support_vectors(ax: Axes, solution: Solution, points: Array) -> None:
    problem, area = solution.problem, _point_area(len(points))
    if solution.status != "converged":  # only at the optimum does a multiplier say where its row is
        labels = {"on": "free", "inside": "at its bound"}
    elif problem.classifies:
        labels = {"on": "on the margin", "inside": "inside it"}
    elif problem.regresses:
        labels = {"on": "on the tube", "inside": "beyond it"}
    else:
        labels = {"on": "on the boundary", "inside": "rejected"}
    places = solution.places if solution.loss == "svm" else np.full(len(points), "kept")
    for place, (marker, size, colour) in RINGS.items():
        if (kind := (places == place) & (solution.coef != 0)).any():
            look = {"facecolors": "none", "edgecolors": colour, "linewidths": area**0.5 / 4}
            look |= {"marker": marker, "label": labels.get(place, place), "zorder": 3}
            ax.scatter(*points[kind].T, s=size * area, **look)  # type: ignore[misc]


def _draw_levels(ax: Axes, solution: Solution, u: Array, v: Array, f: Array) -> None:
    """Shade the two sides of the boundary, and draw it. An SVM's margins are dashed."""
    classifies = solution.problem.classifies
    shades = CLASSES[:2] if classifies else ("white", BLUE)
    ax.contourf(u, v, f, [-1e300, 0, 1e300], colors=shades, alpha=0.12)
    levels = [-1, 0, 1] if classifies and solution.loss == "svm" else [0]
    dashes = ["dashed" if level else "solid" for level in levels]
    widths = [1.8 - abs(level) for level in levels]
    ax.contour(u, v, f, levels, colors="black", linestyles=dashes, linewidths=widths, zorder=4)
    ax.plot([], [], "k-", lw=1.8, label="boundary, f = 0")
    if len(levels) > 1:
        ax.plot([], [], "k--", lw=0.8, label="margins, f = ±1")


def plot_boundary(
    model: Any,
    X: Any = None,
    y: Any = None,
    ax: Axes | None = None,
    *,
    limits: Limits | None = None,
    resolution: int = RESOLUTION,
) -> Axes:
    """Draw the decision boundary in the plane, with its margins and the support vectors by kind.

    `model` is a solution or a fitted estimator. With many classes, a pipeline or a loaded model,
    the picture is of the predicted regions, and needs `X` and `y`. If you give `y`, the legend
    names its classes. If `X` is a DataFrame, its columns name the axes.
    """
    ax, solution = axes(ax, (5.2, 4.6)), _solution_of(model)
    columns, names_classes = X.columns if isinstance(X, pd.DataFrame) else None, y is not None

    def predicted(Z: Array) -> Array:
        return model.predict(Z if columns is None else pd.DataFrame(Z, columns=columns))

    if solution is None:
        X, classes = _points(X, 2), model.classes_ if is_classifier(model) else [-1, 1]
        limits = limits or _limits_around(X)
        grid = _over_plane(lambda Z: np.searchsorted(classes, predicted(Z)), limits, resolution)
        colours = ListedColormap([CLASSES[k % len(CLASSES)] for k in range(len(classes))])
        ax.contourf(*grid, np.arange(len(classes) + 1) - 0.5, cmap=colours, alpha=0.15)
    else:
        trained = _points(solution.problem.X, 2)
        X, y = (trained, solution.problem.targets) if X is None else (_points(X, 2), y)
        limits = limits or _limits_around(np.vstack([X, trained]))
        _draw_levels(ax, solution, *_over_plane(solution.decision_function, limits, resolution))
        _ring_support_vectors(ax, solution, trained)
    names, codes = np.unique(np.zeros(len(X)) if y is None else y, return_inverse=True)
    for code, name in enumerate(names.tolist()):
        look = {"color": CLASSES[code % len(CLASSES)], "marker": "o^sv"[code % 4]}
        if names_classes and len(names) <= len(CLASSES):
            look["label"] = plain(f"class {name:g}" if isinstance(name, int | float) else name)
        ax.scatter(*X[codes == code].T, s=_point_area(len(X)), **look)  # type: ignore[arg-type, misc]
    if columns is not None:
        ax.set(xlabel=plain(columns[0]), ylabel=plain(columns[1]))
    ax.axis(limits)
    legend(ax, frameon=True)
    return ax


def plot_tube(
    model: Any,
    ax: Axes | None = None,
    *,
    limits: Limits | None = None,
    resolution: int = RESOLUTION,
) -> Axes:
    """Draw a regression on one feature with its ε-tube. `model` is a solution or an estimator."""
    ax, solution = axes(ax), _solution_of(model)
    if solution is None or not solution.problem.regresses:
        raise ValueError("plot_tube takes the solution of a regression, or a regressor just fitted")
    problem = solution.problem
    X, y = _points(problem.X, 1), problem.targets
    left, right = limits[:2] if limits else (X.min(), X.max())
    x = np.linspace(left, right, 4 * resolution)
    f = solution.decision_function(x[:, None])
    ax.plot(x, f, color="black", zorder=4)
    if solution.loss == "svm":  # the ν form finds its own ε
        epsilon = np.mean(np.abs(y - solution.decision_function(X)) - problem.shortfall(solution))
        ax.fill_between(
            x, f - epsilon, f + epsilon, color=BLUE, alpha=0.15, label=f"ε = {epsilon:.3g}"
        )
    ax.scatter(X[:, 0], y, s=_point_area(len(y)), color=BLUE)
    _ring_support_vectors(ax, solution, np.column_stack([X, y]))
    if limits:
        ax.axis(limits)
    legend(ax)
    return ax


def plot_grid(
    X: Any,
    y: Any,
    sigmas: Sequence[float],
    Cs: Sequence[float],
    ax: Any = None,
    *,
    test: Any = None,
) -> Any:
    """A Gaussian SVM's boundary for each σ (down) and C (across). `ax` is an array of axes.

    With `test`, a pair of rows and their labels, each panel also gives its test accuracy.
    """
    if ax is None:
        from matplotlib import pyplot

        size = (2.9 * len(Cs), 2.8 * len(sigmas) + 0.4)
        ax = pyplot.subplots(
            len(sigmas), len(Cs), figsize=size, layout="constrained", squeeze=False
        )[1]
    keys: dict[str, Any] = {}
    for (row, column), panel in np.ndenumerate(np.reshape(ax, (len(sigmas), len(Cs)))):
        solution = solve(Classification(X, y, Gaussian(sigma=sigmas[row]), C=Cs[column]))
        plot_boundary(solution, ax=panel)
        if panel.get_legend():
            keys |= dict(zip(*panel.get_legend_handles_labels()[::-1]))
            panel.get_legend().remove()
        title = f"σ = {sigmas[row]:.3g}, C = {Cs[column]:g}: {len(solution.support)} SVs"
        if test is not None:
            guess = np.unique(y)[(solution.decision_function(test[0]) > 0).astype(int)]
            title += f"\ntest accuracy {np.mean(guess == test[1]):.1%}"
        panel.set(xticks=[], yticks=[])
        panel.set_title(title, size="medium")
    place = {"loc": "outside lower center", "ncols": min(2 * len(Cs), 5), "frameon": False}
    panel.figure.legend(keys.values(), keys, **place)
    return ax
