"""The interface through which a study measures a solver, an approximation or an estimator."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array, Items
from marginlab.solvers.models.scoring import score
from marginlab.solvers.problems.formulations import PROBLEMS

from ..data.dataset import take
from ..data.splits import Folds
from ..results.columns import Row


@dataclass(frozen=True)
class Request:
    """What a study asks of one fit. A setting that the method does not use is None or empty.

    Attributes:
        settings: C, ν and ε, as far as the problem has them.
        options: `class_weight` and `multiclass`.
        time_limit: The seconds that are left, if the method can watch the clock.
        untimed: A context for work that is marginlab's, and not the method's.
        weights: Of the rows, if the data has any.
    """

    kind: str
    kernel: Kernel | None
    settings: dict[str, Any]
    options: dict[str, Any]
    tol: float
    seed: int
    metric: str | None
    time_limit: float | None = None
    untimed: Callable[[], Any] = contextlib.nullcontext
    weights: Array | None = None


class Method(ABC):
    """Something that fits and predicts. Most of its attributes mean what a `Solver`'s do.

    Attributes:
        uses: The study's settings that it takes. The others multiply nothing.
        fixed: Settings that it has whatever the study says.
        has_the_problem: Its model is meant for the study's SVM problem, if only approximately.
    """

    name: str
    order: ClassVar[float] = math.nan
    remark: ClassVar[str] = ""
    interruptible: ClassVar[bool] = False
    one_thread: ClassVar[bool] = False
    distributions: tuple[str, ...] = ()
    budgets: ClassVar[Mapping[str, Sequence[float]]] = {}
    uses: ClassVar[tuple[str, ...]] = (
        *("kernels", "C", "nu", "epsilon", "tol", "class_weight", "multiclass"),
    )
    fixed: ClassVar[Mapping[str, Any]] = {}
    has_the_problem: ClassVar[bool] = False

    def declines(self, request: Request) -> str | None:
        """Return the reason why it cannot do this, or None."""
        return None

    def input(self, X: Items) -> Items:
        """Return the rows in the form that it takes, and may change. This is not timed."""
        return X

    @abstractmethod
    def fit(self, request: Request, X: Items, y: Array) -> Any:
        """Return a model with scikit-learn's `predict` and, if it can, `decision_function`."""

    @abstractmethod
    def figures(self, model: Any, request: Request, X: Items, y: Array) -> Row:
        """Return the status of a fit, and any other columns that it has. This is not timed."""

    def certificate(self, model: Any) -> Row:
        """Return the columns of the model's certificate. Only a kernel expansion has one."""
        return {}

    def prediction(self, model: Any, X: Items) -> Callable[[], Any]:
        """Return a call that predicts these rows, with the method's own code where it has any."""
        return partial(model.predict, self.input(X))

    def mispredicted(self, model: Any, X: Items) -> float:
        """Return the share of rows that its own code predicts otherwise than its coefficients."""
        return math.nan

    def scores(
        self,
        request: Request,
        X: Items,
        y: Array,
        folds: Folds,
        kernels: Sequence[Any],
        grid: Sequence[dict[str, float]],
    ) -> Array:
        """Return held-out scores, as `Search.scores` gives them: settings × kernels × folds."""
        classes = np.unique(y) if PROBLEMS[request.kind].classifies else np.empty(0)
        metric = request.metric or ("accuracy" if len(classes) else "neg_mean_squared_error")

        def one(job: tuple[int, ...]) -> float:
            (train, test), weights = folds[job[2]], request.weights
            asked: Any = {"settings": grid[job[0]], "kernel": kernels[job[1]]}
            asked["weights"], held_out = (
                (None, None) if weights is None else (weights[train], weights[test])
            )
            model = self.fit(replace(request, **asked), take(X, train), y[train])
            return score(metric, classes, y[test], responses(model, take(X, test)), held_out)

        shape = len(grid), len(kernels), len(folds)
        return np.reshape(list(map(one, np.ndindex(shape))), shape)


def responses(model: Any, X: Items) -> dict[str, Any]:
    """Return the ways in which a model can answer for these rows, by scikit-learn's names."""
    names = ("predict", "decision_function", "predict_proba")
    return {name: partial(getattr(model, name), X) for name in names if hasattr(model, name)}
