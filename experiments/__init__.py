"""Data sets, studies, the runner, results, reports and the command line."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .analysis.forecast import forecast
    from .data.dataset import Dataset
    from .data.load import load_dataset
    from .report.build import figure
    from .results.table import read_results
    from .running.runner import run

__all__ = ["Dataset", "figure", "forecast", "load_dataset", "read_results", "run"]

_HOMES = {
    "Dataset": "data.dataset",
    "figure": "report.build",
    "forecast": "analysis.forecast",
    "load_dataset": "data.load",
    "read_results": "results.table",
    "run": "running.runner",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `marginlab --help` does not wait for NumPy and Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
