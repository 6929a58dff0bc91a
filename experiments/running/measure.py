"""Run one trial in this process and return its row. Every way of running a study ends here."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from marginlab.kernels import Gaussian, Kernel, Laplacian, Normalized, use_threads
from marginlab.kernels.base import Multiple
from marginlab.solvers import Declined
from marginlab.solvers.clock import Clock
from marginlab.solvers.models.fitted import Fit
from marginlab.solvers.models.grid_search import Search, best_cell
from marginlab.solvers.problems.formulations import PROBLEMS
from marginlab.solvers.problems.solutions import COUNTERS
from marginlab.solvers.problems.task import Task
from marginlab.solvers.training import train

from ..data.dataset import Dataset, take
from ..data.splits import folds_of, subset
from ..results.columns import COLUMNS, EXTRAS, FORMAT_1, Row
from ..results.identity import WIDTHS, settings_hash
from ..results.table import kernel_extras
from ..study.checks import class_weights
from ..study.trial import Trial
from . import metrics
from .integrity import Definitions
from .meter import UNTIMED, Meter, metered
from .prepare import rows_for

# Tells whoever can kill this process how long the next step may take, and the row if it overruns.
Allow = Callable[[float, Row], None]

WARM_UP_ROWS, SELECTION_FOLDS = 64, 5
_warm: set[Any] = set()


def measure(
    trial: Trial, data: Dataset, threads: int, allow: Allow, definitions: Definitions
) -> Row:
    row: Row = {"time_limit": trial.time_limit}
    try:
        _limit_blas(threads)
        with use_threads(threads):
            _Measurement(trial, data, allow, row).run(definitions)
    except Declined as reason:
        row |= {"status": "skipped", "message": str(reason)}
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
        row |= {"status": "failed", "message": f"{kind}{error}"}
    return _plain(row)


def _plain(row: Row) -> Row:
    return {
        key: value.item() if isinstance(value, np.generic) else value for key, value in row.items()
    }


@functools.lru_cache(maxsize=1)
def _limit_blas(threads: int) -> None:
    threadpool_limits(threads)


class _Measurement:
    def __init__(self, trial: Trial, data: Dataset, allow: Allow, row: Row) -> None:
        self.trial, self.allow, self.row = trial, allow, row
        self.kind, self.tol = trial.settings["problem"], trial.settings["tol"]
        self.formulation = PROBLEMS[self.kind]
        self.rows = rows_for(trial, data)
        self.options = {
            "class_weight": class_weights(trial.settings["class_weight"], data.y),
            "multiclass": trial.settings["multiclass"] or "ovo",
        }
        self.kernel = 0  # which of the trial's kernels was chosen
        shape = self.rows.X.shape
        row |= {"n_train": shape[0], "n_features": shape[1] if len(shape) > 1 else None}

    def run(self, definitions: Definitions) -> None:
        trial, limit = self.trial, self.trial.time_limit
        self._warm_up()
        # A solver that watches the clock gets a moment to stop by itself, with a solution.
        allowed = limit * 1.1 + 2 if trial.solver.interruptible else limit
        late = {"status": "time_limit", "message": f"stopped after {limit:g} s"}
        fit, meter = self._metered(self._fit, allowed, late | {"fit_seconds": limit})
        if changed := definitions.restore():
            raise ValueError(
                f"{trial.solver.name} replaced {changed[0]}, which the judge relies on"
            )
        self.row |= _own_figures(fit) | fit.task.settings
        self.row |= {"status": fit.status, "message": str(fit.message)}
        self.row |= {"fit_seconds": meter.seconds, "peak_mb": meter.megabytes}
        self.row |= {key: fit.solutions.total(key) for key in COUNTERS}
        if fit.status == "time_limit":
            self.row |= late
        slow = {"status": "failed", "message": "certifying and scoring took too long"}
        self.allow(max(limit, UNTIMED), self.row | slow)
        judgement = self._judge(fit)
        if fit.status != "infeasible":
            self._score(fit, slow)
        self.row |= judgement  # last, since a trial that fails has no certificate

    def _metered(self, work: Callable[[Meter], Any], allowed: float, overrun: Row) -> Any:
        return metered(work, lambda seconds: self.allow(seconds, self.row | overrun), allowed)

    def _warm_up(self) -> None:
        """A tiny fit, once a process, which pays for imports and for starting threads."""
        trial, rows = self.trial, self.rows
        key = tuple(trial.settings[key] for key in ("solver", "options", "kernel", "problem"))
        if key in _warm:
            return
        _warm.add(key)
        few = subset(rows.y, self.formulation.classifies, WARM_UP_ROWS, 0)

        def fit(meter: Meter) -> None:
            with contextlib.suppress(Exception):  # the real fit will say what is wrong
                X, y = take(rows.X, few), rows.y[few]
                self._train(X, y, trial.kernels[0], trial.grid[0], 1.0, meter)

        late = {"status": "time_limit", "message": "even a fit of a few rows passed the time limit"}
        self._metered(fit, trial.time_limit + 10, late | {"fit_seconds": trial.time_limit})

    def _train(
        self, X: Any, y: Any, kernel: Kernel, settings: Row, limit: float | None, meter: Meter
    ) -> Fit:
        solver, task = self.trial.solver, Task(self.kind, X, y, kernel, **self.options, **settings)
        return train(task, solver, self.tol, limit if solver.interruptible else None, meter.paused)

    def _fit(self, meter: Meter) -> Fit:
        trial, rows, clock = self.trial, self.rows, Clock(self.trial.time_limit)
        setting, classifies = 0, self.formulation.classifies
        if len(trial.grid) * len(trial.kernels) > 1:
            if not (classifies or self.formulation.regresses):
                raise Declined("novelty detection has no score to select by")
            folds = folds_of(rows.y, classifies, SELECTION_FOLDS, trial.settings["seed"])
            own = clock if trial.solver.interruptible else Clock(None)
            search = Search(
                self.kind, rows.X, rows.y, folds, trial.solver, self.tol, own, self.options
            )
            scores = search.scores(trial.kernels, trial.grid)
            setting, self.kernel = (0, 0) if clock.expired else best_cell(scores)
        chosen = trial.kernels[self.kernel], trial.grid[setting]
        return self._train(rows.X, rows.y, *chosen, clock.remaining, meter)

    def _judge(self, fit: Fit) -> Row:
        """The certificate's columns, and which optimisation problem they are of."""
        settings, solution = self.trial.settings, fit.solutions[0]
        instance = settings_hash(
            self.rows.digest,
            [settings[key] for key in ("problem", "kernel", "class_weight", "multiclass")],
            self.trial.parameters[self.kernel],
            fit.task.settings,
            solution.loss == "squared" and [solution.intercept],
        )
        found = dataclasses.asdict(fit.certificate)
        columns = {name: value for name, value in found.items() if name in COLUMNS}
        return columns | {"loss": solution.loss, "instance": instance}

    def _score(self, fit: Fit, overrun: Row) -> None:
        rows, model = self.rows, fit.model
        if self.formulation.classifies:
            self.row["train_accuracy"] = np.mean(model.predict(rows.X) == rows.y)
        if rows.y_test is None:
            return
        allowed = max(self.trial.time_limit, UNTIMED)
        predict = model.predict if model.pairwise else model.machine.values  # f is wanted for AUC
        values, meter = self._metered(lambda _: predict(rows.X_test), allowed, overrun)
        self.row["predict_seconds"] = meter.seconds
        guess = values if model.pairwise else model.decide(values)
        if self.formulation.classifies:
            self.row |= metrics.classification(rows.y_test, guess, model.classes, values)
        elif self.formulation.regresses:
            self.row |= metrics.regression(rows.y_test, guess, rows.target_scale)
        else:
            self.row["novel_share"] = np.mean(guess < 0)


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
        for key, value in _plain(fit.solutions[0].extras).items()
        if isinstance(value, int | float | str)
    }
    return widths | {EXTRAS: kernel_extras(parameters) | figures}
