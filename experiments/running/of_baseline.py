"""A baseline's trial. It predicts for itself, and there is nothing to certify."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from marginlab.kernels.arrays import Array, Items
from marginlab.solvers import Declined
from marginlab.solvers.clock import Clock

from ..methods.method import Folds, Method, Request, responses
from ..results.columns import Row
from .integrity import Definitions
from .measurement import Measurement
from .meter import Meter


class BaselineMeasurement(Measurement):
    @property
    def baseline(self) -> Method:
        return self.methods[self.cell[0]]

    @property
    def request(self) -> Request:
        (_, setting, kernel), settings = self.cell, self.trial.settings
        asked = self.kernels[kernel], self.trial.grid[setting], self.options, self.tol
        return Request(self.kind, *asked, settings["seed"], self.metric)

    def run(self, definitions: Definitions) -> None:
        with self._watched():
            super().run(definitions)

    def timed_fit(self) -> tuple[Any, float]:
        with self._watched():
            return super().timed_fit()

    def prediction(self, fit: Any, X: Items) -> Callable[[], Any]:
        return partial(fit.predict, self.baseline.input(X))

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        if reason := self.baseline.declines(self.request):
            raise Declined(f"{self.baseline.name} declines: {reason}")
        with warnings.catch_warnings(record=True) as self.warned:
            warnings.simplefilter("always", ConvergenceWarning)
            yield

    def train(self, X: Items, y: Array, limit: float | None, meter: Meter) -> Any:
        with meter.paused():
            X = self.baseline.input(X)
            self.warned.clear()
        return self.baseline.fit(self.request, X, y)

    def scores(self, method: Method, X: Items, folds: Folds, clock: Clock, meter: Meter) -> Array:
        with meter.paused():
            X = method.input(X)
        return method.scores(self.request, X, self.rows.y, folds, self.kernels, self.trial.grid)

    def figures(self, fit: Any) -> Row:
        found = self.baseline.figures(fit, self.request, self.rows.X, self.rows.y)
        self.chosen |= found.pop("chosen", {})
        said = [str(w.message) for w in self.warned if w.category is ConvergenceWarning]
        return {"message": said[0].splitlines()[0] if said else ""} | found

    def judge_and_score(self, fit: Any) -> None:
        rows, given = self.rows, self.baseline.input
        classes = np.unique(rows.y) if self.formulation.classifies else np.empty(0)
        if len(classes):
            guess = _one_each(fit.predict(given(rows.X)), rows.y)
            self.row["train_accuracy"] = np.mean(guess == rows.y)
        if rows.y_test is not None:
            guess = _one_each(self.timed_prediction(fit.predict, given(rows.X_test)), rows.y_test)
            self.score(
                guess, classes, _ranking(fit, given(rows.X_test)) if len(classes) == 2 else None
            )
        if "primal_objective" in self.row:
            self.row["instance"] = self.instance()


def _one_each(predictions: Any, truth: Array) -> Array:
    if np.size(predictions) != len(truth):
        raise ValueError(f"it predicted {np.size(predictions):,} values for {len(truth):,} rows")
    return np.ravel(predictions)


def _ranking(model: Any, X: Items) -> Array | None:
    """Higher for the class that sorts last."""
    answers = responses(model, X)
    respond = answers.get("decision_function") or answers.get("predict_proba")
    return None if respond is None else np.reshape(respond(), (X.shape[0], -1))[:, -1]
