"""Textbook SMO, with every pair update kept so that it can be stepped through."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.kernels import Gaussian
from marginlab.solvers import Classification, Solution, certify, solve

from .points import Generated
from .settings import Choice, Scale, setting

MOST_STEPS = 1000


@dataclass(frozen=True)
class Steps(Generated):
    rows: int = setting(40, Scale("Points", 10, 200))
    sigma: float = setting(0.7, Scale("σ", 0.1, 10.0))
    C: float = setting(3.0, Scale("C", 0.1, 1000.0))
    selection: str = setting("second-order", Choice("Pair", ("second-order", "first-order")))
    step: int = setting(1, Scale("Update", 0, MOST_STEPS, 1))

    def python(self) -> str:
        data = "\n".join(self.data_python())
        return f"""\
import numpy as np

from marginlab.experiments import load_dataset
from marginlab.kernels import Gaussian
from marginlab.solvers import Classification, certify, solve

{data}
problem = Classification(X, y, Gaussian(sigma={self.sigma}), C={self.C})
reports = []
options = {{"selection": "{self.selection}", "max_iter": {MOST_STEPS}}}
solve(problem, "smo-textbook", callback=reports.append, **options)
betas = [np.zeros(len(y)), *(report.beta for report in reports)]
step = min({self.step}, len(reports))
found = certify(problem, problem.solution(problem.dual(), betas[step]))
print(f"update: {{step}}\\nupdates: {{len(reports)}}")
print(f"primal: {{found.primal_objective:.4f}}\\ndual: {{found.dual_objective:.4f}}")
print(f"KKT violation: {{found.kkt:.1e}}\\nkept: {{found.n_support}}")
"""


class History:
    """The solution after each update, from none."""

    def __init__(self, settings: Steps) -> None:
        self.points, reports = settings.generated(), list[Any]()
        if len(np.unique(self.points.y)) < 2:
            raise ValueError("All the points are of one class. Choose more, or less noise")
        kernel = Gaussian(sigma=settings.sigma)
        problem = Classification(self.points.X, self.points.y, kernel, C=settings.C)
        options = {"selection": settings.selection, "callback": reports.append}
        ended = solve(problem, "smo-textbook", max_iter=MOST_STEPS, **options)  # type: ignore[arg-type]
        self.converged, qp = ended.status == "converged", problem.dual()
        betas = [np.zeros(settings.rows), *(report.beta for report in reports)]
        self.solutions: list[Solution] = [problem.solution(qp, beta) for beta in betas]
        self.certificates = [certify(problem, solution) for solution in self.solutions]
        self.last = len(reports)

    def pair(self, step: int) -> Any:
        """The rows whose multipliers this update changed."""
        return np.flatnonzero(self.solutions[step].coef != self.solutions[max(step - 1, 0)].coef)

    def figures(self, step: int) -> dict[str, str]:
        found = self.certificates[step]
        return {
            "update": str(step),
            "updates": str(self.last),
            "primal": f"{found.primal_objective:.4f}",
            "dual": f"{found.dual_objective:.4f}",
            "KKT violation": f"{found.kkt:.1e}",
            "kept": str(found.n_support),
        }
