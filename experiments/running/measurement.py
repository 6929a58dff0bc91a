"""The steps of a trial, which are the same for every method: warm up, search, fit, judge, score."""

import contextlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array, Items
from marginlab.solvers import Declined
from marginlab.solvers.clock import Clock
from marginlab.solvers.models.grid_search import best_cell
from marginlab.solvers.models.scoring import default_metric
from marginlab.solvers.problems.formulations import PROBLEMS

from ..data.dataset import Dataset, take
from ..data.preparation import scores_by_fold
from ..data.splits import folds_of, subset
from ..methods.estimator import Estimator
from ..methods.method import Folds
from ..methods.named import with_option
from ..results.columns import Row
from ..results.identity import settings_hash
from ..study.checks import class_weights
from ..study.trial import Trial
from . import metrics
from .integrity import Definitions
from .meter import UNTIMED, Meter, metered
from .prepare import rows_for

# Tells whoever can kill this process how long the next step may take, and the row if it overruns.
Allow = Callable[[float, Row], None]

WARM_UP_ROWS, SELECTION_FOLDS = 64, 5
SLOW = {"status": "failed", "message": "certifying and scoring took too long"}
_warm: set[Any] = set()


def plain_row(row: Row) -> Row:
    return {
        key: value.item() if isinstance(value, np.generic) else value for key, value in row.items()
    }


