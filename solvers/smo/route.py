"""Which way `smo` takes. Every choice is made here, and each solution names the route that it took.

Small problems are solved many at a time, as a batch. Any other, and any that the batch leaves
unfinished, is solved alone. To add a route, name it here. Then return it from `batch_route` and
give it a branch in `batch_grid.py`, or do so with `route_alone` and `SMO.minimise`. The reasons
below were measured on the workloads of `make yardstick` and `make targets`.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from marginlab.kernels import Gram
from marginlab.kernels.arrays import Array
from marginlab.kernels.custom import MatrixFunction
from marginlab.kernels.gram.gemm import GemmGram
from marginlab.kernels.gram.linear import LinearGram
from marginlab.kernels.gram.operator import COSTLY
from marginlab.kernels.gram.panel import NARROW_FEATURES, PanelGram
from marginlab.kernels.shared import unshared

from ..linear.solver import COORDINATE_DESCENT, unsuited
from ..problems.base import ILL_SCALED, Problem
from ..problems.dual_qp import DualQP
from ..problems.formulations import Classification, NuClassification, Regression
from ..problems.scaled_features import factorisation_flops
from ..problems.task import Task
from ..problems.tiles import has_small_pairs
from .batch import WHOLE
from .block import whole_block, whole_block_at
from .working_set import LARGEST

ROWS_ON_DEMAND = "a batch with kernel rows on demand"
STORED = "a batch with a stored kernel matrix"
TILED = "a batch with a kernel matrix in tiles"
WORKING_SETS = "working sets"
FROM_SAMPLE = "working sets from a sample's solution"
FROM_ROUNDED = "working sets from the solution on rounded rows"

STORED_ROWS, STORED_ROWS_OF_GRID = 3000, 8000  # up to which all of K is stored: 72 MB, 512 MB
# Rows in one problem, and in each of several. Beyond them working sets win, by shrinking.
ON_DEMAND_ROWS, ON_DEMAND_ROWS_OF_MANY = 1000, 2500
ROWS_OF_A_TRIAL = 100  # of K on demand, which cost a class pair about what solving it alone would
FEW_FITS = 3  # more than these read each kernel value often enough to pay for storing it
FEW_CLASSES = 8  # with more, Python's cost for each pair outweighs what coordinate descent saves
LINEAR_PATIENCE = 150  # passes over the data in which coordinate descent must halve the violation
# A sample's solution is 1.5× as fast on a9a, where most support vectors end on their bound.
SAMPLED_ROWS, FEWEST_BOUND, BOUND_PER_FREE = 6000, 768, 4
ERROR = 0.04  # the share of `tol` by which an operator that stands in for float64 may be off
STEPS_BEFORE_PRIMAL = 300  # a variable, that an ill-scaled dual is given
FLOPS_OF_A_STEP = 300  # of the primal's factorisation, which the dual may match before giving way


def may_batch(folds: Sequence[Task], fits: int) -> bool:
    """Could these `fits` be one batch? It is asked first, since binding the kernel takes time."""
    task, largest = folds[0], max(fold.largest_part for fold in folds)
    kinds = (Classification, Regression, *[NuClassification] * task.has_pairs)
    in_grid = fits > FEW_FITS and len(task.weights) <= STORED_ROWS_OF_GRID
    small = largest <= max(_on_demand_rows(task), LARGEST)
    small |= _stores_calls(task)
    small |= _has_small_classes(task, whole_block_at(COSTLY))
    return task.formulation in kinds and task.y.ndim == 1 and (small or in_grid)


def batch_route(folds: Sequence[Task], fits: int, gram: Gram, cache_mb: float) -> str | None:
    """Return the batch's route, or None if its problems go one at a time after all."""
    task, many, largest = folds[0], fits > FEW_FITS, max(fold.largest_part for fold in folds)
    room = STORED_ROWS_OF_GRID if many else stored_rows(gram, cache_mb)
    can_store = len(task.weights) <= room
    shares = gram.costly and not many and _has_small_classes(task, whole_block(gram))
    if _stores_calls(task):
        return STORED
    if shares and (can_store or (task.pairwise and 2 * largest <= room)):
        return STORED if can_store else TILED
    engine, tiled = pointwise(gram), has_small_pairs(task)
    many_pairs = task.pairwise and len(task.classes) > FEW_CLASSES
    small = largest <= whole_block(engine if many_pairs else gram)
    reuses_values = many or (task.part_count > 1 and largest <= WHOLE)
    if isinstance(engine, PanelGram) and engine.narrow and not reuses_values:
        most = _on_demand_rows(task) // (1 if len(task.classes) else 3)  # regression shrinks sooner
        return ROWS_ON_DEMAND if largest <= most and (small or engine is gram) else None
    if can_store and (many or tiled or small):
        return STORED
    return TILED if tiled else None


