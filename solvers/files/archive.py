"""Opening a NumPy archive, which may be far larger unpacked than it is on disk."""

import lzma
import tokenize
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np

from ..errors import Declined
from ..linalg.guards import require_memory

# What zipfile and NumPy raise on bytes that they cannot read. The last is for an encrypted member.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, TypeError),
    *(OverflowError, SyntaxError, tokenize.TokenError, RuntimeError),
)


class Archive(np.lib.npyio.NpzFile):
    """It never unpickles, and gives only arrays whose elements are all in the file."""

    def __init__(self, file: BinaryIO, name: object, most: float = np.inf) -> None:
        super().__init__(file, allow_pickle=False)
        self.sizes = {member.filename: member.file_size for member in self.zip.infolist()}  # type: ignore[union-attr]
        if (size := sum(self.sizes.values())) > most:
            raise Declined(
                f"{name} unpacks to {size / 2**30:,.1f} GiB, and the limit is {most / 2**30:g} GiB"
            )
        require_memory(size / 4, f"unpacking {name}", "use a machine with more")

    def __getitem__(self, key: str) -> Any:
        try:
            array = super().__getitem__(key)
        except MemoryError:  # its true size was known to fit
            raise ValueError(f"{key} declares more elements than it has") from None
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufUSMm":
            raise ValueError(f"{key} is not an array of numbers or text")
        if not array.itemsize or (not array.size and max(array.shape) > 2**31):
            raise ValueError(f"{key} declares more elements than it has")
        return array
