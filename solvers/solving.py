"""Running a solver so that it cannot change what it will be judged on.

A user's solver works on a copy of the data, the kernel and the problem. Of what it returns, only
plain numbers are kept. marginlab's own solvers change nothing, and are spared the copy.
"""

import contextlib
import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import positive, sample
from marginlab.kernels.base import Composite
from marginlab.kernels.compute.threads import use_threads
from marginlab.kernels.items import copy_items

from .clock import Clock
from .interface import Solver, check_answer, run, solve_parts
from .models.fitted import Fit
from .problems.base import STALLED, Problem, Solution, restated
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
    solver, limits = make_solver(solver, **options), checked_limits(tol, time_limit)
    with use_threads(threads):
        if is_built_in(solver):
            return run(solver, problem, *limits)
        given = _copy_problem(problem)
        solution = run(solver, given, *limits)
    return restated(solution, problem) if solution.problem is given else solution


def train(
    task: Task,
    solver: Solver,
    tol: float,
    time_limit: float | None,
    untimed: Callable[[], Any] = contextlib.nullcontext,
) -> Fit:
    """Solve each part of a task. Copying and checking are not the solver's, so `untimed`."""
    tol, time_limit = checked_limits(tol, time_limit)
    if is_built_in(solver):
        return Fit(solve_parts(solver, task, tol, Clock(time_limit)))
    with untimed():
        given = task.with_data(copy_items(task.X), copy_kernel(task.kernel))
    answers = _answers(solver, given, tol, time_limit, task.part_count)
    with untimed():
        solutions = Solutions(task)
        for index, answer in answers.items():
            solutions.put(index, _plain(solver, answer, task.problem(index, shared=True)))
            _check_same_model(solver, answer, solutions[index])
        if len({(s.loss, s.intercept) for s in solutions.objects.values()}) > 1:
            raise ValueError(f"{solver.name} solved different problems for different classes")
        solutions.start_unsolved()
    return Fit(solutions)


def _answers(
    solver: Solver, task: Task, tol: float, time_limit: float | None, count: int
) -> dict[int, Solution]:
    """By part. Those that time ran out for may be missing."""
    if type(solver).solve_task is Solver.solve_task:
        solutions = solve_parts(solver, task, tol, Clock(time_limit))
        return {index: solutions[index] for index in np.flatnonzero(solutions.solved).tolist()}
    answers = list(solver.solve_task(task, tol, time_limit))
    if len(answers) != count:
        raise ValueError(f"{solver.name} gave {len(answers)} solutions for {count} problems")
    return dict(enumerate(answers))


def copy_kernel(kernel: Kernel) -> Kernel:
    """Its parameters can be set without harm. What they refer to, such as a function, is shared."""
    kernel = copy.copy(kernel)
    for name, part in kernel.parts.items() if isinstance(kernel, Composite) else ():
        object.__setattr__(kernel, name, copy_kernel(part))
    return kernel


def _copy_problem(problem: Problem) -> Problem:
    replaced = {
        id(problem.X): copy_items(problem.X),
        id(problem.kernel): copy_kernel(problem.kernel),
    }
    return copy.deepcopy(problem, replaced)


def checked_limits(tol: float, time_limit: float | None) -> tuple[float, float | None]:
    if time_limit is not None:
        time_limit = positive("time_limit", time_limit, zero=True, infinite=True)
    return positive("tol", tol), time_limit


def _plain(solver: Solver, answer: Solution, problem: Problem) -> Solution:
    """The answer's numbers as a solution of our problem, with no method or array of theirs."""
    check_answer(solver, answer, len(problem.weights))
    fields = {field.name: getattr(answer, field.name) for field in dataclasses.fields(Solution)}
    fields |= {
        "problem": problem,
        "coef": np.array(answer.coef, float),
        "dual_coef": None if answer.dual_coef is None else np.array(answer.dual_coef, float),
        "primal": None if answer.primal is None else np.array(answer.primal, float),
        "bias": float(answer.bias),
        "loss": "squared" if answer.loss == "squared" else "svm",
        "intercept": bool(answer.intercept),
    }
    return Solution(**fields)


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
            "it was given; it changed the data or the kernel, or overrides how a Solution predicts"
        )


def message_of(fit: Fit, solver: Solver) -> str:
    """The fit's own message, unless it was the solver's `max_iter` that ended it."""
    limit, steps = getattr(solver, "max_iter", None), fit.solutions.counts["iterations"]
    if fit.status == "stalled" and isinstance(limit, int) and 0 <= limit <= np.fmax.reduce(steps):
        return (
            f"it was terminated early; raise max_iter. {fit.message.removeprefix(STALLED)}".strip()
        )
    return str(fit.message)
