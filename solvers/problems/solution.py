"""What a solver returns, and what a textbook reads off it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from marginlab.kernels.arrays import Array

from ..models.expansion import Machine

if TYPE_CHECKING:
    from .formulations import Problem

STATUSES = ("converged", "stalled", "time_limit", "infeasible")  # from best to worst
STALLED = "it stalled; raise max_iter or tol, or scale the features"


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """f(x) = Σₘ coef[m] k(X[m], x) + bias, with one coefficient for each training row.

    Attributes:
        status: "converged", "time_limit", "stalled" (no further progress can be made in float64,
            or within the allowed iterations) or "infeasible" (no hard margin exists).
        iterations: Pair updates for an SMO. None where a peer does not tell.
        kernel_evaluations: Kernel values computed. None where a peer does not tell.
        loss: "svm", or "squared" for kernel ridge.
        extras: The solver's own figures, which become columns of a study's results.
        intercept: False for kernel ridge without a bias.
        message: Advice for the user, if there is any.
    """

    problem: "Problem"
    coef: Array
    bias: float
    status: str = "converged"
    iterations: int | None = None
    kernel_evaluations: int | None = None
    loss: str = "svm"
    extras: dict[str, Any] = field(default_factory=dict)
    intercept: bool = True
    message: str = ""

    @property
    def balanced(self) -> bool:
        """Are the coefficients constrained to sum to zero? Then the data may be centred."""
        return self.problem.balanced and self.intercept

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
        return Machine.plain(problem.kernel, problem.X[rows], coef, bias, self.balanced)

    def decision_function(self, Z: Any) -> Array:
        """f on new items, evaluated stably: centred, and through w for a linear kernel."""
        return self.machine.values(Z)[:, 0]

    @property
    def w(self) -> Array:
        """Σₘ coef[m] φ(X[m]), for a kernel with a finite feature map."""
        kernel, X = self.problem.kernel, self.problem.X
        if self.balanced and kernel.name == "linear":
            kernel = kernel.centred(X)
        return np.asarray(kernel.feature_map(X).T @ self.coef)

    @property
    def margin(self) -> float:
        """1/‖w‖: the distance from the boundary to either margin, in feature space."""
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
        if hasattr(self.problem, "classes"):
            places[self.slacks > 1] = "misclassified"
        return places

    def __repr__(self) -> str:
        steps = "" if self.iterations is None else f", {self.iterations:,} iterations"
        return (
            f"Solution({self.status}: {len(self.support):,} of {len(self.coef):,} rows kept, "
            f"bias {self.bias:.6g}{steps})"
        )


def margin_of(squared_norm: float) -> float:
    """1/‖w‖ from ‖w‖², which only an indefinite kernel makes negative."""
    if squared_norm > 0:
        return 1 / math.sqrt(squared_norm)
    return math.inf if squared_norm == 0 else math.nan
