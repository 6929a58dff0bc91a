"""The parts from which a view writes its Python program."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

ANNOTATION = re.compile(r": (Any|float|int|str)\b| -> \w+")


@functools.cache
def source_of(function: Callable[..., Any]) -> str:
    """Return a function as a student would type it. The view itself calls the same function."""
    return ANNOTATION.sub("", inspect.getsource(function))


def arguments(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}".replace("=inf", "=np.inf") for key, value in values.items())


def program(imports: dict[str, list[str]], functions: list[Any], lines: list[str]) -> str:
    """Return a whole program. `imports` has the names that it takes from marginlab's modules."""
    head = ["import matplotlib.pyplot as plt", "import numpy as np", ""]
    head += [
        f"from marginlab.{module} import {', '.join(sorted(names))}"
        for module, names in sorted(imports.items())
        if names
    ]
    body = "\n".join([*lines, "plt.show()", ""])
    return "\n\n".join(["\n".join(head) + "\n", *map(source_of, functions), body])
