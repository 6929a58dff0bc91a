"""The five SVM formulations, each an adapter onto the one dual QP.

The scalings are LIBSVM's (Chang and Lin, 2011), so that `tol` means the same here as there.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array, Items, positive

from .dual_qp import EPSILON, DualQP
from .inputs import as_labels, as_targets, as_weights, fraction
from .solution import STALLED, Solution


class Problem(ABC):
    """Training items `X`, a `kernel` and one weight a row. Weight k is k copies; 0 is none."""

    X: Items
    kernel: Kernel
    weights: Any
    targets: Array  # ±1 when classifying

    name: ClassVar[str]
    balanced: ClassVar[bool] = True  # the coefficients sum to zero

    @abstractmethod
    def dual(self) -> DualQP:
        """The problem as a QP, with a Gram operator of its own."""

    @abstractmethod
    def shortfall(self, solution: Solution) -> Array:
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
        **extras: Any,
    ) -> Solution:
        """The solution that β gives. A solver that has the gradient saves computing it again."""
        coef, bias, warning = self._read(
            qp, beta, qp.gradient(beta) if gradient is None else gradient
        )
        bias, counts = bias - self.offset(qp.kernel, coef), (iterations, qp.gram.evaluations)
        message = _advice(qp, status, warning)
        return Solution(self, coef, bias, status, *counts, extras=extras, message=message)

    def violation(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        """The KKT violation that the certificate will find in this β's coefficients."""
        return qp.violation(beta, gradient)

    def resolved(self, qp: DualQP, beta: Array, gradient: Array, tol: float) -> bool:
        """Can f be read from a β that was solved to `tol`?"""
        return True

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
        settings = (f"{k}={getattr(self, k):g}" for k in ("C", "nu", "epsilon") if hasattr(self, k))
        parts = [f"{len(self.weights):,} rows", repr(self.kernel), *settings]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _read(self, qp: DualQP, beta: Array, gradient: Array) -> tuple[Array, float, str]:
        """The coefficients, the bias, and a warning if one is due."""
        return qp.collect(beta), float(qp.multipliers(beta, gradient).mean()), ""

    def _set(self, **values: Any) -> None:
        vars(self).update(values)

    def _check_rows(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise ValueError(f"kernel must be a kernel object, as Linear(), not {self.kernel!r}")
        X = self.kernel.items(self.X)
        self._set(X=X, weights=as_weights(self.weights, X.shape[0]))

    def _fit_kernel(self, labels: Array | None = None) -> None:
        if not self.kernel.fitted or self.kernel.name == "precomputed":
            self._set(kernel=self.kernel.fit(self.X, labels, self.weights))

    def _qp(self, rows: Array, p: Array, ends: Array, totals: list[float] | None = None) -> DualQP:
        """Each variable runs from 0 to its end. With `totals`, each sign has its own equality."""
        low, high = np.minimum(ends, 0.0), np.maximum(ends, 0.0)
        group, start = np.zeros(len(rows), np.intp), np.zeros(len(rows))
        for k, total in enumerate(totals or ()):
            member = ends > 0 if k == 0 else ends < 0
            group[member] = k
            start[member] = np.sign(ends[member]) * _fill_in_order(total, np.abs(ends[member]))
        return DualQP(self.working_kernel(), self.X, rows, p, low, high, group, start)


def _advice(qp: DualQP, status: str, warning: str) -> str:
    """A `warning` is read off β, so it is certain only if the solver converged."""
    if status == "infeasible":
        return "no hard margin exists, because the classes overlap; use a finite C"
    if qp.scale > 1e7:
        return (
            f"kernel values reach {qp.scale:.0e}, which makes the problem ill-conditioned; "
            "scale the features, for example to zero mean and unit variance"
        )
    if status == "stalled":
        return f"{STALLED}. It may also be that {warning}" if warning else STALLED
    return warning if status == "converged" else ""


def _fill_in_order(total: float, capacities: Array) -> Array:
    """Fill the capacities in order until `total` is used up."""
    filled = np.clip(total - (np.cumsum(capacities) - capacities), 0.0, capacities)
    rounding = 8 * EPSILON * total
    return np.where(
        filled >= capacities - rounding, capacities, np.where(filled > rounding, filled, 0.0)
    )


@dataclass(frozen=True, eq=False, repr=False)
class _TwoClasses(Problem):
    X: Items
    y: Any
    kernel: Kernel
    classes: Array = field(init=False)

    def _check_classes(self) -> None:
        self._check_rows()
        classes, labels = as_labels(self.y, self.weights)
        if len(classes) > 2:
            raise ValueError(f"y has {len(classes)} classes, and this problem takes 2; use SVC")
        self._set(classes=classes, targets=np.where(labels == 1, 1.0, -1.0))
        self._fit_kernel(labels)

    def shortfall(self, solution: Solution) -> Array:
        return 1 - self.targets * solution.decision_function(self.X)


@dataclass(frozen=True, eq=False, repr=False)
class Classification(_TwoClasses):
    """C-SVC: min ½‖w‖² + C Σξ with t·f(x) ≥ 1 − ξ. C = inf is the hard margin.

    t is +1 for the class that sorts last, and β = t·α.
    """

    C: float = 1.0
    weights: Any = None

    name = "classification"

    def __post_init__(self) -> None:
        self._set(C=positive("C", self.C, infinite=True))
        self._check_classes()

    def dual(self) -> DualQP:
        rows = np.flatnonzero(self.weights)
        t = self.targets[rows]
        return self._qp(rows, -t, self.C * self.weights[rows] * t)


@dataclass(frozen=True, eq=False, repr=False)
class NuClassification(_TwoClasses):
    """ν-SVC: at most a share ν of the rows are margin errors, and at least ν are support vectors.

    The QP has 0 ≤ α ≤ 1 and Σα = νM/2 in each class. Its f is then divided by the margin it finds.
    """

    nu: float = 0.5
    weights: Any = None

    name = "nu-classification"

    def __post_init__(self) -> None:
        self._set(nu=fraction("nu", self.nu))
        self._check_classes()
        if self.nu > self._largest_nu() * (1 + 1e-12):
            raise ValueError(
                f"nu = {self.nu:g} is infeasible: the smaller class allows only "
                f"0 < nu ≤ {self._largest_nu():.4g}. Lower nu, or balance the classes with weights"
            )

    def dual(self) -> DualQP:
        rows, half = np.flatnonzero(self.weights), self.nu * self.weights.sum() / 2
        return self._qp(
            rows, np.zeros(len(rows)), (self.weights * self.targets)[rows], [half, half]
        )

    def variables(self, qp: DualQP, coef: Array) -> tuple[Array, float]:
        factor = np.abs(qp.start).sum() / (np.abs(coef).sum() or 1.0)
        return factor * coef[qp.rows], float(factor)

    def resolved(self, qp: DualQP, beta: Array, gradient: Array, tol: float) -> bool:
        """A margin no wider than the tolerance may be noise, and f is about to be divided by it."""
        return self._margin(qp.multipliers(beta, gradient)) > 4 * tol

    def _read(self, qp: DualQP, beta: Array, gradient: Array) -> tuple[Array, float, str]:
        coef, bias, _ = super()._read(qp, beta, gradient)
        margin = self._margin(qp.multipliers(beta, gradient))
        if margin > max(
            qp.violation(beta, gradient), 100 * EPSILON * qp.scale * np.abs(beta).sum()
        ):
            return coef / margin, bias / margin, ""
        return coef, bias, self.no_margin()

    def no_margin(self) -> str:
        largest = self._largest_nu()
        return (
            f"nu = {self.nu:g} leaves no margin: the classes overlap by more than that, so w = 0 "
            f"and predictions are arbitrary. The useful range lies within {self.nu:g} < nu ≤ "
            f"{largest:.4g}; raise nu, or use a more flexible kernel"
        )

    @staticmethod
    def _margin(multipliers: Array) -> float:
        return float(multipliers[1] - multipliers[0]) / 2

    def _largest_nu(self) -> float:
        return float(1 - abs(self.weights @ self.targets) / self.weights.sum())


@dataclass(frozen=True, eq=False, repr=False)
class _RealTargets(Problem):
    """A row has two variables: β⁺ ≥ 0 lifts f towards a target above the tube, β⁻ ≤ 0 lowers it."""

    X: Items
    y: Any
    kernel: Kernel
    C: float = 1.0

    def _check_targets(self) -> None:
        self._set(C=positive("C", self.C))
        self._check_rows()
        self._set(targets=as_targets(self.y, len(self.weights)))
        self._fit_kernel()

    def _two_sided(self, epsilon: float, totals: list[float] | None = None) -> DualQP:
        kept = np.flatnonzero(self.weights)
        rows, side = np.concatenate([kept, kept]), np.repeat([1.0, -1.0], len(kept))
        ends = side * self.C * self.weights[rows]
        return self._qp(rows, side * epsilon - self.targets[rows], ends, totals)

    def variables(self, qp: DualQP, coef: Array) -> tuple[Array, float]:
        coef = coef[qp.rows]
        return np.where(qp.high > 0, np.maximum(coef, 0.0), np.minimum(coef, 0.0)), 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Regression(_RealTargets):
    """ε-SVR: min ½‖w‖² + C Σξ with |y − f(x)| ≤ ε + ξ."""

    epsilon: float = 0.1
    weights: Any = None

    name = "regression"

    def __post_init__(self) -> None:
        self._set(epsilon=positive("epsilon", self.epsilon, zero=True))
        self._check_targets()

    def dual(self) -> DualQP:
        return self._two_sided(self.epsilon)

    def shortfall(self, solution: Solution) -> Array:
        return np.abs(self.targets - solution.decision_function(self.X)) - self.epsilon


@dataclass(frozen=True, eq=False, repr=False)
class NuRegression(_RealTargets):
    """ν-SVR: ε is chosen so that at most a share ν of the rows are outside the tube."""

    nu: float = 0.5
    weights: Any = None

    name = "nu-regression"

    def __post_init__(self) -> None:
        self._set(nu=fraction("nu", self.nu))
        self._check_targets()

    def dual(self) -> DualQP:
        half = self.C * self.nu * self.weights.sum() / 2
        return self._two_sided(0.0, [half, half])

    def variables(self, qp: DualQP, coef: Array) -> tuple[Array, float]:
        """When the tube has width 0, some of Σ|β| is spent on pairs β⁺ = −β⁻ that cancel."""
        beta, _ = super().variables(qp, coef)
        budget = np.abs(qp.start).sum()
        unspent, room = budget - np.abs(beta).sum(), qp.high - qp.low - np.abs(coef[qp.rows])
        if unspent > 1e-11 * budget:
            beta = beta + np.sign(qp.high + qp.low) * room * (unspent / room.sum())
        return beta, 1.0

    def violation(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        """Coefficients do not say which pairs cancelled, so `tol` must hold whichever did."""
        return qp.violation(qp.snap(self.variables(qp, qp.collect(beta))[0]), gradient)

    def shortfall(self, solution: Solution) -> Array:
        qp = self.dual()
        beta = qp.snap(self.variables(qp, solution.coef)[0])
        above, below = qp.multipliers(beta, qp.gradient(beta))
        return np.abs(self.targets - solution.decision_function(self.X)) - (above - below) / 2


@dataclass(frozen=True, eq=False, repr=False)
class Novelty(Problem):
    """One-class SVM: f ≥ 0 on all but at most a share ν of the rows. 0 ≤ β ≤ 1 and Σβ = νM."""

    X: Items
    kernel: Kernel
    nu: float = 0.5
    weights: Any = None

    name, balanced = "novelty", False

    def __post_init__(self) -> None:
        self._set(nu=fraction("nu", self.nu))
        self._check_rows()
        self._set(targets=np.ones(len(self.weights)))
        self._fit_kernel()

    def dual(self) -> DualQP:
        rows = np.flatnonzero(self.weights)
        return self._qp(
            rows, np.zeros(len(rows)), self.weights[rows], [self.nu * self.weights.sum()]
        )

    def _read(self, qp: DualQP, beta: Array, gradient: Array) -> tuple[Array, float, str]:
        """Rows on the boundary have f = 0 to within `tol`. Rounding must not make some novel."""
        coef, bias, _ = super()._read(qp, beta, gradient)
        if len(edge := gradient[qp.free(beta)]):
            bias = float(1e-12 * np.abs(edge).max() - edge.min())
        return coef, bias, ""

    def shortfall(self, solution: Solution) -> Array:
        return -solution.decision_function(self.X)


PROBLEMS: dict[str, Any] = {
    kind.name: kind
    for kind in (Classification, NuClassification, Regression, NuRegression, Novelty)
}
