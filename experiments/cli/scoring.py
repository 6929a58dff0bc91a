"""What `score` prints: a saved model's metrics on a labelled file, beside a constant's."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from marginlab.kernels.arrays import Array
from marginlab.solvers.estimators.spelling import finder
from marginlab.solvers.problems.formulations import PROBLEMS
from marginlab.solvers.problems.inputs import as_targets

from ..data.dataset import Dataset
from ..results.words import one_line
from ..running import metrics as measured
from .advice import telling_metric, warn_of_a_constant
from .predicting import Saved

NAMES = {"balanced_accuracy": "balanced accuracy", "f1": "F1", "r2": "R²"}
MATRIX_CLASSES = 30  # above which only the commonest mistakes are listed


def report(saved: Saved, file: str, **options: Any) -> Iterator[str]:
    problem = PROBLEMS[saved.model.kind]
    labelled = problem.classifies or problem.regresses
    data = saved.read(file, scored=labelled, **options)
    guess = saved.predict(data.X)
    if guess.ndim > 1 and guess.shape[1] > 1:
        raise ValueError(f"{saved.path} predicts {guess.shape[1]} targets, and a file has one")
    yield f"{saved.model.kind} on {len(guess):,} {'weighted ' * (data.weights is not None)}rows"
    if problem.classifies:
        yield from _classification(saved, data, guess)
    elif problem.regresses:
        truth = as_targets(data.y, len(data.y), "for regression the target")
        yield from _regression(truth, guess.ravel(), data.weights)
    else:
        yield f"novel: {np.sum(guess < 0):,} ({np.mean(guess < 0):.2%})"


def _regression(truth: Array, guess: Array, weights: Array | None) -> Iterator[str]:
    mean = np.average(truth, weights=weights)
    ours, constant = (
        measured.regression(truth, each, 1.0, weights)
        | {"mae": metrics.mean_absolute_error(truth, each, sample_weight=weights)}
        for each in (guess, np.full(len(truth), mean))
    )
    yield from _side_by_side(ours, constant, f"always {mean:.6g}", ".5g")
    if np.ptp(truth):
        warn_of_a_constant(ours["r2"], 0.0, "its R² on this file")


def _classification(saved: Saved, data: Dataset, guess: Array) -> Iterator[str]:
    classes, weights = saved.model.classes, data.weights
    truth, names = _numbered(data.y, classes)
    names = list(map(one_line, names))
    guess, known = np.searchsorted(classes, guess), np.arange(len(classes))
    commonest = np.bincount(truth, weights).argmax()
    ranks = len(classes) == 2 and np.ptp((truth == 1).astype(int))
    values = saved.map(data.X, lambda f: f[:, 0]) if ranks else None
    ours = measured.classification(truth, guess, known, values, weights)
    same = np.full(len(truth), commonest)
    constant = measured.classification(
        truth, same, known, None if values is None else same, weights
    )
    yield from _side_by_side(ours, constant, f"always {names[commonest]}", ".4f")
    of = f"F1{' and AUC are' if 'auc' in ours else ' is'} for the class {names[len(classes) - 1]}"
    yield f"{of}." if len(classes) == 2 else "F1 is the mean over the classes."
    yield ""
    yield from _confusion(truth, guess, names)
    if np.ptp(truth):
        metric = telling_metric(saved.last)
        warn_of_a_constant(ours[metric], constant[metric], f"its {metric} on this file")


def _numbered(labels: Array, classes: Array) -> tuple[Array, list[str]]:
    """Each label's place among the model's classes, after which come those that it never saw."""

    def key(label: Any) -> str:
        return str(int(label) if isinstance(label, float) and label % 1 == 0 else label)

    names = list(map(key, classes.tolist()))
    place_of = finder(names)
    distinct, codes = np.unique(labels, return_inverse=True)
    found = []
    for word in map(key, distinct.tolist()):
        found.append(len(names) if (place := place_of(word)) < 0 else place)
        names += [word] * (found[-1] == len(names))
    if unseen := names[len(classes) :]:
        text = f"the model never saw {len(unseen):,} of the file's classes, such as {unseen[0]!r}"
        if min(found) >= len(classes):
            raise ValueError(f"{text}, and it has none of the model's, such as {names[0]!r}")
        warnings.warn(f"{text}; their rows count as mistakes", stacklevel=2)
    return np.array(found)[codes], names


def _side_by_side(ours: Any, constant: Any, title: str, form: str) -> Iterator[str]:
    rows = {
        NAMES.get(key, key if key == "accuracy" else key.upper()): [
            f"{each[key]:{form}}" for each in (ours, constant)
        ]
        for key in ours
        if ours[key] is not None
    }
    yield pd.DataFrame.from_dict(rows, "index", columns=["model", title]).to_string()


def _confusion(truth: Array, guess: Array, names: list[str]) -> Iterator[str]:
    if len(names) <= MATRIX_CLASSES:
        counts = metrics.confusion_matrix(truth, guess, labels=range(len(names)))
        yield "rows by true class (down) and predicted class (across):"
        yield pd.DataFrame(counts, names, names).to_string()
        return
    pairs, counts = np.unique(np.c_[truth, guess][truth != guess], axis=0, return_counts=True)
    yield "the commonest mistakes:" if len(pairs) else "no mistakes"
    for k in np.argsort(-counts, kind="stable")[:MATRIX_CLASSES]:
        yield f"{counts[k]:>7,}  {names[pairs[k, 0]]} taken for {names[pairs[k, 1]]}"
