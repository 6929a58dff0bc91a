"""Textbook SMO, with every pair update kept so that it can be stepped through."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.experiments.plots import plot_boundary
from marginlab.kernels import Gaussian
from marginlab.solvers import Classification, Solution, certify, solve

from .points import Generated, require_two_classes
from .program import program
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
        imports = {
            "experiments": ["load_dataset"],
            "experiments.plots": ["plot_boundary"],
            "kernels": ["Gaussian"],
            "solvers": ["Classification", "certify", "solve"],
        }
        rest = f"""\
problem = Classification(X, y, Gaussian(sigma={self.sigma}), C={self.C})
reports = []
options = {{"selection": "{self.selection}", "max_iter": {MOST_STEPS}}}
solve(problem, "smo-textbook", callback=reports.append, **options)
betas = [np.zeros(len(y)), *(report.beta for report in reports)]
solutions = [problem.solution(problem.dual(), beta, "stalled") for beta in betas]
certificates = [certify(problem, solution) for solution in solutions]

step = min({self.step}, len(reports))
now, before, found = solutions[step], solutions[max(step - 1, 0)], certificates[step]
print(f"update: {{step}}\\nupdates: {{len(reports)}}")
print(f"primal: {{found.primal_objective:.4f}}\\ndual: {{found.dual_objective:.4f}}")
print(f"KKT violation: {{found.kkt:.1e}}\\nkept: {{found.n_support}}")

_, axes = plt.subplot_mosaic("AB;AC", figsize=(11, 5), layout="constrained")
draw_pair(axes["A"], now, before, {self.generated().limits})
draw_multipliers(axes["B"], now, before)
draw_objectives(axes["C"], certificates, step)"""
        functions = [draw_pair, draw_multipliers, draw_objectives]
        return program(imports, functions, [*self.data_python(), rest])


def draw_pair(ax: Any, now: Any, before: Any, limits: Any) -> None:
    """Draw the boundary, and ring the two points whose multipliers have just changed."""
    plot_boundary(now, ax=ax, limits=limits, resolution=120).set_aspect("equal")
    pair = now.problem.X[now.coef != before.coef]
    ring = {"markersize": 18, "markerfacecolor": "none", "markeredgewidth": 2.5}
    ax.plot(*pair.T, "o-", color="#009E73", **ring)


def draw_multipliers(ax: Any, now: Any, before: Any) -> None:
    """Draw a bar for each multiplier. The pair is ringed, with dashes where it was before."""
    order, C = np.argsort(now.problem.targets, kind="stable"), now.problem.C
    alpha, earlier, t = now.alpha[order], before.alpha[order], now.problem.targets[order]
    edges, pair = np.arange(len(t) + 1) - 0.5, np.flatnonzero(alpha != earlier)
    ax.stairs(alpha * (t < 0), edges, fill=True, color="#0072B2")
    ax.stairs(alpha * (t > 0), edges, fill=True, color="#E69F00")
    ax.plot(pair, alpha[pair], "o", mec="#009E73", mfc="none", ms=11, mew=2, clip_on=False)
    ax.plot(pair, earlier[pair], "k_", markersize=10, markeredgewidth=2)
    ax.set(title="Multipliers α, from 0 to C", xticks=[], ylim=(-0.04 * C, 1.04 * C))
    ax.set_xlabel("points, by class; a dash is the α before")


def draw_objectives(ax: Any, certificates: Any, step: int) -> None:
    primal = np.array([found.primal_objective for found in certificates])
    dual = np.array([found.dual_objective for found in certificates])
    ax.plot(primal[: step + 1], "-o", markevery=[step], color="#D55E00", label="primal P")
    ax.plot(dual[: step + 1], "--o", markevery=[step], color="#0072B2", label="dual W")
    ax.set(xlim=(0, len(primal)), ylim=(0, 1.05 * min(primal.max(), 8 * primal[-1])))
    ax.set(title="The optimum lies between these", xlabel="pair updates")
    ax.locator_params(integer=True, nbins=5)
    ax.legend()


class History:
    """The solution after each update, starting with the one before any."""

    def __init__(self, settings: Steps) -> None:
        require_two_classes(points := settings.generated())
        problem = Classification(points.X, points.y, Gaussian(sigma=settings.sigma), C=settings.C)
        reports: list[Any] = []
        options: dict[str, Any] = {"selection": settings.selection, "callback": reports.append}
        ended = solve(problem, "smo-textbook", max_iter=MOST_STEPS, **options)
        self.converged, qp = ended.status == "converged", problem.dual()
        betas = [np.zeros(settings.rows), *(report.beta for report in reports)]
        self.solutions: list[Solution] = [problem.solution(qp, beta, "stalled") for beta in betas]
        self.certificates = [certify(problem, solution) for solution in self.solutions]
        self.last, self.limits = len(reports), points.limits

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
