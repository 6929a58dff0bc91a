"""Certifying solutions: computing their f again in float64, from the coefficients alone.

One problem goes through its Gram operator, in O(M) memory. Small class pairs go thousands at a
time, through stored tiles of K. Both then use the equations in `certificate.py`.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marginlab.kernels import Gram, Linear
from marginlab.kernels.arrays import EPSILON, Array, centre_of, sample, shifted, squared_norms
from marginlab.kernels.checks import check_matrix
from marginlab.kernels.compute.jit import jit
from marginlab.kernels.compute.threads import parallel_map
from marginlab.kernels.definitions import spot_check
from marginlab.kernels.expansion import offsets
from marginlab.kernels.gram.linear import LinearGram
from marginlab.kernels.gram.symmetric import symmetric_block
from marginlab.kernels.shared import unshared

from .base import THROUGH_W, Problem, Solution, accurate_sum, margin_of, sums_to_zero
from .certificate import NOT_FINITE, Certificate, Evaluated, certify_batch, combined, relative_gap
from .least_squares import LeastSquares, residual_unit
from .solutions import Solutions
from .tiles import has_small_pairs, positions, rows_and_pairs, tiles

SPOT_CHECKED_TILES, NO_ROWS = 4, np.empty(0, int)
Certified = tuple[Certificate, Array]  # and the support vectors that are at their bound


def certify(problem: Problem, solution: Solution) -> Certificate:
    """Judge any solver's solution, trusting only its coefficients and bias. Memory is O(M).

    A solution of kernel ridge is judged on `LeastSquares.of(problem)`.
    """
    certificate, bound = _certify_one(problem, solution)
    return combined([certificate], int(np.count_nonzero(solution.coef)), len(np.unique(bound)))


def certify_all(solutions: Solutions) -> Certificate:
    """Return one certificate for all of a task's parts."""
    if solutions.loss != "svm" and not solutions.solved.all():
        return NOT_FINITE

    def one(index: int) -> Certified:
        solution = solutions.part(index, shared=True)
        certificate, bound = _certify_one(solution.problem, solution)
        return certificate, solutions.rows(index)[bound]

    found = _certify_tiles(solutions) or parallel_map(one, range(len(solutions)))
    certificates, bound = zip(*found)
    return combined(certificates, int(solutions.kept.sum()), len(np.unique(np.concatenate(bound))))


def confirmed(solution: Solution, tol: float) -> Solution:
    """Return the solution, as stalled if the certificate denies that it has converged."""
    if solution.status != "converged" or certify(solution.problem, solution).meets(tol):
        return solution
    message = solution.message if solution.primal is None else THROUGH_W
    return replace(solution, status="stalled", message=message)


class _Function(NamedTuple):
    """f = `outputs` + `bias` on the training rows, under a kernel that is centred if it may be."""

    coef: Array
    gram: Gram
    outputs: Array
    bias: float
    squared_norm: float


Compared = tuple[_Function, _Function, float]  # the model, the dual point, and their distance


def _certify_one(problem: Problem, solution: Solution) -> Certified:
    point = coef = _per_row("coef", solution.coef, problem)
    if solution.dual_coef is not None:
        point = _per_row("dual_coef", solution.dual_coef, problem)
    if solution.loss == "squared":
        problem = LeastSquares.of(problem, solution.intercept)
    if not (np.isfinite(coef).all() and np.isfinite(point).all() and math.isfinite(solution.bias)):
        return NOT_FINITE, NO_ROWS
    with np.errstate(all="ignore"):
        evaluate = _expansions if solution.primal is None else _through_w
        model, dual, distance = evaluate(problem, solution, coef, point)
        if not math.isfinite(model.squared_norm + dual.squared_norm + model.bias):
            return NOT_FINITE, NO_ROWS
        if isinstance(problem, LeastSquares):
            found, bound = _least_squares(problem, model, dual, distance), NO_ROWS
        else:
            found, bound = _support_vector(problem, model, dual, distance)
    if point[problem.weights == 0].any():
        found = replace(NOT_FINITE, primal_objective=found.primal_objective, margin=found.margin)
    found = found if _definite(problem, dual) else replace(found, gap=math.nan)
    return found, bound[coef[bound] != 0]


def _per_row(name: str, values: object, problem: Problem) -> Array:
    if (array := np.array(values, float)).shape != problem.weights.shape:
        rows = len(problem.weights)
        raise ValueError(f"{name} has shape {array.shape}, but there are {rows} rows")
    return array


def _expansion(problem: Problem, coef: Array, bias: float, centred: bool) -> _Function:
    kernel, support = problem.working_kernel(centred), np.flatnonzero(coef)
    gram = kernel.operator(problem.X, problem.X)
    outputs = gram.product(coef[support], None, support)
    spot_check(kernel, problem.X, gram, coef, outputs)
    if kernel is not problem.kernel:
        bias += float(kernel.offset(problem.X[support], coef[support]))
    return _Function(coef, gram, outputs, bias, float(coef @ outputs))


def _expansions(problem: Problem, solution: Solution, coef: Array, point: Array) -> Compared:
    """Evaluate the model and the dual point. Their distance is the most they differ by at a row."""
    model = _expansion(problem, coef, solution.bias, solution.intercept and sums_to_zero(coef))
    if point is coef:
        return model, model, 0.0
    difference = _expansion(problem, coef - point, 0.0, sums_to_zero(coef) and sums_to_zero(point))
    bound = math.sqrt(abs(difference.squared_norm) * np.abs(difference.gram.diagonal()).max())
    distance = max(bound, float(np.abs(difference.outputs).max()))  # which an indefinite K passes
    return model, _expansion(problem, point, 0.0, sums_to_zero(point)), distance


