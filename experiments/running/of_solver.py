"""A solver's trial. marginlab certifies its coefficients, and predicts with them."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from marginlab.kernels import Gaussian, Laplacian, Normalized, Precomputed
from marginlab.kernels.arrays import Array, Items
from marginlab.kernels.base import Multiple
from marginlab.kernels.compute.work import Work, counting
from marginlab.solvers import Solution, Solver
from marginlab.solvers.clock import Clock
from marginlab.solvers.interface import COUNTED
from marginlab.solvers.models.fitted import Fit, Model
from marginlab.solvers.models.grid_search import Search
from marginlab.solvers.problems.solutions import COUNTERS
from marginlab.solvers.problems.task import Task
from marginlab.solvers.registry import is_built_in
from marginlab.solvers.solving import message_of, train

from ..methods.method import Folds
from ..results.columns import COLUMNS, EXTRAS, FORMAT_1, Row
from ..results.identity import WIDTHS
from ..results.table import kernel_extras
from .measurement import Measurement, plain_row
from .meter import Meter

PREDICTION_TOLERANCE = 1e-3  # of the range of f, which leaves room for single precision


class SolverMeasurement(Measurement):
    def train(self, X: Items, y: Array, limit: float | None, meter: Meter) -> Fit:
        method, setting, kernel = self.cell
        solver = self.methods[method]._seeded(self.trial.settings["seed"])
        task = Task(
            self.kind, X, y, self.kernels[kernel], **self.options, **self.trial.grid[setting]
        )
        with counting() as self.work:
            return train(
                task, solver, self.tol, limit if solver.interruptible else None, meter.paused
            )

    def scores(self, method: Any, X: Items, folds: Folds, clock: Clock, meter: Meter) -> Array:
        fixed = method._seeded(self.trial.settings["seed"]), self.tol, clock, self.options
        search = Search(self.kind, X, self.rows.y, folds, *fixed, metric=self.metric)
        return search.scores(self.kernels, self.trial.grid)

    def figures(self, fit: Fit) -> Row:
        counts = {key: fit.solutions.total(key) for key in COUNTERS}
        solver = self.methods[self.cell[0]]
        counts |= _counted(solver, fit, self.work) if is_built_in(solver) else _reported(fit)
        return (
            _own_figures(fit, counts)
            | counts
            | {"status": fit.status, "message": message_of(fit, solver)}
        )

    def judge_and_score(self, fit: Fit) -> None:
        solution, found = fit.solutions[0], dataclasses.asdict(fit.certificate)
        if fit.status != "infeasible":
            self._predict(fit.model)
        # Last, since a trial that fails has no certificate.
        self.row |= {name: value for name, value in found.items() if name in COLUMNS}
        instance = self.instance(solution.loss == "squared" and [solution.intercept])
        self.row |= {"loss": solution.loss, "instance": instance}

    def prediction(self, fit: Fit, X: Items) -> Callable[[], Any]:
        if own := _predictors(fit):
            return lambda: [predictor(X) for _, predictor in own]
        return partial(fit.model.predict, X)

    def mispredicted(self, fit: Fit, X: Items) -> float:
        wrong = [
            _disagrees(predictor(X), solution.decision_function(X), self.formulation.regresses)
            for solution, predictor in _predictors(fit)
        ]
        return float(np.any(wrong, axis=0).mean()) if wrong else np.nan

    def _predict(self, model: Model) -> None:
        rows = self.rows
        if self.formulation.classifies:
            self.row["train_accuracy"] = np.mean(model.predict(rows.X) == rows.y)
        if rows.y_test is None:
            return
        if model.pairwise:
            self.score(self.timed_prediction(model.predict, rows.X_test), model.classes, None)
        else:
            values = self.timed_prediction(model.machine.values, rows.X_test)
            self.score(model.decide(values), model.classes, values[:, 0])


def _predictors(fit: Fit) -> list[tuple[Solution, Callable[[Any], Any]]]:
    return [(one, one.predictor) for one in fit.solutions.objects.values() if one.predictor]


def _disagrees(answers: Any, f: Array, regresses: bool) -> Array:
    """Return, for each row, whether a predictor's value or label is not that of f."""
    answers = np.ravel(np.asarray(answers, float))
    if len(answers) != len(f):
        raise ValueError(f"its predictor gave {len(answers):,} values for {len(f):,} rows")
    allowed = PREDICTION_TOLERANCE * (np.ptp(f) or np.abs(f).max())
    if not regresses and (np.abs(answers) == 1).all():
        return np.asarray(answers * f < -allowed)
    return np.asarray(~(np.abs(answers - f) <= allowed))


def _counted(solver: Solver, fit: Fit, work: Work) -> Row:
    """A kernel value is two operations a feature, and two for its function and its use."""
    X, values = fit.task.X, fit.solutions.total("kernel_evaluations") or 0
    entries = fit.task.kernel.takes_vectors and not isinstance(fit.task.kernel, Precomputed)
    kernel_flops = values * (2 + (2 * X.size / X.shape[0] if entries else 0))
    found = {
        "flops": kernel_flops + work.factor_flops + work.other_flops,
        "factor_flops": work.factor_flops,
        "factor_seconds": work.factor_seconds,
        "kernel_seconds": work.kernel_seconds,
    }
    return {name: found[name] for name in solver.counted_columns}


def _reported(fit: Fit) -> Row:
    """What a user's solver gave among the extras of every one of its problems, added up."""
    each: dict[str, list[Any]] = {
        name: [plain_row(one.extras).get(name) for one in fit.solutions.objects.values()]
        for name in COUNTED
    }
    return {
        name: sum(values)
        for name, values in each.items()
        if values and all(type(value) in (int, float) and 0 <= value < np.inf for value in values)
    }


def _own_figures(fit: Fit, counts: Row) -> Row:
    """The fitted kernel's parameters, and the solver's figures for the first of its problems."""
    kernel = fit.task.kernel
    kernel = kernel.kernel if isinstance(kernel, Normalized | Multiple) else kernel
    parameters = kernel.parameters()
    if isinstance(kernel, Gaussian | Laplacian):
        parameters |= {"sigma": kernel.sigma, "gamma": kernel.gamma}
    widths = {
        key: parameters[key] for key in WIDTHS if isinstance(parameters.get(key), int | float)
    }
    figures = {
        f"solver_{key}" if key in FORMAT_1 else str(key): value
        for key, value in plain_row(fit.solutions[0].extras).items()
        if isinstance(value, int | float | str) and not (key in COUNTED and key in counts)
    }
    return widths | {EXTRAS: kernel_extras(parameters) | figures}
