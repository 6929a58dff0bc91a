"""What the estimators share: checking input, making the kernel and the solver, and predicting."""

import dataclasses
import sys
import time
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from marginlab.kernels import Gaussian, Kernel, Laplacian, Linear, Polynomial, Precomputed, Sigmoid
from marginlab.kernels.arrays import Array, Items, whole
from marginlab.kernels.custom import Given, Pairwise, matrix_function
from marginlab.kernels.gram.direct import FEW_ROWS
from marginlab.kernels.items import checksum
from marginlab.kernels.named import KERNELS
from marginlab.kernels.registry import parameters_of

from ..interface import Solver
from ..models.fitted import Model, model_of
from ..models.training import advice, train
from ..problems.base import FINISHED
from ..problems.certificate import Certificate
from ..problems.certify import certify_all
from ..problems.formulations import PROBLEMS, Novelty
from ..problems.solutions import Solutions
from ..problems.task import Task
from ..progress import Callback, Progress
from ..registry import SOLVERS, make_solver
from .parameters import KernelParameters

NOT_FITTED = "this %(name)s is not fitted yet; call `fit` first"
SCIKIT_LEARN_NAMES = {
    Gaussian: "rbf",
    Laplacian: "laplacian",
    Polynomial: "poly",
    Sigmoid: "sigmoid",
}
OF_A_FIT = ("model_", "calibration_", "n_features_in_", "feature_names_in_")
OF_TRAINING = ("_solutions", "_checksum", "_certificate")  # they refer to the caller's rows


