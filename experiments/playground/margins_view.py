"""Margins: a fit that follows the sliders and the points, beside ridge or a map of test scores."""

import dataclasses
import html
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from marginlab.solvers import InfeasibleNu, Solution, certify

from .advice import advice, is_certified, why_no_hard_margin, why_no_nu
from .margins import CLICKS, MAP_SECONDS, SCORE_NAMES, Margins, figures, map_scores, score_for
from .points import MOST_EDITS
from .score_map import MAP_AXES, PENDING, draw_map, draw_place, is_on_cell, place_on
from .settings import Choice, Control
from .view import Action, Panel, Screen, View, button, paragraphs, shown

QUICK_RIDGE = 1000  # points; with more, ridge is fitted only once the sliders rest
REST_SECONDS, MAP_TURN_SECONDS = 0.25, 0.15
BETWEEN_CELLS = "The cross is where you are, between cells."
RESOLUTION = 100  # of the grid on which f is evaluated, along each side


class Fit(NamedTuple):
    solution: Solution | None
    caption: str = ""
    message: str = ""


def fitted(settings: Margins, solver: str) -> Fit:
    points, started = settings.points(), time.perf_counter()
    try:
        solution = settings.solved(points, solver)
    except InfeasibleNu as error:
        return Fit(None, message=why_no_nu(settings, error.largest))
    except ValueError as error:
        return Fit(None, message=str(error))
    if solution.status == "infeasible":
        return Fit(None, message=why_no_hard_margin(settings, points))
    seconds, found = time.perf_counter() - started, certify(solution.problem, solution)
    figure, score = shown(figures(solution, found, points)), score_for(solution.problem)
    kept = f"Points kept: {figure['kept']} of {len(points.y)}"
    if "free" in figure:
        kept = f"Support vectors: {figure['kept']} of {len(points.y)}"
        kept += f" ({figure['free']} free, {figure['bound']} bound)"
    verdict = "✓ Certified" if is_certified(found) else '<i class="bad">✗ Not certified</i>'
    caption = paragraphs(
        f"Training {SCORE_NAMES[score]} {figure['training']}"
        + (f", test {figure['test']}" if "test" in figure else ""),
        kept,
        f'<span class="verdict">{verdict}: KKT violation {figure["KKT violation"]}, '
        f"gap {figure['gap']}</span>",
        f"{solver} took {1000 * seconds:,.0f} ms",
    )
    return Fit(solution, caption, advice(settings, solution, found))


@dataclass
class MarginsView(View[Margins]):
    name, title, kind = "margins", "Margins", Margins

    fits: dict[str, tuple[Margins, Fit]] = field(default_factory=dict)  # the last of each panel
    mapped: Margins | None = None
    scores: Any = None
    cells: Iterator[Any] = field(init=False)
    held: float | None = None  # the class of the point that is being dragged

    def controls(self, settings: Margins) -> dict[str, Control]:
        return settings.controls() | {"click": Choice("A click", settings.clicks)}

    def tools(self, settings: Margins) -> list[dict[str, Any]]:
        typed = {"kind": "text", "name": "typed", "title": "Or type", "placeholder": "x, y"}
        return [typed, button("Clear my edits", enabled=bool(settings.added or settings.removed))]

    def act(self, settings: Margins, action: Action) -> Margins:
        match action:
            case {"kind": "tap", "panel": "map", "to": place}:
                return _at_cell(settings, place)
            case {"kind": "tap", "to": (u, v), "reach": reach}:
                return _within_limit(_clicked(settings, u, v, reach))
            case {"kind": "type", "value": text}:
                return _within_limit(_clicked(settings, *_typed(text), reach=0.03))
            case {"kind": "drag"}:
                return self._dragged(settings, action)
            case {"kind": "press"}:
                return settings.changed(added=(), removed=())
        new = super().act(settings, action)
        if settings.added and not new.added:
            self.remark = "Your own points do not suit this problem. Undo brings them back."
        return new

    def _dragged(self, settings: Margins, action: Action) -> Margins:
        """The point in hand is always the last that was added."""
        if action["first"]:
            self.held = None
            u, v = action["from"]
            if (row := _nearest(settings, u, v, action["reach"])) is None:
                return settings
            label = 1 if settings.points().y[row] > 0 else -1
            settings = _within_limit(settings.without(row).with_point(u, v, label))
            self.held = label
        if self.held is None or not settings.added:
            return settings
        limits = settings.limits()
        u, v = np.clip(action["to"], limits[::2], limits[1::2]).tolist()
        return settings.changed(added=settings.added[:-1]).with_point(u, v, self.held)

    def settle(self, settings: Margins, is_idle: bool) -> Margins:
        self._fit("svm", settings, settings.solver)
        if settings.beside == "ridge" and settings.has_ridge:
            if is_idle or len(settings.points().y) <= QUICK_RIDGE:
                self._fit("ridge", settings, "ridge")
        elif settings.has_map:
            self._continue_map(settings, MAP_TURN_SECONDS if is_idle else 0)
        return settings

    def _fit(self, panel: str, settings: Margins, solver: str) -> None:
        if self._known(panel, settings) is None:
            self.fits[panel] = _fit_key(settings), fitted(settings, solver)

    def _known(self, panel: str, settings: Margins) -> Fit | None:
        key, fit = self.fits.get(panel, (None, None))
        return fit if key == _fit_key(settings) else None

    def _continue_map(self, settings: Margins, seconds: float) -> None:
        axes: dict[str, Any] = {name: 1 for name in settings.map_axes if name}
        key = dataclasses.replace(_fit_key(settings), solver="smo", **axes)
        if key != self.mapped:
            shape = [len(MAP_AXES[name]) for name in reversed(settings.map_axes)]
            self.mapped, self.scores = key, np.full(shape, PENDING)
            self.cells = map_scores(settings)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and (cell := next(self.cells, None)):
            self.scores[cell[0]] = cell[1]

    def screen(self, settings: Margins) -> Screen:
        fit = self._known("svm", settings) or Fit(None)
        first = _plane("svm", settings, fit, settings.title(settings.solver))
        if settings.beside == "map":
            second, caption, done = self._map(settings)
        else:
            second, caption, done = self._ridge(settings)
        columns, again = [[first], [second]], None if done else REST_SECONDS
        return Screen(columns, [fit.caption, caption], fit.message, again, is_complete=done)

    def _ridge(self, settings: Margins) -> tuple[Panel, str, bool]:
        if not settings.has_ridge:
            reason = "Ridge goes with the soft margin and with regression."
            return _nothing(), paragraphs(reason), True
        if (fit := self._known("ridge", settings)) is None:
            return (
                _nothing("Kernel ridge"),
                paragraphs("It is fitted once the sliders rest."),
                False,
            )
        caption = fit.caption or paragraphs(html.escape(fit.message))
        return _plane("ridge", settings, fit, settings.title("ridge")), caption, True

    def _map(self, settings: Margins) -> tuple[Panel, str, bool]:
        if settings.data == "blank":
            return _nothing(), paragraphs("Your own points have no test set, and so no map."), True
        if not any(settings.map_axes):
            return _nothing(), paragraphs("This problem has no setting for a map to vary."), True
        scores, labels = self.scores.copy(), settings.map_labels()
        across, up = (MAP_AXES[name] for name in settings.map_axes)
        x, y = (place_on(name, getattr(settings, name or "C")) for name in settings.map_axes)
        done, where = not (scores == PENDING).any(), "Your settings are outside this map."
        if x is not None and y is not None:
            where = "The frame is where you are." if is_on_cell(x, y) else BETWEEN_CELLS
        panel = Panel(
            "map",
            (*labels.values(), scores.tobytes()),
            lambda ax: draw_map(ax, scores, across, up).set(**labels),
            f"{labels['title']} for each value of {labels['xlabel']} and {labels['ylabel']}",
            overlay=lambda ax: [] if x is None or y is None else draw_place(ax, x, y),
            pointer="tap",
        )
        lacking = "no margin, or " * settings.may_lose_margin
        dash = f"A dash has {lacking}no solution within {MAP_SECONDS} s."
        caption = paragraphs(
            "Click a cell to go there." if done else "The map is being filled in…",
            where,
            dash * bool(np.isnan(scores).any()),
        )
        return panel, caption, done


