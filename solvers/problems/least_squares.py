"""The problem that kernel ridge solves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array, Items

from ..errors import Declined
from .base import Problem
from .dual_qp import DualQP
from .formulations import Classification, Regression

NOT_AN_SVM = "least squares is not an SVM; use ridge, ridge-cg or falkon"


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquares(Problem):
    """min ½‖w‖² + ½C Σ(y − f(x))², whose dual is max yᵀβ − ½βᵀ(K + λI)β with λ = 1/C.

    With an `intercept`, f has a free bias and Σa = 0. Without one, the bias is 0.
    """

    X: Items
    y: Any
    kernel: Kernel
    C: float = 1.0
    weights: Any = None
    intercept: bool = True

    name, setting_names, regresses, loss = "least-squares", ("C",), True, "squared"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(balanced=bool(self.intercept))

    @staticmethod
    def of(problem: Problem, intercept: bool = True) -> "LeastSquares":
        """Return least squares on an SVM problem's rows, kernel and C. Classes become ±1."""
        if isinstance(problem, LeastSquares):
            return problem
        if reason := no_least_squares(problem):
            raise Declined(reason)
        data = problem.X, problem.targets, problem.kernel
        return LeastSquares(*data, problem.settings["C"], problem.weights, intercept)

    def dual(self) -> DualQP:
        """Raise `Declined`: this dual is a linear system, and not the SVMs' QP."""
        raise Declined(NOT_AN_SVM)


def no_least_squares(problem: Problem) -> str | None:
    """Return the reason why the problem has no least-squares counterpart, or None."""
    if not isinstance(problem, Classification | Regression | LeastSquares):
        return f"least squares has no form for {problem.name}; use smo, qp or libsvm"
    return "C = inf would make λ = 0; use a finite C" if problem.hard_margin else None


def residual_unit(targets: Array, intercept: bool) -> Any:
    """Return the norm of what an intercept cannot explain, for a vector of targets or each row."""
    rest = np.linalg.norm(targets - targets.mean(axis=-1, keepdims=True) * intercept, axis=-1)
    unit = np.where(np.ptp(targets, axis=-1), rest, np.abs(targets[..., 0]))
    return np.where(unit, unit, 1.0)
