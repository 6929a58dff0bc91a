"""The metric that a search chooses by."""

from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from marginlab.kernels.registry import unknown
from marginlab.solvers.models.scoring import Responses, score


def default_metric(metric: str | None, class_weight: Any) -> str | None:
    """Return the metric to choose by. Plain accuracy would undo a balancing of the classes."""
    return metric or ("balanced_accuracy" if class_weight == "balanced" else None)


def check_metric(metric: str, classes: int | None = None, probabilities: bool = False) -> None:
    """Refuse an unknown scorer, or one that cannot score this many classes (0 for a regression)."""
    if metric not in get_scorer_names():
        raise ValueError(unknown("metric", metric, get_scorer_names()))
    if classes is None:
        return
    truth = np.arange(2 * classes) % classes if classes else np.array([0.5, 1.5, 4.0])
    responses: Responses = {"predict": lambda: truth}
    if classes:
        certain = np.eye(classes)[truth]
        responses["decision_function"] = lambda: certain[:, 1] if classes == 2 else certain
        responses |= {"predict_proba": lambda: certain} if probabilities else {}
    try:
        score(metric, np.arange(classes), truth, responses)
    except AttributeError:
        raise ValueError(f"the metric {metric} needs probabilities, which an SVM lacks") from None
    except ValueError as error:
        what = f"{classes} classes" if classes else "a regression"
        raise ValueError(f"the metric {metric} cannot score {what}: {error}") from None
