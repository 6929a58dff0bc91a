"""The solutions of a task's parts, as arrays, since there may be half a million of them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array
from marginlab.kernels.expansion import Machine
from marginlab.kernels.gram.operator import spans

from .base import BESIDE, STALLED, STATUSES, Solution, restated
from .task import Task

COUNTERS = ("iterations", "kernel_evaluations")


class Solutions(Sequence[Solution]):
    """A sequence with one `Solution` for each part. A part that is not `solved` ran out of time.

    Attributes:
        coef: A row for each training row, and a column for each part. For one-against-one it is
            LIBSVM's layout, in which a row has a column for each of the other classes.
        statuses: Each part's index into `STATUSES`.
        counts: Each part's `COUNTERS`, NaN where the solver does not tell. Kernel values that
            many parts share are counted for the first of them.
        details: By part, the fields of a `Solution` that only some solvers give.
        landmarks: An approximation's rows, and their coefficients in every part's f. They need not
            be among a class pair's own rows. `coef` is then only its point of the dual.
        moved: The fit fell short, and its model was moved towards a constant.
    """

    loss, intercept, moved = "svm", True, False
    landmarks: tuple[Array, Array] | None = None

    def __init__(self, task: Task) -> None:
        self.task, self.balanced, count = task, task.formulation.balanced, task.part_count
        self.coef = np.zeros((len(task.weights), len(task.classes) - 1 if task.pairwise else count))
        self.bias, self.solved = np.zeros(count), np.zeros(count, bool)
        self.statuses, self.routes = np.empty(count, np.intp), np.empty(count, object)
        self.statuses[:], self.routes[:] = STATUSES.index("time_limit"), ""
        self.counts = {counter: np.zeros(count) for counter in COUNTERS}
        self.details: dict[int, dict[str, Any]] = {}

    def __len__(self) -> int:
        return len(self.bias)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        return list(map(self.part, index)) if isinstance(index, range) else self.part(index)

    def __repr__(self) -> str:
        return f"Solutions({len(self):,} × {self.task.kind}: {self.status}, by {self.route})"

    def part(self, index: int, shared: bool = False) -> Solution:
        """Return one part's solution. `shared` is as for `Task.problem`."""
        coef, details = self.coef[self._place(index)].copy(), self.details.get(index, {})
        if self.landmarks:
            model, rows = np.zeros(len(self.coef)), self.rows(index)
            model[self.landmarks[0]] = self.landmarks[1][:, index]
            details = details | {"dual_coef": np.pad(coef, (0, len(rows) - len(coef)))}
            coef = model[rows]
        problem = self.task.problem(index, shared, self._other_landmarks(index))
        details = details | {counter: _count(self.counts[counter][index]) for counter in COUNTERS}
        details |= {"loss": self.loss, "intercept": self.intercept, "route": self.routes[index]}
        status = STATUSES[self.statuses[index]]
        return Solution(problem, coef, float(self.bias[index]), status, **details)

    def rows(self, index: int) -> Array:
        """Return the training rows that a part's solution has coefficients for."""
        return np.concatenate([self.task.rows(index), self._other_landmarks(index)])

    @property
    def status(self) -> str:
        """The worst of the parts' statuses."""
        return STATUSES[self.statuses[self.statuses.argmax()]]

    @property
    def route(self) -> str:
        """Every route that a part took."""
        return BESIDE.join(filter(None, dict.fromkeys(self.routes.tolist())))

    @property
    def message(self) -> str:
        """The longest message among those of the parts that ended worst."""
        worst = STATUSES.index(status := self.status)
        found = [text for k, text in self.each("message").items() if self.statuses[k] == worst]
        return max(found, key=len, default=STALLED if status == "stalled" else "")

    @property
    def kept(self) -> Array:
        """For each training row, does the model depend on it?"""
        rows, coef = self.landmarks or (slice(None), self.coef)
        kept = np.zeros(len(self.coef), bool)
        kept[rows] = coef.any(axis=1)
        return kept

    def each(self, name: str) -> dict[int, Any]:
        """Return one of the `details`, for the parts that have it."""
        return {index: own[name] for index, own in self.details.items() if name in own}

    def total(self, counter: str) -> int | None:
        return _count(self.counts[counter].sum())

    def put(self, index: int, solution: Solution) -> None:
        """Record one part. Only plain values are kept, and none of the solution's methods."""
        kind = "squared" if solution.loss == "squared" else "svm", bool(solution.intercept)
        if self.details and kind != (self.loss, self.intercept):
            raise ValueError("the solver solved different problems for different classes")
        (self.loss, self.intercept), self.coef[self._place(index)] = kind, solution.coef
        self.balanced = self.balanced and solution.balanced
        self.put_many(index, solution.bias, solution.status, solution.iterations, solution.route)
        count = solution.kernel_evaluations
        self.counts["kernel_evaluations"][index] += math.nan if count is None else count
        arrays = {"dual_coef": solution.dual_coef, "primal": solution.primal}
        own = {"extras": solution.extras, "message": solution.message}
        self.details[index] = {
            **{key: np.array(value, float) for key, value in arrays.items() if value is not None},
            **{key: value for key, value in own.items() if value},
            **({"predictor": solution.predictor} if solution.predictor else {}),
        }

    def put_many(self, parts: Any, bias: Any, status: str, iterations: Any, route: str) -> None:
        """Record parts whose coefficients have been written into `coef`."""
        self.bias[parts], self.statuses[parts] = bias, STATUSES.index(status)
        self.counts["iterations"][parts], self.routes[parts] = iterations, str(route)
        self.solved[parts] = True

    def start_unsolved(self) -> None:
        """Give the parts that were never begun a feasible point. Without a ν that is 0."""
        if "nu" not in self.task.settings:
            return
        unsolved = np.flatnonzero(~self.solved)
        for some in spans(len(unsolved), 1 + 2**20 // self.task.largest_part):
            batch, places = self.task.duals(unsolved[some])
            self.coef.flat[places] = 0.0
            np.add.at(self.coef.reshape(-1), places, batch.start)

    def rescaled(self, factors: Any, bias: Array) -> "Solutions":
        """Return solutions with each w multiplied by its factor, and with these biases."""
        other = restated(self, bias=np.array(bias, float), details={})
        if self.landmarks:
            other.landmarks = self.landmarks[0], factors * self.landmarks[1]
        else:
            other.coef = factors * self.coef
        each = np.broadcast_to(factors, len(self))
        for index, own in self.details.items():
            scaled = {"primal": each[index] * own["primal"]} if "primal" in own else {}
            other.details[index] = {k: v for k, v in own.items() if k != "predictor"} | scaled
        return other

    def _other_landmarks(self, index: int) -> Array:
        """Return the landmarks that are of neither of a pair's classes."""
        if not (self.landmarks and self.task.pairwise):
            return np.empty(0, np.intp)
        rows = self.landmarks[0]
        return rows[~np.isin(self.task.y[rows], self.task.pairs[index])]

    def _place(self, index: int) -> tuple[Any, Any]:
        task = self.task
        if not task.pairwise:
            return slice(None), index
        rows, (a, b) = task.rows(index), task.pairs[index]
        return rows, np.where(task.y[rows] == a, b - 1, a)


def machine_of(fits: Sequence[Solutions]) -> tuple[Machine, Array]:
    """Return one machine with the functions of all these fits in turn, and its training rows.

    The fits are of one task under several settings. Rows are sorted by class, as in scikit-learn.
    """
    task, bias = fits[0].task, np.concatenate([fit.bias for fit in fits])
    if landmarks := [fit.landmarks for fit in fits if fit.landmarks]:
        rows, coef = landmarks[0][0], np.hstack([coef for _, coef in landmarks])
        order = task.y[rows].argsort(kind="stable") if len(task.classes) else rows.argsort()
        support = rows[order]
        return Machine.plain(task.kernel, task.X[support], coef[order], bias, False), support
    coef, outputs = fits[0].coef, task.outputs
    if len(fits) > 1:
        coef = np.hstack([fit.coef for fit in fits])
        outputs = np.hstack([outputs + k * task.part_count for k in range(len(fits))])
    rows = task.by_class[0] if len(task.classes) else np.arange(len(coef))
    support = rows[np.asarray(coef.any(axis=1))[rows]]
    sizes = np.array([len(support)])
    if task.pairwise:
        sizes = np.bincount(task.y[support], minlength=len(task.classes))
    balanced = all(fit.balanced for fit in fits)
    machine = Machine(task.kernel, task.X[support], coef[support], bias, sizes, outputs, balanced)
    primal = {
        k * task.part_count + index: w
        for k, fit in enumerate(fits)
        for index, w in fit.each("primal").items()
    }
    return machine.with_primal_weights(primal) if primal else machine, support


def _count(value: float) -> int | None:
    return int(value) if math.isfinite(value) else None