def _through_w(problem: Problem, solution: Solution, _: Array, point: Array) -> Compared:
    """Do the same for a model that predicts through w. Its distance is not centred."""
    w, bias = np.array(solution.primal, float), solution.bias
    raw, support = problem.kernel.feature_map(problem.X), np.flatnonzero(point)
    if w.shape != raw.shape[1:]:
        raise ValueError(f"primal has shape {w.shape} for {raw.shape[1]} features")
    centre = (problem.balanced and sums_to_zero(point)) * centre_of(raw)
    features = shifted(raw, centre)
    gram, implied = LinearGram(features, features), accurate_sum(point[support], features[support])
    error = implied + math.fsum(point) * centre - w
    distance = np.linalg.norm(error) * gram.diagonal().max() ** 0.5 + abs(error @ centre)
    if not isinstance(unshared(problem.kernel), Linear):  # then φ itself has been rounded
        distance += EPSILON * np.linalg.norm(point) * squared_norms(raw).max()
    model = _Function(np.empty(0), gram, features @ w, float(bias + centre @ w), float(w @ w))
    dual = _Function(point, gram, np.empty(0), 0.0, float(implied @ implied))
    return model, dual, float(distance)


def _support_vector(problem: Problem, model: _Function, dual: _Function, apart: float) -> Certified:
    qp, (bias, norm) = problem.dual(), np.array([[model.bias], [model.squared_norm]])
    size = qp.scale * np.abs(model.coef).sum() ** 2 if problem.scale_is_free else 0.0
    point = dual.coef[qp.rows], np.array([dual.squared_norm])
    values = Evaluated(*point, model.outputs[qp.rows], bias, norm, size, apart)
    return certify_batch(type(problem), qp.batch, values)


def _least_squares(
    problem: LeastSquares, model: _Function, dual: _Function, distance: float
) -> Certificate:
    rows = np.flatnonzero(problem.weights)
    a, t, penalties = dual.coef[rows], problem.targets[rows], problem.C * problem.weights[rows]
    errors, allowed = t - model.outputs[rows] - model.bias, problem.intercept or model.bias == 0
    P = (model.squared_norm + float(penalties @ errors**2)) / 2 if allowed else math.inf
    W, kkt = math.nan, math.inf
    if feasible := sums_to_zero(a) if problem.intercept else allowed:
        W = float(t @ a - a @ (a / penalties) / 2) - dual.squared_norm / 2
        residual = max(float(np.linalg.norm(errors - a / penalties)), distance)
        kkt = float(residual / residual_unit(t, problem.intercept))
    margin = margin_of(model.squared_norm)
    return Certificate(feasible, W, P, relative_gap(P, W), kkt, 0, 0, 0, margin, 0.0)


def _definite(problem: Problem, dual: _Function) -> bool:
    """Is the kernel Mercer's, as weak duality needs? An unknown one is tried on a sample."""
    if problem.kernel.mercer is not None:
        return problem.kernel.mercer
    if not len(rows := sample(np.flatnonzero(dual.coef), 256)):
        return True
    K = dual.gram.block(rows, rows)
    rounding = 1e-7 * np.abs(K).max() * (dual.coef @ dual.coef)
    return dual.squared_norm >= -rounding and bool(check_matrix(K, 1e-7))


def _certify_tiles(solutions: Solutions) -> list[Certified] | None:
    """Return None unless the parts are small pairs, with plain and feasible SVM solutions."""
    task, bias = solutions.task, solutions.bias
    plain = not (solutions.landmarks or solutions.each("dual_coef") or solutions.each("primal"))
    is_svm = solutions.loss == "svm" and solutions.balanced
    if not (has_small_pairs(task) and plain and is_svm) or task.kernel.mercer is None:
        return None
    if (kernel := task.shared.centred(task.X)) is not task.shared:
        bias = bias + offsets(kernel, np.arange(len(task.y)), solutions.coef, task.groups())
    every = tiles(task)
    checked = sample(np.arange(len(every)), SPOT_CHECKED_TILES)

    def one(index: int) -> Certified:
        rows, parts = rows_and_pairs(task, every[index])
        batch, places = task.duals(parts)
        coef, gram = solutions.coef.reshape(-1)[places], kernel.operator(rows, rows)
        outputs, local = np.zeros(len(coef)), positions(task, rows)[batch.rows]
        if coef.any():
            K = symmetric_block(gram, np.arange(len(rows)))
            _outputs(K, batch.starts, local, coef, outputs)
        if index in checked:
            first, pair = slice(batch.starts[1]), batch.rows[: batch.starts[1]]
            spot_check(kernel, pair, kernel.operator(pair, pair), coef[first], outputs[first])
        with np.errstate(all="ignore"):
            scale = batch.reduce(np.maximum, np.abs(gram.diagonal())[local])
            norm, size = batch.sum(coef * outputs), scale * batch.sum(np.abs(coef)) ** 2
            values = Evaluated(coef, norm, outputs, bias[parts], norm, size)
            found, bound = certify_batch(task.formulation, batch, values)
        if not np.isfinite(norm + bias[parts]).all():
            return NOT_FINITE, bound
        return found if task.kernel.mercer else replace(found, gap=math.nan), bound

    certified = parallel_map(one, range(len(every)))
    return certified if all(found.feasible for found, _ in certified) else None


@jit
def _outputs(K: Array, starts: Array, rows: Array, coef: Array, outputs: Array) -> None:
    for q in range(len(starts) - 1):
        for v in range(starts[q], starts[q + 1]):
            if coef[v] != 0:
                for u in range(starts[q], starts[q + 1]):
                    outputs[u] += coef[v] * K[rows[v], rows[u]]
