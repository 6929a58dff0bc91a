"""One certificate for all of a task's problems.

Small class pairs are certified thousands at a time, by `certificate.py`'s equations over a `Batch`.
Any that is not feasible, and every other kind of problem, goes to `certify` itself.
"""

import math
from collections.abc import Sequence

import numpy as np

from marginlab.kernels.arrays import Array, sample
from marginlab.kernels.compute.jit import jit
from marginlab.kernels.compute.threads import parallel_map
from marginlab.kernels.definitions import spot_check
from marginlab.kernels.expansion import offsets
from marginlab.kernels.gram.symmetric import symmetric_block

from .base import Solution, margin_of
from .batch import SMALL_PAIR, Batch, batch_of, contents, largest_part, positions, tiles
from .certificate import NOT_FINITE, Certificate, certify, relative_gap
from .dual_qp import EPSILON, ROUNDING
from .solutions import Solutions

SPOT_CHECKED_TILES = 4


def certify_all(solutions: Solutions) -> Certificate:
    """Objectives add, and the other figures are those of the worst part."""
    if len(solutions) == 1:
        return certify(solutions[0].problem, solutions[0])
    if solutions.loss != "svm" and not solutions.solved.all():
        return NOT_FINITE
    judge = _Judge(solutions)
    found = judge.small_pairs() if _small_pairs(solutions) else []
    found += parallel_map(judge.one, np.flatnonzero(~judge.done).tolist())
    return _combine(found, int(solutions.kept.sum()), int(judge.bound.sum()))


def _small_pairs(solutions: Solutions) -> bool:
    task = solutions.task
    return (
        task.pairwise
        and largest_part(task) <= SMALL_PAIR
        and not task.hard_margin
        and not solutions.expansion
        and task.kernel.mercer is not None
        and solutions.loss == "svm"
        and all(
            s.dual_coef is None and s.primal is None and s.intercept
            for s in solutions.objects.values()
        )
    )


class _Judge:
    """Notes which parts are `done`, and the rows that are support vectors at a `bound` in any."""

    def __init__(self, solutions: Solutions) -> None:
        self.solutions, self.task = solutions, solutions.task
        self.done, self.bound = np.zeros(len(solutions), bool), np.zeros(len(solutions.coef), bool)

    def one(self, index: int) -> Certificate:
        solution, rows = self.solutions[index], self.solutions.rows_of(index)
        at_bound = np.flatnonzero(_at_bound(solution))
        self.bound[at_bound if rows is None else rows[at_bound]] = True
        return certify(solution.problem, solution)

    def small_pairs(self) -> list[Certificate]:
        task, bias, every = self.task, self.solutions.bias, tiles(self.task)
        if (kernel := task.shared.centred(task.X)) is not task.shared:
            bias = bias + offsets(
                kernel, np.arange(len(self.bound)), self.solutions.coef, task.groups()
            )
        checked = sample(np.arange(len(every)), SPOT_CHECKED_TILES)

        def judge(index: int) -> list[Certificate]:
            rows, parts = contents(task, every[index])
            batch, places = batch_of(task, parts)
            coef, gram = self.solutions.coef.reshape(-1)[places], kernel.operator(rows, rows)
            outputs, local = np.zeros(len(coef)), positions(task, rows)[batch.rows]
            if coef.any():
                K = symmetric_block(gram, np.arange(len(rows)))
                _outputs(K, batch.starts, local, coef, outputs)
            if index in checked:
                first = slice(batch.starts[1])
                pair = batch.rows[first]
                spot_check(kernel, pair, kernel.operator(pair, pair), coef[first], outputs[first])
            scale = batch.reduce(np.maximum, np.abs(gram.diagonal())[local])
            with np.errstate(all="ignore"):  # what is not finite is left for `certify`
                return self._batch(batch, parts, coef, outputs, bias[parts], scale)

        return [found for some in parallel_map(judge, range(len(every))) for found in some]

    def _batch(
        self, batch: Batch, parts: Array, coef: Array, outputs: Array, bias: Array, scale: Array
    ) -> list[Certificate]:
        C, size = self.task.settings.get("C", 1.0), batch.sum(np.abs(coef))
        batch, factor = batch._replace(low=C * batch.low, high=C * batch.high), np.ones(len(parts))
        if scale_is_free := self.task.formulation.scale_is_free:
            factor = batch.sum(np.abs(batch.start)) / np.where(size, size, 1.0)
        beta, gradient = batch.repeat(factor) * coef, batch.repeat(factor) * outputs + batch.p
        norm, width = batch.sum(coef * outputs), batch.high - batch.low
        D = -0.5 * batch.sum(beta * (gradient + batch.p))

        slack = -np.sign(batch.high + batch.low) * (outputs + batch.repeat(bias) + batch.p)
        if scale_is_free:
            loss, rounding = _nu_loss(batch, slack), 100 * EPSILON * scale * size**2
            P = np.where((loss < 0) & (norm > rounding), -(loss**2) / 2 / norm, 0.0)
        else:
            P = norm / 2 + batch.sum(width * np.maximum(slack, 0.0))

        done = self.done[parts] = _feasible(batch, beta) & np.isfinite(P + D + norm + bias)
        at_bound = np.abs(beta) >= width * (1 - ROUNDING)
        self.bound[batch.rows[at_bound & batch.repeat(done)]] = True
        if not done.any():
            return []
        kkt, bias_error = (
            float(v[done].max()) for v in _violations(batch, beta, gradient, factor * bias)
        )
        dual, primal = float(D[done].sum()), float(P[done].sum())
        gap = relative_gap(primal, dual) if self.task.kernel.mercer else math.nan
        margin = margin_of(float(norm[done].max())) if norm[done].min() >= 0 else math.nan
        return [Certificate(True, dual, primal, gap, kkt, 0, 0, 0, margin, bias_error)]


