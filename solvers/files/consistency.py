"""Is what a model file held a model? Compiled code trusts its shapes, and users its answers."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from marginlab.kernels import Kernel
from marginlab.kernels.arrays import is_table
from marginlab.kernels.expansion import Machine
from marginlab.kernels.precomputed import MatrixRows

from ..estimators.columns import Columns
from ..estimators.ridge import KernelRidge
from ..models.codec import users_parts
from ..models.fitted import Model
from ..problems.formulations import PROBLEMS
from ..problems.task import pairs_by_class

MAX_FEATURES = 2**31


def check_model(steps: list[Any], last: Any) -> None:
    """Raise a ValueError that says what is wrong."""
    model = last.model_
    _require(isinstance(model, Model) and isinstance(model.machine, Machine), "it holds no model")
    _check_machine(model.machine)
    _check_classes(model, last)
    support = model.machine.support
    width = support.shape[1] if model.machine.kernel.takes_vectors else None
    for step in reversed([*steps, last]):
        width = _check_step(step, width, is_last=step is last)
    _check_layout(last.layout_, width)


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _array(value: Any, name: str, shape: tuple[int | None, ...], kinds: str = "f") -> None:
    """Require a finite array of this shape, in which None is any size."""
    fits = isinstance(value, np.ndarray) and value.ndim == len(shape) and value.dtype.kind in kinds
    fits = fits and all(size in (None, found) for size, found in zip(shape, value.shape))
    _require(fits, f"its {name} do not fit the rest of it")
    _require(value.dtype.kind != "f" or np.isfinite(value).all(), f"its {name} are not finite")


def _check_machine(machine: Machine) -> None:
    kernel, support, outputs = machine.kernel, machine.support, machine.outputs
    _require(isinstance(kernel, Kernel) and kernel.fitted, "its kernel is not a fitted one")
    _array(machine.coef, "coefficients", (support.shape[0], None))
    _array(machine.bias, "biases", (None,))
    _array(machine.sizes, "counts of support vectors", (None,), "i")
    _array(outputs, "functions", (len(machine.sizes), machine.coef.shape[1]), "i")
    counted = machine.sizes.min() >= 0 and sum(machine.sizes.tolist()) == len(machine.coef)
    _require(counted, "its counts of support vectors do not add up")
    _require(len(outputs) in (1, outputs.shape[1] + 1), "its groups do not fit its coefficients")
    right = pairs_by_class(len(outputs)) if len(outputs) > 1 else np.arange(len(machine.bias))[None]
    fed = np.array_equal(outputs, right) and right.max() + 1 == len(machine.bias)
    _require(fed, "its coefficients and biases do not fit together")
    if kernel.takes_vectors and not isinstance(support, MatrixRows):
        values = support.data if sparse.issparse(support) else support
        _array(values, "support vectors", (None,) * values.ndim)
        _require(is_table(support) and 0 < support.shape[1] < MAX_FEATURES, "it has no vectors")
    if len(machine.coef) and not any(users_parts(kernel)):
        _require(type(kernel.items(support)) is type(support), "its kernel takes other items")
    if machine.weights is not None:
        _array(machine.weights, "weight vectors", (len(machine.bias), kernel.dimension(support)))


def _check_classes(model: Model, last: Any) -> None:
    classes, functions = model.classes, len(model.machine.bias)
    _require(model.kind == last.problem_kind, "it is not the kind of model that its estimator fits")
    _array(model.support, "support vectors' indices", (len(model.machine.coef),), "i")
    _array(classes, "classes", (None,), "biufUSOMm")
    if not PROBLEMS[model.kind].classifies:
        shape = last.target_shape_ if isinstance(last, KernelRidge) else ()
        alone = not (len(classes) or model.pairwise) and len(model.machine.sizes) == 1
        _require(alone and math.prod(shape) == functions, "its functions do not fit its targets")
        return
    count = len(classes)
    right = math.comb(count, 2) if model.pairwise or count == 2 else count
    grouped = len(model.machine.sizes) in (1, count if model.pairwise else 1)
    _require(
        count > 1 + bool(model.pairwise) and functions == right and grouped,
        f"it lists {count} classes, which do not fit its {functions} functions",
    )
    in_order = np.array_equal(np.unique(classes), classes)
    _require(in_order and np.array_equal(classes, last.classes_), "its lists of classes disagree")
    if hasattr(last, "calibration_"):
        _array(last.calibration_, "probabilities' sigmoids", (2, 1 if count == 2 else count))


def _check_step(step: Any, width: int | None, is_last: bool) -> int | None:
    """Return the number of columns that a step takes, if it gives `width`."""
    if isinstance(step, Columns):
        fills, categories = step.fills_, step.categories_
        numbers = [fill for name, fill in fills.items() if name not in categories]
        _array(np.array(numbers, float), "values for gaps", (None,))
        listed = all(
            isinstance(words, list) and fills[name] in {"", *words}
            for name, words in categories.items()
        )
        given = len(numbers) + sum(len({*words}) for words in categories.values())
        _require(listed and (not fills or given == width), "its columns do not fit its features")
        if step.standardise:
            _check_step(step.scaler_, len(numbers), is_last=False)
        return len(fills) or width
    if not is_last:
        _check_scaler(step, width)
    if width is not None:
        names = getattr(step, "feature_names_in_", range(width))
        found = getattr(step, "n_features_in_", width)
        _require(found == len(names) == width, "its steps disagree on the number of features")
    return width


def _check_scaler(step: Any, width: int | None) -> None:
    _require(isinstance(step, StandardScaler | MinMaxScaler | MaxAbsScaler), "a step is no scaler")
    names = ["scale_"] if getattr(step, "with_std", True) else []
    names += ["min_"] * isinstance(step, MinMaxScaler) + ["mean_"] * getattr(step, "with_mean", 0)
    for name in names:
        _array(getattr(step, name), "scales", (width,))
    _require("scale_" not in names or (step.scale_ > 0).all(), "its scales are not positive")


def _check_layout(layout: Any, width: int | None) -> None:
    """Check the record of how the training file was read."""
    kinds = {"format": str, "first_index": int, "columns": dict, "target": dict, "dates": list}
    kinds |= {"missing": list, "conventions": dict, "serials": list}
    kinds |= {"times": list, "units": dict, "text": bool, "zones": bool, "width": int}
    found = {key: value for key, value in (layout or {}).items() if value is not None}
    typed = all(isinstance(value, kinds.get(key, object)) for key, value in found.items())
    _require(typed and {*(layout or ())} - {*found} <= {"missing"}, "its layout is not one")
    keys = ("columns", "target", "dates", "times", "missing")
    words = [word for key in keys for word in found.get(key, ())]
    words += found.get("units", {}).values()
    serials = found.get("serials", ())
    numeric = [value for key in ("columns", "target") for value in found.get(key, {}).values()]
    _require(
        all(isinstance(word, str) for word in words)
        and all(isinstance(value, bool | None) for value in numeric)
        and len(found.get("target", {"": True})) == 1
        and {*found.get("dates", ()), *found.get("times", ())} <= {*found.get("columns", ())}
        and {found.get("first_index", 0), *found.get("conventions", {}).values()} <= {0, 1}
        and ("width" not in found or ("target" in found and found["width"] > 0))
        and not (found.get("text") and any(found.get("columns", {"": True}).values()))
        and all(isinstance(serial, int) and 0 < serial < MAX_FEATURES for serial in serials)
        and all(width in (None, len(found[key])) for key in ("columns", "serials") if key in found),
        "its layout does not fit it",
    )
