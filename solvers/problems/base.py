"""A problem, and a solution to one. Each is defined in terms of the other."""

import copy
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np

from marginlab.kernels import Kernel, Precomputed
from marginlab.kernels.arrays import EPSILON, Array, Items, dense, positive, squared_norms
from marginlab.kernels.expansion import Machine

from .batch import ROUNDING, Batch, TrainingRows
from .dual_qp import DualQP
from .inputs import as_labels, as_targets, as_weights, fraction

T = TypeVar("T")
STATUSES = ("converged", "approximate", "stalled", "time_limit", "infeasible")  # best first
FINISHED = STATUSES[:2]  # the solver did all that it meant to
THEN = ", then "  # stands between the methods of a route that has several
BESIDE = "; "  # and this between the routes of a task's parts
ILL_SCALED = 1e7  # a kernel value above which the user is advised to scale the features
NEGLIGIBLE = 1e-7  # an error in f
STALLED = "it stalled; raise tol, or scale the features"
THROUGH_W = (
    "float64 cannot hold the dual at this scale, so the model predicts through w and not through "
    "its coefficients. For a certified fit, scale the features to zero mean and unit variance"
)


class Problem:
    """Training items `X`, a `kernel` and one weight a row. Weight k is k copies; 0 is none.

    Each subclass is a formulation. Its class methods work on a whole batch of such problems.
    """

    X: Items
    y: Any
    kernel: Kernel
    weights: Any
    targets: Array  # ±1 when classifying

    name: ClassVar[str]
    setting_names: ClassVar[tuple[str, ...]] = ()  # which of C, nu and epsilon it takes
    classifies: ClassVar[bool] = False
    regresses: ClassVar[bool] = False
    loss: ClassVar[str] = "svm"  # or "squared"
    balanced: ClassVar[bool] = True  # the coefficients sum to zero
    scale_is_free: ClassVar[bool] = False  # f and any positive multiple of it are one model

    def __post_init__(self) -> None:
        self._set(**self.checked_settings(self.settings))
        X = checked_kernel(self.kernel).items(self.X)
        self._set(X=X, weights=as_weights(self.weights, X.shape[0]), targets=np.ones(X.shape[0]))
        labels = None
        if self.regresses:
            self._set(targets=as_targets(self.y, len(self.weights)))
        elif self.classifies:
            classes, labels = as_labels(self.y, self.weights)
            if len(classes) > 2:
                raise ValueError(f"y has {len(classes)} classes, and this problem takes 2; use SVC")
            self._set(classes=classes, targets=2.0 * labels - 1)
        if not self.kernel.fitted or isinstance(self.kernel, Precomputed):
            self._set(kernel=self.kernel.fit(X, labels, self.weights))

    @classmethod
    def checked_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        checked = {}
        for name, value in settings.items():
            if name not in cls.setting_names:
                raise ValueError(f"{cls.name} has no {name}; it has {cls.setting_names}")
            checked[name] = (
                fraction(name, value)
                if name == "nu"
                else positive(name, value, zero=name == "epsilon", infinite=cls.classifies)
            )
        return checked

    @classmethod
    def duals(cls, data: TrainingRows, settings: dict[str, float]) -> Batch:
        """Return the dual QP of each problem in `data`."""
        raise NotImplementedError

    @classmethod
    def variables_of(cls, batch: Batch, coef: Array) -> tuple[Array, Array]:
        """Return β, and each QP's ratio of β to its coefficients. `coef` is given by variable."""
        return coef, np.ones(len(batch.sizes))

    @classmethod
    def units(cls, batch: Batch) -> Array:
        """Return the factor that each QP's weights or targets put on its gradient."""
        return np.ones(len(batch.sizes))

    @staticmethod
    def divisor(multipliers: Array) -> Any:
        """Return what the QP's f is divided by to give the model's."""
        return 1.0

    @property
    def settings(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in self.setting_names}

    @property
    def hard_margin(self) -> bool:
        return self.settings.get("C") == math.inf

    def dual(self) -> DualQP:
        """Return the problem as a QP, with a Gram operator of its own."""
        rows = np.flatnonzero(self.weights)
        data = TrainingRows(np.array([0, len(rows)]), rows, self.targets[rows], self.weights[rows])
        return DualQP(self.working_kernel(), self.X, *self.duals(data, self.settings)[1:])

    def shortfall(self, solution: "Solution") -> Array:
        """Return how far each row is past its margin, which is negative if it is clear of it."""
        f = solution.decision_function(self.X)
        return np.abs(self.targets - f) if self.regresses else self.classifies - self.targets * f

    def limits(self, coef: Array) -> Array:
        """Return the upper bound on each |coef|."""
        qp = self.dual()
        limits = np.zeros(len(coef))
        limits[qp.rows] = (qp.high - qp.low) / self.variables(qp, coef)[1]
        return limits

    def variables(self, qp: DualQP, coef: Array) -> tuple[Array, float]:
        """Return the β that these coefficients stand for, and its ratio to them."""
        beta, factors = self.variables_of(qp.batch, coef[qp.rows])
        return beta, float(factors[0])

    def solution(
        self,
        qp: DualQP,
        beta: Array,
        status: str = "converged",
        iterations: int | None = None,
        *,
        gradient: Array | None = None,
        predictor: Callable[[Any], Any] | None = None,
        route: str = "",
        **extras: Any,
    ) -> "Solution":
        """Return the solution that β gives. Passing the gradient saves computing it again."""
        gradient = qp.gradient(beta) if gradient is None else gradient
        coef, bias, warning = self._coefficients(qp, beta, gradient)
        found = Solution(
            *(self, coef, bias, status, iterations, qp.gram.evaluations),
            extras=extras,
            message=_advice(qp, status, warning),
            predictor=predictor,
            route=route,
        )
        return uncentred(found, qp.kernel)

    def violation(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        """Return the KKT violation that the certificate will find in this β's coefficients."""
        return qp.violation(beta, gradient)

    def size(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        """Return the margin or ρ that `tol` is relative to, or infinity if it is absolute."""
        return math.inf

    def has_no_size(self) -> bool:
        """Is the optimum's `size` known to be 0? Then a finer tolerance would not find one."""
        return False

    def working_kernel(self, balanced: bool = True) -> Kernel:
        """Return the kernel to compute with: centred, wherever that leaves the model unchanged."""
        return self.kernel.centred(self.X) if self.balanced and balanced else self.kernel

    def __repr__(self) -> str:
        settings = (f"{name}={value:g}" for name, value in self.settings.items())
        parts = [f"{len(self.weights):,} rows", repr(self.kernel), *settings]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _coefficients(self, qp: DualQP, beta: Array, gradient: Array) -> tuple[Array, float, str]:
        """Return the coefficients, the bias, and a warning if one is due."""
        return qp.collect(beta), float(qp.multipliers(beta, gradient).mean()), ""

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """f(x) = Σₘ coef[m] k(X[m], x) + bias, with one coefficient for each training row.

    Attributes:
        status: "converged", "approximate" (it never aimed at the optimum), "time_limit", "stalled"
            (no further progress can be made in float64, or within the allowed iterations) or
            "infeasible" (no hard margin exists).
        iterations: Pair updates for an SMO. None where a peer does not tell.
        kernel_evaluations: Kernel values computed. None where a peer does not tell.
        loss: "squared" if what was solved is `LeastSquares` on the problem's data, else "svm".
        extras: The solver's own figures, which become columns of a study's results.
        intercept: False for least squares without a bias.
        message: Advice for the user, if there is any.
        dual_coef: A point of the dual, laid out as `coef`, if `coef` itself is not one. It never
            predicts; it gives the certificate its lower bound.
        primal: w, over the kernel's `feature_map`, where float64 cannot hold the expansion. Then
            f(x) = w·φ(x) + bias, and `coef` is only the point of the dual.
        predictor: A wrapped library's own prediction: from rows to f, or to labels of ±1. The gate
            times it and checks it against `coef`. Nothing else predicts with it.
        route: How it was solved, in words. If a solver gives none, it is the solver's name.
    """

    problem: Problem
    coef: Array
    bias: float
    status: str = "converged"
    iterations: int | None = None
    kernel_evaluations: int | None = None
    loss: str = "svm"
    extras: dict[str, Any] = field(default_factory=dict)
    intercept: bool = True
    message: str = ""
    _: KW_ONLY
    dual_coef: Array | None = None
    primal: Array | None = None
    predictor: Callable[[Any], Any] | None = None
    route: str = ""

    def __post_init__(self) -> None:
        if self.problem.loss == "squared":
            object.__setattr__(self, "loss", "squared")
            object.__setattr__(self, "intercept", self.problem.balanced)

    @property
    def balanced(self) -> bool:
        """Do the coefficients sum to zero, as they are meant to? Then the data may be centred."""
        return self.problem.balanced and self.intercept and sums_to_zero(self.coef)

    @property
    def alpha(self) -> Array:
        """The Lagrange multipliers, without their signs."""
        return np.abs(self.coef)

    @property
    def support(self) -> Array:
        """The indices of the rows that f depends on."""
        return np.flatnonzero(self.coef)

    @cached_property
    def machine(self) -> Machine:
        rows, problem = self.support, self.problem
        coef, bias = self.coef[rows, None], np.array([self.bias])
        machine = Machine.plain(problem.kernel, problem.X[rows], coef, bias, self.balanced)
        return machine if self.primal is None else machine.with_primal_weights({0: self.primal})

    def decision_function(self, Z: Any) -> Array:
        """Return f on new items, evaluated stably: centred, and through w for a linear kernel."""
        return self.machine.values(Z)[:, 0]

    @property
    def w(self) -> Array:
        """Σₘ coef[m] φ(X[m]), for a kernel with a finite feature map."""
        return np.asarray(self.machine.weight_vectors()[0])

    @property
    def margin(self) -> float:
        """1/‖w‖: the distance from the boundary to either margin, in feature space."""
        if self.primal is not None:
            return margin_of(float(self.primal @ self.primal))
        rows = self.support
        gram = self.problem.working_kernel(self.balanced).bind(self.problem.X[rows])
        return margin_of(float(self.coef[rows] @ gram.product(self.coef[rows])))

    @property
    def slacks(self) -> Array:
        """ξ ≥ 0: how far each training row is on the wrong side of its margin, or of the tube."""
        return np.maximum(self.problem.shortfall(self), 0.0)

    @property
    def places(self) -> Array:
        """Each training row's place: "outside" the margin, "on" it, "inside" it, "misclassified".

        It is read from the multipliers: 0, free, or at the bound. For regression "outside" means
        clear of the margin, that is within the tube, and "inside" means that the row pays a slack.
        """
        if self.loss != "svm":
            raise ValueError("kernel ridge has no margin to place rows against")
        limit = self.problem.limits(self.coef)
        places = np.where(self.alpha < limit * (1 - 1e-10), "on", "inside").astype("U13")
        places[self.coef == 0] = "outside"
        if self.problem.classifies:
            places[self.slacks > 1] = "misclassified"
        return places

    def __repr__(self) -> str:
        steps = "" if self.iterations is None else f", {self.iterations:,} iterations"
        return (
            f"Solution({self.status}: {len(self.support):,} of {len(self.coef):,} rows kept, "
            f"bias {self.bias:.6g}{steps})"
        )


def checked_kernel(kernel: Any) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise ValueError(f"kernel must be a kernel object, as Linear(), not {kernel!r}")
    return kernel


def uncentred(solution: Solution, centred: Kernel) -> Solution:
    """Return the solution with its true bias, in place of that under the `centred` kernel.

    The two differ by w·φ(centre). Far from the origin, that magnifies the rounding of w = Σβφ and
    of Σβ. So Σβ is made exactly 0, and w is computed once, with extra digits, and kept.
    """
    problem, rows = solution.problem, solution.support
    if centred is problem.kernel or not len(rows):
        return solution
    X = problem.X[rows]
    if not far_from_origin(problem.kernel, X, solution.coef):
        return replace(solution, bias=solution.bias - float(centred.offset(X, solution.coef[rows])))
    features, first = centred.feature_map(X), dense(problem.kernel.feature_map(X[:1]))[0]
    coef, centre = with_zero_sum(solution.coef), first[: features.shape[1]] - dense(features[:1])[0]
    w = accurate_sum(coef[rows], features)
    bias = solution.bias - float(centre @ w)
    return replace(solution, coef=coef, bias=bias, primal=np.pad(w, (0, len(first) - len(w))))


def far_from_origin(kernel: Kernel, X: Items, coef: Array) -> bool:
    """Can rounding the coefficients of these rows change f noticeably?"""
    scale = squared_norms(kernel.feature_map(X)).max(initial=0)
    return bool(EPSILON * np.abs(coef).sum() * scale > NEGLIGIBLE)


def with_zero_sum(coef: Array) -> Array:
    """Take the rounding error of Σ coef off the smallest one, which has the digits to hold it."""
    coef = coef.copy()
    coef[np.where(coef, np.abs(coef), np.inf).argmin()] -= math.fsum(coef)
    return coef


def accurate_sum(coef: Array, features: Items) -> Array:
    """Return Σ coef·φ, computed in extended precision where the processor has it."""
    return np.asarray(coef.astype(np.longdouble) @ features, float)


def restated(original: T, **attributes: Any) -> T:
    """Return a copy with other attributes. Unlike `replace`, this works on any class."""
    other = copy.copy(original)
    other.__dict__.update(attributes)
    return other


def sums_to_zero(coef: Array) -> bool:
    """Is the sum zero to rounding? That rounding is then taken to be no part of the model."""
    return bool(abs(np.sum(coef)) <= ROUNDING * np.abs(coef).sum())


def margin_of(squared_norm: float) -> float:
    """Return 1/‖w‖ from ‖w‖², which only an indefinite kernel makes negative."""
    if squared_norm > 0:
        return 1 / math.sqrt(squared_norm)
    return math.inf if squared_norm == 0 else math.nan


def _advice(qp: DualQP, status: str, warning: str) -> str:
    """Return the message of a solution. Its `warning` is certain only if the solver converged."""
    if status == "infeasible":
        return "no hard margin exists, because the classes overlap; use a finite C"
    if qp.scale > ILL_SCALED:
        return (
            f"kernel values reach {qp.scale:.0e}, which makes the problem ill-conditioned; "
            "scale the features, for example to zero mean and unit variance"
        )
    if status == "stalled":
        return f"{STALLED}. It may also be that {warning}" if warning else STALLED
    return warning if status == "converged" else ""
