"""A solver as a study's method. marginlab predicts with its coefficients, and certifies them."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from marginlab.kernels import Kernel, Normalized, Precomputed
from marginlab.kernels.arrays import Array, Items
from marginlab.kernels.base import Multiple
from marginlab.kernels.compute.work import Work, counting
from marginlab.kernels.vector import RadialKernel
from marginlab.solvers import Solver, Task
from marginlab.solvers.clock import Clock
from marginlab.solvers.interface import COUNTED
from marginlab.solvers.models.fitted import Model, model_of
from marginlab.solvers.models.grid_search import Search
from marginlab.solvers.models.training import advice, train
from marginlab.solvers.problems.certify import certify_all
from marginlab.solvers.problems.solutions import COUNTERS, Solutions

from ..results.columns import COLUMNS, EXTRAS, Row, plain_row
from ..results.identity import WIDTHS
from ..results.table import kernel_extras
from .method import Folds, Method, Request

PREDICTION_TOLERANCE = 1e-3  # of the range of f, which leaves room for single precision


@dataclass
class Trained:
    """A solver's solutions, the work that was counted meanwhile, and the model that they make."""

    solutions: Solutions
    work: Work

    @cached_property
    def model(self) -> Model:
        return model_of(self.solutions)

    def predict(self, X: Items) -> Array:
        return self.model.predict(X)

    def decision_function(self, X: Items) -> Array:
        return self.model.scores(self.model.machine.values(X))


class SolverMethod(Method):
    def __init__(self, solver: Any, seed: int) -> None:
        """A dataclass whose option `seed` is None takes the study's."""
        fields = dataclasses.fields(solver) if dataclasses.is_dataclass(solver) else ()
        takes_seed = any(f.name == "seed" and f.init for f in fields) and solver.seed is None
        self.solver: Solver = dataclasses.replace(solver, seed=seed) if takes_seed else solver
        self.name = self.solver.name

    def fit(self, request: Request, X: Items, y: Array) -> Trained:
        kernel: Any = request.kernel
        task = Task(
            request.kind, X, y, kernel, request.weights, **request.options, **request.settings
        )
        with counting() as work:
            limits = request.tol, request.time_limit, request.untimed
            return Trained(train(task, self.solver, *limits), work)

    def scores(
        self,
        request: Request,
        X: Items,
        y: Array,
        folds: Folds,
        kernels: Sequence[Any],
        grid: Sequence[dict[str, float]],
    ) -> Array:
        fixed = self.solver, request.tol, Clock(request.time_limit), request.options
        search = Search(request.kind, X, y, folds, *fixed, request.weights, request.metric)
        return search.scores(kernels, grid)

    def figures(self, model: Trained, request: Request, X: Items, y: Array) -> Row:
        solutions = model.solutions
        counts = {key: solutions.total(key) for key in COUNTERS}
        counts |= _reported(solutions) | _counted(self.solver, solutions, model.work)
        ending = {"status": solutions.status, "message": advice(solutions, self.solver)}
        extras = _extras(model.model.machine.kernel, solutions, counts)
        return extras | counts | ending | {"route": solutions.route}

    def certificate(self, model: Trained) -> Row:
        solutions, found = model.solutions, dataclasses.asdict(certify_all(model.solutions))
        solved = {"loss": solutions.loss, "intercept": solutions.intercept}
        return {name: value for name, value in found.items() if name in COLUMNS} | solved

    def prediction(self, model: Trained, X: Items) -> Callable[[], Any]:
        if own := model.solutions.each("predictor").values():
            return lambda: [predictor(X) for predictor in own]
        return partial(model.model.predict, X)

    def mispredicted(self, model: Trained, X: Items) -> float:
        regresses = model.solutions.task.formulation.regresses
        wrong = [
            _disagrees(predictor(X), model.solutions[index].decision_function(X), regresses)
            for index, predictor in model.solutions.each("predictor").items()
        ]
        return float(np.any(wrong, axis=0).mean()) if wrong else np.nan


def _disagrees(answers: Any, f: Array, regresses: bool) -> Array:
    """Return, for each row, whether a predictor's value or label is not that of f."""
    answers = np.ravel(np.asarray(answers, float))
    if len(answers) != len(f):
        raise ValueError(f"its predictor gave {len(answers):,} values for {len(f):,} rows")
    allowed = PREDICTION_TOLERANCE * (np.ptp(f) or np.abs(f).max())
    if not regresses and (np.abs(answers) == 1).all():
        return np.asarray(answers * f < -allowed)
    return np.asarray(~(np.abs(answers - f) <= allowed))


def _counted(solver: Solver, solutions: Solutions, work: Work) -> Row:
    """A kernel value is two operations a feature, and two for its function and its use."""
    X, kernel, values = solutions.task.X, solutions.task.kernel, solutions.total(COUNTERS[1]) or 0
    entries = kernel.takes_vectors and not isinstance(kernel, Precomputed)
    kernel_flops = values * (2 + (2 * X.size / X.shape[0] if entries else 0))
    found = {
        "flops": kernel_flops + work.factor_flops + work.other_flops,
        "factor_flops": work.factor_flops,
        "factor_seconds": work.factor_seconds,
        "kernel_seconds": work.kernel_seconds,
    }
    return {name: found[name] for name in solver.counted_columns}


def _reported(solutions: Solutions) -> Row:
    """Add up the counts of work that a solver gave among the extras of all its problems."""
    extras = [plain_row(own.get("extras", {})) for own in solutions.details.values()]
    each: dict[str, list[Any]] = {name: [own.get(name) for own in extras] for name in COUNTED}
    return {
        name: sum(values)
        for name, values in each.items()
        if values and all(type(value) in (int, float) and 0 <= value < np.inf for value in values)
    }


def _extras(kernel: Kernel, solutions: Solutions, counts: Row) -> Row:
    """Return the fitted kernel's parameters, and the solver's figures for its first problem."""
    kernel = kernel.kernel if isinstance(kernel, Normalized | Multiple) else kernel
    parameters = kernel.parameters()
    if isinstance(kernel, RadialKernel):
        parameters |= {"sigma": kernel.sigma, "gamma": kernel.gamma}
    widths = {
        key: parameters[key] for key in WIDTHS if isinstance(parameters.get(key), int | float)
    }
    figures = {
        str(key): value
        for key, value in plain_row(solutions.each("extras").get(0, {})).items()
        if isinstance(value, int | float | str) and not (key in COUNTED and key in counts)
    }
    return widths | {EXTRAS: kernel_extras(parameters) | figures}
