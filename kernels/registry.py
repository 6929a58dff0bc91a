"""Things by name: the project's own, and those that users register or install."""

import difflib
import functools
import inspect
from collections.abc import Iterable
from importlib.metadata import entry_points
from typing import Any

from .messages import importing


def nearest(name: object, known: Iterable[str]) -> str | None:
    """Return the known name that this one may be a misspelling of."""
    by_case = {option.lower(): option for option in known}
    near = difflib.get_close_matches(str(name)[:200].lower(), by_case, n=1)
    return by_case[near[0]] if near else None


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Return a message for a name that is not among `known`, with the nearest one that is."""
    known = list(dict.fromkeys(known))
    if near := nearest(name, known):
        return f"unknown {what} {name!r}; did you mean {near!r}?"
    return f"unknown {what} {name!r}; choose from {', '.join(map(str, known))}"


class Registry:
    """Classes by their `name`. Installed packages add theirs under `marginlab.<what>s`."""

    def __init__(self, what: str, classes: Iterable[Any], aliases: dict[str, str]) -> None:
        self.what, self.aliases = what, aliases
        self.own: dict[str, Any] = {kind.name: kind for kind in classes}
        self.added: dict[str, Any] = {}

    def register(self, kind: Any) -> Any:
        """Make a class known by its `name`. Use it as a decorator."""
        if kind.name in self.own:
            raise ValueError(f"{kind.name!r} is one of marginlab's own {self.what}s; rename yours")
        self.added[kind.name] = kind
        return kind

    def names(self) -> list[str]:
        return list(self.own | self.added | self._installed())

    def find(self, name: Any) -> Any:
        if isinstance(name, str):
            plain = self.aliases.get(name.lower(), name.lower())
            if kind := self.own.get(plain) or self.added.get(name):
                return kind
            if point := self._installed().get(name):
                with importing(f"the {self.what} {name!r}"):
                    return point.load()
        raise ValueError(unknown(self.what, name, self.names()))

    def make(self, name: str, /, **parameters: Any) -> Any:
        kind = self.find(name)
        if parameters:
            accepted = parameters_of(kind)
            for key in parameters:
                if not accepted:
                    raise ValueError(f"the {self.what} {name!r} takes no {key!r}, nor any setting")
                if key not in accepted:
                    raise ValueError(unknown(f"setting of {name}", key, accepted))
        return kind(**parameters)

    def _installed(self) -> dict[str, Any]:
        return {point.name: point for point in entry_points(group=f"marginlab.{self.what}s")}


@functools.cache
def parameters_of(kind: type) -> list[str]:
    """Return the arguments of a class that a user would set."""
    return [name for name in inspect.signature(kind).parameters if name != "vocabulary"]
