"""The code that a user's module imports, so that a change to a library behind it is noticed.

Imports are read from the source, since one inside a function has not run when a study is planned.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

KNOWN = {"marginlab", "numpy", "scipy", "numba", "llvmlite", "sklearn", *sys.stdlib_module_names}
CODE = (".py", ".so", ".pyd", ".dll", ".dylib")

installed_packages = functools.cache(metadata.packages_distributions)


@functools.cache  # until the next study is planned
def imported_code(modules: frozenset[str]) -> str:
    """Return a digest of each top-level module that these lead to, apart from the KNOWN ones.

    That is a package's files, or for an installed one the record of its files and of those of the
    distributions that it requires.
    """
    waiting = set(modules)
    found: dict[str, str] = {}
    while waiting:
        name = waiting.pop().partition(".")[0]
        if name.isidentifier() and name not in KNOWN and name not in found and name != "__main__":
            found[name], more = _top_level(name)
            waiting |= more
    return "".join(f"\n{name} {digest}" for name, digest in sorted(found.items()) if digest)


def _top_level(name: str) -> tuple[str, set[str]]:
    """Its digest, and the names that it imports."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        return "", set()
    places = [*map(Path, spec.submodule_search_locations or [spec.origin or ""])]
    installed = any(place.parent.name.endswith("-packages") for place in places)
    owners = [
        owner
        for owner in (installed_packages().get(name, ()) if installed else ())
        if all(place.parent == metadata.distribution(owner).locate_file("") for place in places)
        and metadata.distribution(owner).read_text("RECORD")
    ]
    if owners:
        return _records(owners)
    files = [f for place in places for f in ([place] if place.is_file() else place.rglob("*.*"))]
    digest, names = hashlib.sha256(), set[str]()
    for file in sorted(file for file in files if file.suffix in CODE and file.is_file()):
        digest.update(content := file.read_bytes())
        names.update(imported_names(content) if file.suffix == ".py" else ())
    return digest.hexdigest(), names


def _records(names: Iterable[str]) -> tuple[str, set[str]]:
    """A RECORD has each file's hash, so a library that is installed again as 0.1 is noticed too.

    An editable requirement's does not, so its modules' names are returned, to be read as files.
    """
    waiting, hashes, editable = list(names), dict[str, list[str]](), set[str]()
    while waiting:
        if (name := waiting.pop()) not in hashes:
            hashes[name] = []
            with contextlib.suppress(metadata.PackageNotFoundError):
                found = metadata.distribution(name)
                files = [line.split(",") for line in (found.read_text("RECORD") or "").splitlines()]
                code = (f[1] for f in files if f[0].endswith(CODE) and not f[0].startswith(".."))
                hashes[name] = [found.version, *code]
                needed = (text for text in found.requires or () if "extra ==" not in text)
                waiting += [re.split(r"[^\w.-]", text)[0] for text in needed]
                if '"editable": true' in (found.read_text("direct_url.json") or ""):
                    editable.update(top_level_names(found))
    return hashlib.sha256(repr(sorted(hashes.items())).encode()).hexdigest(), editable


def top_level_names(distribution: metadata.Distribution) -> list[str]:
    """Its modules as it lists them, or else by its own name."""
    names = distribution.read_text("top_level.txt") or re.sub(r"\W", "_", distribution.name).lower()
    return [name for name in names.split() if name.isidentifier()]


def imported_names(source: str | bytes) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError):  # the trial will say so, if it matters
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(str(module), _, 0):
                yield module
            case ast.Call(
                ast.Attribute(_, "import_module" | "find_spec")
                | ast.Name("import_module" | "find_spec" | "__import__"),
                [ast.Constant(str(name)), *_],
            ):
                yield name
