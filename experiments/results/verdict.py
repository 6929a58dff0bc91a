"""One verdict on each row, from its certificate. A solver's status is only its claim."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from marginlab.solvers.problems.certificate import close_tolerance, relative_gap
from marginlab.solvers.problems.task import MAX_CLASSES

VERDICTS = ("certified", "close", "approximate", "unfinished", "refuted")  # from best to worst
CLOSE_GAP = 1e-3


def verdict(row: Any) -> str | None:
    """Return a row's verdict. One with no certificate has None, unless it says it fell short."""
    if pd.isna(row.kkt):
        short = {"time_limit": "unfinished", "stalled": "unfinished", "approximate": "approximate"}
        return short.get(row.status)
    error = violation(row)
    if error <= row.tol:
        return "certified"
    if row.status == "converged":
        near = abs(row.gap) <= CLOSE_GAP or error <= close_tolerance(row.tol)
        return "close" if near and math.isfinite(error) else "refuted"
    return "approximate" if row.status == "approximate" else "unfinished"


def violation(row: Any) -> float:
    """Return what `Certificate.meets` sets against tol. It is infinite if not feasible."""
    return float(
        max(row.kkt, _least_bias_error(row) if pd.isna(row.bias_error) else row.bias_error)
    )


def _least_bias_error(row: Any) -> float:
    """Return the least `bias_error` that would explain the gap of a row of format 1.

    P − W is the sum, over the variables, of at most the box's width times the KKT violation. So a
    gap that is wide only because C is large counts against nobody.
    """
    if not (row.gap > 0 and row.loss != "squared"):
        return 0.0
    if math.inf == row.C:  # the hard margin's P is divided by (1 − violation)²
        return float(row.gap / 4)
    if row.dual_objective > 0:
        difference = row.dual_objective * row.gap / max(1 - row.gap, 1e-16)
    else:
        difference = abs(row.dual_objective) * row.gap
    width = 1.0 if pd.isna(row.C) else row.C
    if not (pd.isna(row.class_weight) or row.class_weight == "balanced"):
        width *= max(1.0, *json.loads(row.class_weight).values())
    variables_a_row = 2 if pd.isna(row.multiclass) else min(row.n_train, MAX_CLASSES)
    return float(difference / (width * row.n_train * variables_a_row))


def suboptimality(table: pd.DataFrame) -> pd.Series:
    """Return each P's gap to the best W on its instance. Only a W with a gap is a lower bound."""
    own = np.fmax(table.dual_objective.where(table.gap.notna()), table.lower_bound)
    bounds = own.groupby(table.instance).transform("max")
    return pd.Series(map(relative_gap, table.primal_objective, bounds), table.index, np.float64)


def time_counts(rows: pd.DataFrame) -> pd.Series:
    """Did it solve its problem? A solver that gives up, or only says so, is not thereby fast."""
    unjudged = rows.verdict.isna() & (rows.status == "converged")
    return rows.verdict.isin(["certified", "close"]) | unjudged


def score_counts(rows: pd.DataFrame) -> pd.Series:
    """Is its model the one that the solver stands for?"""
    return time_counts(rows) | (rows.verdict == "approximate")
