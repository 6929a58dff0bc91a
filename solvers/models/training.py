"""Training a model: the one call by which estimators and studies fit.

A fit that falls short is moved towards the best constant, until it is no worse than that.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array, sample

from ..interface import Solver
from ..problems.base import STALLED
from ..problems.certify import certify_all
from ..problems.solutions import Solutions
from ..problems.task import Task
from ..solving import run_task
from .fitted import Model, model_of

MAX_TERMS, MAX_VALUES = 5e8, 2e7  # of the expansions and of f, beyond which rows are sampled
MOVED = "It did worse than a constant, and was moved towards one"
Move = tuple[Any, Array]  # the factor on each w, and the new biases


def train(
    task: Task,
    solver: Solver,
    tol: float,
    time_limit: float | None,
    untimed: Callable[[], Any] = contextlib.nullcontext,
) -> Solutions:
    """Solve the task. What is not the solver's work is done within `untimed`."""
    solutions = run_task(solver, task, tol, time_limit, untimed)
    if solutions.status in ("stalled", "time_limit"):
        with untimed():
            return no_worse_than_constant(solutions, tol)
    return solutions


def advice(solutions: Solutions, solver: Solver) -> str:
    """Return what the user should know of how a fit ended, if anything."""
    text, limit = solutions.message, getattr(solver, "max_iter", None)
    status, steps = solutions.status, solutions.counts["iterations"]
    if status == "stalled" and isinstance(limit, int) and 0 <= limit <= np.fmax.reduce(steps):
        text = f"it was terminated early; raise max_iter. {text.removeprefix(STALLED).strip('. ')}"
    elif status == "time_limit":
        text = f"it ran out of time; raise time_limit. {text}"
    return f"{text.strip('. ')}. {MOVED}" if solutions.moved else text.strip()


def no_worse_than_constant(solutions: Solutions, tol: float) -> Solutions:
    """Return the solutions, moved if a constant does better on the training rows.

    An SVM minimises neither the squared error nor the number of mistakes, so its optimum can lose
    to a constant on those. A fit whose duality gap is within `tol` is that optimum, and is kept.
    """
    task, model = solutions.task, model_of(solutions)
    if not (task.formulation.classifies or task.formulation.regresses):
        return solutions
    most = min(MAX_TERMS / max(model.machine.coef.size, 1), MAX_VALUES / task.part_count)
    rows = sample(np.flatnonzero(task.weights), max(int(most), 40))
    values, y, weights = model.machine.values(task.X[rows]), task.y[rows], task.weights[rows]
    if task.formulation.regresses:
        move = _shrink(solutions, values, y.reshape(values.shape), weights)
    else:
        move = _favour_majority(solutions, model, values, y, weights)
    in_time = solutions.status != "time_limit"  # a certificate takes time too
    if move is None or (in_time and abs(certify_all(solutions).gap) <= tol):
        return solutions
    moved = solutions.rescaled(*move)
    moved.moved = True
    return moved


def _shrink(solutions: Solutions, f: Array, y: Array, weights: Array) -> Move | None:
    """Shrink each column of f by least squares. Without an intercept, the only constant is 0."""
    shares = weights / weights.sum()
    level, centre = solutions.intercept * (shares @ y), solutions.intercept * (shares @ f)
    if not (worse := shares @ (y - f) ** 2 > shares @ (y - level) ** 2).any():
        return None
    spread = shares @ (f - centre) ** 2
    factors = (shares @ ((f - centre) * (y - level)) / np.where(spread, spread, 1.0)).clip(0, 1)
    bias = factors * (solutions.bias - centre) + level
    return np.where(worse, factors, 1.0), np.where(worse, bias, solutions.bias)


def _favour_majority(
    solutions: Solutions, model: Model, values: Array, y: Array, weights: Array
) -> Move | None:
    """Shift the biases by the least of a few amounts that is enough. The last always is."""
    task, totals = solutions.task, np.bincount(y, weights)
    is_majority = np.arange(len(task.classes)) == totals.argmax()
    towards = is_majority[task.pairs] @ [1.0, -1.0] if task.has_pairs else 1.0 * is_majority
    sizes = 1.001 * np.abs(values)  # so that no row lands where rounding would decide its class
    for shift in (0.0, *np.quantile(sizes, np.linspace(0.05, 1, 20)), 2.5 * sizes.max() or 1.0):
        right = model.decide(values + shift * towards) == task.classes[y]
        if weights @ right >= totals.max() * (1 - 1e-12):
            break
    return (1.0, solutions.bias + shift * towards) if shift else None
