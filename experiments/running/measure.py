"""Run one trial in this process and return its row. Every way of running a study ends here."""

import contextlib
import functools
import gc
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import event
from threadpoolctl import threadpool_limits

from marginlab.kernels import Kernel, use_threads
from marginlab.solvers import Declined
from marginlab.solvers.interface import Clock
from marginlab.solvers.models.fitted import Fit
from marginlab.solvers.models.grid_search import Search, best_cell
from marginlab.solvers.problems.task import Task
from marginlab.solvers.registry import train

from ..data.dataset import Dataset, take
from ..data.splits import folds_of, subset
from ..results.table import COLUMNS
from ..study.checks import class_weights
from ..study.trial import Trial
from . import metrics
from .host import PeakMemory
from .prepare import Rows, rows_for

Row = dict[str, Any]
# Tells whoever can kill this process how long the next step may take, and the row if it overruns.
Allow = Callable[[float, Row], None]

UNTIMED = 600.0  # seconds for preparing, compiling or scoring, unless the time limit is longer
WARM_UP_ROWS, SELECTION_FOLDS = 64, 5
_warm: set[Any] = set()


def measure(trial: Trial, data: Dataset, threads: int, allow: Allow) -> Row:
    row: Row = {"time_limit": trial.time_limit}
    try:
        _limit_blas(threads)
        with use_threads(threads):
            _Measurement(trial, data, allow, row).run()
    except Declined as reason:
        row |= {"status": "skipped", "message": str(reason)}
    except (Exception, SystemExit) as error:
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        row |= {"status": "failed", "message": f"{kind}{error}"}
    return {
        key: value.item() if isinstance(value, np.generic) else value for key, value in row.items()
    }


@functools.lru_cache(maxsize=1)
def _limit_blas(threads: int) -> None:
    threadpool_limits(threads)


class _Compiling(event.Listener):
    """Notices Numba compiling or loading code, and stops the clock meanwhile."""

    def __init__(self, allow: Allow, seconds: float, overrun: Row) -> None:
        self.allow, self.seconds, self.overrun = allow, seconds, overrun
        self.depth, self.happened = 0, False

    def on_start(self, _: Any) -> None:
        self.depth, self.happened = self.depth + 1, True
        if self.depth == 1:
            self.allow(UNTIMED + self.seconds, self.overrun)

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if not self.depth:
            self.allow(self.seconds, self.overrun)


