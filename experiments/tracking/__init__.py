"""Regression tracking over a git repository's commits, with asv."""

import os
from typing import Any

__all__ = ["benchmarks"]


def benchmarks(study: str, module_file: str | os.PathLike[str]) -> dict[str, Any]:
    """A study's trials as asv benchmarks, for the globals of a module in an asv suite.

    Args:
        study: Its path from the top of the repository. Each commit is measured on its own copy.
        module_file: That module's `__file__`.
    """
    from .suite import members  # asv's own process needs only the plug-in, and not Numba

    return members(study, module_file)
