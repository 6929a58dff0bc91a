"""A solution over its points: the boundary and the margins, or a regression and its tube."""

from typing import Any

import contourpy
import numpy as np
from bokeh import models
from bokeh.palettes import interp_palette

from marginlab.solvers import Solution

from .page import BLUE, ORANGE, chart
from .points import Points

WINE = "#882255"
CELLS = 100  # along each side of the grid on which f is evaluated
SHADES = interp_palette(("#c4def0", "#ffffff", "#fbe3b0"), 61)
RINGS = {  # by a row's place
    "on": ("circle", "black"),
    "inside": ("square", "#555555"),
    "misclassified": ("x", WINE),
}
Box = tuple[float, float, float, float]


def box_around(points: Points) -> Box:
    """Left, right, bottom and top. For two features it is square, so that distances look right."""
    if not len(points.y):
        return -2.0, 2.0, -2.0, 2.0
    test = Points(points.X_test, points.y_test, None, None)
    both = np.vstack([points.plane, test.plane])
    centre, reach = (both.min(axis=0) + both.max(axis=0)) / 2, 0.54 * np.ptp(both, axis=0)
    reach = np.full(2, reach.max()) if points.X.shape[1] == 2 else reach
    (left, bottom), (right, top) = (centre - reach).tolist(), (centre + reach).tolist()
    return left, right, bottom, top


def legend(kind: Any, optimal: bool = True) -> str:
    """Only at the optimum does a multiplier say where its point is."""
    classes = f'<span style="color:{BLUE}">●</span><span style="color:{ORANGE}">▲</span> classes'
    if kind.regresses:
        keys = ["━ f", "╌ the tube", "◯ free: on the tube", "□ bound: beyond it"]
    elif kind.classifies:
        keys = [classes, "━ f = 0", "╌ f = ±1"]
        keys += ["◯ free: on the margin", "□ bound: inside it"] * optimal
        keys += ["◯ free: 0 &lt; α &lt; C", "□ bound: α = C"] * (not optimal)
        keys.append(f'<span style="color:{WINE}"><b>✕</b></span> misclassified')
    else:
        keys = ["━ the boundary", "◯ free: on it", "□ bound: outside it"]
    return (
        "<p>"
        + " &emsp;".join(f'<span style="white-space:nowrap">{k}</span>' for k in keys)
        + "</p>"
    )


def picture(solution: Solution | None, points: Points, box: Box) -> dict[str, dict[str, Any]]:
    """The data of `Plane`'s layers. It takes time, so it is made off the server's thread."""
    u, v = np.linspace(*box[:2], CELLS), np.linspace(*box[2:], CELLS)
    shade, lines, rings = np.zeros((2, 2)), [np.empty((0, 2))] * 2, {}
    if solution is not None and solution.problem.regresses:
        lines = _tube(solution, points, np.linspace(*box[:2], 4 * CELLS))
    elif solution is not None:
        grid = np.stack(np.meshgrid(u, v), axis=-1).reshape(-1, 2)
        f = solution.decision_function(grid).reshape(CELLS, CELLS)
        classifies, contours = solution.problem.classifies, contourpy.contour_generator(u, v, f)
        levels = ([0], [-1, 1] if classifies and solution.loss == "svm" else [])
        lines = [_joined([one for k in some for one in contours.lines(k)]) for some in levels]
        shade = f if classifies else np.where(f > 0, -1.0, 0.0)
    places = np.full(len(points.y), "outside")
    if solution is not None:  # ridge has no margin, and keeps every row
        places = solution.places if solution.loss == "svm" else np.full(len(points.y), "kept")
    for place in (*RINGS, "kept"):
        rings[place] = _columns(points.plane[places == place], 1.5 * _size(points) + 2)
    left, right, bottom, top = box
    where = {"x": [left], "y": [bottom], "dw": [right - left], "dh": [top - bottom]}
    layers = {"shade": {"image": [shade.astype(np.float32)], **where}, **rings}
    return layers | {"f": _columns(lines[0]), "margins": _columns(lines[1])}


def _size(points: Points) -> float:
    return float(np.clip(85 * points.X.shape[1] / np.sqrt(len(points.y) + 1), 5, 13))


def _tube(solution: Solution, points: Points, x: Any) -> list[Any]:
    f, errors = (
        solution.decision_function(x[:, None]),
        points.y - solution.decision_function(points.X),
    )
    edges = []
    if solution.loss == "svm":  # the ν form finds its own ε
        epsilon = np.mean(np.abs(errors) - solution.problem.shortfall(solution))
        edges = [np.c_[x, f - epsilon], np.c_[x, f + epsilon]]
    return [np.c_[x, f], _joined(edges)]


def _joined(lines: list[Any]) -> Any:
    """As one line, which NaN breaks."""
    return np.vstack([np.empty((0, 2)), *(np.vstack([one, [np.nan] * 2]) for one in lines)])


def _columns(places: Any, size: float = 0.0) -> dict[str, Any]:
    x, y = np.array(places.T, np.float32)
    return {"x": x, "y": y, "size": np.full(len(x), size, np.float32)}


class Plane:
    def __init__(self, name: str) -> None:
        self.plot = plot = chart(x_range=(-2, 2), y_range=(-2, 2), name=name, title=" ")
        plot.grid.visible = False
        names = ("f", "margins", "kept", "first", "second", *RINGS)
        self.layers = {name: models.ColumnDataSource(_columns(np.empty((0, 2)))) for name in names}
        blank: dict[str, Any] = {key: [] for key in ("image", "x", "y", "dw", "dh")}
        self.layers["shade"] = models.ColumnDataSource(blank)
        shades = models.LinearColorMapper(palette=SHADES, low=-1, high=1)
        plot.image("image", "x", "y", "dw", "dh", source=self.layers["shade"], color_mapper=shades)
        for name, marker, colour in (("first", "circle", BLUE), ("second", "triangle", ORANGE)):
            plot.scatter(
                source=self.layers[name], size="size", marker=marker, color=colour, line_color=None
            )
        for name, (marker, colour) in (RINGS | {"kept": ("circle", "#777777")}).items():
            look = {"marker": marker, "line_color": colour, "fill_color": None, "line_width": 1.5}
            look |= {"line_width": 3} if marker == "x" else {}
            plot.scatter(source=self.layers[name], size="size", **look)
        plot.line(source=self.layers["f"], color="black", line_width=3.5)
        plot.line(source=self.layers["margins"], color="black", line_width=2, line_dash=[7, 5])
        self.drawn: Any = None

    def draw(self, layers: dict[str, Any], points: Points, box: Box, classes: bool) -> None:
        for name, data in layers.items():
            self.layers[name].data = data
        if (state := (points.plane.tobytes(), points.y.tobytes(), classes, box)) == self.drawn:
            return
        self.drawn, size = state, _size(points)
        second = (points.y > 0) & classes
        self.layers["first"].data = _columns(points.plane[~second], size)
        self.layers["second"].data = _columns(points.plane[second], 1.15 * size)
        self.plot.x_range.update(start=box[0], end=box[1])
        self.plot.y_range.update(start=box[2], end=box[3])