def trial_on_demand(
    task: Task, fits: int, gram: Gram, route: str | None
) -> tuple[PanelGram, float] | None:
    """Return an operator to try class pairs on before their `route`, and a pair's share of values.

    Well-separated classes need few rows of K. A row on demand costs more, the wider the items are.
    """
    engine, sized = pointwise(gram), WHOLE < task.largest_part <= ON_DEMAND_ROWS_OF_MANY
    if not (fits == 1 and task.pairwise and len(task.classes) > 3 and sized):
        return None
    if isinstance(engine, GemmGram) and engine.terms <= NARROW_FEATURES:
        engine = PanelGram(engine.left[0], engine.right[0], engine.profile, engine.terms)
    elif route or not (isinstance(engine, PanelGram) and engine.narrow):
        return None
    if route is None:
        return engine, ROWS_OF_A_TRIAL * task.largest_part
    return engine, 100 / engine.terms * len(task.weights) ** 2 / task.part_count


def _stores_calls(task: Task) -> bool:
    """One call of a callable kernel can cost 100,000 values, so a few large calls are best."""
    return isinstance(unshared(task.kernel), MatrixFunction) and len(task.weights) <= STORED_ROWS


def _has_small_classes(task: Task, rows: int) -> bool:
    """On wide rows, storing K is then up to 3× as fast as a round of Python for each problem."""
    return len(task.weights) <= rows * len(task.classes)


def stored_rows(gram: Gram, cache_mb: float) -> int:
    """Return the most rows whose K one fit stores. Costly values may take the cache's memory."""
    affordable = min((cache_mb * 2**20 / 8) ** 0.5, STORED_ROWS_OF_GRID) if gram.costly else 0
    return int(max(affordable, STORED_ROWS))


def _on_demand_rows(task: Task) -> int:
    return ON_DEMAND_ROWS_OF_MANY if task.part_count > 1 else ON_DEMAND_ROWS


def pointwise(gram: Gram) -> Gram:
    """Return the operator that computes single values, which a linear one does through another."""
    return gram.engine() if isinstance(gram, LinearGram) else gram


def route_alone(qp: DualQP) -> str:
    """Return how one problem starts. Working sets finish what coordinate descent cannot."""
    descends = not unsuited(qp) and len(qp.p) > whole_block(qp.gram)
    return COORDINATE_DESCENT if descends else WORKING_SETS


def rounded_rows(qp: DualQP, gram: Gram) -> Gram | None:
    """Return the cheapest operator on rounded rows, if solving on those first would save time."""
    return None if gram.dtype is np.float64 else qp.gram.rounded()


def tiers_of_proof(qp: DualQP, gram: Gram) -> Iterable[Gram]:
    """Return what can clear rows far from the margin for less than float64, the cheapest first."""
    return () if gram.dtype is np.float64 else qp.gram.approximations()


def may_use_sample(rows: int, gram: Gram) -> bool:
    """Could a sample's solution be a better start? The first rounds then show if it is."""
    return rows >= SAMPLED_ROWS and gram.dtype is not np.float64 and not gram.costly


def mostly_bound(qp: DualQP, beta: Array) -> bool:
    """Are so many support vectors at their bound that a sample would place them sooner?"""
    free = int(np.count_nonzero(qp.free(beta)))
    return int(np.count_nonzero(beta)) - free >= max(FEWEST_BOUND, BOUND_PER_FREE * free)


def mostly_free(qp: DualQP, beta: Array) -> bool:
    """Is the model so flexible that a sample would guess badly?"""
    free = int(np.count_nonzero(qp.free(beta)))
    return 2 * free >= max(int(np.count_nonzero(beta)), FEWEST_BOUND)


def steps_before_primal(problem: Problem, qp: DualQP) -> int | None:
    """Return the pair steps after which the scaled primal takes over, or None for no limit."""
    flops = problem.balanced and qp.scale > ILL_SCALED and factorisation_flops(problem)
    return int(max(STEPS_BEFORE_PRIMAL * len(qp.p), flops / FLOPS_OF_A_STEP)) if flops else None
