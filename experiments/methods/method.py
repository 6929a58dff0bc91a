"""The interface of a method that predicts for itself, and so has no certificate."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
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
    """

    kind: str
    kernel: Kernel | None
    settings: dict[str, Any]
    options: dict[str, Any]
    tol: float
    seed: int
    metric: str | None


class Method(ABC):
    """Its attributes mean what a `Solver`'s do.

    Attributes:
        uses: The study's settings that it takes. The others multiply nothing.
        fixed: Settings that it has whatever the study says.
        has_the_problem: Its model is meant for the study's SVM problem, if only approximately.
    """

    name: str
    order: ClassVar[float] = math.nan
    remark: ClassVar[str] = ""
    interruptible: ClassVar[bool] = False
    distributions: tuple[str, ...] = ()
    budgets: ClassVar[Mapping[str, Sequence[float]]] = {}
    uses: ClassVar[tuple[str, ...]] = (
        *("kernels", "C", "nu", "epsilon", "tol", "class_weight", "multiclass"),
    )
    fixed: ClassVar[Mapping[str, Any]] = {}
    has_the_problem: ClassVar[bool] = False

    def declines(self, request: Request) -> str | None:
        """The reason why it cannot do this, if there is one."""
        return None

    def input(self, X: Items) -> Items:
        """The rows in the form that it takes, and may change. This is not timed."""
        return X

    @abstractmethod
    def fit(self, request: Request, X: Items, y: Array) -> Any:
        """A model with scikit-learn's `predict` and, if it can, `decision_function`."""

    @abstractmethod
    def figures(self, model: Any, request: Request, X: Items, y: Array) -> Row:
        """The status of a fit, and any other columns that it has. This is not timed."""

    def scores(
        self,
        request: Request,
        X: Items,
        y: Array,
        folds: Folds,
        kernels: Sequence[Any],
        grid: Sequence[dict[str, float]],
    ) -> Array:
        """Held-out scores, as `Search.scores` gives them: settings × kernels × folds."""
        classes = np.unique(y) if PROBLEMS[request.kind].classifies else np.empty(0)
        metric = request.metric or ("accuracy" if len(classes) else "neg_mean_squared_error")

        def one(job: tuple[int, ...]) -> float:
            (train, test), asked = (
                folds[job[2]],
                {"settings": grid[job[0]], "kernel": kernels[job[1]]},
            )
            model = self.fit(replace(request, **asked), take(X, train), y[train])
            return score(metric, classes, y[test], responses(model, take(X, test)))

        shape = len(grid), len(kernels), len(folds)
        return np.reshape(list(map(one, np.ndindex(shape))), shape)


def responses(model: Any, X: Items) -> dict[str, Any]:
    """The ways in which this model can answer for these rows. scikit-learn tells by `hasattr`."""
    names = ("predict", "decision_function", "predict_proba")
    return {name: partial(getattr(model, name), X) for name in names if hasattr(model, name)}
