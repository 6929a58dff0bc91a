"""The interface that every solver stands behind."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.compute.threads import parallel_map, serial_blas

from .errors import Declined
from .problems.base import STATUSES, Problem, Solution, restated
from .problems.dual_qp import EPSILON, DualQP
from .problems.least_squares import LeastSquares
from .problems.task import Task


class Clock:
    """The time that a solver has left."""

    def __init__(self, seconds: float | None) -> None:
        self.deadline = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def remaining(self) -> float | None:
        return None if math.isinf(self.deadline) else max(self.deadline - time.monotonic(), 1e-9)


class Solver(ABC):
    """Has a `name`, says which problems it declines, and solves. It never scores itself.

    Attributes:
        order: The exponent that its time is expected to have in M, for the report's verdict.
        remark: What a reader of its times should know. A report prints it.
        interruptible: False if it cannot watch the clock. A study then kills it at the limit.
        gram_only: True if it reads the data only through the Gram operator and may be called from
            several threads. Class pairs and folds then share one operator, and run side by side.
        distributions: Installed packages that do its work. A study runs it again after an upgrade.
    """

    name: ClassVar[str]
    order: ClassVar[float] = 2
    remark: ClassVar[str] = ""
    interruptible: ClassVar[bool] = True
    gram_only: ClassVar[bool] = False
    distributions: ClassVar[tuple[str, ...]] = ()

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
        clock = Clock(time_limit)

        def part(index: int) -> Solution:
            return run(self, task.problem(index, self.gram_only), tol, clock.remaining)

        indices = range(len(task.parts))
        if not self.gram_only or len(indices) == 1:
            return list(map(part, indices))
        # Tiny problems spend their time in Python, where two threads only contend for the GIL.
        tiny = task.pairwise and len(task.weights) < 100 * len(task.classes)
        with serial_blas:
            return list(map(part, indices)) if tiny else parallel_map(part, indices)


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


@dataclass
class Outcome:
    """Where a QP solver stopped."""

    beta: Array
    gradient: Array | None
    status: str
    iterations: int
    extras: dict[str, Any] = field(default_factory=dict)


class DualSolver(Solver):
    """A solver of the dual QP, and so of every formulation."""

    @abstractmethod
    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        """From the feasible `beta`. "converged" must mean a float64 violation of at most `tol`."""

    def solve(self, problem: Problem, tol: float, time_limit: float | None) -> Solution:
        return self.solve_from(problem, tol, time_limit, None)

    def solve_from(
        self, problem: Problem, tol: float, time_limit: float | None, start: Array | None
    ) -> Solution:
        clock, qp, used = Clock(time_limit), problem.dual(), tol
        beta = qp.start if start is None else qp.restore(qp.snap(problem.variables(qp, start)[0]))
        end = self.minimise(qp, beta, tol, clock)
        while end.status == "converged" and end.gradient is not None:  # the ν forms may need more
            met = problem.violation(qp, end.beta, end.gradient) <= tol
            patient = end.iterations < 25 * max(len(beta), 2000)
            if met and (problem.resolved(qp, end.beta, end.gradient, used) or not patient):
                break
            if (used := used / 30) < 100 * EPSILON * (qp.scale or 1):
                end.status = "converged" if met else "stalled"
                break
            spent, end = end.iterations, self.minimise(qp, end.beta, used, clock)
            end.iterations += spent
            if end.status == "stalled":
                if problem.violation(qp, end.beta, qp.gradient(end.beta)) <= tol:
                    end.status = "converged"  # it fell short only of the finer tolerance
                break
        with serial_blas:
            return problem.solution(
                qp, end.beta, end.status, end.iterations, gradient=end.gradient, **end.extras
            )
