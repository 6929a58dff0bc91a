"""A Gram matrix and its spectrum."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array

from .style import CLASSES, axes, legend, plain

MAX_ITEMS = 5000


def _matrix(kernel: Kernel, X: Any, y: Any = None) -> Array:
    gram = (kernel if kernel.fitted else kernel.fit(X, y)).bind(X)
    if gram.shape[0] > MAX_ITEMS:
        raise ValueError(f"a picture takes at most {MAX_ITEMS:,} items; pass a sample")
    return gram.block()


def plot_gram(kernel: Kernel, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """K(X, X) as an image. With `y` the items are sorted by class, so that its blocks show."""
    ax, K = axes(ax, (5.2, 4.4)), _matrix(kernel, X, y)
    order = np.arange(len(K)) if y is None else np.argsort(np.asarray(y), kind="stable")
    image = ax.imshow(K[np.ix_(order, order)], cmap="cividis", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, shrink=0.8, label="k(x, z)")
    ax.set(xlabel="item" if y is None else "item, by class", title=plain(repr(kernel), 36))
    return ax


def plot_spectrum(kernel: Kernel, X: Any, ax: Axes | None = None) -> Axes:
    """The eigenvalues of K(X, X) that stand above rounding. Negative ones are marked."""
    ax, values = axes(ax), np.linalg.eigvalsh(_matrix(kernel, X))[::-1]
    rank, noise = np.arange(1, len(values) + 1), 1e-13 * np.abs(values).max()
    colour, shown = CLASSES[len(ax.lines) % len(CLASSES)], values > noise
    ax.plot(rank[shown], values[shown], ".-", color=colour, label=plain(repr(kernel)))
    if (negative := values < -noise).any():
        ax.plot(rank[negative], -values[negative], "x", color="black", label="negative")
    ax.set(yscale="log", xlabel="rank", ylabel="|eigenvalue|")
    legend(ax)
    return ax