class _Measurement:
    def __init__(self, trial: Trial, data: Dataset, allow: Allow, row: Row) -> None:
        self.trial, self.allow, self.row = trial, allow, row
        self.kind, self.tol = trial.settings["problem"], trial.settings["tol"]
        self.classifying = self.kind.endswith("classification")
        self.rows = rows_for(trial, data)
        self.options = {
            "class_weight": class_weights(trial.settings["class_weight"], data.y),
            "multiclass": trial.settings["multiclass"] or "ovo",
        }
        shape = self.rows.X.shape
        row |= {"n_train": shape[0], "n_features": shape[1] if len(shape) > 1 else None}

    def run(self) -> None:
        trial, limit = self.trial, self.trial.time_limit
        self._warm_up()
        # A solver that watches the clock gets a moment to stop by itself, with a solution.
        allowed = limit * 1.1 + 2 if trial.solver.interruptible else limit
        late = {
            "status": "time_limit",
            "message": f"stopped after {limit:g} s",
            "fit_seconds": limit,
        }
        memory = PeakMemory()
        fit, seconds = self._timed(self._fit, allowed, late)
        self.row |= _kernel_columns(fit.task.kernel) | fit.task.settings | _extras(fit)
        self.row |= {"status": fit.status, "message": fit.message, "fit_seconds": seconds}
        self.row |= {key: fit.total(key) for key in ("iterations", "kernel_evaluations")}
        if fit.status == "time_limit":
            self.row["message"] = late["message"]
        slow = {"status": "failed", "message": "certifying and scoring took too long"}
        self.allow(max(limit, UNTIMED), self.row | slow)
        columns = ("n_support", "n_free", "n_bound", "margin", "dual_objective", "kkt", "gap")
        self.row |= {key: getattr(fit.certificate, key) for key in columns}
        if fit.status != "infeasible":
            self._score(fit, slow)
        self.row["peak_mb"] = memory.megabytes

    def _timed(self, work: Callable[[], Any], allowed: float, overrun: Row) -> tuple[Any, float]:
        """If anything was compiled meanwhile, the time is thrown away and the work done again."""
        for _ in range(3):
            compiling = _Compiling(self.allow, allowed, self.row | overrun)
            self.allow(allowed, compiling.overrun)
            with event.install_listener("numba:compiler_lock", compiling):
                start = time.perf_counter()
                result = work()
                seconds = time.perf_counter() - start
            if not compiling.happened:
                break
            gc.freeze()  # the compiler's objects would add a tenth of a second to a collection
        return result, seconds

    def _warm_up(self) -> None:
        """A tiny fit, once a process, which pays for imports and for starting threads."""
        trial, rows = self.trial, self.rows
        if (key := (trial.settings["label"], trial.settings["kernel"], self.kind)) in _warm:
            return
        _warm.add(key)
        few = subset(rows.y, self.classifying, WARM_UP_ROWS, 0)

        def fit() -> None:
            with contextlib.suppress(Exception):  # the real fit will say what is wrong
                self._train(take(rows.X, few), rows.y[few], trial.kernels[0], trial.grid[0], 1.0)

        late = {"status": "time_limit", "message": "even a fit of a few rows passed the time limit"}
        self._timed(fit, trial.time_limit + 10, late | {"fit_seconds": trial.time_limit})

    def _train(self, X: Any, y: Any, kernel: Kernel, settings: Row, limit: float | None) -> Fit:
        solver, task = self.trial.solver, Task(self.kind, X, y, kernel, **self.options, **settings)
        return train(task, solver, self.tol, limit if solver.interruptible else None)

    def _fit(self) -> Fit:
        trial, rows, clock = self.trial, self.rows, Clock(self.trial.time_limit)
        setting = kernel = 0
        if len(trial.grid) * len(trial.kernels) > 1:
            if self.kind == "novelty":
                raise Declined("novelty detection has no score to select by")
            folds = folds_of(rows.y, self.classifying, SELECTION_FOLDS, trial.settings["seed"])
            own = clock if trial.solver.interruptible else Clock(None)
            search = Search(
                self.kind, rows.X, rows.y, folds, trial.solver, self.tol, own, self.options
            )
            scores = search.scores(trial.kernels, trial.grid)
            setting, kernel = (0, 0) if clock.expired else best_cell(scores)
        return self._train(
            rows.X, rows.y, trial.kernels[kernel], trial.grid[setting], clock.remaining
        )

    def _score(self, fit: Fit, overrun: Row) -> None:
        rows: Rows = self.rows
        model = fit.model
        if self.classifying:
            self.row["train_accuracy"] = np.mean(model.predict(rows.X) == rows.y)
        if rows.y_test is None:
            return
        allowed = max(self.trial.time_limit, UNTIMED)
        values, seconds = self._timed(lambda: model.machine.values(rows.X_test), allowed, overrun)
        self.row["predict_seconds"], guess = seconds, model.decide(values)
        if self.classifying:
            self.row |= metrics.classification(rows.y_test, guess, model.classes, values)
        elif self.kind == "novelty":
            self.row["novel_share"] = np.mean(guess < 0)
        else:
            self.row |= metrics.regression(rows.y_test, guess, rows.target_scale)


def _kernel_columns(kernel: Kernel) -> Row:
    """The fitted kernel's plain parameters, with both σ and γ."""
    kernel = getattr(kernel, "kernel", kernel)
    values = kernel.parameters() | {key: getattr(kernel, key, None) for key in ("sigma", "gamma")}
    return {key: value for key, value in values.items() if isinstance(value, int | float | str)}


def _extras(fit: Fit) -> Row:
    """A solver's own figures. With many classes they are those of the first problem."""
    plain = (bool, int, float, str, np.number)
    return {
        f"solver_{key}" if key in COLUMNS else str(key): value
        for key, value in fit.solutions[0].extras.items()
        if isinstance(value, plain)
    }
