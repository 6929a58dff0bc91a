"""The result row: each column's name, type and meaning, stated once."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

import numpy as np

from marginlab.solvers.problems import base

Row = dict[str, Any]  # a trial's outcome by column, with its solver's and kernel's own under EXTRAS
EXTRAS = "extras"
ITERATES = "iterates"  # in a stored outcome, the rows of the iterates that its solver reported

# From best to worst: a solution's statuses, and those of a trial that has no solution.
STATUSES = (*base.STATUSES, "skipped", "failed")


class Kind(StrEnum):
    TEXT = auto()
    FLAG = auto()
    COUNT = auto()
    NUMBER = auto()
    SHARE = auto()  # from 0 to 1, and shown in per cent
    ERROR = auto()  # a distance from the optimum; that of several trials is the worst
    OBJECTIVE = auto()


@dataclass(frozen=True)
class Column:
    """A `measured` column is summarised over trials. Tables and axes show its `heading`."""

    name: str
    kind: Kind
    meaning: str
    heading: str = ""
    measured: bool = False


def _measured(name: str, kind: Kind, heading: str, meaning: str) -> Column:
    return Column(name, kind, meaning, heading, measured=True)


TEXT, FLAG, COUNT, NUMBER, SHARE, ERROR, OBJECTIVE = Kind

_FORMAT_1 = (
    Column("dataset", TEXT, "the data set's name or label"),
    Column("solver", TEXT, "the solver's name"),
    Column("label", TEXT, "the solver's name in tables; different solvers never share a label"),
    Column("options", TEXT, "the solver's options, as JSON"),
    Column("problem", TEXT, "the kind of problem, such as `classification`"),
    Column("kernel", TEXT, "the kernel's name"),
    Column("sigma", NUMBER, "the fitted kernel's width σ"),
    Column("gamma", NUMBER, "the fitted kernel's γ"),
    Column("C", NUMBER, "the penalty C, as given or as `select` chose it"),
    Column("nu", NUMBER, "ν, as given or as `select` chose it"),
    Column("epsilon", NUMBER, "ε, as given or as `select` chose it"),
    Column("tol", NUMBER, "the largest KKT violation that the study allows"),
    Column("scale", TEXT, "how the features were scaled"),
    Column("n_train", COUNT, "the number of training rows, M"),
    Column("n_features", COUNT, "the number of features, after categories are encoded"),
    Column("split", COUNT, "which shuffle of the rows made the folds"),
    Column("fold", COUNT, "which fold was held out for testing"),
    Column("repeat", COUNT, "which repeated timing of the same fit this is"),
    Column("threads", COUNT, "the number of threads that the fit was offered"),
    Column("status", TEXT, "what the solver claims, or else `skipped` or `failed`"),
    Column("message", TEXT, "the reason for the status, or advice"),
    _measured("accuracy", SHARE, "accuracy (%)", "the test accuracy, from 0 to 1"),
    _measured(
        "train_accuracy", SHARE, "training accuracy (%)", "the accuracy on the training rows"
    ),
    _measured(
        "balanced_accuracy",
        SHARE,
        "balanced accuracy (%)",
        "the test accuracy within each class, averaged over the classes",
    ),
    _measured(
        "f1",
        SHARE,
        "F1 (%)",
        "the F1 score of the class that sorts last; with over two classes, their mean F1",
    ),
    _measured("auc", SHARE, "AUC (%)", "the area under the ROC curve, for two classes"),
    _measured(
        "rmse", NUMBER, "RMSE", "the root mean squared test error, in the target's own units"
    ),
    _measured("r2", NUMBER, "R²", "R² on the test rows"),
    _measured(
        "n_support",
        COUNT,
        "support vectors",
        "the number of support vectors: rows that the model keeps",
    ),
    _measured(
        "n_free", COUNT, "free", "the support vectors whose multiplier α is below its upper bound"
    ),
    _measured("n_bound", COUNT, "bound", "the support vectors whose α is at its upper bound"),
    _measured("margin", NUMBER, "margin", "the margin, 1/‖w‖"),
    _measured(
        "dual_objective",
        OBJECTIVE,
        "objective",
        "the dual objective W; empty if the solution is not feasible",
    ),
    _measured("kkt", ERROR, "KKT", "the KKT violation, recomputed in float64"),
    _measured("gap", ERROR, "gap", "the relative gap between this trial's P and W"),
    _measured("iterations", COUNT, "iterations", "iterations, as the solver counts them"),
    _measured(
        "kernel_evaluations",
        COUNT,
        "kernel evaluations",
        "kernel values computed, as the solver counts them",
    ),
    _measured("fit_seconds", NUMBER, "fit time (s)", "the time from scaled data to a solution"),
    _measured(
        "predict_seconds", NUMBER, "prediction time (s)", "the time to predict the test rows"
    ),
    _measured(
        "peak_mb",
        NUMBER,
        "peak memory (MB)",
        "the rise in memory during the fit, in MB; on Linux only",
    ),
    Column("setting", TEXT, "the task's settings, in words"),
    Column("width", TEXT, "σ or γ, as the study gave it"),
    Column("size", COUNT, "the trial's entry in `sizes`"),
    Column("class_weight", TEXT, "as in the study"),
    Column("multiclass", TEXT, "as in the study, if there are over two classes"),
    Column("select", FLAG, "as in the study"),
    Column("seed", COUNT, "as in the study"),
    Column("time_limit", NUMBER, "as in the study"),
    Column("machine", TEXT, "the processor and its cores"),
    Column("host", TEXT, "the machine's name"),
    Column("shared", FLAG, "whether other trials ran on the machine at the same time"),
    Column("data_hash", TEXT, "a hash of the data's values"),
    Column(
        "code", TEXT, "marginlab's version, with hashes of its code, your code and the libraries"
    ),
)
# A store of format 1 has none of these. It may have extras with the same names.
_LATER = (
    Column("verdict", TEXT, "the certificate's judgement of the solver's claim"),
    Column("route", TEXT, "how the problem was solved, in words"),
    Column("task", TEXT, "a hash of the settings that define what was solved"),
    Column("protocol", TEXT, "`nested`, or `published`, which tunes on rows that are later tested"),
    Column("loss", TEXT, "`svm`, or `squared` if the solver solved least squares instead"),
    _measured(
        "primal_objective", OBJECTIVE, "primal", "the primal objective P of the model that predicts"
    ),
    _measured(
        "bias_error",
        ERROR,
        "bias error",
        "the largest KKT violation of any row, at the solution's bias b",
    ),
    _measured(
        "suboptimality",
        ERROR,
        "suboptimality",
        "the relative gap from P to the best W of any trial on the same problem and training rows",
    ),
    Column("lower_bound", OBJECTIVE, "W from an untimed exact solve, if `suboptimality` needs it"),
    Column("novel_share", SHARE, "in novelty detection, the share of test rows called novel"),
    Column("commit", TEXT, "the git commit of the study's folder, if it has one"),
    Column("started", TEXT, "when the trial began, in UTC"),
    Column("chosen", TEXT, "the values that a search chose, as JSON"),
    Column("searched", TEXT, "the values that the search chose from, as JSON"),
    Column("search_cells", COUNT, "how many combinations of values the search tried"),
    Column("grid_edge", TEXT, "which chosen values are the least or greatest of their grid"),
    Column(
        "search_message",
        TEXT,
        "a warning that some of the search's fits did not converge, or failed",
    ),
    _measured(
        "search_seconds", NUMBER, "search time (s)", "the part of `fit_seconds` spent in the search"
    ),
    _measured(
        "refit_seconds",
        NUMBER,
        "refit time (s)",
        "the part of `fit_seconds` spent in fitting the chosen values",
    ),
    Column("budget", NUMBER, "with `anytime`, the limit that stopped this fit early"),
    Column(
        "budget_kind",
        TEXT,
        "what `budget` is a value of: `tol`, `time_limit`, `iterate` or an option of the method",
    ),
    _measured("flops", NUMBER, "operations", "the floating-point operations that the fit counted"),
    _measured(
        "factor_flops",
        NUMBER,
        "factorising operations",
        "the part of `flops` spent in factorising matrices",
    ),
    _measured(
        "factor_seconds", NUMBER, "factorising time (s)", "the time spent in factorising matrices"
    ),
    _measured(
        "kernel_seconds", NUMBER, "kernel time (s)", "the time spent in computing kernel values"
    ),
)

COLUMNS = {column.name: column for column in (*_FORMAT_1, *_LATER)}
FORMAT_1 = frozenset(column.name for column in _FORMAT_1)
MEASURES = [name for name, column in COLUMNS.items() if column.measured]
METRICS = {  # the column that has each of these scorers' values
    "balanced_accuracy": "balanced_accuracy",
    "roc_auc": "auc",
    "f1": "f1",
    "f1_macro": "f1",
}

# What analyses group by, beside `task`. They are in no table that a user gets.
KEYS = {
    "given_label": "the label in the study, which `baseline` and `expect` go by",
    "instance": "the optimisation problem itself, with its training rows and any chosen C",
    "size_sweep": "the task, whatever its size",
    "tol_sweep": "the task, whatever its tol",
    "grid_sweep": "the task, whatever its C and width",
    "grid_setting": "that, in words",
    "cell": "which method, setting and kernel a search chose",
    "trial": "the trial's key, which several of the `table_rows` may have",
    "curve": "the label, whatever the value of a swept option",
    "own": "the settings that the method does not share with the others in its line",
    "differs": "not empty if its line's solvers were given another problem",
}


def plain_row(row: Row) -> Row:
    """Return the row with NumPy's scalars as Python's."""
    return {key: v.item() if isinstance(v, np.generic) else v for key, v in row.items()}


def of_kind(*kinds: Kind) -> list[str]:
    return [name for name, column in COLUMNS.items() if column.kind in kinds]


def heading(name: str) -> str:
    return COLUMNS[name].heading or name if name in COLUMNS else name