class Measurement(ABC):
    """Fills in `row` as it goes, so that a trial that is killed keeps what was known.

    Attributes:
        cell: Which of the trial's methods, settings and kernels is fitted.
        limit: The seconds that the method is told it has, which a budget may make fewer.
    """

    def __init__(self, trial: Trial, data: Dataset, allow: Allow, row: Row) -> None:
        self.trial, self.allow, self.row = trial, allow, row
        self.kind, self.tol = trial.settings["problem"], trial.settings["tol"]
        self.formulation, self.limit = PROBLEMS[self.kind], trial.time_limit
        self.rows, self.cell = rows_for(trial, data), trial.cell or (0, 0, 0)
        self.methods: list[Any] = trial.methods
        self.kernels: list[Any] = trial.kernels or [None]
        self.options = {
            "class_weight": class_weights(trial.settings["class_weight"], data.y),
            "multiclass": trial.settings["multiclass"] or "ovo",
        }
        self.metric = default_metric(trial.settings.get("metric"), self.options["class_weight"])
        self.chosen: dict[str, Any] = {}
        if "budget" in trial.settings:
            self._apply_budget(*trial.settings["budget"])
        shape = self.rows.X.shape
        row |= {"n_train": shape[0], "n_features": shape[1] if len(shape) > 1 else None}

    @abstractmethod
    def train(self, X: Items, y: Array, limit: float | None, meter: Meter) -> Any:
        """Fit the chosen cell."""

    @abstractmethod
    def scores(self, method: Any, X: Items, folds: Folds, clock: Clock, meter: Meter) -> Array:
        """One candidate's held-out scores: settings × kernels × folds."""

    @abstractmethod
    def figures(self, fit: Any) -> Row:
        """What the method says of its fit."""

    @abstractmethod
    def judge_and_score(self, fit: Any) -> None:
        """Add the columns that marginlab finds."""

    @abstractmethod
    def prediction(self, fit: Any, X: Items) -> Callable[[], Any]:
        """Return a call that predicts these rows, with the method's own code where it has any."""

    def mispredicted(self, fit: Any, X: Items) -> float:
        """Return the share of rows that its own code predicts otherwise than its coefficients."""
        return math.nan

    def run(self, definitions: Definitions) -> None:
        trial, limit = self.trial, self.trial.time_limit
        self._warm_up()
        # A solver that watches the clock gets a moment to stop by itself, with a solution.
        allowed = limit * 1.1 + 2 if trial.method.interruptible else limit
        late = {"status": "time_limit", "message": f"stopped after {limit:g} s"}
        fit, meter = self.metered(self._fit, allowed, late | {"fit_seconds": limit})
        if changed := definitions.restore():
            raise ValueError(
                f"{trial.method.name} replaced {changed[0]}, which the judge relies on"
            )
        self.row |= {"fit_seconds": meter.seconds, "peak_mb": meter.megabytes}
        self.allow(max(limit, UNTIMED), self.row | SLOW)
        self.row |= trial.grid[self.cell[1]] | self.figures(fit)
        self._record_search(meter.seconds)
        if self.row["status"] == "time_limit":
            self.row["message"] = f"stopped after {self.limit:g} s"
        self.allow(max(limit, UNTIMED), self.row | SLOW)
        self.judge_and_score(fit)

    def timed_fit(self) -> tuple[Any, float]:
        """Return one fit, which nothing judges, and the seconds that it took."""
        fit, meter = self.metered(self._fit, self.limit, {})
        return fit, meter.seconds

    def metered(self, work: Callable[[Meter], Any], allowed: float, overrun: Row) -> Any:
        return metered(work, lambda seconds: self.allow(seconds, self.row | overrun), allowed)

    def timed_prediction(self, predict: Callable[[Items], Array], X: Items) -> Array:
        allowed = max(self.trial.time_limit, UNTIMED)
        found, meter = self.metered(lambda _: predict(X), allowed, SLOW)
        self.row["predict_seconds"] = meter.seconds
        return found

    def score(self, guess: Array, classes: Array, values: Array | None) -> None:
        """`values` rank the test rows, for two classes."""
        if self.formulation.classifies:
            self.row |= metrics.classification(self.rows.y_test, guess, classes, values)
        elif self.formulation.regresses:
            self.row |= metrics.regression(self.rows.y_test, guess, self.rows.target_scale)
        else:
            self.row["novel_share"] = np.mean(guess < 0)

    def instance(self, least_squares: Any = False) -> str:
        """A hash of the optimisation problem that was solved."""
        settings, (_, setting, kernel) = self.trial.settings, self.cell
        return settings_hash(
            self.rows.digest,
            [settings[key] for key in ("problem", "kernel", "class_weight", "multiclass")],
            self.trial.parameters[kernel],
            self.trial.grid[setting],
            least_squares,
        )

    def _apply_budget(self, kind: str, value: float) -> None:
        if kind == "tol" and not isinstance(self.trial.method, Estimator):
            self.tol = value
        elif kind == "time_limit":
            self.limit = min(value, self.limit)
        else:
            self.methods = [with_option(method, kind, value) for method in self.methods]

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
                self.train(take(rows.X, few), rows.y[few], 1.0, meter)

        late = {"status": "time_limit", "message": "even a fit of a few rows passed the time limit"}
        self.metered(fit, trial.time_limit + 10, late | {"fit_seconds": trial.time_limit})

    def _fit(self, meter: Meter) -> Any:
        clock = Clock(self.limit)
        if self.trial.searches and self.trial.cell is None:
            self._search(clock, meter)
            with meter.paused():  # which also frees memory, so the refit starts as any fit does
                self.row["search_seconds"] = meter.seconds
        return self.train(self.rows.X, self.rows.y, clock.remaining, meter)

    def _search(self, clock: Clock, meter: Meter) -> None:
        classifies = self.formulation.classifies
        if not (classifies or self.formulation.regresses):
            raise Declined("novelty detection has no score to select by")
        folds = folds_of(self.rows.y, classifies, SELECTION_FOLDS, self.trial.settings["seed"])
        own = clock if self.trial.method.interruptible else Clock(None)

        def of_all(X: Items, some: Any) -> Array:
            return np.concatenate([self.scores(one, X, some, own, meter) for one in self.methods])

        raw, scale = self.rows.raw, self.trial.settings["scale"]
        scores = (
            of_all(self.rows.X, folds) if raw is None else scores_by_fold(raw, scale, folds, of_all)
        )
        if not clock.expired:
            first, kernel = best_cell(scores)
            self.cell = (*divmod(first, len(self.trial.grid)), kernel)
            self.row["cell"] = json.dumps(self.cell)

    def _record_search(self, seconds: float) -> None:
        trial, row = self.trial, self.row
        if "search_seconds" in row:
            row["refit_seconds"] = seconds - row["search_seconds"]
        elif "refit_seconds" in row:  # of an estimator that searches for itself
            row["search_seconds"] = seconds - row["refit_seconds"]
        for candidates, index in zip((trial.searched, trial.grid, trial.parameters), self.cell):
            for key, value in candidates[index].items() if candidates else ():
                if any(other[key] != value for other in candidates):
                    self.chosen[key] = value
        if self.chosen:
            row["chosen"] = json.dumps(self.chosen, default=repr)
