"""Solvers by name, and the two calls that run them."""

import dataclasses
from typing import Any

from marginlab.kernels.arrays import positive
from marginlab.kernels.compute.threads import use_threads
from marginlab.kernels.registry import Registry

from .interface import Solver, run
from .models.fitted import Fit
from .peers.libsvm import LibSVM
from .peers.onedal import OneDAL
from .problems.formulations import Problem
from .problems.solution import Solution
from .problems.task import Task
from .qp.dual import QP
from .qp.primal import PrimalQP
from .ridge.cg import RidgeCG
from .ridge.direct import Ridge
from .smo.solver import SMO
from .smo.textbook import TextbookSMO

SOLVERS = Registry("solver", [SMO, TextbookSMO, QP, PrimalQP, Ridge, RidgeCG, LibSVM, OneDAL], {})


def register_solver(kind: type[Solver]) -> type[Solver]:
    """A class decorator that lets `solve`, estimators and studies name your solver."""
    return SOLVERS.register(kind)


def make_solver(solver: Any, **options: Any) -> Solver:
    if isinstance(solver, str):
        return SOLVERS.make(solver, **options)
    if not isinstance(solver, Solver):
        raise ValueError(f"solver must be a name or an instance of Solver, not {solver!r}")
    if options and not dataclasses.is_dataclass(solver):
        raise ValueError(f"give {', '.join(options)} to {solver.name} when you construct it")
    return dataclasses.replace(solver, **options) if options else solver  # type: ignore[type-var]


def _limits(tol: float, time_limit: float | None) -> tuple[float, float | None]:
    if time_limit is not None:
        time_limit = positive("time_limit", time_limit, zero=True, infinite=True)
    return positive("tol", tol), time_limit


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
    with use_threads(threads):
        return run(make_solver(solver, **options), problem, *_limits(tol, time_limit))


def train(task: Task, solver: Solver, tol: float, time_limit: float | None) -> Fit:
    return Fit(task, solver.solve_task(task, *_limits(tol, time_limit)))
