"""One model from a data file, and predictions for another file: what `fit` and `predict` do."""

import contextlib
import dataclasses
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numba.core import event
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from marginlab.kernels import Gaussian, Kernel, Laplacian, Polynomial, Sigmoid
from marginlab.kernels.arrays import Items, is_frame
from marginlab.kernels.named import make_kernel
from marginlab.kernels.registry import parameters_of, unknown
from marginlab.solvers import SVC, SVCCV, SVR, NuSVC, NuSVR, OneClassSVM, load_model, save_model
from marginlab.solvers.estimators.columns import Columns, preparation
from marginlab.solvers.files.model_file import split_pipeline
from marginlab.solvers.problems.formulations import PROBLEMS

from ..data.dataset import Dataset, take
from ..data.formats import read_files
from ..data.load import load_dataset
from ..data.readers.source import Request
from ..data.splits import folds_of
from ..study.checks import check_items, check_targets

ESTIMATORS = {kind._kind: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)}
MANY_CLASSES, SCORED_TERMS = 50, 1e9  # rows × coefficients, for the training accuracy


def kernel_from(name: str, assignments: list[str], **given: str | None) -> Kernel:
    """A kernel from the command line, where every value is text."""
    parameters: dict[str, Any] = {key: text for key, text in given.items() if text is not None}
    for assignment in assignments:
        key, equals, parameters[key] = assignment.partition("=")
        if not equals:
            raise ValueError(f"a kernel parameter is written KEY=VALUE, not {assignment!r}")
    for key, text in parameters.items():
        for parse in (json.loads, float):
            with contextlib.suppress(ValueError):
                parameters[key] = parse(text)
                break
    return make_kernel(name, **parameters)


def training_data(
    file: str, model: Path, target: str | None, nominal: list[str] | None, drop: list[str] | None
) -> Dataset:
    """The data, once it is known that the model can be saved without harm."""
    if model.is_dir() or not model.parent.is_dir():
        raise ValueError(f"--model {model} must be a file in a folder that exists")
    if model.exists() and Path(file).exists() and model.samefile(file):
        raise ValueError(f"--model {model} would replace the data; give the model another name")
    data = load_dataset(file, target=target, nominal=nominal or (), drop=drop or ())
    for note in data.notes:
        print(note, file=sys.stderr)
    return data


def estimator_for(problem: str, **settings: Any) -> Any:
    if problem not in ESTIMATORS:
        raise ValueError(unknown("problem", problem, ESTIMATORS))
    kind = ESTIMATORS[problem]
    return kind(**{key: settings[key] for key in parameters_of(kind) if key in settings})


def tuner_for(data: Dataset, kernel: Kernel, folds: int, **settings: Any) -> SVCCV:
    if not PROBLEMS[data.problem].classifies:
        raise ValueError(f"{data.name} is a regression; tune it with a study's `select`")
    if folds > len(data.y):
        raise ValueError(f"{len(data.y)} rows cannot make {folds} folds")
    settings["kernel"] = kernel
    if isinstance(kernel, Gaussian | Laplacian | Polynomial | Sigmoid):  # by name, γ is searched
        fixed = {key: v for key, v in kernel.parameters().items() if key in ("degree", "coef0")}
        settings |= {"kernel": kernel.name, **fixed}
    return SVCCV(cv=folds_of(data.y, True, folds, 0), **settings)


def fit_and_save(
    estimator: Any, kernel: Kernel, data: Dataset, scale: str, path: Path
) -> Iterator[str]:
    """Fit the estimator behind its data's preparation, and give a summary line by line."""
    check_targets(data, estimator._kind)
    check_items(data, kernel, [scale])
    steps = preparation(scale) if kernel.takes_vectors else []
    pipeline, start = Pipeline([*steps, ("model", estimator)]), time.perf_counter()
    with event.install_listener("numba:compiler_lock", event.TimingListener()) as compiling:
        pipeline.fit(data.X, data.y)
    seconds = time.perf_counter() - start
    compiled = compiling.done and compiling.duration > 2  # loading it takes less
    once = f" ({compiling.duration:.0f} s of it compiling, once)" if compiled else ""
    estimator.layout_ = data.layout
    yield f"{estimator._kind} on {len(data.y):,} rows with {estimator.model_.machine.kernel}"
    save_model(pipeline, path)
    line, solved = (
        f"{estimator.solver}: {estimator.status_} in {seconds:.2f} s{once}",
        estimator._solved(),
    )
    if solved.all():
        yield line + _training_score(pipeline, data)
        yield f"certificate: {estimator.certificate_}"
    else:
        yield f"{line}; {np.sum(~solved):,} of {len(solved):,} two-class problems are unsolved"
    yield f"saved {path}"


def _training_score(pipeline: Pipeline, data: Dataset) -> str:
    """On a sample of the rows, if many classes would make it take far longer than the fit."""
    estimator, rows = pipeline[-1], np.arange(len(data.y))
    kind, model = PROBLEMS[estimator._kind], estimator.model_
    if not (kind.classifies or kind.regresses):
        return ""
    X, y, note = data.X, data.y, ""
    affordable = max(int(SCORED_TERMS / max(model.machine.coef.size, 1)), 50)
    if len(model.classes) > MANY_CLASSES and affordable < len(rows):
        rows = np.random.default_rng(0).choice(rows, affordable, replace=False)
        X, y, note = take(X, rows), y[rows], f" on {affordable:,} of the rows"
    return f"; training {'accuracy' if kind.classifies else 'R²'} {pipeline.score(X, y):.4f}{note}"


def predictions(file: str, path: Path) -> list[Any]:
    """The file is read as the training file was, and need not have its targets."""
    model = load_model(path)
    steps, last = split_pipeline(model)
    first = steps[0] if steps else last
    names = list(getattr(first, "feature_names_in_", ()))
    layout = last.layout_ or {"format": "any"}
    if names and "columns" not in layout:  # fitted in Python, on a DataFrame
        layout = {"format": "table", "columns": dict.fromkeys(names, True)}
    X = (
        read_files(Request([Path(file)], layout=layout)).X
        if Path(file).exists()
        else load_dataset(file).X
    )
    if sparse.issparse(X) and last.model_.machine.kernel.takes_vectors:
        return _predict_any_width(X, steps, last).tolist()
    if (
        is_frame(X)
        and not X.isna().any(axis=None)
        and not (names or (isinstance(first, Columns) and first.fills_))
    ):
        X = X.to_numpy()
    return model.predict(X).tolist()


def _predict_any_width(X: Items, steps: list[Any], last: Any) -> Any:
    """A LIBSVM file has no width of its own: a feature that it never mentions is 0.

    A feature that only the new file has was 0 in every training row, and is not scaled.
    """
    machine = last.model_.machine
    width = machine.support.shape[1]
    X.resize(X.shape[0], max(X.shape[1], width))
    known, extra = X[:, :width], X[:, width:]
    for step in steps:
        known = step.transform(
            known.toarray() if _needs_dense(step) and sparse.issparse(known) else known
        )
    if extra.nnz and machine.weights is None:  # w is 0 on them
        support = sparse.csr_array(machine.support, copy=True)
        support.resize(support.shape[0], X.shape[1])
        machine = dataclasses.replace(machine, support=support)
        known = sparse.hstack([sparse.csr_array(known), extra], format="csr")
    return machine.map(known, last.model_.decide)


def _needs_dense(step: Any) -> bool:
    return isinstance(step, MinMaxScaler) or (isinstance(step, StandardScaler) and step.with_mean)
