"""A problem, and a solution to one. Each is defined in terms of the other."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from marginlab.kernels import Kernel, Linear, Precomputed
from marginlab.kernels.arrays import Array, Items, dense, squared_norms
from marginlab.kernels.expansion import Machine

from .dual_qp import EPSILON, ROUNDING, DualQP
from .inputs import as_weights

STATUSES = ("converged", "approximate", "stalled", "time_limit", "infeasible")  # best first
FINISHED = STATUSES[:2]  # the solver did all that it meant to
ILL_SCALED = 1e7  # a kernel value above which the user is advised to scale the features
NEGLIGIBLE = 1e-7  # an error in f
STALLED = "it stalled; raise tol, or scale the features"
THROUGH_W = (
    "float64 cannot hold the dual at this scale, so the primal was solved and the model predicts "
    "through w. For a certified fit, scale the features, for example to unit variance"
)


class Problem(ABC):
    """Training items `X`, a `kernel` and one weight a row. Weight k is k copies; 0 is none."""

    X: Items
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

    @property
    def settings(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in self.setting_names}

    @property
    def hard_margin(self) -> bool:
        return self.settings.get("C") == math.inf

    @abstractmethod
    def dual(self) -> DualQP:
        """The problem as a QP, with a Gram operator of its own."""

    @abstractmethod
    def shortfall(self, solution: "Solution") -> Array:
        """How far each row is past its margin; negative for a row that is clear of it."""

    def limits(self, coef: Array) -> Array:
        """The bound on each |coef|."""
        qp = self.dual()
        limits = np.zeros(len(coef))
        limits[qp.rows] = (qp.high - qp.low) / self.variables(qp, coef)[1]
        return limits

    def variables(self, qp: DualQP, coef: Array) -> tuple[Array, float]:
        """The β that these coefficients stand for, and the factor by which it is the larger."""
        return coef[qp.rows], 1.0

    def solution(
        self,
        qp: DualQP,
        beta: Array,
        status: str = "converged",
        iterations: int | None = None,
        *,
        gradient: Array | None = None,
        predictor: Callable[[Any], Any] | None = None,
        **extras: Any,
    ) -> "Solution":
        """The solution that β gives. A solver that has the gradient saves computing it again."""
        coef, bias, warning = self._read(
            qp, beta, qp.gradient(beta) if gradient is None else gradient
        )
        counts, message = (iterations, qp.gram.evaluations), _advice(qp, status, warning)
        found = Solution(
            self, coef, bias, status, *counts, extras=extras, message=message, predictor=predictor
        )
        return uncentred(found, qp.kernel)

    def violation(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        """The KKT violation that the certificate will find in this β's coefficients."""
        return qp.violation(beta, gradient)

    @property
    def unit(self) -> float:
        """The factor that the weights or the targets put on the QP's gradient, and so on `tol`."""
        return 1.0

    def size(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        """What the QP's gradient is to be compared with, where only the solution can tell."""
        return math.inf

    def resolved(self, qp: DualQP, beta: Array, gradient: Array, tol: float) -> bool:
        """Can f be read from a β that was solved to `tol`?"""
        return self.size(qp, beta, gradient) > 4 * tol

    def divisor(self, multipliers: Array) -> float:
        """What the QP's f is divided by to give the model's."""
        return 1.0

    def working_kernel(self, balanced: bool = True) -> Kernel:
        """The kernel to compute with: centred, wherever that leaves the model unchanged."""
        return self.kernel.centred(self.X) if self.balanced and balanced else self.kernel

    def offset(self, kernel: Kernel, coef: Array) -> float:
        """By how much the bias under the working `kernel` exceeds the true one."""
        if kernel is self.kernel:
            return 0.0
        support = np.flatnonzero(coef)
        return float(kernel.offset(self.X[support], coef[support]))

    def __repr__(self) -> str:
        settings = (f"{name}={value:g}" for name, value in self.settings.items())
        parts = [f"{len(self.weights):,} rows", repr(self.kernel), *settings]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _read(self, qp: DualQP, beta: Array, gradient: Array) -> tuple[Array, float, str]:
        """The coefficients, the bias, and a warning if one is due."""
        return qp.collect(beta), float(qp.multipliers(beta, gradient).mean()), ""

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _check_rows(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise ValueError(f"kernel must be a kernel object, as Linear(), not {self.kernel!r}")
        X = self.kernel.items(self.X)
        self._set(X=X, weights=as_weights(self.weights, X.shape[0]))

    def _fit_kernel(self, labels: Array | None = None) -> None:
        if not self.kernel.fitted or isinstance(self.kernel, Precomputed):
            self._set(kernel=self.kernel.fit(self.X, labels, self.weights))

    def _qp(self, rows: Array, p: Array, ends: Array, totals: list[float] | None = None) -> DualQP:
        """Each variable runs from 0 to its end. With `totals`, each sign has its own equality."""
        low, high = np.minimum(ends, 0.0), np.maximum(ends, 0.0)
        group, start = np.zeros(len(rows), np.intp), np.zeros(len(rows))
        for k, total in enumerate(totals or ()):
            member = ends > 0 if k == 0 else ends < 0
            group[member], widths = k, np.abs(ends[member])
            start[member] = np.sign(ends[member]) * fill_up_to(
                total, widths, widths.cumsum() - widths
            )
        return DualQP(self.working_kernel(), self.X, rows, p, low, high, group, start)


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
        """f on new items, evaluated stably: centred, and through w for a linear kernel."""
        return self.machine.values(Z)[:, 0]

    @property
    def w(self) -> Array:
        """Σₘ coef[m] φ(X[m]), for a kernel with a finite feature map."""
        if self.primal is not None:
            return self.primal
        kernel, X = self.problem.kernel, self.problem.X
        if self.balanced and isinstance(kernel, Linear):
            kernel = kernel.centred(X)
        return np.asarray(kernel.feature_map(X).T @ self.coef)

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


def uncentred(solution: Solution, centred: Kernel) -> Solution:
    """A solution whose bias is that under the `centred` kernel, with its true one instead.

    The two differ by w·φ(centre). Far from the origin, that magnifies the rounding of w = Σβφ,
    which is then computed once and kept, so that the bias and the predictions have the same w.
    """
    problem, rows = solution.problem, solution.support
    if centred is problem.kernel or not len(rows):
        return solution
    X, coef = problem.X[rows], solution.coef[rows]
    if offset_rounding(problem.kernel, centred, X, coef) <= NEGLIGIBLE:
        return replace(solution, bias=solution.bias - float(centred.offset(X, coef)))
    features, first = centred.feature_map(X), dense(problem.kernel.feature_map(X[:1]))[0]
    w = np.pad(coef @ features, (0, len(first) - features.shape[1]))  # coef0's feature has none
    centre = first[: features.shape[1]] - dense(features[:1])[0]
    return replace(solution, bias=solution.bias - float(centre @ w[: len(centre)]), primal=w)


def offset_rounding(kernel: Kernel, centred: Kernel, X: Items, coef: Array) -> float:
    """The most that rounding does to `centred.offset`."""
    lengths = (squared_norms(one.feature_map(X)).max(initial=0) ** 0.5 for one in (kernel, centred))
    return float(EPSILON * np.abs(coef).sum() * math.prod(lengths))


def restated(solution: Solution, problem: Problem) -> Solution:
    """The same answer, as one to another problem on the same rows and kernel."""
    solution = copy.copy(solution)
    object.__setattr__(solution, "problem", problem)
    return solution


def sums_to_zero(coef: Array) -> bool:
    """To rounding, which is then taken to be no part of the model."""
    return bool(abs(np.sum(coef)) <= ROUNDING * np.abs(coef).sum())


def margin_of(squared_norm: float) -> float:
    """1/‖w‖ from ‖w‖², which only an indefinite kernel makes negative."""
    if squared_norm > 0:
        return 1 / math.sqrt(squared_norm)
    return math.inf if squared_norm == 0 else math.nan


def _advice(qp: DualQP, status: str, warning: str) -> str:
    """A `warning` is read off β, so it is certain only if the solver converged."""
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


def fill_up_to(total: float | Array, capacities: Array, before: Array) -> Array:
    """Fill the capacities in order until `total` is used up. `before` sums the earlier ones."""
    filled, rounding = np.clip(total - before, 0.0, capacities), 8 * EPSILON * total
    return np.where(
        filled >= capacities - rounding, capacities, np.where(filled > rounding, filled, 0.0)
    )