def _fit_key(settings: Margins) -> Margins:
    """Return the same for all settings that have the same fit."""
    return dataclasses.replace(settings, beside="map", click="deletes")


def _plane(name: str, settings: Margins, fit: Fit, title: str) -> Panel:
    def draw(ax: Any) -> None:
        if fit.solution:
            settings.plot(fit.solution, ax=ax, limits=settings.limits(), resolution=RESOLUTION)
        else:
            points = settings.points()
            second = (points.y > 0) & settings.formulation.classifies
            ax.plot(*points.plane[~second].T, "o", color="#0072B2", markersize=4)
            ax.plot(*points.plane[second].T, "^", color="#E69F00", markersize=4)
            ax.axis(settings.limits())
        ax.set(title=title, aspect="auto" if settings.regresses else "equal")
        ax.locator_params(nbins=4)

    description = f"{title}, on {settings.data}" + ", with no solution" * (fit.solution is None)
    pointer = "drag" if name == "svm" else None
    return Panel(name, _fit_key(settings), draw, description, legend_entries=5, pointer=pointer)


def _nothing(title: str = "") -> Panel:
    return Panel("nothing", title, lambda ax: (ax.set_title(title), ax.set_axis_off()), title)


def _at_cell(settings: Margins, place: list[float]) -> Margins:
    cells = list(zip(settings.map_axes, map(round, place)))
    if not all(0 <= k < len(MAP_AXES[name]) for name, k in cells):
        return settings
    return settings.changed(**{name: MAP_AXES[name][k] for name, k in cells if name})


def _typed(text: str) -> tuple[float, float]:
    try:
        u, v = map(float, text.replace(",", " ").replace("−", "-").split())
    except ValueError:
        raise ValueError("Type a point as two numbers, such as 0.5, -1.") from None
    return u, v


def _clicked(settings: Margins, u: float, v: float, reach: float) -> Margins:
    left, right, bottom, top = settings.limits()
    if not (left <= u <= right and bottom <= v <= top):
        raise ValueError("That point is outside the picture.")
    if label := CLICKS[settings.click]:
        return settings.with_point(u, v, label)
    if (row := _nearest(settings, u, v, reach)) is None:
        raise ValueError("There is no point to delete there.")
    return settings.without(row)


def _nearest(settings: Margins, u: float, v: float, reach: float) -> int | None:
    """Return the nearest point within `reach`, which is a share of the picture's side."""
    away = np.hypot(*((settings.points().plane - [u, v]) / np.diff(settings.limits())[::2]).T)
    return int(away.argmin()) if away.min(initial=1) < reach else None


def _within_limit(settings: Margins) -> Margins:
    if max(len(settings.added), len(settings.removed)) > MOST_EDITS:
        raise ValueError(f"An address holds only {MOST_EDITS} added or deleted points.")
    return settings
