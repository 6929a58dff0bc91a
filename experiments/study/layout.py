"""A study's `report` table: how its tables and figures are to look."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from marginlab.kernels.registry import unknown

from .values import Table, Word, listed

INCHES = {"column": 3.25, "page": 6.75}  # of a usual two-column paper
Names = Annotated[list[str], BeforeValidator(listed)]


class Layout(Table):
    """`order`, `names` and `colours` go by a method's label, and `draw` by a data set's name."""

    width: Word[Literal["column", "page"]] | Annotated[float, Field(ge=2, le=20)] | None = None
    order: Names = []
    names: dict[str, str] = {}
    colours: dict[str, str] = {}
    draw: Names = []
    style: Names = []
    longtable: bool = False

    @property
    def inches(self) -> Any:
        return INCHES[self.width] if isinstance(self.width, str) else self.width

    @field_validator("names")
    @classmethod
    def _are_distinct(cls, names: dict[str, str]) -> dict[str, str]:
        if len({*names.values()}) < len(names):
            raise ValueError("two methods have the same name")
        return names

    @field_validator("colours")
    @classmethod
    def _are_colours(cls, colours: dict[str, str]) -> dict[str, str]:
        from matplotlib.colors import is_color_like

        for colour in colours.values():
            if not is_color_like(colour):
                raise ValueError(
                    f'{colour!r} is no colour; give a name, or a code such as "#0072B2"'
                )
        return colours

    @field_validator("style")
    @classmethod
    def _are_styles(cls, styles: list[str]) -> list[str]:
        from matplotlib.style import available

        for style in styles:
            if style not in available:
                raise ValueError(unknown("matplotlib style", style, available))
        return styles


def is_drawn(data_set: str, wanted: list[str]) -> bool:
    """A name stands for its data set with any details after it. No names stand for all."""
    return not wanted or any(f"{data_set}, ".startswith((f"{n}, ", f"{n} (")) for n in wanted)
