"""One trial: what to fit, and what makes it the same trial next time."""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import marginlab.kernels
import marginlab.solvers
from marginlab.kernels import Kernel
from marginlab.kernels.base import Composite
from marginlab.kernels.custom import Custom, MatrixFunction
from marginlab.solvers import Solver

from ..results.identity import short_hash

LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "scikit-learn")  # every trial runs on these


@functools.cache
def code_version() -> str:
    """The release, and a hash of the code that a measurement depends on: an edit changes it too."""
    experiments, digest = Path(__file__).parents[1], hashlib.sha256()
    packages = [Path(package.__path__[0]) for package in (marginlab.kernels, marginlab.solvers)]
    for folder in (*packages, experiments / "data", experiments / "running"):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_text(encoding="utf-8").encode())
    return f"{metadata.version('marginlab')}+{digest.hexdigest()[:10]}"


def library_versions(distributions: Iterable[str] = ()) -> dict[str, str]:
    """Of LIBRARIES and these, as far as they are installed."""
    found = {}
    for name in (*LIBRARIES, *distributions):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def users_code(thing: Solver | Kernel) -> str:
    """The source behind a solver or kernel that is not ours, so that editing it is noticed."""
    parts = (
        [users_code(part) for part in thing.parts.values()] if isinstance(thing, Composite) else []
    )
    owner = thing.function if isinstance(thing, Custom | MatrixFunction) else type(thing)
    module = inspect.getmodule(owner)
    if not (module and module.__name__.startswith("marginlab.")):
        try:
            parts.append(inspect.getsource(module or owner))
        except (OSError, TypeError):  # typed at a prompt, so only its compiled form is left
            members = (
                [member for _, member in inspect.getmembers(owner)]
                if isinstance(owner, type)
                else [owner]
            )
            parts += [m.__code__.co_code.hex() for m in members if inspect.isfunction(m)]
    return "".join(parts)


@dataclass(frozen=True)
class Trial:
    """`settings` is what the study asked for, in plain values; the rest is what runs it.

    There is one kernel and one entry in `grid` (C, ν, ε), unless the trial selects among them.
    """

    settings: dict[str, Any]
    data: str  # the data set's digest
    code: str  # the versions of marginlab, the libraries, and the user's solver or kernel
    solver: Solver
    kernels: list[Kernel]
    parameters: list[dict[str, Any]]  # of each kernel, in plain values
    grid: list[dict[str, float]]
    time_limit: float
    memory_limit: float | None
    skipped: str | None = None

    @functools.cached_property
    def key(self) -> str:
        return short_hash(self.settings, self.data, self.code)
