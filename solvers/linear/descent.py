"""Dual coordinate descent (Hsieh and others, 2008) on the SVM with its free bias.

One coefficient cannot move alone under Σβ = 0, which is why LIBLINEAR penalises the bias and drops
the equality. Here it stays, in an augmented Lagrangian: the objective gains bΣβ + ½ρ(Σβ)², and
b += ½ρΣβ after each epoch (a whole step can cycle). Then b tends to the bias, and Σβ to 0.

Where Σβ = 0 the origin does not matter, so the rows are taken as centred on their mean μ, which
removes K's largest eigenvalue from sparse data. They are never changed, since
(xᵢ − μ)·(xⱼ − μ) + ρ = xᵢ·xⱼ − eᵢ − eⱼ for eᵢ = xᵢ·μ − ½(‖μ‖² + ρ).
"""

import numpy as np
from scipy import sparse

from marginlab.kernels.arrays import Array, Items, read_only
from marginlab.kernels.compute.jit import inline, jit
from marginlab.kernels.compute.lanes import prefetch
from marginlab.kernels.compute.work import count

from ..linalg.vectors import add_multiple, dot
from ..problems.dual_qp import DualQP

PENALTY = 0.1  # ρ, as a share of the mean ‖x − μ‖²
RELAXATION = 1.5  # a step goes this far times the way to its minimum; any below 2 descends
SHRINK = 0.01  # a row is shrunk if it is held at its bound by this share of the last violation
ROW_WORK = 16.0  # what a row costs apart from its entries, in entries
ROWS_PER_RUN = 2**14  # active rows, for each row in a run that is shuffled as one
CACHED_VALUES = 2**21  # entries of X that a last-level cache is taken to hold
AHEAD = 6  # how many rows before its turn a row is fetched from memory

# All that a step needs to know of a row, side by side, because rows come in random order. In
# regression β is the sum of the row's two variables, and costs pβ + ε|β|.
ROW = np.dtype(
    [(name, float) for name in ("beta", "low", "high", "p", "e", "step")]
    + [("start", np.uint64), ("end", np.uint64)]
)
SUMS = np.dtype([("bias", float), ("beta", float)])  # b − Σβe, and Σβ


