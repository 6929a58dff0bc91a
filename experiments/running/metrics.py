"""How good the predictions are."""

import warnings

import numpy as np
from sklearn import metrics

from marginlab.kernels.arrays import Array

from ..results.columns import Row


def classification(
    truth: Array, guess: Array, classes: Array, values: Array | None, weights: Array | None = None
) -> Row:
    """F1 and AUC are for the class that sorts last; with over two, F1 is the macro mean."""
    with warnings.catch_warnings(action="ignore"):  # a small fold may lack a class
        scored = classes[1:] if len(classes) == 2 else None
        found = {
            "accuracy": np.average(truth == guess, weights=weights),
            "balanced_accuracy": metrics.balanced_accuracy_score(
                truth, guess, sample_weight=weights
            ),
            "f1": metrics.f1_score(
                truth, guess, labels=scored, average="macro", sample_weight=weights
            ),
        }
        if len(classes) == 2 and values is not None:
            found["auc"] = metrics.roc_auc_score(truth == classes[1], values, sample_weight=weights)
    return found


def regression(truth: Array, guess: Array, unit: float, weights: Array | None = None) -> Row:
    return {
        "rmse": unit * metrics.root_mean_squared_error(truth, guess, sample_weight=weights),
        "r2": metrics.r2_score(truth, guess, sample_weight=weights) if np.ptp(truth) else None,
    }
