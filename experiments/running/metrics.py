"""How good the predictions are. scikit-learn's versions would cost more than a tiny trial does."""

from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array


def classification(truth: Array, guess: Array, classes: Array, values: Array) -> dict[str, Any]:
    """F1 and AUC are for the class that sorts last; with over two, F1 is the macro mean."""
    names, codes = np.unique(np.concatenate([truth, guess]), return_inverse=True)
    actual, predicted = (np.bincount(part, minlength=len(names)) for part in np.split(codes, 2))
    hits = np.bincount(codes[: len(truth)], truth == guess, len(names))
    f1 = 2 * hits / (actual + predicted)
    found = {
        "accuracy": hits.sum() / len(truth),
        "balanced_accuracy": np.mean(hits[actual > 0] / actual[actual > 0]),
        "f1": f1[names == classes[1]].sum() if len(classes) == 2 else f1.mean(),
    }
    if len(classes) == 2:
        found["auc"] = _auc(values[truth == classes[1], 0], values[truth != classes[1], 0])
    return found


def _auc(positive: Array, negative: Array) -> float | None:
    """The chance that a positive row scores above a negative one, a tie counting half."""
    if not (len(positive) and len(negative)):
        return None
    ordered = np.sort(negative)
    beaten = np.searchsorted(ordered, positive, "left") + np.searchsorted(
        ordered, positive, "right"
    )
    return float(beaten.mean() / 2 / len(negative))


def regression(truth: Array, guess: Array, unit: float) -> dict[str, Any]:
    error, variance = np.mean((truth - guess) ** 2), truth.var()
    return {"rmse": unit * error**0.5, "r2": 1 - error / variance if variance else None}
