"""A view's settings, as its controls offer them and as its address holds them."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self
from urllib.parse import urlencode


class Control(Protocol):
    def parse(self, text: str) -> Any:
        """The value, or a ValueError that says what it should be."""


@dataclass(frozen=True)
class Choice:
    title: str
    options: tuple[str, ...]

    def parse(self, text: str) -> str:
        if (word := text.strip().lower()) not in self.options:
            raise ValueError(f"one of {', '.join(self.options)}")
        return word


@dataclass(frozen=True)
class Several:
    options: tuple[str, ...]

    def parse(self, text: str) -> tuple[str, ...]:
        chosen = {Choice("", self.options).parse(word) for word in text.split(",") if word}
        return tuple(option for option in self.options if option in chosen)


@dataclass(frozen=True)
class Scale:
    """A number from `low` to `high`. With no `step` it is on a logarithmic scale."""

    title: str
    low: float
    high: float
    step: float | None = None

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int)

    def parse(self, text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not self.low <= value <= self.high:
            raise ValueError(f"a number from {self.low:g} to {self.high:g}")
        return round(value) if self.whole else value

    def position(self, value: float) -> float:
        return value if self.step else math.log10(value)

    def value(self, position: float) -> float:
        """On a logarithmic scale, to two digits."""
        value = round(position, 6) if self.step else float(f"{10**position:.2g}")
        return self.parse(str(min(max(value, self.low), self.high)))


def setting(default: Any, control: Control) -> Any:
    return dataclasses.field(default=default, metadata={"control": control})


@dataclass(frozen=True)
class Settings:
    @classmethod
    def controls(cls) -> dict[str, Control]:
        return {field.name: field.metadata["control"] for field in dataclasses.fields(cls)}

    @classmethod
    def read(cls, query: Mapping[str, str]) -> tuple[Self, str]:
        """What makes sense in an address, and a sentence about the first thing that does not."""
        controls, values, faults = cls.controls(), {}, []
        for name, text in query.items():
            if name not in controls:
                faults.append(f"The address has {name[:30]!r}, which is no setting of this view.")
                continue
            try:
                values[name] = controls[name].parse(text)
            except ValueError as error:
                faults.append(f"In the address, {name} must be {error}, so it has its usual value.")
        return cls().changed(**values), next(iter(faults), "")

    def changed(self, **values: Any) -> Self:
        """With these values, and whatever others must follow them."""
        return dataclasses.replace(self, **values)

    def uses(self, name: str) -> bool:
        """Does this setting make a difference, given the others?"""
        return True

    def query(self) -> str:
        usual = dataclasses.asdict(type(self)())
        own = {key: _text(v) for key, v in vars(self).items() if v != usual[key]}
        return urlencode(own, safe=",")

    def python(self) -> str:
        """A program that prints what the view shows."""
        raise NotImplementedError


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_text, value))
    return str(value).removesuffix(".0")
