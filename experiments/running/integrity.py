"""marginlab's own functions, classes and constants, as they were before any solver ran.

A solver shares its process with the judge, and could replace what the judge calls. That is noticed
and undone here. It is no sandbox: a plug-in is code, and can do whatever its user can.
"""

import inspect
import sys
from typing import Any

PACKAGES = (
    "marginlab.kernels.",
    "marginlab.solvers.",
    *(f"marginlab.experiments.{name}." for name in ("running", "methods")),
)


class Definitions:
    def __init__(self) -> None:
        modules = [module for name, module in sys.modules.items() if name.startswith(PACKAGES)]
        classes = [
            member
            for module in modules
            for member in module.__dict__.values()
            if inspect.isclass(member) and member.__module__ == module.__name__
        ]
        self.members: list[tuple[Any, dict[str, Any]]] = [
            (owner, dict(owner.__dict__)) for owner in (*modules, *classes)
        ]

    def restore(self) -> list[str]:
        """Put back what has been replaced or overridden, and return its names."""
        changed = []
        for owner, before in self.members:
            now = owner.__dict__
            for name, value in before.items():
                if now.get(name) is not value and name != "__warningregistry__":
                    changed.append(f"{owner.__name__}.{name}")
                    setattr(owner, name, value)
            for name in now.keys() - before.keys():
                if callable(now[name]) or inspect.isdatadescriptor(now[name]):
                    changed.append(f"{owner.__name__}.{name}")
                    delattr(owner, name)
        return changed