class KernelEstimator(KernelParameters, BaseEstimator):
    problem_kind: ClassVar[str]

    model_: Model
    gamma: Any
    verbose: Any = False
    layout_: dict[str, Any] | None = None  # of the file that `marginlab fit` read
    _solutions: Solutions | None = None
    _certificate: Certificate | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = isinstance(self.kernel, Precomputed) or self.kernel == Precomputed.name
        tags.input_tags.pairwise, tags.input_tags.sparse = precomputed, True
        return tags

    def __dir__(self) -> list[str]:
        """A notebook's display reads all that is listed, and must not compute a certificate."""
        names = (
            name for name in object.__dir__(self) if name != "certificate_" or self._certificate
        )
        return [name for name in names if hasattr(self, name)]

    def __getstate__(self) -> dict[str, Any]:
        """Return the state with the model in the model format, and without the training data."""
        from ..models.codec import for_pickle

        state = {k: v for k, v in super().__getstate__().items() if k not in OF_TRAINING}
        stored = {key: for_pickle(state.pop(key)) for key in ("kernel", "model_") if key in state}
        return state | {"_stored": stored}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from ..models.codec import from_pickle

        stored = {key: from_pickle(*value) for key, value in state.get("_stored", {}).items()}
        super().__setstate__({k: v for k, v in state.items() if k != "_stored"} | stored)

    @property
    def solutions_(self) -> Solutions:
        """One solution for each two-class problem or target. They are not pickled."""
        if self._solutions is None:
            raise AttributeError("this needs the training data: read it after `fit`")
        return self._solutions

    @property
    def certificate_(self) -> Certificate:
        """The fit's float64 certificate. It is computed when first read, and is not pickled."""
        if self._certificate is None:
            if checksum(self.solutions_.task.X) != self._checksum:
                raise ValueError(
                    "the training rows have changed since `fit`, so the fit cannot be certified; "
                    "read certificate_ before you change them, or fit on a copy"
                )
            self._certificate = certify_all(self.solutions_)
        return self._certificate

    def _make_kernel(self, X: Any) -> Kernel:
        return self._kernel_with(self.gamma, self.degree, X)

    def _kernel_with(self, gamma: Any, degree: Any, X: Any) -> Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if isinstance(self.kernel, type) and issubclass(self.kernel, Kernel):
            raise ValueError(f"kernel must be an object, such as {self.kernel.__name__}(...)")
        if callable(self.kernel):
            return matrix_function(self.kernel, X)
        kind = KERNELS.find(self.kernel)
        given = {"gamma": gamma, "degree": degree, "coef0": self.coef0}
        given = {key: given[key] for key in given if key in parameters_of(kind)}
        is_constant = np.isscalar(gamma) and given.get("gamma") == 0
        if is_constant and kind in SCIKIT_LEARN_NAMES:
            return Pairwise(SCIKIT_LEARN_NAMES[kind], **given)
        return kind(**given)

    def configured_solver(self, **options: Any) -> Solver:
        """Return the solver, with those of scikit-learn's settings that it has options for."""
        solver = make_solver(self.solver) if isinstance(self.solver, dict) else self.solver
        kind = SOLVERS.find(solver) if isinstance(solver, str) else type(solver)
        if self.verbose:
            options["callback"] = _printer()
        own = parameters_of(kind) if dataclasses.is_dataclass(kind) else ()
        return make_solver(solver, **{key: options[key] for key in own if key in options})

    def _training_data(self, kernel: Kernel, X: Any, y: Any, **checks: Any) -> tuple[Items, Any]:
        for stale in (*OF_TRAINING, *OF_A_FIT):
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

    def _train(self, task: Task, solver: Solver) -> Solutions:
        """Train, and raise or warn as the fit's ending requires."""
        solutions = train(task, solver, self.tol, self.time_limit)
        status, text = solutions.status, advice(solutions, solver)
        if status == "infeasible":
            raise ValueError(text or "no hard margin exists; use a finite C")
        if status not in FINISHED:
            text = f"{solver.name} did not reach tol={self.tol:g}: {text}"
            warnings.warn(text, ConvergenceWarning, stacklevel=3)
        elif text:
            warnings.warn(text, UserWarning, stacklevel=3)
        if self.verbose:
            ending = f"{status}, by {solutions.route}: {certify_all(solutions)}"
            print(f"[{solver.name}] {ending}", file=sys.stderr)
        return solutions

    def _adopt(self, solutions: Solutions) -> Self:
        """Set the fitted attributes."""
        self._solutions, self._checksum = solutions, checksum(solutions.task.X, now=False)
        self.model_ = model_of(solutions)
        self.status_, self.route_ = solutions.status, solutions.route
        return self

    def _set_bias(self, value: Any) -> None:
        """Move the model's thresholds. The certificate then judges the model as it has become."""
        check_is_fitted(self, "model_", msg=NOT_FITTED)
        machine, bias = self.model_.machine, np.array(value, float).ravel()
        if len(bias) not in (1, len(machine.bias)) or not np.isfinite(bias).all():
            raise ValueError(f"intercept_ takes {len(machine.bias)} finite numbers, not {value!r}")
        machine = dataclasses.replace(machine, bias=np.resize(bias, len(machine.bias)))
        self.model_ = dataclasses.replace(self.model_, machine=machine)
        if self._solutions is not None:
            self._solutions, self._certificate = self._solutions.rescaled(1.0, machine.bias), None

    def checked_items(self, X: Any) -> Any:
        """Return new items in the form that the fitted model takes."""
        known = self.__dict__
        few = _plain(X, 2, "f") and 0 < len(X) <= FEW_ROWS and np.isfinite(X).all()
        unnamed = "model_" in known and "feature_names_in_" not in known
        if few and unnamed and X.shape[1] == known.get("n_features_in_"):
            return X  # scikit-learn's checks would pass, and take longer than predicting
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
        """Do any work that needs the `kernel` and the `weights` as the user gave them."""

    def _solver_options(self) -> dict[str, Any]:
        options = {"max_iter": self.max_iter} if whole("max_iter", self.max_iter, -1) >= 0 else {}
        if not isinstance(self.solver, str):  # an object has its own
            return options
        return options | {"cache_mb": self.cache_size, "shrinking": bool(self.shrinking)}

    def _adopt(self, solutions: Solutions) -> Self:
        task, support = solutions.task, super()._adopt(solutions).model_.support
        self.fit_status_, self.shape_fit_ = int(self.status_ not in FINISHED), task.X.shape
        steps = np.fmax(solutions.counts["iterations"], 1).astype(int)
        self.n_iter_: Any = int(steps[0])
        self.n_support_ = np.array([len(support)], np.int32)
        if len(classes := task.classes):
            self.n_iter_, self.classes_, self.class_weight_ = steps, classes, task.class_weights
            self.n_support_ = np.bincount(task.y[support], minlength=len(classes)).astype(np.int32)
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
