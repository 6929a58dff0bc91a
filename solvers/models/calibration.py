"""Probabilities from scores: scikit-learn's sigmoids (Platt, 1999), on held-out rows."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_expit, softmax

from marginlab.kernels.arrays import Array, Items

from .fitted import Model

FOLDS = 5


def calibrate(fitted_on: Callable[[Array], Model], X: Items, y: Array, weights: Array) -> Array:
    """Return a row of slopes and a row of offsets, with a column for each of `Model.scores`.

    Every fold must train on every class. So the row of a class that has only one is never held
    out, and there are no more folds than the smallest of the other classes has rows.
    """
    counts = np.bincount(y)
    alone, fold = counts[y] == 1, np.zeros(len(y), np.intp)
    scores = np.empty((len(y), len(counts) if len(counts) > 2 else 1))
    fold[~alone] = _stratified(y[~alone], count := int(counts[counts > 1].min(initial=FOLDS)))
    for k in range(1 if alone.all() else count):
        model = fitted_on(np.flatnonzero((fold != k) | alone))
        test = np.flatnonzero((fold == k) | alone)
        scores[test] = model.machine.map(X[test], model.scores)
    return _sigmoids(scores, y[:, None] == np.arange(len(counts))[-scores.shape[1] :], weights)


def _stratified(y: Array, count: int) -> Array:
    """Return each row's fold under `StratifiedKFold`, whose own checks take as long as a small fit.

    With the classes in the order in which they first appear, places are dealt to the folds in turn.
    Each class then gives its first rows to the first fold.
    """
    _, first, labels = np.unique(y, return_index=True, return_inverse=True)
    order, fold = first[labels].argsort(kind="stable"), np.empty(len(y), np.intp)
    fold[order] = np.sort(first[labels][order] * count + np.arange(len(y)) % count) % count
    return fold


def _sigmoids(scores: Array, members: Array, weights: Array) -> Array:
    """Minimise Platt's loss for each column, by Newton's method (Lin, Lin and Weng, 2007)."""
    inside, outside = weights @ members, weights @ ~members
    targets = np.where(members, (inside + 1) / (inside + 2), 1 / (outside + 2))
    centre, spread = scores.mean(axis=0), np.ptp(scores, axis=0)
    spread = np.where(spread > 1e-12 * np.abs(centre), spread, np.inf)
    f, shares = (scores - centre) / spread, weights / weights.sum()

    def loss(point: Array) -> Array:
        z = point[0] * f + point[1]
        return shares @ (np.logaddexp(0, z) - (1 - targets) * z)

    point = np.array([0 * centre, np.log((outside + 1) / (inside + 1))])
    least = loss(point)
    for _ in range(100):
        p = expit(-(point[0] * f + point[1]))
        errors, curvature = targets - p, p * (1 - p)
        (g, h), (a, b, c) = (
            shares @ [errors * f, errors],
            shares @ [curvature * f * f, curvature * f, curvature],
        )
        a, c = a + 1e-14, c + 1e-14
        step = np.array([b * h - c * g, b * g - a * h]) / (a * c - b * b)
        if -(step[0] * g + step[1] * h).min() < 1e-13:
            break
        while (worse := (found := loss(point + step)) > least + 1e-14).any():
            step[:, worse] /= 2
        point, least = point + step, found
    return np.array([point[0] / spread, point[1] - point[0] * centre / spread])


def probabilities(calibration: Array, scores: Array) -> Array:
    odds = -(calibration[0] * scores + calibration[1])
    if scores.shape[1] == 1:
        return np.hstack([expit(-odds), expit(odds)])
    return np.asarray(softmax(log_expit(odds), axis=1))
