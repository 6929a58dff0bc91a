"""Each reason that a built-in study gives for missing a published figure, tried by experiment.

The figures are those of the studies' `known_mismatch` lines. Nothing here is timed.
"""

import tomllib
from collections.abc import Callable, Iterator
from datetime import date
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold, cross_val_score

from marginlab.experiments import Dataset, load_dataset
from marginlab.experiments.data.splits import subset
from marginlab.experiments.study.builtins import BUILT_IN
from marginlab.kernels import Kernel
from marginlab.kernels.arrays import Array, dense
from marginlab.kernels.named import make_kernel
from marginlab.solvers import SVC, SVCCV, Classification, solve

Case = dict[str, Any]
Found = tuple[str, float, float]  # what was measured, in words, and the range that it allows
SHUFFLES, SEARCHES, SAMPLE = 50, 5, 3000
ROUNDING = 1e-6  # of a sum of multipliers, in units of C


def kernel_of(case: Case) -> Kernel:
    table = case["kernels"][0]
    table = {"name": table} if isinstance(table, str) else dict(table)
    return make_kernel(table.pop("name"), **table)


def copies(data: Dataset) -> Array:
    """A number for each row, which it shares with the rows that equal it and have its class."""
    X = sparse.csr_array(data.X)
    parts = map(slice, X.indptr, X.indptr[1:])
    keys = [(X.indices[at].tobytes(), X.data[at].tobytes(), y) for at, y in zip(parts, data.y)]
    return pd.factorize(pd.Series(keys))[0]


def equally_optimal(case: Case, data: Dataset, column: str) -> Found:
    """Copies of a row may share their total multiplier in any way, at the same optimum.

    Packed into as few rows as can hold it, most are at C or 0. Spread evenly, all are free.
    """
    model = SVC(kernel=kernel_of(case), C=case["C"], tol=1e-6).fit(data.X, data.y)
    group = copies(data)
    sizes = np.bincount(group)
    totals = np.zeros((len(sizes), len(model.dual_coef_)))  # a column for each other class
    np.add.at(totals, group[model.support_], np.abs(model.dual_coef_.T) / case["C"])
    total = totals.max(axis=1)
    full, needed = np.floor(total + ROUNDING), np.ceil(total - ROUNDING)
    used, saturated = total > ROUNDING, full == sizes
    low, high = {
        "n_free": ((needed - full).sum(), sizes[used & ~saturated].sum()),
        "n_bound": (sizes[saturated].sum(), full.sum()),
        "n_support": (needed.sum(), sizes[used].sum()),
    }[column]
    return f"{low:,.0f} to {high:,.0f}", low, high


def other_folds(case: Case, data: Dataset, _: str) -> Found:
    X, gamma = dense(data.X), case["kernels"][0]["gamma"]
    splits = [KFold(10, shuffle=True, random_state=seed) for seed in range(SHUFFLES)]
    model, around = SVC(C=case["C"], gamma=gamma), 2.0 ** np.arange(-1, 2)
    fixed = [cross_val_score(model, X, data.y, cv=split).mean() for split in splits]
    searches = (
        SVCCV(Cs=case["C"] * around, gammas=gamma * around, cv=cv) for cv in splits[:SEARCHES]
    )
    best = np.mean([search.fit(X, data.y).best_score_ for search in searches])
    text = f"{min(fixed):.3f} to {max(fixed):.3f}; the best of nine cells averages {best:.3f}"
    return text, min(fixed), max(fixed)


def updates(data: Dataset, rows: int, kernel: Kernel, C: float, selection: str) -> float:
    kept = subset(data.y, True, rows, 0)
    problem = Classification(data.X[kept], data.y[kept], kernel, C)
    solution = solve(problem, "smo-textbook", selection=selection)
    return solution.iterations or np.nan if solution.status == "converged" else np.nan


def plain_smo(case: Case, data: Dataset, _: str) -> Found:
    """Without a cache or shrinking, each update computes two whole rows of K."""
    sizes = np.array(case["sizes"][:3])
    work = [M * updates(data, M, kernel_of(case), case["C"], "first-order") for M in sizes]
    exponent = np.polyfit(np.log(sizes), np.log(work), 1)[0]
    return f"{exponent:.2f}, from M = {sizes[0]:,} to {sizes[-1]:,}", exponent, exponent


def other_parameters(case: Case, data: Dataset, _: str) -> Found:
    ratios = []
    for C, gamma in product((1, 32, 512), case["kernels"][0]["gamma"] * 4.0 ** np.arange(-2, 1)):
        cell = data, SAMPLE, make_kernel("gaussian", gamma=gamma), C
        ratios.append(updates(*cell, "second-order") / updates(*cell, "first-order"))
    low, high = np.nanmin(ratios), np.nanmax(ratios)
    return f"{low:.2f} to {high:.2f}", low, high


EXPERIMENTS: dict[str, tuple[tuple[str, ...], Callable[[Case, Dataset, str], Found], str]] = {
    "Duplicate rows": (
        ("n_free", "n_bound", "n_support"),
        equally_optimal,
        "Copies of a row may share their multiplier in any way. This is the range of the count "
        "over those equally\noptimal solutions, at tol 10⁻⁶. Where it is a single number, it was "
        "the tolerance and not the copies.",
    ),
    "Unknown folds": (
        ("accuracy",),
        other_folds,
        f"Ten-fold accuracy over {SHUFFLES} shuffles. The paper also chose C and γ on its folds, "
        f"so {SEARCHES} of them were\nsearched, within a factor of two of its values.",
    ),
    "An older SMO": (
        ("exponent",),
        plain_smo,
        "The exponent of the kernel values that first-order SMO computes with no cache and no "
        "shrinking. That is\nnearer to Platt's program than `smo` or LIBSVM is, but his chose its "
        "pairs by heuristics of its own.",
    ),
    "Unknown parameters": (
        ("iteration_ratio",),
        other_parameters,
        f"The ratio of second- to first-order updates on {SAMPLE:,} rows, for C of 1, 32 and 512, "
        "and the study's γ, a\nquarter and a sixteenth of it. A figure in this range may be due to "
        "its parameters; that does not show it is.",
    ),
}


def mismatches(columns: tuple[str, ...]) -> Iterator[tuple[Case, dict[str, Any]]]:
    for name in ("platt-1998", "hsu-lin-2002", "fan-chen-lin-2005"):
        for case in tomllib.loads(BUILT_IN[name].read_text("utf-8"))["cases"]:
            for expected in case.get("expect", ()):
                if "known_mismatch" in expected and expected["column"] in columns:
                    yield case, expected


def main() -> None:
    print(f"# Why published figures are missed\n\nMade by `make mismatches` on {date.today()}.")
    print("A reason holds if the published figure is within the study's tolerance of the range.")
    for title, (columns, experiment, method) in EXPERIMENTS.items():
        print(f"\n## {title}\n\n{method}\n")
        print("| source | data | kernel | figure | published | found | the reason |")
        print("|---|---|---|---|--:|---|---|")
        for case, expected in mismatches(columns):
            name, value = case["datasets"][0], expected["value"]
            text, low, high = experiment(case, load_dataset(name), expected["column"])
            holds = low - expected["within"] <= value <= high + expected["within"]
            cells = [expected["source"], name, kernel_of(case).name, expected["column"]]
            cells += [f"{value:,g}", text, "holds" if holds else "**unexplained**"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
