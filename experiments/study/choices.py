"""A study's tables of lists as combinations, and its kernels as objects."""

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import Any

from marginlab.kernels import Kernel, Precomputed
from marginlab.kernels.named import KERNELS, make_kernel
from marginlab.kernels.registry import parameters_of
from marginlab.solvers.models.grid_search import DEFAULT_GAMMAS

from ..methods.fingerprint import fingerprint
from .trial import users_code
from .values import listed


@dataclass(frozen=True)
class KernelChoice:
    kernels: list[Kernel]
    name: str | None
    parameters: dict[str, Any]  # with a list where there is a selection
    candidates: list[dict[str, Any]]  # the parameters of each kernel
    code: str


CHOICE = "choice"  # the name of a search among kernels
NO_KERNEL = KernelChoice([], None, {}, [], "")


def name_and_rest(entry: Any, what: str) -> tuple[Any, dict[str, Any]]:
    if not isinstance(entry, dict) or "name" not in entry:
        raise ValueError(f"each of `{what}` is a name, or a table with a `name`; {entry!r} is not")
    return entry["name"], {key: value for key, value in entry.items() if key != "name"}


def value_lists(parameters: dict[str, Any]) -> dict[str, list[Any]]:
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
    """Return how many kernels these tables make, without making them."""

    def of_one(entry: Any) -> int:
        if not isinstance(entry, dict):
            return 1
        parts = list(map(of_one, entry["of"])) if isinstance(entry.get("of"), list) else [1]
        inner = sum(parts) if entry.get("name") == CHOICE else math.prod(parts)
        return inner * math.prod(map(len, value_lists(entry).values()))

    return sum(map(of_one, entries))


def plain_settings(thing: Any) -> dict[str, Any]:
    values = thing.parameters() if isinstance(thing, Kernel) else thing.__dict__
    return {
        key: value
        if isinstance(value, bool | int | float | str)
        else re.sub(" at 0x\\w+", "", repr(value))
        for key, value in values.items()
        if value is not None and not key.startswith("_") and key != "vocabulary"
    }


class Variants:
    """Numbers the objects in a study that differ although their plain settings are the same."""

    def __init__(self) -> None:
        self.seen: dict[str, dict[Any, int]] = defaultdict(dict)

    def mark(self, settings: dict[str, Any], name: str, thing: Any) -> dict[str, Any]:
        """The settings, with a `variant` unless the thing is equal to the first that had them."""
        alike = self.seen[json.dumps([name, settings], sort_keys=True, default=repr)]
        found = fingerprint(thing)
        number = alike.setdefault(found.digest if found.is_known else id(thing), len(alike) + 1)
        return settings if number == 1 else settings | {"variant": number}


def kernel_choices(entries: list[Any], select: bool, known: Variants) -> list[KernelChoice]:
    """Return one choice for each combination of parameters or, when selecting, for each entry."""
    choices: list[KernelChoice] = []
    for entry in entries:
        if isinstance(entry, Kernel):
            plain = known.mark(plain_settings(entry), entry.name, entry)
            choices.append(KernelChoice([entry], entry.name, plain, [plain], users_code(entry)))
        elif (named := name_and_rest(entry, "kernels"))[0] == CHOICE:
            parts = kernel_choices(_parts(*named), select, known)
            choices += [_one_of(parts)] if select else parts
        else:
            name, lists = _with_defaults(*named, select)
            tables = _each_table(lists)
            kernels = [make_kernel(name, **table) for table in tables]
            code = users_code(kernels[0], named=True)
            if select:
                choices.append(KernelChoice(kernels, name, lists, tables, code))
            else:
                choices += [KernelChoice([k], name, t, [t], code) for k, t in zip(kernels, tables)]
    return choices


def _parts(name: str, table: dict[str, Any]) -> list[Any]:
    parts = table.get("of")
    if not (isinstance(parts, list | tuple) and parts) or (name == CHOICE and len(table) > 1):
        raise ValueError(f'a {name} takes `of`, a list of kernels such as [{{name = "linear"}}]')
    return [{"name": part} if isinstance(part, str) else part for part in parts]


def _with_defaults(name: str, table: dict[str, Any], select: bool) -> tuple[str, dict[str, Any]]:
    """Return a kernel's own name, and its parameters with a list only where there are several."""
    if name in ("sum", "product"):
        parts = [name_and_rest(part, "of") for part in _parts(name, table)]
        filled = (_with_defaults(*part, select) for part in parts)
        table["of"] = [{"name": own, **rest} for own, rest in filled]
    else:
        kind = KERNELS.find(name)
        name = kind.name
        if "sigma" in parameters_of(kind) and not {"sigma", "gamma"} & {*table}:
            table["gamma"] = list(DEFAULT_GAMMAS) if select else "scale"
    axes = value_lists(table)
    bare = {
        key
        for key, v in axes.items()
        if len(v) == 1 and (key == "of" or not isinstance(v[0], list | tuple))
    }
    return name, {key: values[0] if key in bare else values for key, values in axes.items()}


def _each_table(lists: dict[str, Any]) -> list[dict[str, Any]]:
    axes = value_lists(lists)
    if "of" in axes:
        axes["of"] = list(map(list, product(*map(_each_table, lists["of"]))))
    return combinations(axes)


def _one_of(parts: list[KernelChoice]) -> KernelChoice:
    """Return the search among all these kernels, each with its own parameters."""
    kernels = [kernel for part in parts for kernel in part.kernels]
    if len({(kernel.takes_vectors, isinstance(kernel, Precomputed)) for kernel in kernels}) > 1:
        raise ValueError(f"the kernels of a {CHOICE} must all take the same kind of data")
    lists = [{"name": part.name, **part.parameters} for part in parts]
    tables = [{"kernel": part.name, **table} for part in parts for table in part.candidates]
    return KernelChoice(kernels, CHOICE, {"of": lists}, tables, "".join(p.code for p in parts))
