"""The `smo` solver: batches first, and then each remaining problem by the route that suits it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import EPSILON, Array, positive, whole
from marginlab.kernels.compute.threads import parallel_map, serial_blas

from ..clock import Clock, OutOfTime
from ..dual_solver import DualSolver, Outcome
from ..interface import COUNTED, Grid, solve_one_by_one
from ..linear.solver import COORDINATE_DESCENT, descend
from ..problems.base import THEN, Problem, Solution
from ..problems.dual_qp import DualQP
from ..problems.solutions import Solutions
from ..problems.task import Task
from ..progress import Callback, Reporter
from ..qp.scaled_primal import finish_in_primal
from .batch import Limits
from .batch_grid import solve_in_batches
from .guess import warm_start_from_sample
from .refine import solve_on_rounded_rows
from .rounds import Rounds
from .route import (
    FROM_ROUNDED,
    FROM_SAMPLE,
    LINEAR_PATIENCE,
    WORKING_SETS,
    rounded_rows,
    route_alone,
    steps_before_primal,
    tiers_of_proof,
)
from .state import State
from .verify import verify_kkt

RECHECKS = 6  # that may fail before float64 is taken to be exhausted


@dataclass(frozen=True)
class SMO(DualSolver):
    """The tuned SMO: two levels, threads, vectorised float32, and a float64 check."""

    shrinking: bool = True
    cache_mb: float = 512  # for kernel values that cost more to compute than to store
    max_iter: int | None = None  # by default, 20 million or 1,000 a variable, whichever is more
    callback: Callback | None = None

    name, gram_only = "smo", True
    counted_columns = COUNTED[:-1]  # it computes kernel values inside its steps, on any thread
    default_cache_mb = cache_mb

    def __post_init__(self) -> None:
        positive("cache_mb", self.cache_mb, zero=True)
        if self.max_iter is not None:
            whole("max_iter", self.max_iter, 0)

    def solve_task(self, task: Task, tol: float, time_limit: float | None) -> Solutions:
        return self.solve_grid([[task]], tol, time_limit)[0][0]

    def solve_grid(self, grid: Grid, tol: float, time_limit: float | None) -> list[list[Solutions]]:
        clock, found = Clock(time_limit), [list(map(Solutions, fold)) for fold in grid]
        for task in (task for fold in grid for task in fold):
            task.check_nu()
        solve_in_batches(found, tol, Limits(self.max_iter, clock), self.cache_mb, self.callback)
        if unfinished := [fold for fold in found if not all(one.solved.all() for one in fold)]:
            parallel_map(functools.partial(self._solve_the_rest, tol=tol, clock=clock), unfinished)
        return found

    def _solve_the_rest(self, fold: Sequence[Solutions], tol: float, clock: Clock) -> None:
        """Solve alone what no batch has solved, starting each C from the one before."""
        for previous, solutions in zip([None, *fold], fold):
            left, task = np.flatnonzero(~solutions.solved).tolist(), solutions.task.after(previous)
            if left and not (previous and clock.expired):
                for index, solution in solve_one_by_one(self, task, left, tol, clock).items():
                    route = THEN.join(filter(None, [solutions.routes[index], solution.route]))
                    solutions.put(index, replace(solution, route=route))
            solutions.start_unsolved()

    def solve_dual(
        self, problem: Problem, qp: DualQP, beta: Array, tol: float, clock: Clock
    ) -> Solution:
        """Solve the dual or, if float64 cannot hold it and there is no `max_iter`, the primal."""
        if self.max_iter is not None:
            return super().solve_dual(problem, qp, beta, tol, clock)
        limited = replace(self, max_iter=steps_before_primal(problem, qp))
        dual = functools.partial(DualSolver.solve_dual, limited, problem, qp, tol=tol, clock=clock)
        return finish_in_primal(dual(beta), dual, qp, tol, clock)

    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        if route_alone(qp) != COORDINATE_DESCENT:
            return self._working_sets(qp, Outcome(beta, None, "stalled", 0, ""), tol, clock)
        end = descend(qp, beta, tol, clock, self.max_iter, LINEAR_PATIENCE, callback=self.callback)
        end.extras = {"first_phase": "linear-cd", "coordinate_steps": end.iterations}
        return self._working_sets(qp, end, tol, clock) if end.status == "stalled" else end

    def _working_sets(self, qp: DualQP, start: Outcome, tol: float, clock: Clock) -> Outcome:
        if (first := qp.gram.first_copies()) is not None:
            qp = qp.with_variables(rows=first[qp.rows])  # equal rows share one output
        state, reporter = State(qp, start.beta, clock), None
        gram = qp.gram.single() if _float32_is_safe(qp) else qp.gram
        may_guess = self.shrinking and self.max_iter is None
        rounded = rounded_rows(qp, gram) if may_guess else None
        state.compute_with(rounded or gram, self.cache_mb)
        if self.callback:
            reporter = Reporter(self.callback, qp.gram, state.beta)
            clock.on_check = reporter.repeat
        usual = start.iterations + max(2 * 10**7, 1000 * len(qp.p))
        limit = usual if self.max_iter is None else self.max_iter
        rounds = Rounds(state, start.iterations, limit, self.shrinking, reporter)
        route = WORKING_SETS
        with serial_blas:
            try:
                if rounded:
                    route = FROM_ROUNDED
                    solve_on_rounded_rows(rounds, 0.75 * tol, self.cache_mb)
                    state.compute_with(gram, self.cache_mb)
                elif may_guess and warm_start_from_sample(rounds, 0.9 * tol):
                    route = FROM_SAMPLE
                status, gradient = self._converge(rounds, gram, tol), rounds.state.gradient()
            except OutOfTime:
                status, gradient = "time_limit", rounds.state.gradient_at_time_out()
        route = THEN.join(filter(None, [start.route, route]))
        return Outcome(rounds.state.beta, gradient, status, rounds.iterations, route, start.extras)

    def _converge(self, rounds: Rounds, gram: Gram, tol: float) -> str:
        state, qp, failures = rounds.state, rounds.state.qp, 0
        state.unshrink()
        while failures < RECHECKS:
            aim = (0.9 if state.exact or failures else 0.75) * tol  # to leave room for rounding
            done, goal = rounds.descend(aim), rounds.attainable(aim)
            if qp.unbounded(state.beta):
                return "infeasible"
            was_shrunk = state.is_shrunk
            state.unshrink()
            if done and was_shrunk and qp.violation(state.beta, state.gradient()) > goal:
                continue
            if verify_kkt(state, tol, tiers_of_proof(qp, gram)):
                return "converged"
            if rounds.iterations >= rounds.limit:
                break
            failures += 1
            if not state.exact and (not done or failures > 1 or goal > tol):
                state.compute_with(gram := qp.gram, self.cache_mb)
        return "stalled"


def _float32_is_safe(qp: DualQP) -> bool:
    """Is float32's error small when a variable crosses its box? Small problems skip it."""
    rounding = qp.gram.rounding * float(np.finfo(np.float32).eps) / EPSILON
    return len(qp.p) > 384 and rounding * qp.scale * (qp.high - qp.low).max() < 0.05
