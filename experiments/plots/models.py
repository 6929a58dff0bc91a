"""A trained machine over its data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from sklearn.base import is_classifier

from marginlab.kernels import Gaussian
from marginlab.kernels.arrays import Array, as_vectors, dense
from marginlab.solvers import Classification, Solution, solve

from .style import BLUE, CLASSES, GREY, RED, axes, legend

RESOLUTION = 250
KINDS = {  # of support vector, by the row's place
    "on": {"marker": "o", "s": 110, "edgecolors": "black", "label": "on the margin"},
    "inside": {"marker": "s", "s": 70, "edgecolors": GREY, "label": "inside it"},
    "misclassified": {"marker": "D", "s": 70, "edgecolors": RED, "label": "misclassified"},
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


def _over_plane(function: Callable[[Array], Array], X: Array) -> tuple[Array, Array, Array]:
    pad = 0.1 * np.where(np.ptp(X, axis=0), np.ptp(X, axis=0), 1.0)
    u, v = np.meshgrid(*np.linspace(X.min(0) - pad, X.max(0) + pad, RESOLUTION).T)
    return u, v, function(np.column_stack([u.ravel(), v.ravel()])).reshape(u.shape)


def _ring_support_vectors(ax: Axes, solution: Solution, points: Array, **labels: str) -> None:
    for place, look in KINDS.items() if solution.loss == "svm" else ():
        if (kind := (solution.places == place) & (solution.coef != 0)).any():
            look = look | {"label": labels.get(place, look["label"])}
            ax.scatter(*points[kind].T, facecolors="none", linewidths=1, zorder=3, **look)  # type: ignore[arg-type]


def plot_boundary(model: Any, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """The decision boundary in the plane, with its margins and the support vectors by kind.

    `model` is a solution or a fitted estimator. With many classes, a pipeline or a loaded model,
    the picture is of the predicted regions, and needs `X` and `y`.
    """
    ax, solution = axes(ax, (5.2, 4.6)), _solution_of(model)
    if solution is None:
        X, classes = _points(X, 2), model.classes_ if is_classifier(model) else [-1, 1]
        u, v, codes = _over_plane(lambda Z: np.searchsorted(classes, model.predict(Z)), X)
        colours = ListedColormap([CLASSES[k % len(CLASSES)] for k in range(len(classes))])
        ax.contourf(u, v, codes, np.arange(len(classes) + 1) - 0.5, cmap=colours, alpha=0.15)
    else:
        trained = _points(solution.problem.X, 2)
        X, y = (trained, solution.problem.targets) if X is None else (_points(X, 2), y)
        u, v, f = _over_plane(solution.decision_function, np.vstack([X, trained]))
        ax.contourf(u, v, f, [-1e300, 0, 1e300], colors=CLASSES[:2], alpha=0.12)
        levels = [-1, 0, 1] if solution.problem.classifies else [0]
        lines = ["dashed" if level else "solid" for level in levels]
        ax.contour(
            u,
            v,
            f,
            levels,
            colors="black",
            linestyles=lines,
            linewidths=[1.8 - abs(k) for k in levels],
        )
        _ring_support_vectors(ax, solution, trained)
    codes = np.zeros(len(X), int) if y is None else np.unique(y, return_inverse=True)[1]
    for code in np.unique(codes):
        ax.scatter(
            X[codes == code, 0],
            X[codes == code, 1],
            s=16,
            color=CLASSES[code % len(CLASSES)],
            marker="o^sv"[code % 4],
        )
    legend(ax, frameon=True)
    return ax


def plot_tube(model: Any, ax: Axes | None = None) -> Axes:
    """A regression on one feature with its ε-tube. `model` is a solution or a fitted estimator."""
    ax, solution = axes(ax), _solution_of(model)
    if solution is None or not solution.problem.regresses:
        raise ValueError("plot_tube takes the solution of a regression, or a regressor just fitted")
    problem = solution.problem
    X, y = _points(problem.X, 1), problem.targets
    x = np.linspace(X.min(), X.max(), RESOLUTION)
    f = solution.decision_function(x[:, None])
    ax.plot(x, f, color="black")
    if solution.loss == "svm":  # the ν form finds its own ε
        epsilon = np.mean(np.abs(y - solution.decision_function(X)) - problem.shortfall(solution))
        ax.fill_between(
            x, f - epsilon, f + epsilon, color=BLUE, alpha=0.15, label=f"ε = {epsilon:.3g}"
        )
    ax.scatter(X[:, 0], y, s=14, color=BLUE)
    _ring_support_vectors(
        ax, solution, np.column_stack([X, y]), on="on the tube", inside="beyond it"
    )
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
    place = {"loc": "outside lower center", "ncols": 3, "frameon": False}
    panel.figure.legend(keys.values(), keys, **place)
    return ax
