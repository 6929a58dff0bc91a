"""One fit, its figures, and the test score over σ and C."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from marginlab import kernels, solvers
from marginlab.solvers import Problem, Solution, certify, solve

from .points import CLASSES, CURVES, Edited, Points
from .settings import Choice, Scale, setting

PROBLEMS: dict[str, Any] = {
    "soft margin": solvers.Classification,
    "hard margin": solvers.Classification,
    "nu-classification": solvers.NuClassification,
    "regression": solvers.Regression,
    "nu-regression": solvers.NuRegression,
    "novelty": solvers.Novelty,
}
KERNELS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "gaussian": (kernels.Gaussian, ("sigma",)),
    "laplacian": (kernels.Laplacian, ("sigma",)),
    "polynomial": (kernels.Polynomial, ("degree",)),
    "linear": (kernels.Linear, ()),
}
SOLVERS = ("smo", "smo-textbook", "libsvm", "qp")
TOL, SECONDS = 1e-3, 5.0
LIBSVM_STEPS = 300_000  # it does not watch the clock
MAP_AXES: dict[str, list[Any]] = {
    "sigma": [0.03, 0.06, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0],
    "degree": [1, 2, 3, 4, 5, 6],
    "C": [0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0],
    "nu": [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8],
}


@dataclass(frozen=True)
class Margins(Edited):
    problem: str = setting("soft margin", Choice("Problem", tuple(PROBLEMS)))
    kernel: str = setting("gaussian", Choice("Kernel", tuple(KERNELS)))
    solver: str = setting("smo", Choice("Solver", SOLVERS))
    sigma: float = setting(0.5, Scale("σ", 0.01, 10.0))
    degree: int = setting(3, Scale("Degree", 1, 8, 1))
    C: float = setting(10.0, Scale("C", 0.01, 10_000.0))
    nu: float = setting(0.2, Scale("ν", 0.001, 1.0))
    epsilon: float = setting(0.1, Scale("ε", 0.0, 0.5, 0.01))
    beside: str = setting("map", Choice("Beside it", ("map", "ridge")))

    @property
    def regresses(self) -> bool:
        return bool(PROBLEMS[self.problem].regresses)

    def changed(self, **values: Any) -> Self:
        """A curve needs a regression, and other data have none of the edits."""
        new = super().changed(**values)
        if new.data != "blank" and new.regresses != (new.data in CURVES):
            if "problem" not in values:
                values["problem"] = "soft margin" if new.regresses else "regression"
            else:
                values["data"] = next(iter(CURVES if new.regresses else CLASSES))
            new = super().changed(**values)
        if new.data in CURVES and self.data not in CURVES and not new.noise:
            values.setdefault("noise", 0.1)
        if (new.data, new.rows) != (self.data, self.rows):
            values = {"removed": (), "added": ()} | values
        return super().changed(**values)

    def uses(self, name: str) -> bool:
        if name in ("rows", "noise"):
            return self.data != "blank"
        if name in ("sigma", "degree"):
            return name in KERNELS[self.kernel][1]
        if name in ("C", "nu", "epsilon"):
            return name in PROBLEMS[self.problem].setting_names and self.problem != "hard margin"
        return True

    @property
    def _kernel_arguments(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in KERNELS[self.kernel][1]}
        return own | ({"gamma": 1.0, "coef0": 1.0} if "degree" in own else {})

    @property
    def _problem_arguments(self) -> dict[str, Any]:
        names = PROBLEMS[self.problem].setting_names
        return {name: getattr(self, name) if self.uses(name) else math.inf for name in names}

    def _options(self, solver: str) -> dict[str, Any]:
        return {"max_iter": LIBSVM_STEPS} if solver == "libsvm" else {"time_limit": SECONDS}

    def posed(self, points: Points) -> Problem:
        kind = PROBLEMS[self.problem]
        if not len(points.y):
            raise ValueError("There are no points. Click to add some, or choose other data")
        if kind.classifies and len(np.unique(points.y)) < 2:
            raise ValueError("All the points are of one class. Add one of the other")
        data = (points.X,) if kind is solvers.Novelty else (points.X, points.y)
        kernel = KERNELS[self.kernel][0](**self._kernel_arguments)
        return kind(*data, kernel, **self._problem_arguments)

    def solved(self, points: Points, solver: str) -> Solution:
        solution = solve(self.posed(points), solver, **self._options(solver))
        if solution.status == "infeasible":
            raise ValueError(
                "No hard margin exists: this kernel cannot separate these points. "
                "Narrow σ, or choose the soft margin"
            )
        return solution

    @property
    def map_axes(self) -> tuple[str | None, str | None]:
        """The settings that the map has across and up, if there are any."""
        across = next((name for name in ("nu", "C") if self.uses(name)), None)
        return across, next(iter(KERNELS[self.kernel][1]), None)

    def python(self) -> str:
        kind, kernel = PROBLEMS[self.problem], KERNELS[self.kernel][0]
        score, names = score_for(kind), sorted([kind.__name__, "certify", "solve"])
        data = "X" if kind is solvers.Novelty else "X, y"
        made = f"{kernel.__name__}({_arguments(self._kernel_arguments)})"
        has_ridge = self.beside == "ridge" and self.uses("C") and not self.uses("nu")
        fits = [self.solver, "ridge"] if has_ridge else [self.solver]
        lines = [
            "import numpy as np\n",
            *["from marginlab.experiments import load_dataset"] * (self.data in CLASSES),
            f"from marginlab.kernels import {kernel.__name__}",
            f"from marginlab.solvers import {', '.join(names)}\n\n",
            inspect.getsource(score).replace(": Any", "").replace(" -> Any", "") + "\n",
            *self.data_python(),
            f"problem = {kind.__name__}({data}, {made}, {_arguments(self._problem_arguments)})",
        ]
        for solver in fits:
            lines += [
                f'solution = solve(problem, "{solver}", {_arguments(self._options(solver))})',
                "f, found = solution.decision_function, certify(problem, solution)",
                f'print(f"training: {{{score.__name__}(f(X), y):.3f}}")',
                *[f'print(f"test: {{{score.__name__}(f(X_test), y_test):.3f}}")']
                * (self.data != "blank"),
                'print(f"kept: {found.n_support}")',
                *['print(f"free: {found.n_free}\\nbound: {found.n_bound}")'] * (solver != "ridge"),
                'print(f"KKT violation: {found.kkt:.1e}\\ngap: {found.gap:.1e}")',
            ]
        return "\n".join(lines) + "\n"


def _arguments(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}".replace("=inf", "=np.inf") for key, value in values.items())


def accuracy(f: Any, y: Any) -> Any:
    return np.mean((f > 0) == (y > 0))


def r_squared(f: Any, y: Any) -> Any:
    return 1 - np.mean((f - y) ** 2) / (np.var(y) or np.nan)


def share_inside(f: Any, y: Any) -> Any:
    return np.mean(f > 0)


SCORE_NAMES = {accuracy: "accuracy", r_squared: "R²", share_inside: "share inside"}


def score_for(kind: Any) -> Any:
    return accuracy if kind.classifies else r_squared if kind.regresses else share_inside


def figures(solution: Solution, points: Points) -> tuple[dict[str, str], bool]:
    """What the Python prints, and whether the certificate accepts the solution."""
    score, f = score_for(solution.problem), solution.decision_function
    found = certify(solution.problem, solution)
    shown = {"training": f"{score(f(points.X), points.y):.3f}"}
    if len(points.y_test):
        shown["test"] = f"{score(f(points.X_test), points.y_test):.3f}"
    shown["kept"] = str(found.n_support)
    if solution.loss == "svm":
        shown |= {"free": str(found.n_free), "bound": str(found.n_bound)}
    shown |= {"KKT violation": f"{found.kkt:.1e}", "gap": f"{found.gap:.1e}"}
    return shown, found.meets(TOL)


def map_cells(settings: Margins) -> Iterator[dict[str, Any]]:
    """Each cell's settings and test score, by `smo`. One that cannot be fitted in time has NaN."""
    points, (across, up) = settings.points(), settings.map_axes
    for first in MAP_AXES[across] if across else [None]:
        for second in MAP_AXES[up] if up else [None]:
            cell = {name: value for name, value in ((across, first), (up, second)) if name}
            try:
                solution = solve(settings.changed(**cell).posed(points), time_limit=1, threads=1)
                f = solution.decision_function(points.X_test)
                score = score_for(solution.problem)(f, points.y_test)
                yield cell | {"score": score if solution.status == "converged" else math.nan}
            except ValueError:
                yield cell | {"score": math.nan}
