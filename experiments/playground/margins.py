"""One fit, its figures, and the test score over σ and C."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from marginlab import kernels, solvers
from marginlab.experiments.plots import plot_boundary, plot_tube
from marginlab.solvers import Certificate, Problem, Solution, certify, solve

from .points import CLASSES, CURVES, Edited, Points
from .program import arguments, program
from .score_map import MAP_AXES, draw_map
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
CLICKS = {"adds ●": -1, "adds ▲": 1, "deletes": 0}
TOL, SECONDS, MAP_SECONDS = 1e-3, 5.0, 1
LARGEST_GAP = 0.05  # a degenerate fit can meet the KKT conditions and have a gap of 1
LIBSVM_STEPS = 300_000  # it does not watch the clock
CURVE_NOISE = 0.1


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
    click: str = setting("adds ●", Choice("A click", tuple(CLICKS)))

    @property
    def formulation(self) -> Any:
        return PROBLEMS[self.problem]

    @property
    def regresses(self) -> bool:
        return bool(self.formulation.regresses)

    def changed(self, **values: Any) -> Self:
        """A curve needs a regression. Noise and added points mean something else there."""
        new = super().changed(**values)
        if new.data != "blank" and new.regresses != (new.data in CURVES):
            if "problem" not in values:
                values["problem"] = "soft margin" if new.regresses else "regression"
            else:
                values["data"] = next(iter(CURVES if new.regresses else CLASSES))
            new = super().changed(**values)
        if new.regresses != self.regresses:
            values.setdefault("noise", CURVE_NOISE if new.regresses else 0.0)
            values.setdefault("added", self.added if new.data == self.data else ())
        if (new.data, new.rows) != (self.data, self.rows):  # those points no longer exist
            values.setdefault("removed", ())
        if new.click not in new.clicks:
            values["click"] = new.clicks[0]
        return super().changed(**values)

    @property
    def clicks(self) -> tuple[str, ...]:
        """What a click can do. Without classes there is only one kind of point."""
        return tuple(name for name in CLICKS if self.formulation.classifies or CLICKS[name] < 1)

    def uses(self, name: str) -> bool:
        if name in ("rows", "noise"):
            return self.data != "blank" and (name, self.problem) != ("noise", "novelty")
        if name in ("sigma", "degree"):
            return name in KERNELS[self.kernel][1]
        if name in ("C", "nu", "epsilon"):
            return name in self.formulation.setting_names and self.problem != "hard margin"
        return True

    @property
    def has_ridge(self) -> bool:
        """Has this problem a least-squares counterpart?"""
        return self.uses("C") and not self.uses("nu")

    @property
    def may_lose_margin(self) -> bool:
        """Can too small a ν leave w = 0, and so an arbitrary boundary?"""
        return self.uses("nu") and not self.regresses

    @property
    def has_map(self) -> bool:
        return self.beside == "map" and self.data != "blank" and any(self.map_axes)

    @property
    def map_axes(self) -> tuple[str | None, str | None]:
        """The settings that the map has across and up, if there are any."""
        across = next((name for name in ("nu", "C") if self.uses(name)), None)
        return across, next(iter(KERNELS[self.kernel][1]), None)

    @property
    def _kernel_arguments(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in KERNELS[self.kernel][1]}
        return own | ({"gamma": 1.0, "coef0": 1.0} if "degree" in own else {})

    @property
    def _problem_arguments(self) -> dict[str, Any]:
        names = self.formulation.setting_names
        return {name: getattr(self, name) if self.uses(name) else math.inf for name in names}

    def _options(self, solver: str) -> dict[str, Any]:
        """A slack as large as `tol` adds C × `tol` to the gap, so a large C needs a small `tol`."""
        tol = float(f"{TOL / np.clip(self.C / 10, 1, 1000):.0e}") if self.uses("C") else TOL
        limit = {"max_iter": LIBSVM_STEPS} if solver == "libsvm" else {"time_limit": SECONDS}
        return {"tol": tol} | limit

    def posed(self, points: Points) -> Problem:
        if not len(points.y):
            raise ValueError("There are no points. Click to add some, or choose other data.")
        if self.formulation.classifies and len(np.unique(points.y)) < 2:
            raise ValueError("All the points are of one class. Add one of the other class.")
        data = (points.X,) if self.problem == "novelty" else (points.X, points.y)
        kernel = KERNELS[self.kernel][0](**self._kernel_arguments)
        return self.formulation(*data, kernel, **self._problem_arguments)

    def solved(self, points: Points, solver: str) -> Solution:
        return solve(self.posed(points), solver, **self._options(solver))

    @property
    def plot(self) -> Any:
        return plot_tube if self.regresses else plot_boundary

    def _problem_python(self, **names: str) -> str:
        """Return the expression that poses the problem, with `names` in place of some values."""

        def listed(values: dict[str, Any]) -> str:
            return arguments({key: names.get(key, value) for key, value in values.items()})

        kernel = f"{KERNELS[self.kernel][0].__name__}({listed(self._kernel_arguments)})"
        data = "X" if self.problem == "novelty" else "X, y"
        return f"{self.formulation.__name__}({data}, {kernel}, {listed(self._problem_arguments)})"

    def _fit_python(self, solver: str, ax: str) -> list[str]:
        score = score_for(self.formulation).__name__
        drawn = f"{self.plot.__name__}(solution, ax={ax}, limits={self.limits()})"
        lines = [
            "f, found = solution.decision_function, certify(problem, solution)",
            f'print(f"training: {{{score}(f(X), y):.3f}}")',
            *[f'print(f"test: {{{score}(f(X_test), y_test):.3f}}")'] * (self.data != "blank"),
            'print(f"kept: {found.n_support}")',
            *['print(f"free: {found.n_free}\\nbound: {found.n_bound}")'] * (solver != "ridge"),
            'print(f"KKT violation: {found.kkt:.1e}\\ngap: {abs(found.gap):.1e}")',
            f"if not (found.meets({TOL}) and abs(found.gap) <= {LARGEST_GAP}):",
            '    print("This fit is not certified.", solution.message)',
            f'{drawn}.set_title("{self.title(solver)}")',
        ]
        if self.problem == "hard margin":
            refusal = ['if solution.status == "infeasible":', '    print("No margin was found.")']
            lines = [*refusal, "else:", *(f"    {line}" for line in lines)]
        options = arguments(self._options(solver))
        return ["", f'solution = solve(problem, "{solver}", {options})', *lines]

    def _map_python(self) -> list[str]:
        (across, up), score = self.map_axes, score_for(self.formulation)
        names = {name: name for name in (across, up) if name}
        usable = " and not has_no_margin(certify(cell.problem, cell))" * self.may_lose_margin
        return [
            "",
            f"across, up = {MAP_AXES[across]}, {MAP_AXES[up]}",
            "scores = np.full((len(up), len(across)), np.nan)",
            "for row, column in np.ndindex(scores.shape):",
            f"    {across or '_'}, {up or '_'} = across[column], up[row]",
            "    try:",
            f"        cell = solve({self._problem_python(**names)}, time_limit={MAP_SECONDS})",
            "    except ValueError:  # there is no solution",
            "        continue",
            f'    if cell.status == "converged"{usable}:',
            "        f = cell.decision_function(X_test)",
            f"        scores[row, column] = {score.__name__}(f, y_test)",
            f"draw_map(right, scores, across, up).set({arguments(self.map_labels(repr))})",
        ]

    def map_labels(self, written: Any = str) -> dict[str, str]:
        controls: dict[Any, Any] = self.controls()
        across, up = (controls[name].title if name else "" for name in self.map_axes)
        title = f"Test {SCORE_NAMES[score_for(self.formulation)]}"
        return {"title": written(title), "xlabel": written(across), "ylabel": written(up)}

    def title(self, solver: str) -> str:
        """Return a panel's title, which names the settings that its picture has."""
        controls: dict[str, Any] = self.controls()
        names = ["sigma", "degree", "C", *["nu", "epsilon"] * (solver != "ridge")]
        values = [f"{controls[n].title} = {getattr(self, n):g}" for n in names if self.uses(n)]
        return ", ".join(["Kernel ridge" if solver == "ridge" else "SVM", *values])

    def python(self) -> str:
        imports = {
            "experiments": ["load_dataset"] * (self.data in CLASSES),
            "experiments.plots": [self.plot.__name__],
            "kernels": [KERNELS[self.kernel][0].__name__],
            "solvers": [self.formulation.__name__, "certify", "solve"],
        }
        lines = [
            *self.data_python(),
            f"problem = {self._problem_python()}",
            '_, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")',
            *self._fit_python(self.solver, "left"),
        ]
        if self.has_map:
            lines += self._map_python()
        elif self.beside == "ridge" and self.has_ridge:
            lines += self._fit_python("ridge", "right")
        else:
            lines.append("right.remove()")
        of_map: list[Any] = [draw_map, *[has_no_margin] * self.may_lose_margin]
        return program(imports, [score_for(self.formulation), *of_map * self.has_map], lines)