@jit
def _outputs(K: Array, starts: Array, rows: Array, coef: Array, outputs: Array) -> None:
    for q in range(len(starts) - 1):
        for v in range(starts[q], starts[q + 1]):
            if coef[v] != 0:
                for u in range(starts[q], starts[q + 1]):
                    outputs[u] += coef[v] * K[rows[v], rows[u]]


def _feasible(batch: Batch, beta: Array) -> Array:
    slack = ROUNDING * batch.repeat(batch.reduce(np.maximum, np.abs(beta)))
    found = batch.reduce(np.logical_and, (beta >= batch.low - slack) & (beta <= batch.high + slack))
    for member in batch.members:
        found &= np.abs(batch.sum((beta - batch.start) * member)) <= ROUNDING * batch.sum(
            np.abs(beta)
        )
    return found


def _violations(batch: Batch, beta: Array, gradient: Array, bias: Array) -> tuple[Array, Array]:
    """`kkt` and `bias_error`."""
    for bound in (batch.low, batch.high):
        beta = np.where(np.abs(beta - bound) <= ROUNDING * np.abs(beta), bound, beta)
    least, most = np.swapaxes([batch.extremes(beta, gradient, m) for m in batch.members], 0, 1)
    errors = np.maximum(-least - bias, most[::-1] + bias)  # ν-SVC's groups cross, and share ρ
    return np.maximum(most - least, 0.0).max(axis=0), np.maximum(errors.mean(axis=0), 0.0)


def _nu_loss(batch: Batch, slack: Array) -> Array:
    """The loss at the best −ρ, which is the slack that a share ν of the rows exceed."""
    width, budget = batch.high - batch.low, batch.sum(np.abs(batch.start))
    order = np.lexsort((-slack, batch.repeat(np.arange(len(budget)))))
    passed = width[order].cumsum()
    passed -= batch.repeat((passed - width[order])[batch.starts[:-1]])
    count = np.minimum(batch.sum(passed < batch.repeat(budget)), batch.sizes - 1)
    level = slack[order[batch.starts[:-1] + count]]
    return batch.sum(width * np.maximum(slack - batch.repeat(level), 0.0)) + budget * level


def _at_bound(solution: Solution) -> Array:
    """Which support vectors have their multiplier at its upper bound."""
    if solution.loss != "svm":
        return np.zeros(len(solution.coef), bool)
    dual = solution.coef if solution.dual_coef is None else solution.dual_coef
    return (solution.coef != 0) & (np.abs(dual) >= solution.problem.limits(dual) * (1 - ROUNDING))


def _combine(certificates: Sequence[Certificate], n_support: int, n_bound: int) -> Certificate:
    dual = sum(part.dual_objective for part in certificates)
    primal = sum(part.primal_objective for part in certificates)
    has_gap = not any(math.isnan(part.gap) for part in certificates)
    return Certificate(
        all(part.feasible for part in certificates),
        dual,
        primal,
        relative_gap(primal, dual) if has_gap else math.nan,
        max(part.kkt for part in certificates),
        n_support,
        n_support - n_bound,
        n_bound,
        float(np.min([part.margin for part in certificates])),
        max(part.bias_error for part in certificates),
    )
