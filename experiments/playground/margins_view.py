"""Margins: a fit that follows the sliders and the points, beside ridge or a map of test scores."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from bokeh import events, models
from bokeh.layouts import column, row
from bokeh.palettes import Cividis256

from .margins import MAP_AXES, PROBLEMS, SCORE_NAMES, TOL, Margins, figures, map_cells, score_for
from .page import RED, View, chart, of_settings, shown, sized, styled
from .plane import Plane, box_around, legend, picture
from .points import MOST_EDITS, Points

SIDE = "min(calc(50vw - 9.3rem), calc(100vh - 13rem))"
CLICKS = {"adds ●": -1, "adds ▲": 1, "deletes": 0}
MAP_KEY = """<p>Click a cell to go there. The frame is where you are.
A dash has no solution, or none within a second.</p>"""
QUICK_RIDGE = 1000  # points; with more, ridge is fitted only once the sliders rest
REST_SECONDS = 0.1
REACH = 0.03  # of the picture's side, within which a click is on a point


class MarginsView(View[Margins]):
    name, kind = "margins", Margins

    def body(self) -> tuple[list[Any], Any]:
        self.planes = Plane("svm"), Plane("ridge")
        self.map = ScoreMap(lambda cell: self.adopt(self.settings.changed(**cell)))
        self.fitting, self.mapping = self.worker(), self.worker()
        self.legend, *self.captions = (styled(models.Div) for _ in range(3))
        self.legend.name, self.captions[0].name = "legend", "caption"
        self.click = styled(models.Select, title="A click", options=list(CLICKS), value="adds ●")
        typed = styled(models.TextInput, title="Or type", placeholder="x, y", name="typed")
        typed.on_event(events.ValueSubmit, lambda event: self._typed(event.value))
        self.held: float | None = None  # the class of the point that is being dragged
        plot = self.planes[0].plot
        plot.on_event(events.Tap, lambda event: self._clicked(event.x, event.y))
        plot.on_event(events.PanStart, self._grabbed)
        plot.on_event(events.Pan, self._dragged)
        self.others = {"ridge": self.planes[1].plot, "map": self.map.plot}
        self.plots = [plot, *self.others.values()]
        self.second = sized(self.others[self.settings.beside], SIDE, SIDE)
        panels = row(sized(plot, SIDE, SIDE), self.second)
        captions = row(*(sized(caption, SIDE, "auto") for caption in self.captions))
        return [*self.widgets.values(), self.click, typed], column(panels, self.legend, captions)

    def refresh(self, before: Margins | None) -> None:
        settings = self.settings
        self.second.children = [self.others[settings.beside]]
        self.fitting.ask(partial(self._fit, settings))
        self.map.mark(settings)
        if before is None or _map_key(before) != _map_key(settings):
            self.map.clear(settings)
            self.mapping.ask(partial(self._map, settings))

    def _fit(self, settings: Margins) -> Iterator[Callable[[], None] | None]:
        points, box = settings.points(), box_around(settings.generated())
        fits = [_fitted(settings, points, box, settings.solver)]

        def draw() -> None:
            kind = PROBLEMS[settings.problem]
            for plane, caption, (title, layers, text, _) in zip(self.planes, self.captions, fits):
                plane.draw(layers, points, box, kind.classifies)
                plane.plot.title.text, caption.text = title, text
            if settings.beside == "map":
                self.captions[1].text = self.map.caption(settings)
            if settings.beside == "map" or len(fits) == 2:
                self.legend.text = of_settings(settings, legend(kind))
            self.say(fits[0][3])

        if settings.beside == "ridge":
            if len(points.y) > QUICK_RIDGE:  # the SVM need not wait for an M × M factorisation
                yield draw
                time.sleep(REST_SECONDS)
                yield None
            fits.append(_fitted(settings, points, box, "ridge"))
        yield draw

    def _map(self, settings: Margins) -> Iterator[Callable[[], None] | None]:
        if settings.beside != "map" or settings.data == "blank":
            return
        cells: list[dict[str, Any]] = []
        for cell in map_cells(settings):
            cells.append(cell)
            while self.fitting.running:  # the picture comes first
                time.sleep(0.05)
            yield None if len(cells) % 8 else partial(self.map.fill, settings, cells[:])
        yield partial(self.map.fill, settings, cells)

    def _nearest(self, u: float, v: float) -> int | None:
        box, places = box_around(self.settings.generated()), self.settings.points().plane
        away = np.hypot(*((places - [u, v]) / np.diff(box)[::2]).T)
        return int(away.argmin()) if away.min(initial=1) < REACH else None

    def _edit(self, settings: Margins) -> None:
        if max(len(settings.added), len(settings.removed)) > MOST_EDITS:
            self.say(f"An address holds only {MOST_EDITS} added or deleted points")
        else:
            self.adopt(settings)

    def _clicked(self, u: float, v: float) -> None:
        left, right, bottom, top = box_around(self.settings.generated())
        if not (left <= u <= right and bottom <= v <= top):
            self.say("That point is outside the picture")
        elif label := CLICKS[self.click.value]:
            self._edit(self.settings.with_point(u, v, label))
        elif (nearest := self._nearest(u, v)) is not None:
            self._edit(self.settings.without(nearest))

    def _typed(self, text: str) -> None:
        try:
            u, v = map(float, text.replace(",", " ").replace("−", "-").split())
        except ValueError:
            self.say("Type a point as two numbers, such as 0.5, -1")
        else:
            self._clicked(u, v)

    def _grabbed(self, event: Any) -> None:
        self.held = None
        if (nearest := self._nearest(event.x, event.y)) is not None:
            label = 1 if self.settings.points().y[nearest] > 0 else -1
            self._edit(moved := self.settings.without(nearest).with_point(event.x, event.y, label))
            self.held = label if self.settings == moved else None

    def _dragged(self, event: Any) -> None:
        if self.held is not None and self.settings.added:
            box = box_around(self.settings.generated())
            u, v = float(np.clip(event.x, *box[:2])), float(np.clip(event.y, *box[2:]))
            rest = self.settings.changed(added=self.settings.added[:-1])
            self.adopt(rest.with_point(u, v, self.held))


def _map_key(settings: Margins) -> Margins:
    """The same for all settings that have the same map."""
    axes = {name: 1 for name in settings.map_axes if name}
    return dataclasses.replace(settings, solver="smo", **axes)  # type: ignore[arg-type]


def _fitted(settings: Margins, points: Points, box: Any, solver: str) -> tuple[str, Any, str, str]:
    """A panel's title, layers and caption, and the sentence that is due."""
    title, started = "Kernel ridge, λ = 1/C" if solver == "ridge" else "SVM", time.perf_counter()
    try:
        solution = settings.solved(points, solver)
    except ValueError as error:
        text = "<p>Ridge is for the soft margin and for regression.</p>" * (solver == "ridge")
        return title, picture(None, points, box), text, str(error)
    seconds, (found, certified) = time.perf_counter() - started, figures(solution, points)
    figure = {name: shown(name, value) for name, value in found.items()}
    score = SCORE_NAMES[score_for(solution.problem)]
    kept = f"◯ Rows kept: {figure['kept']} of {len(points.y)}"
    if "free" in figure:
        kept = f"Support vectors: {figure['kept']} of {len(points.y)}"
        kept += f" ({figure['free']} free, {figure['bound']} bound)"
    verdict = (
        "✓ Certified" if certified else f'<span style="color:{RED}">✗ Not within {TOL:g}</span>'
    )
    lines = [
        f"{score[0].upper()}{score[1:]}: training {figure['training']}"
        + (f", test {figure['test']}" if "test" in figure else ""),
        kept,
        f"{verdict}: KKT violation {figure['KKT violation']}, gap {figure['gap']}",
    ]
    late = "It ran out of time; try smo, fewer points or a smaller C" * (
        solution.status == "time_limit"
    )
    title += f": {solver} took {1000 * seconds:,.0f} ms" if solver != "ridge" else ""
    text = "".join(f"<p>{line}</p>" for line in lines)
    return title, picture(solution, points, box), text, late or solution.message


