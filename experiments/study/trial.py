"""One trial: what to fit, and what makes it the same trial next time."""

import functools
import hashlib
import inspect
import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import marginlab.kernels
import marginlab.solvers
from marginlab.kernels import Kernel
from marginlab.solvers import Solver


def short_hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:24]


@functools.cache
def code_version() -> str:
    """The release, and a hash of the code that a measurement depends on: an edit changes it too."""
    experiments, digest = Path(__file__).parents[1], hashlib.sha256()
    packages = [Path(package.__path__[0]) for package in (marginlab.kernels, marginlab.solvers)]
    for folder in (*packages, experiments / "data", experiments / "running"):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_text(encoding="utf-8").encode())
    return f"{version('marginlab')}+{digest.hexdigest()[:10]}"


def users_code(thing: Any) -> str:
    """The source behind a solver or kernel that is not ours, so that editing it is noticed."""
    parts = [users_code(part) for part in getattr(thing, "parts", {}).values()]
    owner = getattr(thing, "function", type(thing))
    if not getattr(owner, "__module__", "").startswith("marginlab."):
        try:
            parts.append(inspect.getsource(inspect.getmodule(owner) or owner))
        except (OSError, TypeError):  # typed at a prompt, so only its compiled form is left
            members = vars(owner).values() if isinstance(owner, type) else [owner]
            parts += [m.__code__.co_code.hex() for m in members if hasattr(m, "__code__")]
    return "".join(parts)


@dataclass(frozen=True)
class Trial:
    """`settings` is what the study asked for, in plain values; the rest is what runs it.

    There is one kernel and one entry in `grid` (C, ν, ε), unless the trial selects among them.
    """

    settings: dict[str, Any]
    data: str  # the data set's digest
    code: str  # the version of marginlab, and of the user's solver or kernel
    solver: Solver
    kernels: list[Kernel]
    grid: list[dict[str, float]]
    time_limit: float
    memory_limit: float | None
    skipped: str | None = None

    @functools.cached_property
    def key(self) -> str:
        return short_hash(self.settings, self.data, self.code)
