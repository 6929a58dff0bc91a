"""Scoring held-out rows by any of scikit-learn's named scorers."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer

from marginlab.kernels.arrays import Array

from .fitted import Model

Responses = dict[str, Callable[[], Array]]  # by the name of the estimator's method that gives each


class _Predictions(BaseEstimator):
    """What a scorer takes for an estimator. Classes are numbered, so the last is the positive."""

    def __init__(self, classes: int, responses: Responses) -> None:
        self.classes, self.responses = classes, responses
        if classes:
            self.classes_ = np.arange(classes)
        for name, respond in responses.items():
            setattr(self, name, _named(name, respond))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.classes else "regressor"
        return tags


def _named(name: str, respond: Callable[[], Array]) -> Callable[[Any], Array]:
    def method(_: Any) -> Array:
        return respond()

    method.__name__ = name  # scikit-learn goes by it
    return method


def score(
    metric: str, classes: Array, truth: Array, responses: Responses, weights: Any = None
) -> float:
    """Return a score, of which higher is better.

    `classes` is sorted, and empty for a regression.
    """
    if len(classes):
        predict = responses["predict"]
        responses = responses | {"predict": lambda: np.searchsorted(classes, predict())}
        truth = np.where(np.isin(truth, classes), np.searchsorted(classes, truth), len(classes))
    with warnings.catch_warnings(action="ignore"):  # a small fold may lack a class
        uneven = weights is not None and np.ptp(weights) > 0  # a few scorers take no weights
        given = {"sample_weight": weights} if uneven else {}
        predictions = _Predictions(len(classes), responses)
        return float(get_scorer(metric)(predictions, truth, truth, **given))


def score_model(
    metric: str, model: Model, values: Array, truth: Array, weights: Any = None
) -> float:
    """Return the score of a model whose functions have these values on the held-out rows."""
    responses: Responses = {"predict": lambda: model.decide(values)}
    if len(model.classes):
        scores = model.scores(values)
        responses["decision_function"] = lambda: scores[:, 0] if scores.shape[1] == 1 else scores
    return score(metric, model.classes, truth, responses, weights)
