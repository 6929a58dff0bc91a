"""The interface that every solver stands behind."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, ClassVar

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.threads import (
    check_cancelled,
    parallel_map,
    serial_blas,
    thread_count,
)

from .clock import Clock
from .errors import Declined
from .problems.base import STATUSES, Problem, Solution, restated
from .problems.least_squares import LeastSquares
from .problems.solutions import Solutions
from .problems.task import Task

COUNTED = ("flops", "factor_flops", "factor_seconds", "kernel_seconds")


class Solver(ABC):
    """Has a `name`, says which problems it declines, and solves. It never scores itself.

    Attributes:
        order: The exponent that its time is expected to have in M, for the report's verdict.
        remark: What a reader of its times should know. A report prints it.
        interruptible: False if it cannot watch the clock. A study then kills it at the limit.
        gram_only: True if it reads the data only through the Gram operator and may be called from
            several threads. Class pairs and folds then share one operator, and run side by side.
        distributions: Installed packages that do its work. A study runs it again after an upgrade.
        budgets: How a study stops it early for its anytime curve: the values to try, of `tol`, of
            `time_limit`, or of one of its own options, such as a number of iterations.
    """

    name: ClassVar[str]
    order: ClassVar[float] = 2
    remark: ClassVar[str] = ""
    interruptible: ClassVar[bool] = True
    gram_only: ClassVar[bool] = False
    distributions: ClassVar[tuple[str, ...]] = ()
    budgets: ClassVar[Mapping[str, Sequence[float]]] = {
        "tol": (1.5, 1.0, 0.5, 0.2, 0.1, 0.03, 0.01)
    }

    counted_columns: ClassVar[
        tuple[str, ...]
    ] = ()  # which of COUNTED one of our own solvers can tell
    default_cache_mb: ClassVar[float] = np.inf  # the most of K that it keeps, by default

    def declines(self, problem: Problem) -> str | None:
        """The reason why this solver cannot take the problem, if there is one."""
        return None

    @abstractmethod
    def solve(self, problem: Problem, tol: float, time_limit: float | None) -> Solution:
        """Solve to a KKT violation of `tol`, within `time_limit` seconds."""

    def solve_from(
        self, problem: Problem, tol: float, time_limit: float | None, start: Array | None
    ) -> Solution:
        """`solve`, given feasible coefficients that are probably close. Most ignore them."""
        return self.solve(problem, tol, time_limit)

    def solve_task(self, task: Task, tol: float, time_limit: float | None) -> list[Solution]:
        """One solution for each of the task's two-class problems, within one time limit."""
        return list(solve_parts(self, task, tol, Clock(time_limit)))

    def _seeded(self, seed: int) -> "Solver":
        """With a study's seed, if it is a dataclass whose option `seed` is None."""
        own: Any = self
        options = {f.name for f in fields(own) if f.init} if is_dataclass(own) else ()
        return replace(own, seed=seed) if "seed" in options and own.seed is None else self

    def _solve_together(
        self, grid: Sequence[Sequence[Solutions]], tol: float, clock: Clock
    ) -> None:
        """Fill in any parts that are best not solved one at a time.

        The tasks in a row of the grid differ only in their settings, and the rows only in their
        weights: they are the folds of a cross-validation. One fit is a grid of one task.
        """
        return None


def solve_parts(solver: Solver, task: Task, tol: float, clock: Clock) -> Solutions:
    solutions = Solutions(task)
    solver._solve_together([[solutions]], tol, clock)
    solve_the_rest(solver, solutions, tol, clock)
    return solutions


def solve_the_rest(
    solver: Solver,
    solutions: Solutions,
    tol: float,
    clock: Clock,
    before: Solutions | None = None,
) -> None:
    """One at a time, until time runs out. `before` are the solutions for other settings."""
    task, unsolved = solutions.task, (~solutions.solved).nonzero()[0].tolist()
    if not unsolved:
        return

    def solve(indices: Any) -> None:
        for index in indices:
            if index and clock.expired:  # the first part says if the solver declines
                break
            check_cancelled()
            problem = task.problem(index, solver.gram_only)
            start = None if before is None else _warm_start(before[index], before.task, task)
            solutions.put(index, run(solver, problem, tol, clock.remaining, start))

    # Tiny problems spend their time in Python, where two threads only contend for the GIL.
    tiny = task.pairwise and len(task.weights) < 100 * len(task.classes)
    if tiny or not solver.gram_only or len(unsolved) == 1:
        solve(unsolved)
    else:
        with serial_blas:
            parallel_map(solve, [iter(unsolved)] * min(thread_count(), len(unsolved)))
    solutions.start_unsolved()


def _warm_start(solution: Solution, before: Task, now: Task) -> Array | None:
    """The last coefficients, scaled with C if some were at the bound, where they mostly stay."""
    C, last_C = now.settings.get("C", np.nan), before.settings.get("C", np.nan)
    if now.settings | {"C": last_C} != before.settings or not last_C < C < np.inf:
        return None
    if solution.dual_coef is not None or solution.status == "approximate":
        return None  # coef need not be feasible
    bound = (solution.alpha >= last_C * solution.problem.weights * (1 - 1e-10)) & (
        solution.coef != 0
    )
    return solution.coef * (C / last_C if bound.any() or "nu" in now.settings else 1.0)


def run(
    solver: Solver, problem: Problem, tol: float, limit: float | None, start: Array | None = None
) -> Solution:
    """Call a solver, and refuse an answer that is not a solution at all."""
    if reason := solver.declines(problem):
        raise Declined(f"{solver.name} declines: {reason}")
    solution = solver.solve_from(problem, tol, limit, start)
    check_answer(solver, solution, len(problem.weights))
    return restated(solution, problem) if isinstance(solution.problem, LeastSquares) else solution


def check_answer(solver: Solver, solution: Solution, rows: int) -> None:
    if not isinstance(solution, Solution) or solution.status not in STATUSES:
        raise ValueError(f"{solver.name} must return a Solution with a status among {STATUSES}")
    dual = {} if solution.dual_coef is None else {"dual_coef": solution.dual_coef}
    for name, values in ({"coef": solution.coef} | dual).items():
        if (shape := np.shape(values)) != (rows,):
            raise ValueError(f"{solver.name} gave {name} of shape {shape} for {rows} rows")
        if not (np.isfinite(values).all() and math.isfinite(solution.bias)):
            raise ValueError(f"{solver.name} returned NaN or infinity")
    if solution.primal is not None and not np.isfinite(solution.primal).all():
        raise ValueError(f"{solver.name} returned NaN or infinity")
