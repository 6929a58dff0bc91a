"""The five SVM formulations, each an adapter onto the one dual QP.

The scalings are LIBSVM's (Chang and Lin, 2011), so that `tol` means the same here as there.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import EPSILON, Array, Items
from marginlab.kernels.shared import Shared

from ..errors import InfeasibleNu
from .base import Problem, Solution
from .batch import Batch, TrainingRows
from .dual_qp import DualQP
from .twins import cancelling_weight


@dataclass(frozen=True, eq=False, repr=False)
class _TwoClasses(Problem):
    X: Items
    y: Any
    kernel: Kernel
    classes: Array = field(init=False)

    classifies = True


@dataclass(frozen=True, eq=False, repr=False)
class Classification(_TwoClasses):
    """C-SVC: min ½‖w‖² + C Σξ with t·f(x) ≥ 1 − ξ. C = inf is the hard margin.

    t is +1 for the class that sorts last, and β = t·α.
    """

    C: float = 1.0
    weights: Any = None

    name, setting_names = "classification", ("C",)

    @classmethod
    def duals(cls, data: TrainingRows, settings: dict[str, float]) -> Batch:
        starts, rows, t, weights = data
        return Batch.of(starts, rows, -t, settings["C"] * weights * t)


@dataclass(frozen=True, eq=False, repr=False)
class NuClassification(_TwoClasses):
    """ν-SVC: at most a share ν of the rows are margin errors, and at least ν are support vectors.

    The QP has 0 ≤ α ≤ 1 and Σα = νM/2 in each class. Its f is then divided by the margin it finds.
    """

    nu: float = 0.5
    weights: Any = None

    name, setting_names, scale_is_free = "nu-classification", ("nu",), True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu > (largest := self._largest_nu()) * (1 + 1e-12):
            raise InfeasibleNu(
                f"nu = {self.nu:g} is infeasible: the smaller class allows only "
                f"0 < nu ≤ {largest:.4g}. Lower nu, or balance the classes with weights",
                largest,
            )

    @classmethod
    def duals(cls, data: TrainingRows, settings: dict[str, float]) -> Batch:
        starts, rows, t, weights = data
        return Batch.of(starts, rows, np.zeros(len(t)), weights * t, settings["nu"])

    @classmethod
    def variables_of(cls, batch: Batch, coef: Array) -> tuple[Array, Array]:
        sizes = batch.sum(np.abs(coef))
        factors = batch.sum(np.abs(batch.start)) / np.where(sizes, sizes, 1.0)
        return batch.repeat(factors) * coef, factors

    @classmethod
    def units(cls, batch: Batch) -> Array:
        return _mean_weights(batch)

    @staticmethod
    def divisor(multipliers: Array) -> Any:
        """Return the margin, from the multipliers of the two classes along the last axis."""
        return (multipliers[..., 1] - multipliers[..., 0]) / 2

    @classmethod
    def margin_and_bias(
        cls, multipliers: Array, violation: Any, scale: float, total: Any
    ) -> tuple[Array, Array, Array]:
        """Return what β is divided by, the bias after that, and whether there is a margin at all.

        A margin is none if it is below the violation or the rounding. `total` is Σ|β|.
        """
        margin = cls.divisor(multipliers)
        exists = margin > np.maximum(violation, 100 * EPSILON * scale * total)
        margin = np.where(exists, margin, 1.0)
        return margin, multipliers.mean(axis=-1) / margin, exists

    def size(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        return float(self.divisor(qp.multipliers(beta, gradient)))

    def has_no_size(self) -> bool:
        X = self.kernel.X[self.X] if isinstance(self.kernel, Shared) else self.X
        return 2 * cancelling_weight(X, self.targets, self.weights) >= self.nu * self.weights.sum()

    def no_margin(self) -> str:
        """Return the advice for a ν that is too small."""
        largest = self._largest_nu()
        return (
            f"nu = {self.nu:g} leaves no margin: the classes overlap by more than that, so w = 0 "
            f"and predictions are arbitrary. The useful range lies within {self.nu:g} < nu ≤ "
            f"{largest:.4g}; raise nu, or use a more flexible kernel"
        )

    def _coefficients(self, qp: DualQP, beta: Array, gradient: Array) -> tuple[Array, float, str]:
        margin, bias, exists = self.margin_and_bias(
            qp.multipliers(beta, gradient), qp.violation(beta, gradient), qp.scale, abs(beta).sum()
        )
        return qp.collect(beta) / margin, float(bias), "" if exists else self.no_margin()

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

    @classmethod
    def duals(cls, data: TrainingRows, settings: dict[str, float]) -> Batch:
        """Give each QP its rows' β⁺, and then their β⁻. In ν-SVR, Σβ⁺ = −Σβ⁻ = CνM/2."""
        own = np.split(np.arange(len(data.rows)), data.starts[1:-1])
        twice = np.concatenate([np.tile(indices, 2) for indices in own])
        side = np.concatenate([np.repeat([1.0, -1.0], len(indices)) for indices in own])
        p = side * settings.get("epsilon", 0.0) - data.targets[twice]
        ends = side * settings["C"] * data.weights[twice]
        share = settings["nu"] / 2 if "nu" in settings else None
        return Batch.of(2 * data.starts, data.rows[twice], p, ends, share)

    @classmethod
    def variables_of(cls, batch: Batch, coef: Array) -> tuple[Array, Array]:
        beta = np.where(batch.high > 0, np.maximum(coef, 0.0), np.minimum(coef, 0.0))
        return beta, np.ones(len(batch.sizes))

    @classmethod
    def units(cls, batch: Batch) -> Array:
        """Return the range of the targets, or 1 if they are all the same."""
        p = np.where(batch.high > 0, batch.p, np.nan)
        ranges = batch.reduce(np.fmax, p) - batch.reduce(np.fmin, p)
        return np.where(ranges, ranges, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class Regression(_RealTargets):
    """ε-SVR: min ½‖w‖² + C Σξ with |y − f(x)| ≤ ε + ξ."""

    epsilon: float = 0.1
    weights: Any = None

    name, setting_names = "regression", ("C", "epsilon")

    def shortfall(self, solution: Solution) -> Array:
        return super().shortfall(solution) - self.epsilon


@dataclass(frozen=True, eq=False, repr=False)
class NuRegression(_RealTargets):
    """ν-SVR: ε is chosen so that at most a share ν of the rows are outside the tube."""

    nu: float = 0.5
    weights: Any = None

    name, setting_names = "nu-regression", ("C", "nu")

    @classmethod
    def variables_of(cls, batch: Batch, coef: Array) -> tuple[Array, Array]:
        """Put any unspent part of Σ|β| into pairs β⁺ = −β⁻, as happens in a tube of width 0."""
        beta, factors = super().variables_of(batch, coef)
        budget, room = batch.sum(np.abs(batch.start)), batch.high - batch.low - np.abs(coef)
        unspent, share = budget - batch.sum(np.abs(beta)), np.zeros(len(budget))
        np.divide(unspent, batch.sum(room), out=share, where=unspent > 1e-11 * budget)
        return beta + np.sign(batch.high + batch.low) * room * batch.repeat(share), factors

    def violation(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        """Measure from the coefficients, which do not say which pairs of variables cancelled."""
        return qp.violation(qp.snap(self.variables(qp, qp.collect(beta))[0]), gradient)

    def shortfall(self, solution: Solution) -> Array:
        qp = self.dual()
        beta = qp.snap(self.variables(qp, solution.coef)[0])
        above, below = qp.multipliers(beta, qp.gradient(beta))
        return super().shortfall(solution) - (above - below) / 2


@dataclass(frozen=True, eq=False, repr=False)
class Novelty(Problem):
    """One-class SVM: f ≥ 0 on all but at most a share ν of the rows. 0 ≤ β ≤ 1 and Σβ = νM."""

    X: Items
    kernel: Kernel
    nu: float = 0.5
    weights: Any = None

    name, setting_names, balanced = "novelty", ("nu",), False

    @classmethod
    def duals(cls, data: TrainingRows, settings: dict[str, float]) -> Batch:
        starts, rows, _, weights = data
        return Batch.of(starts, rows, np.zeros(len(rows)), weights, settings["nu"])

    @classmethod
    def units(cls, batch: Batch) -> Array:
        return _mean_weights(batch)

    def size(self, qp: DualQP, beta: Array, gradient: Array) -> float:
        return abs(float(qp.multipliers(beta, gradient)[0]))

    def _coefficients(self, qp: DualQP, beta: Array, gradient: Array) -> tuple[Array, float, str]:
        """Draw the boundary at the lowest of the levels that are within `tol` of its rows.

        Only rows at their bound can then be novel, which keeps the ν-property despite rounding.
        """
        coef, bias, _ = super()._coefficients(qp, beta, gradient)
        rising, reach = beta < qp.high, 2 * qp.violation(beta, gradient) + 1e-4 * abs(bias)
        if (near := rising & (gradient <= reach - bias)).any():
            edge = qp.outputs(beta, qp.rows[near])  # the solver's may have passed through float32
            rounding = 16 * max(qp.gram.rounding, EPSILON) * qp.scale * beta.sum()
            bias = max(bias, float(rounding - edge.min()))
        return coef, bias, ""


def _mean_weights(batch: Batch) -> Array:
    return np.asarray(batch.sum(batch.high - batch.low) / batch.sizes)


PROBLEMS: dict[str, Any] = {
    kind.name: kind
    for kind in (Classification, NuClassification, Regression, NuRegression, Novelty)
}
