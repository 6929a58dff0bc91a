"""A solver's trial. marginlab certifies its coefficients, and predicts with them."""

import dataclasses
from typing import Any

import numpy as np

from marginlab.kernels import Gaussian, Laplacian, Normalized
from marginlab.kernels.arrays import Array, Items
from marginlab.kernels.base import Multiple
from marginlab.solvers.clock import Clock
from marginlab.solvers.models.fitted import Fit, Model
from marginlab.solvers.models.grid_search import Search
from marginlab.solvers.problems.solutions import COUNTERS
from marginlab.solvers.problems.task import Task
from marginlab.solvers.training import train

from ..methods.baseline import Folds
from ..results.columns import COLUMNS, EXTRAS, FORMAT_1, Row
from ..results.identity import WIDTHS
from ..results.table import kernel_extras
from .measurement import Measurement, plain_row
from .meter import Meter


class SolverMeasurement(Measurement):
    def train(self, X: Items, y: Array, limit: float | None, meter: Meter) -> Fit:
        method, setting, kernel = self.cell
        solver = self.methods[method]._seeded(self.trial.settings["seed"])
        task = Task(
            self.kind, X, y, self.kernels[kernel], **self.options, **self.trial.grid[setting]
        )
        return train(task, solver, self.tol, limit if solver.interruptible else None, meter.paused)

    def scores(self, method: Any, folds: Folds, clock: Clock, meter: Meter) -> Array:
        rows, settings = self.rows, self.trial.settings
        solver, metric = method._seeded(settings["seed"]), settings.get("metric")
        search = Search(
            self.kind, rows.X, rows.y, folds, solver, self.tol, clock, self.options, metric=metric
        )
        return search.scores(self.kernels, self.trial.grid)

    def figures(self, fit: Fit) -> Row:
        counts = {key: fit.solutions.total(key) for key in COUNTERS}
        return _own_figures(fit) | counts | {"status": fit.status, "message": str(fit.message)}

    def judge_and_score(self, fit: Fit) -> None:
        solution, found = fit.solutions[0], dataclasses.asdict(fit.certificate)
        if fit.status != "infeasible":
            self._predict(fit.model)
        # Last, since a trial that fails has no certificate.
        self.row |= {name: value for name, value in found.items() if name in COLUMNS}
        instance = self.instance(solution.loss == "squared" and [solution.intercept])
        self.row |= {"loss": solution.loss, "instance": instance}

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


def _own_figures(fit: Fit) -> Row:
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
        if isinstance(value, int | float | str)
    }
    return widths | {EXTRAS: kernel_extras(parameters) | figures}
