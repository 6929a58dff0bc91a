"""LIBSVM's own model format, for `svm-predict` and everything else that reads it."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from marginlab.kernels import Linear, Precomputed
from marginlab.kernels.arrays import EPSILON, Array, Items, squared_norms
from marginlab.kernels.expansion import Machine
from marginlab.kernels.precomputed import MatrixRows

from ..estimators.columns import Columns
from ..models.fitted import Model
from ..peers.libsvm import native_kernel
from .exported import write_export
from .model_file import split_pipeline

SVM_TYPES = {
    "classification": "c_svc",
    "nu-classification": "nu_svc",
    "regression": "epsilon_svr",
    "nu-regression": "nu_svr",
    "novelty": "one_class",
}
SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler)


def export_libsvm(estimator: Any, path: str | os.PathLike[str]) -> list[Path]:
    """Write a LIBSVM model, and return the files written.

    A pipeline's scaling goes to `path`.range, for `svm-scale -r`. Labels that are not integers
    become 0, 1, …, and `path`.labels maps them back, as JSON. An earlier export's files are
    replaced or removed. If any other file is in the way, nothing is written.
    Features count from 1, unless `marginlab fit` read a file that counted from 0.
    """
    steps, last = split_pipeline(estimator)
    model = last.model_
    files: dict[str, str | None] = {".labels": None, ".range": None}
    labels = model.classes.tolist()
    if not all(isinstance(c, int | float) and c % 1 == 0 and abs(c) < 2**31 for c in labels):
        files[".labels"] = json.dumps(dict(enumerate(labels)), indent=1, default=str) + "\n"
        labels = range(len(labels))
    layout = last.layout_ or {}
    files[""] = _model_text(model, [int(label) for label in labels], _sigmoid(last), layout)
    if scalers := [step for step in steps if not isinstance(step, Columns) or step.categories_]:
        files[".range"] = _range_text(scalers, model.machine.support.shape[1], layout)
    return write_export(Path(path), files)


def _sigmoid(estimator: Any) -> list[str]:
    """Return the lines that give probabilities, or refuse a rule that LIBSVM lacks."""
    calibration = estimator.__dict__.get("calibration_")
    if estimator.model_.pairwise and estimator.get_params().get("break_ties"):
        raise ValueError("LIBSVM does not break ties; set break_ties=False, or use save_model")
    if calibration is None:
        return []
    if calibration.shape[1] > 1:
        raise ValueError(
            "with over two classes, LIBSVM's probabilities are made in another way than these; "
            "fit without probabilities, or use save_model"
        )
    return [f"probA {_numbers(calibration[0])}", f"probB {_numbers(-calibration[1])}"]


def _numbers(values: Iterable[Any]) -> str:
    return " ".join(f"{value:.17g}" for value in values)


def check_pairs(model: Model) -> None:
    """Refuse a model with several functions, unless they are LIBSVM's pairs of classes."""
    machine = model.machine
    if model.pairwise and len(machine.sizes) == 1:
        raise ValueError("in LIBSVM's format a class pair has only its own rows; use save_model")
    if len(machine.bias) > 1 and not model.pairwise:
        raise ValueError(
            "LIBSVM and scikit-learn's SVMs have neither one-against-rest nor several targets; "
            'fit with multiclass="ovo", or use save_model'
        )


def _model_text(model: Model, labels: list[int], sigmoid: list[str], layout: dict[str, Any]) -> str:
    machine, kernel = model.machine, native_kernel(model.machine.kernel)
    if isinstance(machine.kernel, Precomputed):
        kernel = {"kernel": "precomputed"}
    if kernel is None:
        raise ValueError(f"LIBSVM's format has no {machine.kernel.name} kernel; use save_model")
    check_pairs(model)
    support, coef, sizes = stable_expansion(machine)
    sign = -1 if len(labels) == 2 else 1  # LIBSVM's f is positive for the label listed first
    kind = kernel.pop("kernel").replace("poly", "polynomial")
    lines = [f"svm_type {SVM_TYPES[model.kind]}", f"kernel_type {kind}"]
    lines += [f"{key} {value:.17g}" for key, value in kernel.items()]
    lines += [f"nr_class {max(len(labels), 2)}", f"total_sv {len(coef)}"]
    lines.append(f"rho {_numbers(-sign * machine.bias)}")
    if labels:
        first = np.count_nonzero(coef < 0)  # with two classes, only the total matters to f
        counts = sizes if model.pairwise else (first, len(coef) - first)
        lines += [f"label {_numbers(labels)}", *sigmoid, f"nr_sv {_numbers(counts)}"]
    lines.append("SV")
    for weights, pairs in zip(sign * coef, _rows_text(support, layout)):
        lines.append(f"{_numbers(weights)} {pairs}".rstrip())
    return "\n".join(lines) + "\n"


def _rows_text(support: Items, layout: dict[str, Any]) -> Iterator[str]:
    if isinstance(support, MatrixRows):  # a row is known by the column that holds its values
        serials = layout.get("serials", range(1, support.shape[1] + 1))
        yield from (f"0:{serials[row]}" for row in support.rows)
        return
    rows, first = sparse.csr_array(support), layout.get("first_index", 1)
    for part in map(slice, rows.indptr, rows.indptr[1:]):
        yield " ".join(f"{k + first}:{x:.17g}" for k, x in zip(rows.indices[part], rows.data[part]))


def stable_expansion(machine: Machine) -> tuple[Items, Array, Array]:
    """Write each w as one support vector where x·z would cancel, as LIBSVM does not centre."""
    linear = isinstance(machine.kernel, Linear)
    if machine.weights is None:
        sums = np.abs(machine.coef).sum(axis=1)
        if not linear or EPSILON * sums @ squared_norms(machine.support) < 1e-7:
            return machine.support, machine.coef, machine.sizes
    elif not linear:
        raise ValueError(
            "this model predicts through w, as float64 cannot hold its coefficients, and LIBSVM's "
            "format has only those; scale the columns and fit again, or use save_model"
        )
    first, second = np.triu_indices(machine.coef.shape[1] + 1, 1)
    sizes = np.bincount(first, minlength=machine.coef.shape[1] + 1)
    return machine.weight_vectors(), np.eye(machine.coef.shape[1])[second - 1], sizes


def _range_text(scalers: list[Any], features: int, layout: dict[str, Any]) -> str:
    """Describe each column's scaling by the two values that it takes to −1 and 1."""
    if layout.get("first_index") == 0:
        raise ValueError(
            "svm-scale does not scale a feature that has the number 0; number the features from 1, "
            "or fit with --scale none"
        )
    ends = np.repeat([[-1.0], [1.0]], features, axis=1)
    for scaler in reversed(scalers):
        if type(scaler) not in SCALERS or scaler.get_params().get("clip"):
            nominal = [*getattr(scaler, "categories_", ())]
            what = f"the categories of {nominal[0]!r}" if nominal else repr(scaler)
            raise ValueError(f"LIBSVM's files cannot express {what}; keep marginlab's model file")
        ends = scaler.inverse_transform(ends)
    lines = (f"{k} {_numbers(pair)}" for k, pair in enumerate(ends.T, layout.get("first_index", 1)))
    return "\n".join(["x", "-1 1", *lines]) + "\n"
