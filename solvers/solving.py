"""Running a solver on a problem, a task or a grid. Estimators and studies all come through here.

A user's solver works on a copy of the data and the kernel, so that it cannot change what it will be
judged on. marginlab's own solvers change nothing, and are spared the copy.
"""

import contextlib
import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import positive, sample
from marginlab.kernels.base import Composite
from marginlab.kernels.compute.threads import use_threads
from marginlab.kernels.compute.work import harness
from marginlab.kernels.items import copy_items
from marginlab.kernels.shared import Shared

from .clock import Clock
from .interface import Answers, Grid, Solver, checked_answer, defines, require_accepted
from .problems.base import Problem, Solution, restated
from .problems.solutions import Solutions
from .problems.task import Task
from .registry import is_built_in, make_solver


def solve(
    problem: Problem,
    solver: str | Solver = "smo",
    tol: float = 1e-3,
    time_limit: float | None = None,
    *,
    threads: int | None = None,
    **options: Any,
) -> Solution:
    """Solve a problem to a KKT violation of `tol`, within `time_limit` seconds.

    `options` are the solver's own. A solver that cannot take the problem raises `Declined`.
    """
    solver, limits = make_solver(solver, **options), _checked_limits(tol, time_limit)
    given = problem if is_built_in(solver) else _isolated(problem)
    with use_threads(threads):
        require_accepted(solver, given)
        answer = checked_answer(solver, len(problem.weights), solver.solve(given, *limits))
    asked = problem if answer.problem is given or answer.loss == "squared" else answer.problem
    return restated(answer, problem=asked, route=answer.route or solver.name)


def solve_task(
    task: Task,
    solver: str | Solver = "smo",
    tol: float = 1e-3,
    time_limit: float | None = None,
    *,
    threads: int | None = None,
    **options: Any,
) -> Solutions:
    """Return a sequence with a `Solution` for each of the task's parts, as `solve` would give."""
    with use_threads(threads):
        return run_task(make_solver(solver, **options), task, tol, time_limit)


def run_task(
    solver: Solver,
    task: Task,
    tol: float,
    time_limit: float | None,
    untimed: Callable[[], Any] = contextlib.nullcontext,
) -> Solutions:
    """Do `solve_task`. A user's solver gets a copy and is checked, and both are `untimed`."""
    (tol, time_limit), given = _checked_limits(tol, time_limit), task
    if not is_built_in(solver):
        with untimed():
            given = _isolated(task)
    clock = Clock(time_limit)
    _require_accepted(solver, given)
    answers = solver.solve_task(given, tol, time_limit)
    if type(answers) is Solutions and answers.task is task:
        return answers
    answers = answers if type(answers) is Solutions else list(answers)  # a generator works here
    with harness.working() if given is task else untimed():
        solutions = _collected(solver, task, answers, clock)
        is_plain = given is task or type(answers) is Solutions  # then it predicts by its numbers
        for index, answer in () if is_plain else enumerate(answers):
            if answer is not None:
                shared = isinstance(answer.problem.kernel, Shared)  # so that both round alike
                _check_same_model(solver, answer, solutions.part(index, shared))
    return solutions


def solve_grid(
    grid: Grid,
    solver: str | Solver = "smo",
    tol: float = 1e-3,
    time_limit: float | None = None,
    **options: Any,
) -> list[list[Solutions | None]]:
    """Solve the tasks of a cross-validation, which has a row for each fold and a column for each C.

    A task gets None if time ran out before it, or if its ν has no solution.
    """
    solver, (tol, time_limit) = make_solver(solver, **options), _checked_limits(tol, time_limit)
    clock = Clock(time_limit)
    _require_accepted(solver, grid[0][0])
    answers = [list(row) for row in solver.solve_grid(grid, tol, time_limit)]
    if [*map(len, answers)] != [*map(len, grid)]:
        raise ValueError(f"{solver.name}'s solve_grid must give one answer for each task")
    with harness.working():
        return [
            [None if a is None else _collected(solver, t, a, clock) for t, a in zip(*row)]
            for row in zip(grid, answers)
        ]


def copy_kernel(kernel: Kernel) -> Kernel:
    """Return a copy whose parameters can be set without harm. A user's function stays shared."""
    kernel = copy.copy(kernel)
    for name, part in kernel.parts.items() if isinstance(kernel, Composite) else ():
        object.__setattr__(kernel, name, copy_kernel(part))
    return kernel


def _isolated(given: Any) -> Any:
    """Return a copy of a problem or a task that shares no array with it."""
    X, kernel = copy_items(given.X), copy_kernel(given.kernel)
    kept = {id(given.X): X, id(given.kernel): kernel}
    if isinstance(given, Task):
        kept |= {id(given.shared): Shared(kernel, X), id(given.previous): given.previous}
    return copy.deepcopy(given, kept)


def _checked_limits(tol: float, time_limit: float | None) -> tuple[float, float | None]:
    if time_limit is not None:
        time_limit = positive("time_limit", time_limit, zero=True, infinite=True)
    return positive("tol", tol), time_limit


def _require_accepted(solver: Solver, task: Task) -> None:
    """Ask about the first part, unless the default `solve_task` is going to ask about each."""
    takes_all = defines(solver, "solve_task") or defines(solver, "solve_grid")
    if takes_all and defines(solver, "declines"):
        require_accepted(solver, task.problem(0, solver.gram_only))


def _collected(solver: Solver, task: Task, answers: Answers, clock: Clock) -> Solutions:
    """Return a solver's answers as the solutions of our own task."""
    if type(answers) is Solutions and answers.task is task:
        return answers
    solutions = Solutions(task)
    if type(answers) is Solutions:
        if (answers.coef.shape, len(answers)) != (solutions.coef.shape, len(solutions)):
            raise ValueError(f"{solver.name} gave the solutions of another task")
        return restated(answers, task=task)
    given = {index: answer for index, answer in enumerate(answers) if answer is not None}
    if len(answers) != len(solutions) or (len(given) < len(solutions) and not clock.expired):
        raise ValueError(f"{solver.name} gave {len(given)} solutions for {len(solutions)} problems")
    for index, answer in given.items():
        answer = checked_answer(solver, len(task.rows(index)), answer)
        solutions.put(index, restated(answer, route=answer.route or solver.name))
    solutions.start_unsolved()
    return solutions


def _check_same_model(solver: Solver, answer: Solution, solution: Solution) -> None:
    """Refuse an answer that is for other data, or that predicts other than its numbers do."""
    theirs, ours = answer.problem, solution.problem
    if not all(map(np.array_equal, (theirs.targets, theirs.weights), (ours.targets, ours.weights))):
        raise ValueError(f"{solver.name} changed the problem's targets or weights")
    rows = sample(np.arange(len(ours.weights)), 8)
    stated = solution.decision_function(ours.X[rows])
    rounding = 1e-4 * np.abs(stated).max() + 1e-6 * np.abs(solution.coef).sum()
    if not np.allclose(answer.decision_function(theirs.X[rows]), stated, rtol=0, atol=rounding):
        raise ValueError(
            f"{solver.name}'s solution does not predict Σ coef·k(X, x) + bias on the problem that "
            "it was given; it changed the data, the kernel or the order of the parts, or overrides "
            "how a Solution predicts"
        )
