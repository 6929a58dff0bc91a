"""The primal QP in w, through the kernel's explicit features: one D × D Cholesky an iteration."""

from dataclasses import dataclass
from functools import partial

from marginlab.kernels.arrays import Array, dense

from ..clock import Clock
from ..dual_solver import DualSolver, Outcome
from ..linalg.guards import require_memory
from ..problems.base import Problem, Solution
from ..problems.dual_qp import DualQP
from .crossover import solve_programme
from .interior import BLAS_REMARK, missing_cvxopt
from .primal_programme import dual_point, primal_programme
from .scaled_primal import finish_in_primal


@dataclass(frozen=True)
class PrimalQP(DualSolver):
    """cvxopt on the primal, for kernels with a finite feature map."""

    name, order = "qp-primal", 1
    remark, distributions = BLAS_REMARK, ("cvxopt",)

    def declines(self, problem: Problem) -> str | None:
        if problem.kernel.dimension(problem.X) is None:
            return f"this {problem.kernel.name} kernel has no finite feature map; use qp or smo"
        return missing_cvxopt()

    def solve_dual(
        self, problem: Problem, qp: DualQP, beta: Array, tol: float, clock: Clock
    ) -> Solution:
        """Solve on the features as they are and, if that stalls, on scaled ones."""
        found = super().solve_dual(problem, qp, beta, tol, clock)
        return finish_in_primal(found, None, qp, tol, clock)

    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        D = qp.kernel.dimension(qp.X) or 0
        require_memory(3 * D**2 + 3 * D * len(beta), f"qp-primal on {D:,} features")
        features = dense(qp.kernel.feature_map(qp.X)[qp.rows])
        programme, route = primal_programme(qp, features), "cvxopt on the primal"
        end = solve_programme(qp, programme, partial(dual_point, qp), tol, clock, route)
        end.extras["dimension"] = D
        return end
