"""One trial: what to fit, and what makes it the same trial next time."""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import marginlab.kernels
import marginlab.solvers
from marginlab.kernels import Kernel
from marginlab.kernels.base import Composite
from marginlab.kernels.custom import Custom, MatrixFunction

from ..methods.estimator import Estimator
from ..methods.named import Candidate
from ..methods.parameters import code_owners
from ..results.identity import short_hash
from .imported import imported_code, installed_packages

LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "scikit-learn")  # every trial runs on these


@functools.cache
def code_version() -> str:
    """The release, and a hash of the code that a measurement depends on: an edit changes it too."""
    experiments, digest = Path(__file__).parents[1], hashlib.sha256()
    packages = [Path(package.__path__[0]) for package in (marginlab.kernels, marginlab.solvers)]
    for folder in (*packages, *(experiments / name for name in ("data", "methods", "running"))):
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


def users_code(thing: Candidate | Kernel) -> str:
    """The source behind a method or kernel that is not ours, and what it imports."""
    if isinstance(thing, Estimator):
        return "".join(map(_source, code_owners(thing.estimator)))
    parts = map(users_code, thing.parts.values()) if isinstance(thing, Composite) else []
    owner = thing.function if isinstance(thing, Custom | MatrixFunction) else type(thing)
    return "".join([*parts, _source(owner)])


def _source(owner: Any) -> str:
    module = inspect.getmodule(owner)
    if module and module.__name__.startswith(("marginlab.", "sklearn.")):  # these have versions
        return ""
    try:
        source = inspect.getsource(module or owner)
    except (OSError, TypeError):  # typed at a prompt, so only its compiled form is left
        members = [m for _, m in inspect.getmembers(owner)] if isinstance(owner, type) else [owner]
        compiled = "".join(m.__code__.co_code.hex() for m in members if inspect.isfunction(m))
        return compiled + imported_code(owner, None)
    return source + imported_code(owner, source)


def distributions_of(*methods: Candidate) -> Iterator[str]:
    """The installed packages that do their work."""
    for method in methods:
        yield from method.distributions
        for owner in code_owners(method.estimator) if isinstance(method, Estimator) else ():
            if (package := owner.__module__.partition(".")[0]) != "sklearn":
                yield from installed_packages().get(package, ())


@dataclass(frozen=True)
class Trial:
    """`settings` is what the study asked for, in plain values; the rest is what runs it.

    There is one of `methods`, of `kernels` and of `grid` (C, ν, ε), unless the trial selects among
    them. A method that uses no kernel has none.

    Attributes:
        searched: The options that tell each of `methods` from the others, in plain values.
        after: For a fit under a budget, the key of the trial that it repeats.
        cell: For that fit, which of `methods`, `grid` and `kernels` the other trial chose.
    """

    settings: dict[str, Any]
    data: str  # the data set's digest
    code: str  # the versions of marginlab, the libraries, and the user's method or kernel
    methods: list[Candidate]
    searched: list[dict[str, Any]]
    kernels: list[Kernel]
    parameters: list[dict[str, Any]]  # of each kernel, in plain values
    grid: list[dict[str, Any]]
    time_limit: float
    memory_limit: float | None
    skipped: str | None = None
    after: str | None = None
    cell: tuple[int, ...] | None = None

    @functools.cached_property
    def key(self) -> str:
        return short_hash(self.settings, self.data, self.code)

    @property
    def method(self) -> Candidate:
        return self.methods[0]

    @property
    def searches(self) -> bool:
        return len(self.methods) * len(self.grid) * max(len(self.kernels), 1) > 1
