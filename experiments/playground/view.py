"""What a view is: settings that the user's actions change, and a screen that shows them."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from .settings import Control, Settings

Own = TypeVar("Own", bound=Settings)
Action = dict[str, Any]  # its "kind" is "set", "press", "type", "tap" or "drag"


@dataclass(frozen=True)
class Panel:
    """One picture.

    Attributes:
        key: The picture is drawn again only when this changes.
        draw: Draws on matplotlib axes.
        description: What a screen reader says.
        overlay: Draws lines on top, and returns them. They can move while `key` stays the same.
        legend_entries: How many the legend can have. Room is kept for them under the axes.
        pointer: "tap" or "drag", if the view wants to hear of those.
    """

    name: str
    key: Hashable
    draw: Callable[[Any], object]
    description: str
    overlay: Callable[[Any], list[Any]] | None = None
    legend_entries: int = 0
    pointer: str | None = None
    projection: str | None = None


@dataclass(frozen=True)
class Screen:
    """All that a view shows.

    Attributes:
        columns: The pictures, from left to right and then from top to bottom.
        captions: HTML, one for each column or one for all.
        message: A sentence about a problem, in plain text.
        again: The seconds after which the page should ask again, if there is more to come.
        caption_lines: How many lines of the window to keep for the captions.
        is_complete: False while a picture still waits for the view to `settle`.
    """

    columns: list[list[Panel]]
    captions: list[str]
    message: str = ""
    again: float | None = None
    caption_lines: int = 4
    is_complete: bool = True


@dataclass
class View(Generic[Own]):
    """One view in one tab. It holds only what the address cannot, such as a running race."""

    name: ClassVar[str]
    title: ClassVar[str]
    kind: ClassVar[type[Settings]]
    animates: ClassVar[bool] = False
    lost_with_server: ClassVar[str] = ""  # a sentence, if the address does not hold all the work
    remark: str = field(default="", init=False)  # on the last action, for the user

    def act(self, settings: Own, action: Action) -> Own:
        """Return the settings after an action. A ValueError says why it was refused."""
        if action["kind"] != "set":
            return settings
        name = action["name"]
        return settings.changed(**{name: settings.controls()[name].parse(action["value"])})

    def settle(self, settings: Own, is_idle: bool) -> Own:
        """Return the settings to show. If the user did nothing, slow work may take a turn."""
        return settings

    def controls(self, settings: Own) -> dict[str, Control]:
        return settings.controls()

    def tools(self, settings: Own) -> list[dict[str, Any]]:
        """Return the widgets that set nothing, such as buttons."""
        return []

    def screen(self, settings: Own) -> Screen:
        raise NotImplementedError

    def frames(self, settings: Own) -> Iterator[Screen]:
        """Yield the screens of an animation, if the view `animates`."""
        raise NotImplementedError

    def python(self, settings: Own) -> str:
        return settings.python()

    def close(self) -> None:
        """End whatever is still running."""


def button(name: str, title: str = "", enabled: bool = True) -> dict[str, Any]:
    return {"kind": "button", "name": name, "title": title or name, "disabled": not enabled}


def shown(figures: dict[str, str]) -> dict[str, str]:
    """Return figures as HTML, each marked with the name under which the view's Python prints it."""
    return {name: f'<b data-figure="{name}">{value}</b>' for name, value in figures.items()}


def paragraphs(*lines: str) -> str:
    return "".join(f"<p>{line}</p>" for line in lines if line)
