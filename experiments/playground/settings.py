"""A view's settings, as its controls offer them and as its address holds them."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self
from urllib.parse import urlencode

import numpy as np

STOPS_A_DECADE = 10


class Control(Protocol):
    def parse(self, text: str) -> Any:
        """Return the value, or raise a ValueError that says what it should be."""

    def widget(self) -> dict[str, Any] | None:
        """Return what the page needs to build this control, or None if it has no widget."""


@dataclass(frozen=True)
class Choice:
    title: str
    options: tuple[str, ...]

    def parse(self, text: str) -> str:
        if (word := text.strip().lower()) not in self.options:
            raise ValueError(f"one of {', '.join(self.options)}")
        return word

    def widget(self) -> dict[str, Any]:
        return {"kind": "choice", "title": self.title, "options": self.options}


@dataclass(frozen=True)
class Several(Choice):
    def parse(self, text: str) -> Any:
        chosen = {Choice.parse(self, word) for word in text.split(",") if word}
        return tuple(option for option in self.options if option in chosen)

    def widget(self) -> dict[str, Any]:
        return super().widget() | {"kind": "several"}


@dataclass(frozen=True)
class Scale:
    """A number from `low` to `high`. With no `step`, its slider is logarithmic."""

    title: str
    low: float
    high: float
    step: float | None = None

    def parse(self, text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not self.low <= value <= self.high:
            raise ValueError(f"a number from {self.low:g} to {self.high:g}")
        return round(value) if isinstance(self.low, int) else value

    def stops(self) -> list[float]:
        """Return the values at which the slider can rest."""
        if self.step:
            steps = np.arange(self.low, self.high + self.step / 2, self.step)
            return [round(value, 6) for value in steps.tolist()]
        count = round(STOPS_A_DECADE * math.log10(self.high / self.low)) + 1
        return [float(f"{value:.2g}") for value in np.geomspace(self.low, self.high, count)]

    def widget(self) -> dict[str, Any]:
        return {"kind": "slider", "title": self.title, "stops": self.stops()}


def setting(default: Any, control: Control) -> Any:
    return dataclasses.field(default=default, metadata={"control": control})


@dataclass(frozen=True)
class Settings:
    @classmethod
    def controls(cls) -> dict[str, Control]:
        return {field.name: field.metadata["control"] for field in dataclasses.fields(cls)}

    @classmethod
    def read(cls, query: Mapping[str, str]) -> tuple[Self, str]:
        """Return what makes sense in an address, and sentences on the first parts that do not."""
        controls, values, faults = cls.controls(), {}, []
        for name, text in query.items():
            if name not in controls:
                faults.append(f"The address has {name[:30]!r}, which is no setting of this view.")
                continue
            try:
                values[name] = controls[name].parse(text)
            except ValueError as error:
                faults.append(f"In the address, {name} must be {error}, so it has its usual value.")
        return cls().changed(**values), " ".join(faults[:3])

    def changed(self, **values: Any) -> Self:
        """Return these settings with new values, and with whatever others must follow them."""
        return dataclasses.replace(self, **values)

    def uses(self, name: str) -> bool:
        """Does this setting make a difference, given the others?"""
        return True

    def query(self) -> str:
        """Return an address that `read` turns back into these settings.

        A usual value is left out, unless the other values would imply a different one.
        """
        usual = type(self)()
        own = {key: value for key, value in vars(self).items() if value != getattr(usual, key)}
        implied = usual.changed(**own)
        own |= {key: value for key, value in vars(self).items() if value != getattr(implied, key)}
        return urlencode({key: as_text(value) for key, value in own.items()}, safe=",")

    def python(self) -> str:
        """Return a program that prints the view's figures and draws its pictures."""
        raise NotImplementedError


def as_text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(as_text, value))
    return str(value).removesuffix(".0")
