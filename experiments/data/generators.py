"""Seeded data sets of any size. Each function takes a generator, the rows and the features."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.random import Generator

from marginlab.kernels.arrays import Array
from marginlab.solvers.linalg.guards import require_memory

from .dataset import Dataset

MAX_VALUES = 2**29  # 4 GB


def _classes(rng: Generator, rows: int) -> Array:
    return rng.permutation(np.arange(rows) % 2 * 2 - 1)


def _polar(radius: Array | float, angle: Array) -> Array:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def twonorm(rng: Generator, rows: int, features: int) -> tuple[Array, Array]:
    """Two unit Gaussians, 4 apart (Breiman, 1996)."""
    y = _classes(rng, rows)
    return rng.normal(size=(rows, features)) + y[:, None] * 2 / features**0.5, y


def ringnorm(rng: Generator, rows: int, features: int) -> tuple[Array, Array]:
    """A unit Gaussian inside one of twice the width (Breiman, 1996)."""
    y, X = _classes(rng, rows), rng.normal(size=(rows, features))
    return np.where(y[:, None] > 0, 2 * X, X + 1 / features**0.5), y


def checkerboard(rng: Generator, rows: int, _: int) -> tuple[Array, Array]:
    """A 4 × 4 board on [0, 4]²."""
    X = rng.uniform(0, 4, (rows, 2))
    return X, np.floor(X).sum(axis=1).astype(int) % 2 * 2 - 1


def xor(rng: Generator, rows: int, _: int) -> tuple[Array, Array]:
    """The sign of x₁x₂ on [−1, 1]²."""
    X = rng.uniform(-1, 1, (rows, 2))
    return X, np.where(X.prod(axis=1) > 0, 1, -1)


def moons(rng: Generator, rows: int, _: int) -> tuple[Array, Array]:
    """Two interleaved half circles, with noise."""
    y = _classes(rng, rows)
    arcs = (_polar(1.0, rng.uniform(0, np.pi, rows)) - [0.5, 0.25]) * -y[:, None]
    return arcs + rng.normal(0, 0.2, (rows, 2)), y


def circles(rng: Generator, rows: int, _: int) -> tuple[Array, Array]:
    """One ring inside another, with noise."""
    y = _classes(rng, rows)
    return _polar(0.75 - y / 4, rng.uniform(0, 2 * np.pi, rows)) + rng.normal(0, 0.08, (rows, 2)), y


def spirals(rng: Generator, rows: int, _: int) -> tuple[Array, Array]:
    """Two arms of two turns each, with noise."""
    y, along = _classes(rng, rows), np.sqrt(rng.uniform(0.01, 1, rows))
    return _polar(along * y, 4 * np.pi * along) + rng.normal(0, 0.03, (rows, 2)), y


def friedman1(rng: Generator, rows: int, features: int) -> tuple[Array, Array]:
    """Regression on five of the features, with unit noise (Friedman, 1991)."""
    X = rng.random((rows, features))
    a, b, c, d, e = X.T[:5]
    return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(
        size=rows
    )


@dataclass(frozen=True)
class Recipe:
    draw: Callable[[Generator, int, int], tuple[Array, Array]]
    features: int = 2
    fewest_features: int | None = None  # None if their number is fixed
    bayes_error: float | None = None  # without label noise

    def __call__(
        self, rows: int, features: int | None, test_rows: int | None, seed: int, noise: float = 0.0
    ) -> Dataset:
        name, features = self.draw.__name__, features or self.features
        if features != self.features and features < (self.fewest_features or np.inf):
            raise ValueError(
                f"{name} cannot have {features} features; its default is {self.features}"
            )
        if (rows + (test_rows or 0)) * features > MAX_VALUES:
            raise ValueError(f"{name}: rows × features is limited to {MAX_VALUES:,}")
        size = (rows + (test_rows or 0)) * (2 * features + 4)
        require_memory(size, f"generating {name}", "ask for fewer rows")
        rng = np.random.default_rng(seed)
        parts = [
            part for count in (rows, test_rows) if count for part in self.draw(rng, count, features)
        ]
        if not 0 <= noise <= 0.5 or (noise and parts[1].dtype.kind == "f"):
            raise ValueError(f"{name}: `noise` is a share of class labels to flip, from 0 to 0.5")
        if noise:  # drawn last, so that the rows are the same at every level
            parts[1::2] = [np.where(rng.random(len(y)) < noise, -y, y) for y in parts[1::2]]
        error = self.bayes_error
        error = None if error is None else error + noise * (1 - 2 * error)
        credit = f"generated: {self.draw.__doc__}"
        credit += f" Each label is flipped with the chance {noise:g}." * bool(noise)
        credit += f" The best possible accuracy is {1 - error:.1%}." if error else ""
        return Dataset(*parts, name=name, credit=credit, bayes_error=error)


GENERATORS = {
    recipe.draw.__name__: recipe
    for recipe in (
        Recipe(twonorm, 20, 1, NormalDist().cdf(-2)),
        Recipe(ringnorm, 20, 1),
        Recipe(friedman1, 10, 5),
        *(Recipe(draw, bayes_error=0.0) for draw in (checkerboard, xor)),
        *map(Recipe, (moons, circles, spirals)),
    )
}
