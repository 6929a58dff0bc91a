"""The outer loop: choose a working set, solve it in cache, update the gradient, repeat."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from marginlab.kernels.arrays import EPSILON
from marginlab.kernels.compute.work import count as count_flops

from ..progress import Progress, Reporter
from .block import solve_block, whole_block
from .state import State
from .working_set import WorkingSets

SHRINK_EVERY = 8  # rounds, or whenever the violation has fallen by a third
PAUSE = 3  # steps a variable, after which a block of all active variables stops once to shrink
# A block is solved until its violation has fallen by one of these factors. Going further moves more
# variables, which is expensive while each costs a whole column: nothing is shrunk, and none cached.
EARLY_REDUCTION, REDUCTION = 4, 10
# A block that stopped just at `tol` would push others just past it, and so on for many rounds.
OVERSHOOT = 0.5
ROUGH = 8  # times the noise of rounded rows, below which their values cost more than they tell
STAGNANT = 100  # rounds without a new least violation, close to the rounding level


class Rounds:
    """Working sets over a state's active variables, until `iterations` reaches `limit`."""

    def __init__(
        self, state: State, iterations: int, limit: int, shrinking: bool, reporter: Reporter | None
    ) -> None:
        self.state, self.sets, self.whole = state, WorkingSets(state), whole_block(state.qp.gram)
        self.iterations, self.limit = iterations, limit
        self.shrinking, self.reporter = shrinking, reporter

    def descend(self, tol: float, until: Callable[[], bool] = lambda: False) -> bool:
        """Bring the active variables' violation down to `tol`. False if they get stuck first."""
        try:
            return self._descend(tol, until)
        finally:
            self.state.catch_up()

    def _descend(self, tol: float, until: Callable[[], bool]) -> bool:
        state, sets = self.state, self.sets
        least = shrunk_at = last_whole = math.inf
        attainable, stagnant_rounds = self.attainable(tol), 0
        for round_ in itertools.count(1):
            chosen, violation = sets.choose()
            if state.late and violation <= attainable:
                state.catch_up()
                chosen, violation = sets.choose()
            due = violation < shrunk_at / 1.5 or round_ % SHRINK_EVERY == 0
            if due and violation > attainable:
                shrunk_at, attainable = violation, self.attainable(tol)
                if self.shrinking and state.shrink(sets.heaps.worst):
                    chosen, _ = sets.choose()
            if violation <= attainable or until():
                break
            state.clock.check()
            reduction = REDUCTION if state.is_shrunk or state.gram.costly else EARLY_REDUCTION
            goal = max(OVERSHOOT * attainable, violation / reduction)
            budget, count = self.limit - self.iterations, len(state.active)
            if count <= max(sets.size, self.whole):
                state.catch_up()
                budget = min(budget, PAUSE * count) if count < last_whole else budget
                chosen, goal, last_whole, shrunk_at = state.active, attainable, count, math.inf
            values, added, steps, reached = solve_block(state, chosen, goal, budget)
            self.iterations += steps
            count_flops(4 * count)  # to choose the working set
            moved = state.move(chosen, values, added, sets.heaps.level)
            sets.adapt(chosen, moved)
            if self.reporter:
                progress = Progress(self.iterations, violation, state.beta.copy())
                self.reporter.round(progress, self._values_left)
            stagnant_rounds = 0 if violation < least else stagnant_rounds + 1
            least = min(least, violation)
            stagnant = stagnant_rounds > STAGNANT and least < 1e4 * self.attainable(0.0)
            stuck = not moved or stagnant or not (reached or state.exact)
            if stuck or state.qp.unbounded(state.beta):
                return False
        return True

    def attainable(self, tol: float) -> float:
        """Return `tol`, or the least violation that the working precision can resolve."""
        qp = self.state.qp
        size = qp.scale * np.abs(self.state.beta).max()
        if self.state.exact:
            return max(tol, 2 * EPSILON * (size + np.abs(qp.p).max()))
        return max(tol, 1e-5 * min(size, 1.0), ROUGH * self.state.noise)

    def _values_left(self) -> int:
        """Estimate the kernel values left, if each violator moves once and all rows are updated."""
        state = self.state
        owed = sum(
            len(rows) * np.count_nonzero(state.beta[variables] != values)
            for rows, variables, values in state.shrunk
        )
        return int(self.sets.violators() * len(state.active_rows) + owed)
