"""A fit that fell short, moved towards the best constant until it is no worse than that."""

import numpy as np

from marginlab.kernels.arrays import Array, sample

from ..problems.solutions import STATUSES, Solutions
from ..problems.task_certificate import certify_all
from .fitted import Model, model_of

MAX_TERMS, MAX_VALUES = 5e8, 2e7  # of the expansions and of f, beyond which rows are sampled
Move = tuple[float, Array]  # the factor on each w, and the new biases


def no_worse_than_constant(solutions: Solutions, tol: float) -> bool:
    """Change the solutions if the constant does better on the training rows, and say if it did.

    An SVM minimises neither the squared error nor the number of mistakes, so its optimum can lose
    to a constant on those. A fit whose duality gap is within `tol` is that optimum, and is kept.
    """
    task, model = solutions.task, model_of([solutions])
    if not (task.formulation.classifies or task.formulation.regresses):
        return False
    most = min(MAX_TERMS / max(model.machine.coef.size, 1), MAX_VALUES / task.part_count)
    rows = sample(np.flatnonzero(task.weights), max(int(most), 40))
    values, y, weights = model.machine.values(task.X[rows]), np.asarray(task.y), task.weights[rows]
    if task.formulation.regresses:
        move = _shrink(solutions, values[:, 0], y[rows].astype(float), weights)
    else:
        move = _favour_majority(solutions, model, values, y[rows], weights)
    in_time = STATUSES[solutions.status.max()] != "time_limit"  # a certificate takes time too
    if move is None or (in_time and abs(certify_all(solutions).gap) <= tol):
        return False
    solutions.rescale(*move)
    return True


def _shrink(solutions: Solutions, f: Array, y: Array, weights: Array) -> Move | None:
    """By least squares. Without an intercept, the only constant to be had is 0."""
    shares = weights / weights.sum()
    level, centre = solutions.intercept * (shares @ y), solutions.intercept * (shares @ f)
    if shares @ (y - f) ** 2 <= shares @ (y - level) ** 2:
        return None
    spread = shares @ (f - centre) ** 2
    factor = float(np.clip(shares @ ((f - centre) * (y - level)) / (spread or 1.0), 0.0, 1.0))
    return factor, factor * (solutions.bias - centre) + level


def _favour_majority(
    solutions: Solutions, model: Model, values: Array, y: Array, weights: Array
) -> Move | None:
    """By the least of a few shifts of the biases that is enough. The last always is."""
    task, totals = solutions.task, np.bincount(y, weights)
    is_majority = np.arange(len(task.classes)) == totals.argmax()
    towards = is_majority[task.pairs] @ [1.0, -1.0] if task.has_pairs else 1.0 * is_majority
    sizes = np.abs(values)
    for shift in (0.0, *np.quantile(sizes, np.linspace(0.05, 1, 20)), 2.5 * sizes.max() or 1.0):
        right = model.decide(values + shift * towards) == task.classes[y]
        if weights @ right >= totals.max() * (1 - 1e-12):
            break
    return (1.0, solutions.bias + shift * towards) if shift else None
