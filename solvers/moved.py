"""Where classes were in earlier releases. A pickle names their modules, and must still load."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

MOVED = {
    "base": ["interface"],
    "certificate": ["problems.certificate"],
    "dual": ["problems.dual_qp"],
    "machine": ["models.fitted"],
    "model": ["models.fitted"],
    "named": ["solving", "registry"],
    "ridge.cholesky": ["ridge.direct"],
    "solution": ["problems.base"],
    "task": ["problems.task"],
}


def register() -> None:
    for old, new in MOVED.items():
        module = sys.modules[f"{__package__}.{old}"] = ModuleType(f"{__package__}.{old}")
        module.__getattr__ = forward(*new)  # type: ignore[method-assign]


def forward(*homes: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds a name in these modules of the package."""

    def find(name: str) -> Any:
        for home in () if name.startswith("__") else homes:
            members = importlib.import_module(f"{__package__}.{home}").__dict__
            if name in members:
                return members[name]
        raise AttributeError(name)

    return find
