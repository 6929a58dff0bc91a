"""The model file: a NumPy archive of plain arrays, with a JSON description. It holds no pickle."""

import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..estimators.base import NOT_FITTED, KernelEstimator
from .atomic import replacing
from .codec import NeedsKernel, Reader, Writer

FORMAT, VERSION = "marginlab-model", 2


def split_pipeline(estimator: Any) -> tuple[list[Any], Any]:
    """The steps that prepare the data, and the fitted estimator after them."""
    *steps, last = (
        [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    )
    if not isinstance(last, KernelEstimator):
        raise ValueError(f"this takes one of marginlab's estimators, not a {type(last).__name__}")
    check_is_fitted(last, "model_", msg=NOT_FITTED)
    return [step for step in steps if step not in (None, "passthrough")], last


def save_model(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, or a pipeline of scalers and one, replacing `path` atomically."""
    split_pipeline(estimator)
    writer = Writer()
    header = {"format": FORMAT, "version": VERSION, "estimator": writer.encode(estimator)}
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as file:
        np.savez_compressed(file, allow_pickle=False, header=text, **writer.arrays)


def load_model(path: str | os.PathLike[str], kernel: Any = None) -> Any:
    """Read what `save_model` wrote. A model with a kernel of your own needs it as `kernel`."""
    with open(path, "rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(arrays["header"].tobytes())
            version = header["version"] if header["format"] == FORMAT else None
            if version <= VERSION:  # type: ignore[operator]
                estimator = Reader(arrays, kernel).decode(header["estimator"])
                _check(split_pipeline(estimator)[1].model_.machine)
                return estimator
        except NeedsKernel as error:
            raise ValueError(f"{path}: {error}") from None
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is not a marginlab model file, or is truncated or damaged ({error}); "
                "copy it again, or fit and save the model again"
            ) from None
    raise ValueError(
        f"{path} is a model of format version {version}, from a later marginlab; "
        f"this one reads up to version {VERSION}, so upgrade it"
    )


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, MemoryError, RuntimeError),
    *(ValueError, LookupError, TypeError, AttributeError),
)


def _check(machine: Any) -> None:
    count, width = machine.coef.shape
    sizes_agree = machine.support.shape[0] == count == machine.sizes.sum()
    outputs_fit = (
        machine.outputs.shape == (len(machine.sizes), width) and machine.outputs.min() >= 0
    )
    if not (sizes_agree and outputs_fit and machine.bias.ndim == 1):
        raise ValueError("its arrays do not fit together")
    if not (np.isfinite(machine.coef).all() and np.isfinite(machine.bias[machine.outputs]).all()):
        raise ValueError("its coefficients are not finite")
    if machine.weights is not None:
        expected = len(machine.bias), machine.kernel.dimension(machine.support)
        if machine.weights.shape != expected or not np.isfinite(machine.weights).all():
            raise ValueError("its weight vectors do not fit its kernel")
