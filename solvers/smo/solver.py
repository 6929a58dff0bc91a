"""The two-level SMO: choose a working set, solve it in cache, update the gradient, repeat."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array, positive, whole
from marginlab.kernels.compute.threads import serial_blas

from ..clock import Clock, OutOfTime
from ..interface import DualSolver, Outcome
from ..linear.solver import descend, unsuited
from ..problems.dual_qp import EPSILON, DualQP
from .block import solve_block, whole_block
from .guess import FEWEST_ROWS, guess_from, mostly_bound, on_sample
from .progress import Callback, Progress
from .small import Grid, solve_small
from .state import State
from .working_set import WorkingSets

LINEAR_PATIENCE = 150  # passes over the data in which coordinate descent must halve the violation
SHRINK_EVERY = 8  # rounds, or whenever the violation has fallen by a third
PAUSE = 3  # steps a variable
RECHECKS = 6  # that may fail before float64 is taken to be exhausted
STAGNANT = 100  # rounds without a new least violation, close to the rounding level


@dataclass(frozen=True)
class SMO(DualSolver):
    """The tuned SMO: two levels, threads, vectorised float32, and a float64 check."""

    shrinking: bool = True
    cache_mb: float = 512  # for kernel values that cost more to compute than to store
    max_iter: int | None = None  # by default, 20 million or 1,000 a variable, whichever is more
    callback: Callback | None = None

    name, gram_only = "smo", True

    def __post_init__(self) -> None:
        positive("cache_mb", self.cache_mb, zero=True)
        if self.max_iter is not None:
            whole("max_iter", self.max_iter, 0)

    def minimise(self, qp: DualQP, beta: Array, tol: float, clock: Clock) -> Outcome:
        if self.callback or unsuited(qp) or len(beta) <= whole_block(qp.gram):
            return self._two_levels(qp, Outcome(beta, None, "stalled", 0), tol, clock)
        end = descend(qp, beta, tol, clock, self.max_iter, LINEAR_PATIENCE)
        end.extras = {"first_phase": "linear-cd", "coordinate_steps": end.iterations}
        return self._two_levels(qp, end, tol, clock) if end.status == "stalled" else end

    def _two_levels(self, qp: DualQP, start: Outcome, tol: float, clock: Clock) -> Outcome:
        loop = _OuterLoop(self, State(qp, start.beta, clock, self.cache_mb), start.iterations)
        with serial_blas:
            try:
                status, gradient = loop.run(tol), loop.state.gradient()
            except OutOfTime:
                status, gradient = "time_limit", loop.state.gradient_at_time_out()
        return Outcome(loop.state.beta, gradient, status, loop.iterations, start.extras)

    def _solve_together(self, grid: Grid, tol: float, clock: Clock) -> None:
        if not self.callback:
            solve_small(grid, tol, self.max_iter, clock)


class _OuterLoop:
    def __init__(self, options: SMO, state: State, iterations: int) -> None:
        self.options, self.state, self.qp = options, state, state.qp
        self.iterations, self.whole = iterations, whole_block(self.qp.gram)
        self.sets = WorkingSets(state)
        usual = iterations + max(2 * 10**7, 1000 * len(self.qp.p))
        self.limit = usual if options.max_iter is None else options.max_iter

    def run(self, tol: float) -> str:
        self._begin(self.qp.gram.single() if self._float32_is_safe() else self.qp.gram, tol)
        state, qp, failures = self.state, self.qp, 0
        while failures < RECHECKS:
            done, goal = self._descend(0.9 * tol), self._attainable(0.9 * tol)
            if qp.unbounded(state.beta):
                return "infeasible"
            was_shrunk = bool(state.shrunk)
            state.unshrink()
            if done and was_shrunk and qp.violation(state.beta, state.gradient()) > goal:
                continue
            if state.verify_kkt(tol):
                return "converged"
            if self.iterations >= self.limit:
                break
            failures += 1
            if not state.exact and (not done or failures > 1 or goal > tol):
                state.compute_with(qp.gram)
        return "stalled"

    def _begin(self, gram: Gram, tol: float) -> None:
        """Bring all outputs up to date: for a guess, if most support vectors prove to be bound."""
        state, qp, options = self.state, self.qp, self.options
        state.compute_with(gram)
        cold = len(state.all_rows) >= FEWEST_ROWS and np.array_equal(state.beta, qp.start)
        plain = options.shrinking and options.max_iter is None
        if cold and plain and not (gram.costly or state.exact):
            if not state.beta.any():
                self._descend(tol, until=lambda: state.shrunk or mostly_bound(qp, state.beta))
            if len(state.active) == len(state.beta) and mostly_bound(qp, state.beta):
                self._restart_from_guess(gram, tol)
            elif not qp.start.any():
                return
        self.state.unshrink()

    def _restart_from_guess(self, gram: Gram, tol: float) -> None:
        """A guess is far from optimal until its band is solved, so a time-out does not keep it."""
        qp, clock, quiet = self.qp, self.state.clock, replace(self.options, callback=None)
        part, rough = on_sample(qp), max(tol, 0.05 * qp.p.std())
        if len(part.members) != len(qp.members) or not (part.high - part.low).any():
            return
        sample = _OuterLoop(quiet, State(part, part.start, clock, 0), self.iterations)
        sample._begin(gram, rough)
        sample._descend(rough)
        if 2 * part.free(sample.state.beta).sum() > np.count_nonzero(sample.state.beta):
            return  # so flexible a model would guess badly from so few rows
        outputs = np.zeros(len(self.state.outputs))
        outputs[self.state.all_rows] = sample.state.compute(gram, self.state.all_rows)
        guess = guess_from(qp, outputs[qp.rows] + qp.p)
        band = _OuterLoop(quiet, State(qp, guess.beta, clock, 0), sample.iterations)
        band.state.compute_with(gram)
        band.state.start_on(guess.band)
        band._descend(max(tol, guess.width / 2))
        self.state, self.sets, self.iterations = band.state, band.sets, band.iterations
        self.state.cache_mb = self.options.cache_mb

    def _descend(self, tol: float, until: Callable[[], object] = bool) -> bool:
        """Run working sets over the active variables. False if they get stuck short of `tol`."""
        state, qp, options, sets = self.state, self.qp, self.options, self.sets
        least = shrunk_at = last_whole = math.inf
        stagnant_rounds = 0
        attainable = self._attainable(tol)
        for round_ in itertools.count(1):
            chosen, violation = sets.choose()
            if violation > attainable and (
                violation < shrunk_at / 1.5 or not round_ % SHRINK_EVERY
            ):
                shrunk_at, attainable = violation, self._attainable(tol)
                if options.shrinking and state.shrink(sets.heaps.worst):
                    chosen, _ = sets.choose()
            if violation <= attainable:
                break
            state.clock.check()
            goal = max(attainable, violation / 10)  # solving a block further is wasted on the whole
            budget = self.limit - self.iterations
            if len(state.active) <= max(sets.size, self.whole):
                if len(state.active) < last_whole:  # it pauses once, to shrink if it can
                    budget = min(budget, PAUSE * len(state.active))
                chosen, goal, last_whole, shrunk_at = (
                    state.active,
                    attainable,
                    len(state.active),
                    math.inf,
                )
            values, steps, reached = solve_block(state, chosen, goal, budget)
            self.iterations += steps
            moved = state.move(chosen, values)
            if options.callback:
                options.callback(Progress(self.iterations, violation, state.beta.copy()))
            stagnant_rounds = 0 if violation < least else stagnant_rounds + 1
            least = min(least, violation)
            stagnant = stagnant_rounds > STAGNANT and least < 1e4 * self._attainable(0.0)
            if not moved or stagnant or not (reached or state.exact) or qp.unbounded(state.beta):
                return False
            sets.adapt(chosen, moved)
            if until():
                break
        return True

    def _float32_is_safe(self) -> bool:
        """Is float32's error small when a variable crosses its box? Small problems skip it."""
        qp = self.qp
        rounding = qp.gram.rounding * float(np.finfo(np.float32).eps) / EPSILON
        return len(qp.p) > 384 and rounding * qp.scale * (qp.high - qp.low).max() < 0.05

    def _attainable(self, tol: float) -> float:
        """`tol`, or the least violation that the working precision can resolve."""
        size = self.qp.scale * np.abs(self.state.beta).max()
        if self.state.exact:
            return max(tol, 2 * EPSILON * (size + np.abs(self.qp.p).max()))
        return max(tol, 1e-5 * min(size, 1.0))
