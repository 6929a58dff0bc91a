"""Support-vector classifiers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array

from ..interface import Solver
from ..models.calibration import calibrate, probabilities
from ..models.fitted import Model, model_of
from ..problems.inputs import as_weights
from ..problems.task import Task
from .base import SupportVectorEstimator
from .parameters import ClassParameters, SVMParameters


class Classifier(ClassifierMixin, ClassParameters, SupportVectorEstimator):
    probability: Any = False

    def decision_function(self, X: Any) -> Array:
        """Return f, positive for `classes_[1]`. With more classes, a column a class or a pair."""
        X, model = self.checked_items(X), self.model_
        if model.pairwise and self.decision_function_shape == "ovr":
            return model.machine.map(X, model.class_scores)
        values = model.machine.values(X)
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: Any) -> Array:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        X, model = self.checked_items(X), self.model_
        if not (self.break_ties and model.pairwise):
            return model.predict(X)
        return self.classes_[model.machine.map(X, lambda f: model.class_scores(f).argmax(axis=1))]

    def _has_probabilities(self) -> bool:
        if self.probability == "deprecated" or not self.probability:
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability. Near a boundary the largest may not be `predict`'s."""
        X, model = self.checked_items(X), self.model_
        if not hasattr(self, "calibration_"):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return model.machine.map(X, lambda f: probabilities(self.calibration_, model.scores(f)))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _before_fit(self, task: Task, kernel: Kernel, weights: Any, solver: Solver) -> None:
        if not hasattr(self, "predict_proba"):
            return
        weights, kept = as_weights(weights, len(task.y)), np.flatnonzero(task.weights)

        def fitted_on(rows: Array) -> Model:
            X, y = task.X[kept[rows]], task.classes[task.y[kept[rows]]]
            fold = self._task(kernel, X, y, weights[kept[rows]], **task.settings)
            return model_of(self._train(fold, solver))

        self.calibration_ = calibrate(fitted_on, task.X[kept], task.y[kept], weights[kept])

    def task_options(self) -> dict[str, Any]:
        return {"class_weight": self.class_weight, "multiclass": self.multiclass}

    def _training_data(self, kernel: Kernel, X: Any, y: Any, **checks: Any) -> tuple[Any, Any]:
        if self.probability not in (True, False, "deprecated"):
            raise ValueError(f"probability must be True or False, not {self.probability!r}")
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise ValueError("decision_function_shape must be 'ovr' or 'ovo'")
        return super()._training_data(kernel, X, y, **checks)


@dataclass(eq=False, repr=False, kw_only=True)
class SVC(Classifier, SVMParameters):
    """C-support-vector classification, with scikit-learn's parameters and fitted attributes.

    Args:
        C: The price of a margin error. `inf` is the hard margin.
        kernel: One of scikit-learn's names or callables, one of our names, or a kernel object.
        probability: Also fit `predict_proba`, as `CalibratedClassifierCV(ensemble=False)` does.
            That takes five more fits. `calibration_` then has each sigmoid's slope and offset.
        multiclass: "ovo" (one-against-one) or "ovr" (one-against-rest).
        solver: A solver's name, or a `Solver`.
        time_limit: Seconds, after which the fit stops with a `ConvergenceWarning`.
    """

    problem_kind = "classification"

    C: float = 1.0
    probability: Any = "deprecated"
    random_state: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class NuSVC(Classifier, SVMParameters):
    """ν-support-vector classification: `SVC` with ν, a bound on margin errors, in place of C."""

    problem_kind = "nu-classification"

    nu: float = 0.5
    probability: Any = "deprecated"
    random_state: Any = None
