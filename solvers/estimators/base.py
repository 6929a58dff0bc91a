"""What the estimators share: checking input, making the kernel and the solver, and predicting."""

import dataclasses
import sys
import time
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array, Items, whole
from marginlab.kernels.custom import MatrixFunction
from marginlab.kernels.named import KERNELS
from marginlab.kernels.registry import parameters_of

from ..interface import Solver
from ..models.fitted import Fit, Model
from ..problems.certificate import Certificate
from ..problems.solution import STALLED, Solution
from ..problems.task import SETTINGS, Task
from ..registry import make_solver, train
from ..smo.progress import Callback, Progress


class KernelEstimator(BaseEstimator):
    _kind: ClassVar[str]

    model_: Model
    kernel: Any
    solver: Any
    tol: float
    time_limit: float | None

    def _remember(self, arguments: dict[str, Any]) -> None:
        """scikit-learn wants each argument of `__init__` kept, unchanged, under its own name."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = getattr(self.kernel, "name", self.kernel) == "precomputed"
        tags.input_tags.pairwise, tags.input_tags.sparse = precomputed, True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model, not the training data that a certificate would need."""
        return {key: value for key, value in super().__getstate__().items() if key != "_fits"}

    @property
    def certificate_(self) -> Certificate:
        """The fit's float64 certificate. It is computed when first read, and is not pickled."""
        return max((fit.certificate for fit in self._kept_fits()), key=lambda found: found.kkt)

    @property
    def solutions_(self) -> list[Solution]:
        """One solution for each two-class problem or target. They are not pickled either."""
        return [solution for fit in self._kept_fits() for solution in fit.solutions]

    def _kept_fits(self) -> list[Fit]:
        if "_fits" not in vars(self):
            raise AttributeError("this needs the training data: read it after `fit`")
        return vars(self)["_fits"]

    def _make_kernel(self, **overrides: Any) -> Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if callable(self.kernel):
            return MatrixFunction(self.kernel)
        kind, given = KERNELS.find(self.kernel), vars(self) | overrides
        shared = {"gamma", "degree", "coef0"}.intersection(parameters_of(kind))
        return kind(**{key: given[key] for key in shared})

    def _make_solver(self, **options: Any) -> Solver:
        """scikit-learn's solver settings go to whichever solver has them."""
        solver, given = make_solver(self.solver), vars(self)
        if whole("max_iter", given.get("max_iter", -1), -1) >= 0:
            options["max_iter"] = given["max_iter"]
        if given.get("verbose"):
            options["callback"] = _printer()
        if "cache_size" in given and isinstance(self.solver, str):
            options |= {"cache_mb": given["cache_size"], "shrinking": bool(given["shrinking"])}
        fields: Any = dataclasses.fields(solver) if dataclasses.is_dataclass(solver) else ()
        return make_solver(solver, **{f.name: options[f.name] for f in fields if f.name in options})

    def _training_data(self, kernel: Kernel, X: Any, y: Any, **checks: Any) -> tuple[Items, Any]:
        for stale in ("model_", "_fits", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if _plain(X, 2, "f") and (self._kind == "novelty" or _plain(y, 1, "fiub")) and X.size:
            self.n_features_in_ = X.shape[1]  # the task makes every check that such arrays need
        elif self._kind == "novelty":
            X = validate_data(self, X, accept_sparse="csr") if kernel.takes_vectors else X
        elif kernel.takes_vectors:
            X, y = validate_data(self, X, y, accept_sparse="csr", **checks)
        elif not checks.get("multi_output"):
            y = column_or_1d(y, warn=True)
        if self._kind.endswith("classification") and not _whole_numbers(y):
            check_classification_targets(y)
        return X, y

    def _task(self, kernel: Kernel, X: Items, y: Any, weights: Any, **settings: Any) -> Task:
        given = vars(self)
        settings = settings or {key: given[key] for key in SETTINGS[self._kind]}
        options = {key: given[key] for key in ("class_weight", "multiclass") if key in given}
        return Task(self._kind, X, y, kernel, weights, **options, **settings)

    def _train(self, task: Task, solver: Solver) -> Fit:
        fit = train(task, solver, self.tol, self.time_limit)
        if fit.status == "infeasible":
            raise ValueError(fit.message or "no hard margin exists; use a finite C")
        if fit.status != "converged":
            cause = fit.message or STALLED
            if fit.status == "time_limit":
                cause = f"it ran out of time; raise time_limit. {fit.message}"
            text = f"{solver.name} did not reach tol={self.tol:g}: {cause}"
            warnings.warn(text.strip(), ConvergenceWarning, stacklevel=3)
        elif fit.message:
            warnings.warn(fit.message, UserWarning, stacklevel=3)
        if getattr(self, "verbose", False):
            print(f"[{solver.name}] {fit.status}: {fit.certificate}", file=sys.stderr)
        return fit

    def _values(self, X: Any) -> Array:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call `fit` first")
        machine = self.model_.machine
        if machine.kernel.takes_vectors:
            X = validate_data(self, X, accept_sparse="csr", reset=False)
        return machine.values(X)

    def predict(self, X: Any) -> Array:
        values = self._values(X)
        return self.model_.decide(values)


class SupportVectorEstimator(KernelEstimator):
    """scikit-learn's fitted attributes are views of `model_`, which is all that prediction uses."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train. A row of weight k counts as k copies of it, and one of weight 0 as none."""
        kernel = self._make_kernel()
        X, y = self._training_data(kernel, X, y)
        return self._adopt(
            self._train(self._task(kernel, X, y, sample_weight), self._make_solver())
        )

    def _adopt(self, fit: Fit) -> Self:
        self._fits, self.model_, self.status_ = [fit], fit.model, fit.status
        self.fit_status_, self.shape_fit_ = int(fit.status != "converged"), fit.task.X.shape
        steps = np.array([max(solution.iterations or 0, 1) for solution in fit.solutions])
        self.n_iter_: Any = int(steps[0])
        self.n_support_ = np.array([len(fit.model.support)], np.int32)
        if len(classes := fit.task.classes):
            self.n_iter_, self.classes_, self.class_weight_ = steps, classes, fit.task.class_weights
            counts = np.bincount(fit.task.y[fit.model.support], minlength=len(classes))
            self.n_support_ = counts.astype(np.int32)
        return self

    @property
    def support_(self) -> Array:
        return self.model_.support.astype(np.int32)

    @property
    def support_vectors_(self) -> Items:
        machine = self.model_.machine
        return np.empty((0, 0)) if machine.kernel.name == "precomputed" else machine.support

    @property
    def dual_coef_(self) -> Array:
        return self.model_.machine.coef.T

    @property
    def intercept_(self) -> Array:
        return self.model_.machine.bias

    @property
    def coef_(self) -> Array:
        if self.model_.machine.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self.model_.machine.weight_vectors()


def _plain(array: Any, dimensions: int, kinds: str) -> bool:
    return type(array) is np.ndarray and array.ndim == dimensions and array.dtype.kind in kinds


def _whole_numbers(y: Any) -> bool:
    return _plain(y, 1, "iub") or (_plain(y, 1, "f") and bool((y == y.round()).all()))


def _printer() -> Callback:
    due = 0.0

    def report(progress: Progress) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + 0.5
            line = f"{progress.iterations:>12,} pair updates, violation {progress.violation:.2e}"
            print(line, file=sys.stderr)

    return report
