"""The model file: a NumPy archive of plain arrays, with a JSON description. It holds no pickle."""

import json
import os
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from marginlab.kernels.messages import about, abridged

from ..errors import Declined
from ..estimators.base import NOT_FITTED, KernelEstimator
from ..estimators.classifiers import SVC, NuSVC
from ..estimators.columns import Columns
from ..estimators.novelty import OneClassSVM
from ..estimators.regressors import SVR, NuSVR
from ..estimators.ridge import KernelRidge
from ..estimators.tuned import SVCCV
from ..models.codec import VERSION, NeedsKernel, NeedsVersion, Reader, Writer, bind_parameters
from .archive import DAMAGE, Archive
from .atomic import replacing
from .consistency import check_model

FORMAT = "marginlab-model"
ESTIMATORS = SVC, NuSVC, SVR, NuSVR, OneClassSVM, KernelRidge, SVCCV, Columns
MAX_UNPACKED, MAX_HEADER = 2**33, 2**28


def split_pipeline(estimator: Any) -> tuple[list[Any], Any]:
    """Return the steps that prepare the data, and the fitted estimator after them."""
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
    writer = Writer(ESTIMATORS)
    header = {"format": FORMAT, "version": VERSION, "estimator": writer.encode(estimator)}
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if len(text) + 128 > MAX_HEADER:  # with NumPy's own header
        raise ValueError(f"this model {_long_header(len(text))}; pickle it")
    if len(text) + sum(array.nbytes + 128 for array in writer.arrays.values()) > MAX_UNPACKED:
        raise ValueError(f"a model file is limited to {MAX_UNPACKED / 2**30:g} GiB; pickle it")
    if any(array.dtype.hasobject for array in writer.arrays.values()):  # NumPy would pickle them
        raise ValueError("a model file cannot hold records with Python objects; pickle it")
    with replacing(path) as file:
        np.savez_compressed(file, header=text, **writer.arrays)


def load_model(path: str | os.PathLike[str], kernel: Any = None) -> Any:
    """Read what `save_model` wrote. A model with a kernel of your own needs it as `kernel`."""
    with open(path, "rb") as file, about(path, "use a machine with more"):
        try:
            arrays = Archive(file, path, MAX_UNPACKED)
            if (size := arrays.sizes["header.npy"]) > MAX_HEADER:
                raise Declined(f"{path} {_long_header(size)}")
            header = json.loads(arrays["header"].tobytes())
            version = header["version"] if header["format"] == FORMAT else None
            if version <= VERSION:  # type: ignore[operator]
                estimator = Reader(arrays, kernel, ESTIMATORS).decode(header["estimator"])
                steps, last = split_pipeline(estimator)
                if isinstance(last, KernelRidge) and last.kernel_params:
                    bind_parameters(last.model_.machine.kernel, last.kernel_params)
                check_model(steps, last)
                return estimator
        except Declined:
            raise
        except (NeedsKernel, NeedsVersion) as error:
            raise ValueError(f"{path}: {error}") from None
        except (*DAMAGE, LookupError, AttributeError) as error:
            raise ValueError(
                f"{path} is not a marginlab model file, or is truncated or damaged "
                f"({abridged(str(error), 200)}); copy it again, or fit and save the model again"
            ) from None
        raise ValueError(
            f"{path} is a model of format version {version}, from a later marginlab; "
            f"this one reads up to version {VERSION}, so upgrade it"
        )


def _long_header(size: int) -> str:
    return (
        f"has {size / 2**20:,.0f} MiB of names, texts and graphs, "
        f"and the limit is {MAX_HEADER / 2**20:g} MiB"
    )
