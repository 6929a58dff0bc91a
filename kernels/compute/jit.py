"""Numba compilation, with a disk cache that cannot go stale.

Numba's own cache misses an edit to a helper in another file, and wants to write beside the source.
Ours lives in the user's cache folder (or NUMBA_CACHE_DIR), under a hash of all compiled sources.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs

_KERNELS = Path(__file__).parents[1]
_OPTIONS = {"nogil": True, "error_model": "numpy"}


@functools.cache
def _cache_folder(home: Path) -> str:
    """The cache for functions defined in `home`, which may call any compiled code in kernels."""
    digest = hashlib.sha256()
    for path in [*sorted(_KERNELS.rglob("*.py")), *sorted(home.glob("*.py"))]:
        source = path.read_bytes()
        if b"@jit" in source or b"@inline" in source or b"@intrinsic" in source:
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_path("marginlab") / "numba"
    return str(Path(root, digest.hexdigest()[:16]))


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, release the GIL, and cache on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    configured = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(Path(inspect.getfile(function)).parent)
    try:
        compiled.enable_caching()
    except RuntimeError:  # nowhere to write: every process compiles for itself
        pass
    finally:
        numba.config.CACHE_DIR = configured
    return compiled


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that is compiled into its callers."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
