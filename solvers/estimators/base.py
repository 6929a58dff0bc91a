"""What the estimators share: checking input, making the kernel and the solver, and predicting."""

import copy
import dataclasses
import sys
import time
import warnings
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from marginlab.kernels import Gaussian, Kernel, Laplacian, Linear, Polynomial, Precomputed, Sigmoid
from marginlab.kernels.arrays import Array, Items, whole
from marginlab.kernels.custom import Given, Pairwise, matrix_function
from marginlab.kernels.items import checksum
from marginlab.kernels.named import KERNELS
from marginlab.kernels.registry import parameters_of

from ..interface import Solver
from ..models.constant import no_worse_than_constant
from ..models.fitted import Fit, Model
from ..problems.base import FINISHED, STALLED, Solution
from ..problems.certificate import Certificate
from ..problems.formulations import PROBLEMS, Novelty
from ..problems.task import Task
from ..registry import make_solver
from ..smo.progress import Callback, Progress
from ..solving import message_of, train

NOT_FITTED = "this %(name)s is not fitted yet; call `fit` first"
SCIKIT_LEARN_NAMES = {
    Gaussian: "rbf",
    Laplacian: "laplacian",
    Polynomial: "poly",
    Sigmoid: "sigmoid",
}


class _Training:
    """An estimator's fits. They refer to the caller's rows, which a copy would double."""

    def __init__(self, fits: list[Fit]) -> None:
        self.fits, self.checksum = fits, checksum(fits[0].task.X)

    def with_bias(self, bias: Array) -> "_Training":
        fits = [Fit(copy.copy(fit.solutions)) for fit in self.fits]
        for fit, own in zip(fits, np.split(bias, len(fits))):
            fit.solutions.objects = dict(fit.solutions.objects)
            fit.solutions.rescale(1.0, own)
        moved = _Training(fits)
        moved.checksum = self.checksum
        return moved

    @cached_property
    def certificate(self) -> Certificate:
        if checksum(self.fits[0].task.X) != self.checksum:
            raise ValueError(
                "the training rows have changed since `fit`, so the fit cannot be certified; "
                "read certificate_ before you change them, or fit on a copy"
            )
        certificates = (fit.certificate for fit in self.fits)
        return max(certificates, key=lambda found: max(found.kkt, found.bias_error))


