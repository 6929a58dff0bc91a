"""Warnings of the two commonest ways in which a fit is certified and still useless."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from marginlab.kernels import Kernel, Precomputed
from marginlab.kernels.arrays import dense, is_frame

from ..data.dataset import Dataset

UNEQUAL = 30  # times the range, at which a column adds a thousandth as much to a squared distance
ROUNDING = 1e-9


def warn_of_a_constant(score: float, constant: float, what: str) -> None:
    """Higher is better."""
    if score <= constant + ROUNDING:
        rare = " If a class is rare, add --balanced." * ("accuracy" in what)
        warnings.warn(
            f"the model does no better than a constant, by {what.replace('_', ' ')}. The columns "
            f"may say little about the target, or may need other values of C and gamma.{rare}",
            stacklevel=2,
        )


def telling_metric(estimator: Any) -> str:
    """Weighting the classes gives up accuracy on purpose."""
    return "accuracy" if getattr(estimator, "class_weight", None) is None else "balanced_accuracy"


def warn_of_scales(data: Dataset, kernel: Kernel, scale: str) -> None:
    """The widest column is compared with the first decile, so that a few idle ones do not count."""
    if scale != "none" or not kernel.takes_vectors or isinstance(kernel, Precomputed):
        return
    X = data.X
    if is_frame(X):
        numeric = X.select_dtypes("number")
        ranges = (numeric.max() - numeric.min()).reindex(X.columns, fill_value=1.0).to_numpy(float)
    elif sparse.issparse(X) and X.shape[1] > X.nnz:  # hashed words, of which most are never seen
        return
    else:
        ranges = np.ravel(dense(X.max(axis=0)) - dense(X.min(axis=0)))
    varied = np.flatnonzero(ranges > 0)
    if not len(varied):
        return
    narrow, wide = varied[ranges[varied].argsort()][[len(varied) // 10, -1]]
    if ranges[wide] > UNEQUAL * ranges[narrow]:
        names, first = list(data.layout.get("columns", ())), data.layout.get("first_index", 1)
        wide_one, narrow_one = (
            repr(names[k]) if names else f"feature {k + first}" for k in (wide, narrow)
        )
        remedy = "maxabs" if sparse.issparse(X) and 2 * X.nnz < np.prod(X.shape) else "standard"
        warnings.warn(
            f"the columns need scaling: {wide_one} spans {ranges[wide]:.3g} and {narrow_one} only "
            f"{ranges[narrow]:.3g}, so the kernel hardly sees the latter; add --scale {remedy}",
            stacklevel=2,
        )
