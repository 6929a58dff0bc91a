"""A NumPy archive with the arrays X and y, and optionally X_test and y_test."""

from pathlib import Path
from typing import Any

import numpy as np

from marginlab.kernels.arrays import as_objects, as_vectors
from marginlab.solvers.files.archive import DAMAGE, Archive

from ..dataset import Dataset, as_targets
from .source import Request


def read(request: Request) -> Dataset:
    files = [_arrays(path, request) for path in request.paths]
    return Dataset(
        *(files[0] if len(files) == 1 else files[0][:2] + files[1][:2]), layout={"format": "npz"}
    )


def _arrays(path: Path, request: Request) -> list[Any]:
    target = (request.target or "y").lower()
    try:
        with path.open("rb") as file, Archive(file, "it") as archive:
            wanted = ("x", "x_test", target, f"{target}_test")
            arrays = {key.lower(): archive[key] for key in archive.files if key.lower() in wanted}
        parts = _pair(arrays["x"], arrays[target] if request.labelled else None)
        if "x_test" in arrays:
            parts += _pair(arrays["x_test"], arrays[f"{target}_test"] if request.labelled else None)
    except KeyError as error:
        raise ValueError(
            f"{path} has no array {error}; save it with np.savez(path, X=X, y=y)"
        ) from None
    except DAMAGE as error:
        raise ValueError(f"{path}: {error}") from None
    return parts


def _pair(X: Any, y: Any) -> list[Any]:
    X = as_objects(X.tolist()) if X.dtype.kind == "U" and X.ndim == 1 else as_vectors(X)
    if y is None:
        return [X, None]
    if y.size != len(X) or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        raise ValueError(f"y must hold one target, not NaN or infinite, for each of {len(X)} rows")
    y = y.ravel()
    return [
        X,
        as_targets(y) if y.dtype.kind == "f" else y.astype(str) if y.dtype.kind == "S" else y,
    ]