class KernelEstimator(BaseEstimator):
    problem_kind: ClassVar[str]

    model_: Model
    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    solver: Any
    tol: float
    time_limit: float | None
    verbose: Any = False
    layout_: dict[str, Any] | None = None  # of the file that `marginlab fit` read
    _training: _Training | None = None

    def _remember(self, arguments: dict[str, Any]) -> None:
        """scikit-learn wants each argument of `__init__` kept, unchanged, under its own name."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = isinstance(self.kernel, Precomputed) or self.kernel == Precomputed.name
        tags.input_tags.pairwise, tags.input_tags.sparse = precomputed, True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model, not the training data that a certificate would need."""
        return {key: value for key, value in super().__getstate__().items() if key != "_training"}

    @property
    def certificate_(self) -> Certificate:
        """The fit's float64 certificate. It is computed when first read, and is not pickled."""
        return self._kept().certificate

    @property
    def solutions_(self) -> list[Solution]:
        """One solution for each two-class problem or target. They are not pickled either."""
        return [solution for fit in self._kept().fits for solution in fit.solutions]

    def _solved(self) -> Array:
        """Which of the two-class problems were reached before time ran out."""
        return self._kept().fits[0].solutions.solved

    def _kept(self) -> _Training:
        if self._training is None:
            raise AttributeError("this needs the training data: read it after `fit`")
        return self._training

    def _keep(self, fits: list[Fit]) -> None:
        self._training = _Training(fits)

    def _make_kernel(self, X: Any) -> Kernel:
        return self._kernel_with(self.gamma, X)

    def _kernel_with(self, gamma: Any, X: Any) -> Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if callable(self.kernel):
            return matrix_function(self.kernel, X)
        kind = KERNELS.find(self.kernel)
        given = {"gamma": gamma, "degree": self._degree(), "coef0": self.coef0}
        given = {key: given[key] for key in given if key in parameters_of(kind)}
        if given.get("gamma") == 0 and kind in SCIKIT_LEARN_NAMES:  # a constant kernel
            return Pairwise(SCIKIT_LEARN_NAMES[kind], **given)
        return kind(**given)

    def _degree(self) -> Any:
        return self.degree

    def configured_solver(self, **options: Any) -> Solver:
        """scikit-learn's solver settings go to whichever solver has them."""
        solver = make_solver(self.solver)
        if self.verbose:
            options["callback"] = _printer()
        fields: Any = dataclasses.fields(solver) if dataclasses.is_dataclass(solver) else ()
        return make_solver(solver, **{f.name: options[f.name] for f in fields if f.name in options})

    def _training_data(self, kernel: Kernel, X: Any, y: Any, **checks: Any) -> tuple[Items, Any]:
        for stale in ("model_", "_training", "calibration_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        unsupervised = PROBLEMS[self.problem_kind] is Novelty
        if _plain(X, 2, "f") and (unsupervised or _plain(y, 1, "fiub")) and X.size:
            self.n_features_in_ = X.shape[1]  # the task makes every check that such arrays need
        elif unsupervised:
            X = validate_data(self, X, accept_sparse="csr") if kernel.takes_vectors else X
        elif kernel.takes_vectors:
            X, y = validate_data(self, X, y, accept_sparse="csr", **checks)
        elif not checks.get("multi_output"):
            y = column_or_1d(y, warn=True)
        if PROBLEMS[self.problem_kind].classifies and not _whole_numbers(y):
            check_classification_targets(y)
        return X, y

    def _task(self, kernel: Kernel, X: Items, y: Any, weights: Any, **settings: Any) -> Task:
        return Task(self.problem_kind, X, y, kernel, weights, **self.task_options(), **settings)

    def task_options(self) -> dict[str, Any]:
        return {}

    def _train(self, task: Task, solver: Solver) -> Fit:
        return self._accepted(train(task, solver, self.tol, self.time_limit), solver)

    def _accepted(self, fit: Fit, solver: Solver) -> Fit:
        """Raise or warn as the fit's ending requires. One that fell short may be corrected."""
        if fit.status == "infeasible":
            raise ValueError(fit.message or "no hard margin exists; use a finite C")
        if fit.status not in FINISHED:
            cause = message_of(fit, solver) or STALLED
            if fit.status == "time_limit":
                cause = f"it ran out of time; raise time_limit. {fit.message}"
            if no_worse_than_constant(fit.solutions, self.tol):
                cause = (
                    f"{cause.strip('. ')}. It did worse than a constant, and was moved towards one"
                )
            text = f"{solver.name} did not reach tol={self.tol:g}: {cause}"
            warnings.warn(text.strip(), ConvergenceWarning, stacklevel=3)
        elif fit.message:
            warnings.warn(fit.message, UserWarning, stacklevel=3)
        if self.verbose:
            print(f"[{solver.name}] {fit.status}: {fit.certificate}", file=sys.stderr)
        return fit

    def _set_bias(self, value: Any) -> None:
        """Move the model's thresholds. The certificate then judges the model as it has become."""
        check_is_fitted(self, "model_", msg=NOT_FITTED)
        machine, bias = self.model_.machine, np.array(value, float).ravel()
        if len(bias) not in (1, len(machine.bias)) or not np.isfinite(bias).all():
            raise ValueError(f"intercept_ takes {len(machine.bias)} finite numbers, not {value!r}")
        machine = dataclasses.replace(machine, bias=np.resize(bias, len(machine.bias)))
        self.model_ = dataclasses.replace(self.model_, machine=machine)
        if self._training is not None:
            self._training = self._training.with_bias(machine.bias)

    def checked_items(self, X: Any) -> Any:
        """New items, for a fitted model."""
        check_is_fitted(self, "model_", msg=NOT_FITTED)
        if self.model_.machine.kernel.takes_vectors:
            return validate_data(self, X, accept_sparse="csr", reset=False)
        return X

    def _values(self, X: Any) -> Array:
        X = self.checked_items(X)
        return self.model_.machine.values(X)

    def predict(self, X: Any) -> Array:
        X = self.checked_items(X)
        return self.model_.predict(X)


class SupportVectorEstimator(KernelEstimator):
    """scikit-learn's fitted attributes are views of `model_`, which is all that prediction uses."""

    max_iter: int
    cache_size: float
    shrinking: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train. A row of weight k counts as k copies of it, and one of weight 0 as none."""
        kernel = self._make_kernel(X)
        X, y = self._training_data(kernel, X, y)
        task = self._task(kernel, X, y, sample_weight, **self.problem_settings(y))
        solver = self.configured_solver(**self._solver_options())
        self._before_fit(task, kernel, sample_weight, solver)
        return self._adopt(self._train(task, solver))

    def problem_settings(self, y: Any) -> dict[str, Any]:
        return {key: getattr(self, key) for key in PROBLEMS[self.problem_kind].setting_names}

    def _before_fit(self, task: Task, kernel: Kernel, weights: Any, solver: Solver) -> None:
        """Given the `kernel` and the `weights` as they were before the task fitted and checked."""

    def _solver_options(self) -> dict[str, Any]:
        options = {"max_iter": self.max_iter} if whole("max_iter", self.max_iter, -1) >= 0 else {}
        if not isinstance(self.solver, str):  # an object has its own
            return options
        return options | {"cache_mb": self.cache_size, "shrinking": bool(self.shrinking)}

    def _adopt(self, fit: Fit) -> Self:
        self._keep([fit])
        self.model_, self.status_ = fit.model, fit.status
        self.fit_status_, self.shape_fit_ = int(fit.status not in FINISHED), fit.task.X.shape
        steps = np.fmax(fit.solutions.counts["iterations"], 1).astype(int)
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
        if isinstance(machine.kernel, Precomputed):
            return np.empty((0, 0))
        return machine.support.data if isinstance(machine.support, Given) else machine.support

    @property
    def dual_coef_(self) -> Array:
        return self.model_.machine.coef.T

    @property
    def intercept_(self) -> Array:
        return self.model_.machine.bias

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self._set_bias(value)

    @property
    def coef_(self) -> Array:
        if not isinstance(self.model_.machine.kernel, Linear):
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
            if (progress.seconds_left or 0) >= 1:  # less means only that few kernel values are left
                line += f", roughly {progress.seconds_left:,.0f} s left"
            print(line, file=sys.stderr)

    return report
