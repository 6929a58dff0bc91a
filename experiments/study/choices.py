"""A study's tables of lists as combinations, and its kernels as objects."""

import dataclasses
import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import Any

import cloudpickle

from marginlab.kernels import Kernel
from marginlab.kernels.named import KERNELS, make_kernel
from marginlab.kernels.registry import parameters_of
from marginlab.solvers.models.grid_search import DEFAULT_GAMMAS

from .schema import listed
from .trial import users_code


@dataclass(frozen=True)
class KernelChoice:
    kernels: list[Kernel]
    name: str | None
    parameters: dict[str, Any]  # with a list where there is a selection
    candidates: list[dict[str, Any]]  # the parameters of each kernel
    code: str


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
    """How many kernels these tables make, without making them."""
    return sum(
        math.prod(map(len, value_lists(e).values())) if isinstance(e, dict) else 1 for e in entries
    )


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
        self.seen: dict[str, list[Any]] = defaultdict(list)

    def mark(self, settings: dict[str, Any], name: str, thing: Any) -> dict[str, Any]:
        """The settings, with a `variant` unless the thing is equal to the first that had them."""
        alike = self.seen[json.dumps([name, settings], sort_keys=True, default=repr)]
        number = next((k for k, other in enumerate(alike, 1) if _equal(thing, other)), None)
        if number is None:
            alike.append(thing)
            number = len(alike)
        return settings if number == 1 else settings | {"variant": number}


def _equal(first: Any, second: Any) -> bool:
    if first is second or type(first) is not type(second):
        return first is second
    try:
        return bool(first == second) or cloudpickle.dumps(first) == cloudpickle.dumps(second)
    except Exception:  # neither can be compared, so they are not known to be equal
        return False


def kernel_choices(entries: list[Any], select: bool, known: Variants) -> list[KernelChoice]:
    """One choice for each combination of parameters or, when selecting, for each kernel."""
    choices = []
    for entry in entries:
        if isinstance(entry, Kernel):
            plain = known.mark(plain_settings(entry), entry.name, entry)
            choices.append(KernelChoice([entry], entry.name, plain, [plain], users_code(entry)))
            continue
        name, table = name_and_rest(entry, "kernels")
        if name not in ("sum", "product"):
            kind = KERNELS.find(name)
            name = kind.name
            if "sigma" in parameters_of(kind) and not {"sigma", "gamma"} & {*table}:
                table["gamma"] = list(DEFAULT_GAMMAS) if select else "scale"
        axes = value_lists(table)
        made = [
            KernelChoice([make_kernel(name, **p)], name, p, [p], "") for p in combinations(axes)
        ]
        code = users_code(made[0].kernels[0])
        if select:
            lists = {key: values if len(values) > 1 else values[0] for key, values in axes.items()}
            kernels = [choice.kernels[0] for choice in made]
            made = [KernelChoice(kernels, name, lists, combinations(axes), code)]
        choices += [dataclasses.replace(choice, code=code) for choice in made]
    return choices
