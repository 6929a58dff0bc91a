"""A screen's panels as images for the page, and as files for slides."""

import base64
import io
import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from .view import Panel, Screen

DRAWING = threading.Lock()  # matplotlib is not safe on two threads at once
# Lengths are in ems, the size of the page's text. A layout engine would double a picture's time.
LEFT, RIGHT, TOP, BOTTOM = 5.0, 0.8, 1.8, 3.6
LEGEND_LINE, LEGEND_COLUMN = 1.3, 9.6
NARROWEST, LOWEST = 21.0, 20.0
TEXT_FITS = 28.0  # a narrower picture gets smaller text
MOST_PIXELS = 8e6
FRAME_MILLISECONDS, LAST_FRAME_MILLISECONDS = 500, 3000


@dataclass(frozen=True)
class Room:
    """The space for pictures, in ems, and how many of the screen's pixels an em has."""

    width: float
    height: float
    em: float

    def __post_init__(self) -> None:
        if not all(0 < length < 1000 for length in (self.width, self.height, self.em)):
            raise ValueError("the window has no usable size")

    def column(self, screen: Screen) -> "Room":
        """Return the room of each column. In a narrow window they stand under each other."""
        width = self.width / len(screen.columns)
        width = self.width if width < NARROWEST else width
        height = max(min(self.height - 1.4 * screen.caption_lines, width + 3), LOWEST)
        return Room(width, height, min(self.em, math.sqrt(MOST_PIXELS / (width * height))))

    def with_room_for_text(self) -> "Room":
        """Return the same pixels, in ems that are small enough for a title to fit."""
        scale = max(TEXT_FITS / self.width, 1)
        return Room(self.width * scale, self.height * scale, self.em / scale)

    def figure(self) -> Figure:
        inches = rcParams["font.size"] / 72  # of an em
        figure = Figure((self.width * inches, self.height * inches), self.em / inches)
        figure.set_layout_engine("none")
        FigureCanvasAgg(figure)
        return figure


SLIDE = Room(64, 36, 30)  # 1920 × 1080 pixels


def draw(panel: Panel, figure: Figure, room: Room, area: tuple[float, float, float, float]) -> Any:
    """Draw a panel, and return its axes. `area` is its left, bottom, width and height in ems."""
    left, bottom, width, height = area
    across = max(int(width / LEGEND_COLUMN), 1)
    under = LEGEND_LINE * math.ceil(panel.legend_entries / across)
    box = left + LEFT, bottom + under + BOTTOM, width - LEFT - RIGHT, height - under - BOTTOM - TOP
    size = np.array([room.width, room.height])
    ax: Any = figure.add_axes(tuple(box / np.tile(size, 2)), projection=panel.projection)
    panel.draw(ax)
    ax.title.set_fontsize("medium")
    if ax.get_legend():
        ax.get_legend().remove()
    if panel.legend_entries and (entries := ax.get_legend_handles_labels())[0]:
        place = tuple([left + width / 2, bottom + under] / size)
        spacing = {"borderaxespad": 0, "borderpad": 0, "labelspacing": 0.3, "columnspacing": 0.8}
        look: Any = {"frameon": False, "fontsize": "small", "handletextpad": 0.4, **spacing}
        figure.legend(*entries, loc="upper center", bbox_to_anchor=place, ncols=across, **look)
    return ax


class Canvas:
    """One panel of a tab. It keeps its last picture, which most requests leave as it is."""

    def __init__(self) -> None:
        self.key: Any = None

    def show(self, panel: Panel, room: Room) -> dict[str, Any]:
        """Return the image, and what the page needs to turn a pixel into the panel's own units."""
        with DRAWING:
            is_new = self.key != (panel.key, room)
            if is_new:
                inner = room.with_room_for_text()
                self.key, self.figure = None, inner.figure()
                self.ax = draw(panel, self.figure, inner, (0, 0, inner.width, inner.height))
                self.figure.canvas.draw()
                self.key = panel.key, room
                self.background = self.figure.canvas.copy_from_bbox(self.figure.bbox)  # type: ignore[attr-defined]
            if panel.overlay:
                self.figure.canvas.restore_region(self.background)  # type: ignore[attr-defined]
                for line in panel.overlay(self.ax):
                    self.ax.draw_artist(line)
                    line.remove()
            if is_new or panel.overlay:
                _pixels(self.figure).save(file := io.BytesIO(), "png", compress_level=1)
                self.image = base64.b64encode(file.getvalue()).decode()
        limits = (0, 1, 0, 1) if panel.projection else self.ax.axis()
        return {
            "name": panel.name,
            "description": panel.description,
            "pointer": panel.pointer,
            "image": self.image,
            "size": [room.width, room.height],
            "frame": list(map(float, self.ax.get_position().bounds)),
            "limits": list(map(float, limits)),
        }


def _pixels(figure: Figure) -> Image.Image:
    return Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")  # type: ignore[attr-defined]


def _whole(screen: Screen, room: Room) -> Figure:
    figure, width = room.figure(), room.width / len(screen.columns)
    for across, column in enumerate(screen.columns):
        height = room.height / len(column)
        for up, panel in enumerate(reversed(column)):
            ax = draw(panel, figure, room, (across * width, up * height, width, height))
            if panel.overlay:
                panel.overlay(ax)
    return figure


def picture_file(screen: Screen, kind: str) -> bytes:
    """Return all of a screen's panels as one "svg" or "png" file."""
    with DRAWING:
        _whole(screen, SLIDE).savefig(file := io.BytesIO(), format=kind, dpi="figure")
    return file.getvalue()


def animation_file(screens: Iterable[Screen]) -> bytes:
    """Return a GIF, which every program for slides can play."""
    frames = []
    for screen in screens:
        with DRAWING:
            (figure := _whole(screen, Room(SLIDE.width, SLIDE.height, 20))).canvas.draw()
        frames.append(_pixels(figure).quantize(method=Image.Quantize.MAXCOVERAGE))
    durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [LAST_FRAME_MILLISECONDS]
    rest = {"save_all": True, "append_images": frames[1:], "duration": durations, "loop": 0}
    frames[0].save(file := io.BytesIO(), "gif", **rest)
    return file.getvalue()
