"""The command that lists what has a name."""

import inspect
import tomllib
from enum import StrEnum
from typing import Any

from ..study.builtins import BUILT_IN

What = StrEnum("What", ["solvers", "kernels", "datasets", "studies"])


def list_names(what: What) -> None:
    """List the solvers, kernels, data sets or built-in studies."""
    entries = {
        "solvers": _solvers,
        "kernels": _kernels,
        "datasets": _datasets,
        "studies": _studies,
    }[what]()
    for name, text in entries.items():
        print(f"{name:{max(map(len, entries))}}  {text}")


def _first_line(thing: Any) -> str:
    return (inspect.getdoc(thing) or "").partition("\n")[0]


def _registered(registry: Any) -> dict[str, str]:
    from marginlab.kernels.registry import parameters_of

    found = {}
    for name in registry.names():
        kind = registry.find(name)
        settings = [key for key in parameters_of(kind) if key != "callback"]
        found[name] = _first_line(kind) + (f"  [{', '.join(settings)}]" if settings else "")
    return found


def _solvers() -> dict[str, str]:
    from marginlab.solvers.registry import SOLVERS

    from ..methods.named import APPROXIMATIONS
    from ..study.trial import library_versions

    found = _registered(SOLVERS) | _registered(APPROXIMATIONS)
    for name in SOLVERS.names():
        needed = SOLVERS.find(name).distributions
        if missing := sorted({*needed} - {*library_versions(needed)}):
            found[name] += f"  (not installed: {', '.join(missing)})"
    return found


def _kernels() -> dict[str, str]:
    from marginlab.kernels.named import KERNELS

    return _registered(KERNELS)


def _datasets() -> dict[str, str]:
    from ..data.catalogue import BUNDLED, CATALOGUE
    from ..data.collections import collections
    from ..data.generators import GENERATORS

    return (
        {name: f"generated: {_first_line(recipe.draw)}" for name, recipe in GENERATORS.items()}
        | {name: f"{text}; bundled with scikit-learn" for name, text in BUNDLED.items()}
        | {name: f"{e.shape}; {e.credit}; {e.publisher}" for name, e in CATALOGUE.items()}
        | {
            f"{one.name}/{name}": f"{rows:,} rows, {one.problem}; {one.paper}"
            for one in collections().values()
            for name, rows in one.rows.items()
        }
    )


def _studies() -> dict[str, str]:
    return {
        name: tomllib.loads(path.read_text("utf-8"))["title"] for name, path in BUILT_IN.items()
    }