def has_no_margin(certificate: Any) -> Any:
    """Both objectives of a ν-SVM are then 0 but for rounding, so their relative gap is ±1."""
    return abs(certificate.gap) > 0.5


def accuracy(f: Any, y: Any) -> Any:
    return np.mean((f > 0) == (y > 0))


def r_squared(f: Any, y: Any) -> Any:
    return 1 - np.mean((f - y) ** 2) / (np.var(y) or np.nan)


def share_accepted(f: Any, y: Any) -> Any:
    return np.mean(f > 0)


SCORE_NAMES = {accuracy: "accuracy", r_squared: "R²", share_accepted: "share accepted"}


def score_for(kind: Any) -> Any:
    return accuracy if kind.classifies else r_squared if kind.regresses else share_accepted


def figures(solution: Solution, found: Certificate, points: Points) -> dict[str, str]:
    """Return what the Python program prints."""
    score, f = score_for(solution.problem), solution.decision_function
    shown = {"training": f"{score(f(points.X), points.y):.3f}"}
    if len(points.y_test):
        shown["test"] = f"{score(f(points.X_test), points.y_test):.3f}"
    shown["kept"] = str(found.n_support)
    if solution.loss == "svm":
        shown |= {"free": str(found.n_free), "bound": str(found.n_bound)}
    return shown | {"KKT violation": f"{found.kkt:.1e}", "gap": f"{abs(found.gap):.1e}"}


def map_scores(settings: Margins) -> Iterator[tuple[tuple[int, int], float]]:
    """Yield each cell's row and column, and its test score by `smo`, or NaN if it has none."""
    points, (across, up) = settings.points(), settings.map_axes
    for row, column in np.ndindex(len(MAP_AXES[up]), len(MAP_AXES[across])):
        cell = {name: MAP_AXES[name][k] for name, k in ((across, column), (up, row)) if name}
        try:
            solution = solve(settings.changed(**cell).posed(points), time_limit=MAP_SECONDS)
        except ValueError:
            yield (row, column), math.nan
            continue
        problem, score = solution.problem, math.nan
        if solution.status == "converged" and not (
            settings.may_lose_margin and has_no_margin(certify(problem, solution))
        ):
            score = score_for(problem)(solution.decision_function(points.X_test), points.y_test)
        yield (row, column), score