class ScoreMap:
    """The test score over two settings. Cells are evenly spaced, whatever their values."""

    def __init__(self, choose: Callable[[dict[str, Any]], None]) -> None:
        self.plot = plot = chart(x_range=(-0.5, 7.5), y_range=(-0.5, 7.5), name="map", title=" ")
        self.cells = models.ColumnDataSource(self._columns([], [], []))
        self.here = models.ColumnDataSource({"x": [], "y": []})
        plot.grid.visible = False
        plot.rect("x", "y", 1, 1, source=self.cells, color="colour", line_color="white")
        middle = {"text_align": "center", "text_baseline": "middle", "text_font_size": "0.9rem"}
        plot.text("x", "y", "text", source=self.cells, text_color="ink", **middle)
        for colour, width in (("white", 7), (RED, 4)):
            plot.rect(
                "x",
                "y",
                1,
                1,
                source=self.here,
                fill_color=None,
                line_color=colour,
                line_width=width,
            )
        self.axes: tuple[str | None, ...] = (None, None)

        def tapped(event: Any) -> None:
            places = list(zip(self.axes, map(round, (event.x, event.y))))
            if all(0 <= k < len(_values(name)) for name, k in places):
                choose({name: MAP_AXES[name][k] for name, k in places if name})

        plot.on_event(events.Tap, tapped)

    def clear(self, settings: Margins) -> None:
        self.axes, controls = settings.map_axes, settings.controls()
        sides = zip(
            self.axes, (self.plot.xaxis, self.plot.yaxis), (self.plot.x_range, self.plot.y_range)
        )
        for name, axis, span in sides:
            span.end, axis.ticker = len(_values(name)) - 0.5, list(range(len(_values(name))))
            axis.major_label_overrides = {
                k: f"{v:g}" if name else "" for k, v in enumerate(_values(name))
            }
            axis.axis_label = controls[name].title if name else ""  # type: ignore[attr-defined]
        self.plot.title.text = f"Test {SCORE_NAMES[score_for(PROBLEMS[settings.problem])]}"
        self.cells.data = self._columns([], [], [])

    def caption(self, settings: Margins) -> str:
        if settings.data == "blank":
            return "<p>Points of your own have no test set, and so no map.</p>"
        return MAP_KEY

    def mark(self, settings: Margins) -> None:
        x, y = (
            np.interp(
                math.log(getattr(settings, name)),
                np.log(MAP_AXES[name]),
                range(len(MAP_AXES[name])),
            )
            if name
            else 0
            for name in settings.map_axes
        )
        self.here.data = {"x": [x], "y": [y]} if settings.data != "blank" else {"x": [], "y": []}

    def fill(self, settings: Margins, cells: list[dict[str, Any]]) -> None:
        if settings.map_axes == self.axes:
            x, y = (
                [_values(name).index(cell.get(name or "", 0)) for cell in cells]
                for name in self.axes
            )
            self.cells.data = self._columns(x, y, [cell["score"] for cell in cells])

    @staticmethod
    def _columns(x: list[int], y: list[int], scores: list[float]) -> dict[str, Any]:
        """The colours span 0.3 below the best."""
        best = np.nanmax([*scores, -np.inf])
        ranks = np.clip(1 - (best - np.array(scores)) / 0.3, 0, 1)
        looks = [
            ("–", "#eeeeee", "black")
            if math.isnan(score)
            else (
                f"{max(score, -9):.2f}",
                Cividis256[int(255 * rank)],
                "black" if rank > 0.55 else "white",
            )
            for score, rank in zip(scores, ranks)
        ]
        return {"x": x, "y": y} | {
            name: [look[k] for look in looks] for k, name in enumerate(("text", "colour", "ink"))
        }


def _values(name: str | None) -> list[Any]:
    return MAP_AXES[name] if name else [0]