class Descent:
    """The coefficients, w = Σβx, and the rows that are not shrunk."""

    def __init__(self, qp: DualQP, X: Items, beta: Array) -> None:
        self.qp, self.X, self.used = qp, X, np.flatnonzero(qp.collect(qp.high - qp.low))
        variables = np.maximum(np.bincount(qp.rows, minlength=X.shape[0]), 1)
        rows = self.rows = np.zeros(X.shape[0], ROW)
        rows["low"], rows["high"] = qp.collect(qp.low), qp.collect(qp.high)
        rows["p"] = qp.collect(qp.p) / variables
        self.epsilon = float(qp.p[0] - rows["p"][qp.rows[0]])

        self._read_from(X, slice(None))
        self.pass_work = len(self.values) + ROW_WORK * len(rows)

        mean = X.T @ np.full(X.shape[0], 1 / X.shape[0])
        along = X @ mean - mean @ mean / 2
        lengths = np.maximum(qp.diagonal - 2 * along, 0.0)
        self.penalty = PENALTY * float(lengths[self.used].mean()) or 1.0
        rows["e"], rows["step"] = along - self.penalty / 2, RELAXATION / (lengths + self.penalty)

        self.sums, self.random = np.zeros(1, SUMS), np.ones(1, np.uint64)
        self.steps, self.work = 0, 0.0
        self.order, self.active, self.violation = self.used.copy(), len(self.used), np.inf
        self.w = np.zeros(X.shape[1])
        self.sums["bias"] = -rows["p"][self.used].mean()
        if beta.any():
            self._start_from(beta)
            self.fit_bias()

    @property
    def drift(self) -> float:
        """The equality's part in the violation."""
        return abs(self.penalty * self.sums[0]["beta"])

    def fit_bias(self) -> None:
        """Set b to the best for this w. With a small C it would take very many epochs to get there.

        Variables with g + b < 0 go to `high`, and the rest to `low`. This b makes those sum to 0.
        """
        qp, shift = self.qp, self.sums[0]["beta"] * self.rows["e"]
        g = (self.X @ self.w - shift)[qp.rows] + qp.p
        order = np.argsort(g)
        balance = np.searchsorted((qp.high - qp.low)[order].cumsum()[:-1], -qp.low.sum())
        self.sums["bias"] = -g[order[balance]]
        self.work += self.pass_work

    def feasible_point(self) -> tuple[Array, Array]:
        """Move to a nearby point that meets the equality exactly; return it and its gradient."""
        qp = self.qp
        beta = qp.restore(self.rows["beta"][qp.rows])  # the box splits a regression's sum
        beta = qp.snap(np.where(np.abs(beta) > 1e-12 * np.abs(beta).max(), beta, 0.0), 1e-12)
        self._start_from(beta)
        return beta, (self.X @ self.w)[qp.rows] + qp.p

    def _start_from(self, beta: Array) -> None:
        """Compute w from scratch, with no rounding error of earlier steps."""
        self.rows["beta"] = coef = self.qp.collect(beta)
        self.w, self.sums["beta"] = self.X.T @ coef, 0.0

    def _read_from(self, X: Items, which: Array | slice) -> None:
        """Take these rows' entries from X, which has just those rows."""
        self.indices: Array | None
        if sparse.issparse(X):
            self.values, self.indices, ends = read_only(X.data), _unsigned(X.indices), X.indptr
        else:
            self.values, self.indices = read_only(X).reshape(-1), None
            ends = np.arange(len(X) + 1) * X.shape[1]
        self.rows["start"][which], self.rows["end"][which] = ends[:-1], ends[1:]
        self.gathered = X is not self.X

    def gather(self) -> None:
        """Copy the active rows if they are a small part of large data, to keep them in cache.

        That saves a tenth on sparse rows. Dense ones are fetched in time without it.
        """
        few = 4 * self.active < len(self.rows)
        if few and self.indices is not None and len(self.values) > CACHED_VALUES:
            active = self.order[: self.active]
            self._read_from(self.X[active], active)

    def unshrink(self) -> float:
        """Measure the violation over all rows, in order, and choose the active ones anew."""
        if self.gathered:
            self._read_from(self.X, slice(None))
        self.order[:], self.active = self.used, len(self.used)
        return self.epochs(np.inf, 0.0, 0)

    def epochs(self, goal: float, work: float, steps: int) -> float:
        """Sweep the active rows until their violation, which is returned, is at most `goal`.

        It stops sooner, but not within an epoch, after this much work or this many steps.
        """
        lines = min(self.X.size // len(self.rows) // 7 + 2, 24)  # for a row a bit above average
        data = self.values, self.indices, lines, self.rows, self.epsilon, self.penalty
        state = self.w, self.sums, self.random, self.order, self.active, self.violation
        self.active, self.violation, work, steps = _epochs(*data, *state, goal, work, steps)
        count(
            2 * work + 2 * steps * self.X.size / len(self.rows)
        )  # each x·w, and each step's update
        self.work, self.steps = self.work + work, self.steps + steps
        return self.violation


def _unsigned(indices: Array) -> Array:
    """Return the indices as unsigned, which Numba need not check for counting from the end."""
    return read_only(indices).view(f"u{indices.itemsize}")


@inline
def _dot(values: Array, indices: Array | None, start: int, end: int, w: Array) -> float:
    if indices is not None:
        found = 0.0
        for k in range(start, end):
            found += values[k] * w[indices[k]]
        return found
    return dot(values[start:end], w)


@inline
def _add(values: Array, indices: Array | None, start: int, end: int, w: Array, step: float) -> None:
    if indices is not None:
        for k in range(start, end):
            w[indices[k]] += step * values[k]
        return
    add_multiple(w, step, values[start:end])


@inline
def _fetch(values: Array, indices: Array | None, start: int, lines: int) -> None:
    """Prefetch a fixed number of cache lines, since a loop of varying length is mispredicted."""
    for line in range(lines):
        prefetch(values, np.intp(start) + 8 * line)
    if indices is not None:
        for line in range(lines // 2 + 1):
            prefetch(indices, np.intp(start) + 16 * line)


@inline
def _shuffle(order: Array, count: int, random: Array) -> None:
    """Shuffle by Fisher and Yates's method, with Knuth's 64-bit linear congruential generator.

    Many rows are shuffled in short runs, since each jump in memory costs as much as a few rows.
    """
    run = min(1 + count // ROWS_PER_RUN, 8)
    for k in range(1, count // run):
        random[0] = random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.intp((random[0] >> np.uint64(32)) * np.uint64(k + 1) >> np.uint64(32))
        for offset in range(run):
            a, b = k * run + offset, other * run + offset
            order[a], order[b] = order[b], order[a]


@jit
def _epochs(
    values: Array,
    indices: Array | None,
    lines: int,
    rows: Array,
    epsilon: float,
    penalty: float,
    w: Array,
    sums: Array,
    random: Array,
    order: Array,
    active: int,
    violation: float,
    goal: float,
    work_limit: float,
    step_limit: int,
) -> tuple[int, float, float, int]:
    """Sweep the first `active` of `order`. Return how many stay, their violation, and the cost."""
    bias, excess, work, steps = sums[0]["bias"], sums[0]["beta"], 0.0, 0
    while True:
        if step_limit:
            _shuffle(order, active, random)
        kept, rise, fall, before = 0, 0.0, 0.0, steps
        for k in range(active):
            prefetch(rows, order[min(k + 2 * AHEAD, active - 1)])
            _fetch(values, indices, rows[order[min(k + AHEAD, active - 1)]]["start"], lines)

            row = rows[order[k]]
            start, end, beta = row["start"], row["end"], row["beta"]
            work += end - start + ROW_WORK
            g = _dot(values, indices, start, end, w) - excess * row["e"] + bias + row["p"]
            up = -(g + (epsilon if beta >= 0 else -epsilon)) if beta < row["high"] else -np.inf
            down = g + (epsilon if beta > 0 else -epsilon) if beta > row["low"] else -np.inf
            if (
                max(up, down) < -SHRINK * violation
            ):  # shrink: the last epoch suggests that it will not move
                continue
            order[k], order[kept], kept = order[kept], order[k], kept + 1
            rise, fall = max(rise, up), max(fall, down)
            if max(up, down) > 0 and steps < step_limit:
                target, threshold = beta - g * row["step"], epsilon * row["step"]
                target -= min(max(target, -threshold), threshold)  # soft thresholding, for ε|β|
                row["beta"] = min(max(target, row["low"]), row["high"])
                step = row["beta"] - beta
                _add(values, indices, start, end, w, step)
                bias, excess, steps = bias - step * row["e"], excess + step, steps + 1
        bias += penalty * excess / 2
        active, violation = kept, max(rise + fall, abs(penalty * excess))
        if not (violation > goal and work < work_limit and before < steps < step_limit):
            sums[0]["bias"], sums[0]["beta"] = bias, excess
            return active, violation, work, steps
