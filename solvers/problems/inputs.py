"""Checks on labels, targets and weights, each with a message that says what to do."""

from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array, positive


def fraction(name: str, value: Any) -> float:
    if positive(name, value) > 1:
        raise ValueError(f"{name} must be in the range 0 < {name} ≤ 1, not {value!r}")
    return float(value)


def _one_a_row(name: str, values: Array, rows: int, several: bool = False) -> Array:
    if values.shape[: 1 if several else None] != (rows,):
        raise ValueError(
            f"{name} must have one value for each of {rows} rows, not shape {values.shape}"
        )
    return values


def as_targets(y: Any, rows: int, name: str = "y", several: bool = False) -> Array:
    try:
        values = np.array(y, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers ({error})") from None
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity; remove those rows")
    return _one_a_row(name, values, rows, several)


def as_weights(weights: Any, rows: int) -> Array:
    if rows == 0:
        raise ValueError("there are no training rows")
    if weights is None:
        return np.ones(rows)
    given = np.full(rows, weights) if np.isscalar(weights) else weights
    weights = as_targets(given, rows, "weights")
    if weights.min() < 0:
        row = int(weights.argmin())
        raise ValueError(
            f"weights must not be negative, but row {row} has {weights[row]:g}; use 0 to drop a row"
        )
    if not weights.any():
        raise ValueError("all weights are zero; give some rows a positive weight")
    return weights


def as_labels(y: Any, weights: Array) -> tuple[Array, Array]:
    """Return the sorted classes of the rows that have weight, and each row's index among them."""
    y = _one_a_row("y", np.asarray(y), len(weights))
    if y.dtype.kind == "f":
        as_targets(y, len(y))
    kept, labels = slice(None) if weights.all() else weights > 0, np.zeros(len(y), np.intp)
    try:
        classes = np.unique(y[kept])
    except TypeError:
        raise ValueError("the labels are of mixed types, or some are missing") from None
    if len(classes) < 2:
        raise ValueError(
            f"only one class ({classes[0]}) has rows of positive weight, and classification needs "
            "two; for one class use novelty detection"
        )
    labels[kept] = classes.searchsorted(y[kept])
    return classes, labels


def stratified_order(labels: Array, seed: Any) -> Array:
    """Return a random order of the rows, any start of which has the classes in proportion."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    strata, position = np.unique(labels, return_inverse=True)[1][shuffled], np.empty(len(labels))
    for stratum, count in enumerate(np.bincount(strata)):
        position[strata == stratum] = np.arange(count) / count
    return shuffled[np.argsort(position, kind="stable")]
