"""The five SVM formulations, each an adapter onto the one dual QP.

The scalings are LIBSVM's (Chang and Lin, 2011), so that `tol` means the same here as there.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array, Items, positive

from ..errors import InfeasibleNu
from .base import Problem, Solution
from .dual_qp import EPSILON, DualQP
from .inputs import as_labels, as_targets, fraction, mean_weight, target_range


@dataclass(frozen=True, eq=False, repr=False)
class _TwoClasses(Problem):
    X: Items
    y: Any
    kernel: Kernel
    classes: Array = field(init=False)

    classifies = True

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

    name, setting_names = "classification", ("C",)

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

    name, setting_names, scale_is_free = "nu-classification", ("nu",), True

    def __post_init__(self) -> None:
        self._set(nu=fraction("nu", self.nu))
        self._check_classes()
        if self.nu > self._largest_nu() * (1 + 1e-12):
            raise InfeasibleNu(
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

    @property
    def unit(self) -> float:
        return mean_weight(self.weights)

    def size(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        """The margin, by which f is about to be divided."""
        return self.divisor(qp.multipliers(beta, gradient))

    def _read(self, qp: DualQP, beta: Array, gradient: Array) -> tuple[Array, float, str]:
        coef, bias, _ = super()._read(qp, beta, gradient)
        margin = self.divisor(qp.multipliers(beta, gradient))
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

    def divisor(self, multipliers: Array) -> float:
        """The margin."""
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

    regresses = True

    def _check_targets(self) -> None:
        self._set(C=positive("C", self.C))
        self._check_rows()
        self._set(targets=as_targets(self.y, len(self.weights)))
        self._fit_kernel()

    @property
    def unit(self) -> float:
        return target_range(self.targets, self.weights)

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

    name, setting_names = "regression", ("C", "epsilon")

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

    name, setting_names = "nu-regression", ("C", "nu")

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

    name, setting_names, balanced = "novelty", ("nu",), False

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

    @property
    def unit(self) -> float:
        return mean_weight(self.weights)

    def size(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        """ρ, the level at which the boundary is drawn."""
        return abs(float(qp.multipliers(beta, gradient)[0]))

    def _read(self, qp: DualQP, beta: Array, gradient: Array) -> tuple[Array, float, str]:
        """Any level within `tol` of the boundary's rows will do. The lowest keeps the ν-property:
        only rows at their bound can then be novel, whatever the tolerance and the rounding.
        """
        coef, bias, _ = super()._read(qp, beta, gradient)
        rising, reach = beta < qp.high, 2 * qp.violation(beta, gradient) + 1e-4 * abs(bias)
        if (near := rising & (gradient <= reach - bias)).any():
            edge = qp.outputs(beta, qp.rows[near])  # the solver's may have passed through float32
            rounding = 1e-12 * np.abs(edge).max() + EPSILON * qp.scale * beta.sum()
            bias = max(bias, float(rounding - edge.min()))
        return coef, bias, ""

    def shortfall(self, solution: Solution) -> Array:
        return -solution.decision_function(self.X)


PROBLEMS: dict[str, Any] = {
    kind.name: kind
    for kind in (Classification, NuClassification, Regression, NuRegression, Novelty)
}
