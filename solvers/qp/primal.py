"""The primal QP in w, through the kernel's explicit features: one D × D Cholesky an iteration."""

from dataclasses import dataclass

from marginlab.kernels.arrays import Array, dense

from ..clock import Clock
from ..dual_solver import DualSolver
from ..interface import COUNTED
from ..linalg.guards import require_memory
from ..problems.dual_qp import DualQP, Outcome
from ..problems.formulations import Problem
from .crossover import cross_over, without_point
from .interior import BLAS_REMARK, interior_point
from .primal_programme import dual_point, primal_programme


@dataclass(frozen=True)
class PrimalQP(DualSolver):
    """cvxopt on the primal, for kernels with a finite feature map."""

    name, order = "qp-primal", 1
    counted_columns = COUNTED
    remark, distributions = BLAS_REMARK, ("cvxopt",)

    def declines(self, problem: Problem) -> str | None:
        if problem.kernel.dimension(problem.X) is None:
            return f"this {problem.kernel.name} kernel has no finite feature map; use qp or smo"
        return None

    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        D = qp.kernel.dimension(qp.X) or 0
        require_memory(3 * D**2 + 3 * D * len(beta), f"qp-primal on {D:,} features")
        features = dense(qp.kernel.feature_map(qp.X)[qp.rows])
        if point := interior_point(primal_programme(qp, features), clock):
            end = cross_over(qp, *dual_point(qp, point), tol, clock, point.iterations)
        else:
            end = without_point(qp, tol, clock)
        end.extras["dimension"] = D
        return end
