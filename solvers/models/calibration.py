"""Probabilities from scores: scikit-learn's sigmoids (Platt, 1999), on held-out rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from marginlab.kernels.arrays import Array, Items

from .fitted import Model

FOLDS = 5


class _Scores(ClassifierMixin, BaseEstimator):
    """A classifier whose rows are its scores."""

    def fit(self, X: Array, y: Array, sample_weight: Any = None) -> Self:
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X: Array) -> Array:
        return X[:, 0] if X.shape[1] == 1 else X

    predict = decision_function  # scikit-learn wants one, and does not call it


def calibrate(fitted_on: Callable[[Array], Model], X: Items, y: Array, weights: Array) -> Array:
    """Return a row of slopes and a row of offsets, with a column for each of `Model.scores`.

    Every fold must train on every class. So the row of a class that has only one is never held
    out, and there are no more folds than the smallest of the other classes has rows.
    """
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import StratifiedKFold

    every, counts = np.arange(len(y)), np.bincount(y)
    whole, alone, rest = [(every, every)], every[counts[y] == 1], every[counts[y] > 1]
    scores = np.empty((len(y), len(counts) if len(counts) > 2 else 1))
    splitter = StratifiedKFold(int(counts[y[rest]].min(initial=FOLDS)))
    folds = splitter.split(rest, y[rest]) if len(rest) else ()
    for held_out in [rest[test] for _, test in folds] or [rest]:
        model, test = fitted_on(np.setdiff1d(every, held_out)), np.union1d(held_out, alone)
        scores[test] = model.machine.map(X[test], model.scores)
    fitted = CalibratedClassifierCV(_Scores(), cv=whole, ensemble=False).fit(scores, y, weights)
    return np.array([(one.a_, one.b_) for one in fitted.calibrated_classifiers_[0].calibrators]).T


def probabilities(calibration: Array, scores: Array) -> Array:
    odds = -(calibration[0] * scores + calibration[1])
    if scores.shape[1] == 1:
        return np.hstack([expit(-odds), expit(odds)])
    return np.asarray(softmax(log_expit(odds), axis=1))
