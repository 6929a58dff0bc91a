"""The KKT violation as an SMO runs."""

from typing import Any

from matplotlib.axes import Axes

from marginlab.solvers import Problem, certify, solve

from .style import CLASSES, axes, legend, plain


def plot_convergence(
    problem: Problem,
    solver: Any = "smo-textbook",
    tol: float = 1e-3,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Solve the problem, and draw the violation against pair updates. `options` are the solver's.

    Call it again on the same axes to compare.
    """
    ax, steps, violations = axes(ax), [0], []

    def record(progress: Any) -> None:
        steps.append(progress.iterations)
        violations.append(progress.violation)

    violations.append(certify(problem, solve(problem, solver, tol, callback=record, **options)).kkt)
    name = ", ".join(
        map(str, [solver if isinstance(solver, str) else solver.name, *options.values()])
    )
    colour = CLASSES[len(ax.lines) % len(CLASSES)]
    ax.plot(steps, violations, color=colour, lw=1, label=f"{plain(name)}: {steps[-1]:,} updates")
    ax.set(yscale="log", xlabel="pair updates", ylabel="KKT violation")
    legend(ax)
    return ax
