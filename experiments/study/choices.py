"""A study's solver and kernel tables as objects, each with its words in the results."""

import dataclasses
import json
import math
import re
from dataclasses import dataclass
from itertools import product
from typing import Any

from marginlab.kernels import Kernel
from marginlab.kernels.named import KERNELS, make_kernel
from marginlab.kernels.registry import parameters_of
from marginlab.solvers import Solver
from marginlab.solvers.models.grid_search import DEFAULT_GAMMAS
from marginlab.solvers.registry import make_solver

from ..results.words import describe
from .schema import Case, listed
from .trial import users_code


@dataclass(frozen=True)
class SolverChoice:
    solver: Solver
    label: str
    options: str
    code: str


@dataclass(frozen=True)
class KernelChoice:
    kernels: list[Kernel]
    name: str
    parameters: dict[str, Any]
    code: str


def _table(entry: Any, what: str) -> tuple[Any, dict[str, Any]]:
    if not isinstance(entry, dict) or "name" not in entry:
        raise ValueError(f"each of `{what}` is a name, or a table with a `name`; {entry!r} is not")
    return entry["name"], {key: value for key, value in entry.items() if key != "name"}


def _axes(parameters: dict[str, Any]) -> dict[str, list[Any]]:
    """Each parameter's values. A whole number and its float must be the same trial."""
    return {
        key: [value]
        if key == "of"
        else [
            float(v) if type(v) is int and key in ("sigma", "gamma", "coef0") else v
            for v in listed(value)
        ]
        for key, value in parameters.items()
    }


def combinations(axes: dict[str, list[Any]]) -> list[dict[str, Any]]:
    if empty := [key for key, values in axes.items() if not values]:
        raise ValueError(f"`{empty[0]}` is an empty list")
    return [dict(zip(axes, values)) for values in product(*axes.values())]


def count(entries: list[Any]) -> int:
    """How many solvers or kernels these tables make, without making them."""
    return sum(
        math.prod(map(len, _axes(e).values())) if isinstance(e, dict) else 1 for e in entries
    )


def _plain(thing: Any) -> dict[str, Any]:
    values = thing.parameters() if isinstance(thing, Kernel) else vars(thing)
    return {
        key: value
        if isinstance(value, bool | int | float | str)
        else re.sub(" at 0x\\w+", "", repr(value))
        for key, value in values.items()
        if value is not None and not key.startswith("_") and key != "vocabulary"
    }


def solver_choices(case: Case) -> list[SolverChoice]:
    choices: dict[str, SolverChoice] = {}
    for entry in case.solvers:
        entry = entry() if isinstance(entry, type) else entry
        name, table = (entry, {}) if isinstance(entry, Solver) else _table(entry, "solvers")
        given = table.pop("label", None)
        variants = combinations(_axes(table))
        for options in variants:
            solver = make_solver(name, **options)
            suffix = f" ({', '.join(describe(options))})" if options else ""
            label = str(given) + suffix * (len(variants) > 1) if given else solver.name + suffix
            options = options if isinstance(name, str) else _plain(solver)
            text = json.dumps(options, sort_keys=True, default=repr) if options else ""
            if label in choices and choices[label].options != text:
                raise ValueError(f"two different solvers are called {label!r}; give each a `label`")
            choices[label] = SolverChoice(solver, label, text, users_code(solver))
    return list(choices.values())


def kernel_choices(case: Case, select: bool) -> list[KernelChoice]:
    """One choice for each combination of parameters or, when selecting, for each kernel."""
    choices = []
    for entry in case.kernels:
        if isinstance(entry, Kernel):
            choices.append(KernelChoice([entry], entry.name, _plain(entry), users_code(entry)))
            continue
        name, table = _table(entry, "kernels")
        if name not in ("sum", "product"):
            kind = KERNELS.find(name)
            name = kind.name
            if "sigma" in parameters_of(kind) and not {"sigma", "gamma"} & {*table}:
                table["gamma"] = list(DEFAULT_GAMMAS) if select else "scale"
        axes = _axes(table)
        made = [KernelChoice([make_kernel(name, **p)], name, p, "") for p in combinations(axes)]
        code = users_code(made[0].kernels[0])
        if select:
            lists = {key: values if len(values) > 1 else values[0] for key, values in axes.items()}
            made = [KernelChoice([choice.kernels[0] for choice in made], name, lists, code)]
        choices += [dataclasses.replace(choice, code=code) for choice in made]
    return choices
