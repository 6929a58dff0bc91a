"""ν-SVC where equal rows have both labels, as is common with a few yes-or-no features.

Equal coefficients on such twins cancel. If they have enough weight to make up ν, then w = 0 is
feasible, and so is the optimum. Pair steps would need hundreds of passes to come near it.
"""

import numpy as np

from marginlab.kernels.arrays import Array, is_vectors

from ..problems.batch import fill_up_to
from ..problems.formulations import NuClassification
from ..problems.solutions import Solutions
from ..problems.task import Task
from .route import TWINS


def solve_by_twins(solutions: Solutions) -> None:
    """Fill in the class pairs whose twins make up ν."""
    task = solutions.task
    if task.formulation is not NuClassification or not task.has_pairs:
        return
    if (groups := _equal_rows(task)) is None:
        return
    mass = np.zeros((len(task.classes), groups.max() + 1))
    np.add.at(mass, (task.y, groups), task.weights)
    totals, mixed = mass.sum(axis=1), mass[:, (mass > 0).sum(axis=0) > 1]
    for index, (a, b) in enumerate(task.pairs if mixed.size else ()):
        needed = task.settings["nu"] * (totals[a] + totals[b]) / 2
        if np.minimum(mixed[a], mixed[b]).sum() >= needed:
            common, rows = np.minimum(mass[a], mass[b]), task.rows(index)
            used = fill_up_to(needed, common, common.cumsum() - common)[groups[rows]]
            problem, own = task.problem(index, shared=True), mass[task.y[rows], groups[rows]]
            coef = problem.targets * problem.weights * used / np.where(own, own, 1)
            qp = problem.dual()
            found = problem.solution(
                qp, coef[qp.rows], "converged", 0, gradient=0 * qp.p, route=TWINS
            )
            solutions.put(index, found)


def _equal_rows(task: Task) -> Array | None:
    """Number the rows so that equal ones share a number. None if no two are known to be equal."""
    if not is_vectors(X := task.X):
        return None
    keys = (X * np.cos(np.arange(X.shape[1]) ** 2)).sum(axis=1)
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return None if len(first) == len(keys) or (X[first[groups]] != X).sum() else groups
