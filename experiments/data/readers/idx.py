"""MNIST's format: a gzipped file of images, with its labels in a file beside it."""

import gzip
import zlib
from pathlib import Path

import numpy as np

from marginlab.kernels.arrays import Array

from ..dataset import Dataset
from .source import Request


def read(request: Request) -> Dataset:
    """Pixels are divided by 255."""
    parts = []
    for path in request.paths:
        labels = _bytes(path.with_name(path.name.replace("images-idx3", "labels-idx1")))[8:]
        parts += [_bytes(path)[16:].reshape(len(labels), -1) / 255, labels.astype(int)]
    return Dataset(*parts, layout={"format": "idx"})


def _bytes(path: Path) -> Array:
    try:
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged or incomplete ({error}); fetch it again") from None
