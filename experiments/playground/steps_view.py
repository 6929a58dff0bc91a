"""Inside SMO: the pair of each update, the multipliers, and the two objectives closing in."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from bokeh import models
from bokeh.layouts import column, row

from marginlab.solvers import Classification

from .page import BLUE, GREEN, ORANGE, RED, View, chart, of_settings, shown, sized, styled
from .plane import Plane, box_around, legend, picture
from .steps import History, Steps

SIDE = "min(calc(50vw - 9.3rem), calc(100vh - 11rem))"
PLAY_MILLISECONDS = 400


class StepsView(View[Steps]):
    name, kind = "smo", Steps

    def body(self) -> tuple[list[Any], Any]:
        self.history: tuple[Steps, History] | None = None
        self.plane, self.stepping, self.timer = Plane("plane"), self.worker(), None
        self.pair = models.ColumnDataSource({"x": [], "y": []})
        self.plane.plot.line(source=self.pair, color=GREEN, line_width=4)
        look = {"size": 38, "fill_color": None, "line_color": GREEN, "line_width": 5}
        self.plane.plot.scatter(source=self.pair, **look)
        self.caption = styled(models.Div)
        back, forward = (styled(models.Button, label=text, name=text) for text in ("Back", "Step"))
        back.on_click(lambda: self._move(-1))
        forward.on_click(lambda: self._move(1))
        self.play = styled(models.Toggle, label="Play", name="Play")
        self.play.on_change("active", self._played)
        half = f"calc({SIDE} / 2)"
        charts = column(
            sized(self._multipliers(), SIDE, half), sized(self._objectives(), SIDE, half)
        )
        self.plots = [self.plane.plot, self.alphas, self.closing]
        keys = styled(models.Div, text=legend(Classification, optimal=False))
        main = column(row(sized(self.plane.plot, SIDE, SIDE), charts), keys, self.caption)
        return [
            *self.widgets.values(),
            row(back, forward, self.play, sizing_mode="stretch_width"),
        ], main

    def _multipliers(self) -> Any:
        self.alphas = plot = chart(
            title="Multipliers α, from 0 to C", x_range=(0, 1), y_range=(0, 1)
        )
        self.bars = models.ColumnDataSource({"x": [], "top": [], "colour": []})
        self.changed = models.ColumnDataSource({"x": [], "top": []})
        plot.vbar("x", 1.2, 1e4, source=self.changed, color=GREEN, alpha=0.25, line_color=None)
        plot.vbar("x", 0.8, "top", source=self.bars, color="colour")
        plot.scatter(
            "x", "top", source=self.changed, marker="dash", size=16, color="black", line_width=3
        )
        plot.xgrid.visible, plot.xaxis.axis_label = False, "point, ● then ▲; ━ before this update"
        plot.xaxis.ticker = []
        return plot

    def _objectives(self) -> Any:
        self.closing = plot = chart(
            title="The optimum lies between them", x_range=(0, 1), y_range=(0, 1)
        )
        self.curves = models.ColumnDataSource({"x": [], "primal": [], "dual": []})
        plot.line("x", "primal", source=self.curves, color=RED, line_width=3, legend_label="primal")
        look = {"line_width": 3, "line_dash": [8, 4], "legend_label": "dual"}
        plot.line("x", "dual", source=self.curves, color=BLUE, **look)
        plot.legend.update(orientation="horizontal", padding=2)
        plot.xaxis.axis_label = "pair updates"
        return plot

    def _move(self, by: int) -> None:
        last = self.history[1].last if self.history else 0
        step = int(np.clip(min(self.settings.step, last) + by, 0, last))
        self.adopt(self.settings.changed(step=step))
        if step == last:
            self.play.active = False

    def _played(self, attr: str, old: bool, new: bool) -> None:
        self.play.label = "Pause" if new else "Play"
        if not new:
            self.document.remove_periodic_callback(self.timer)
            return
        if self.history and self.settings.step >= self.history[1].last:
            self.adopt(self.settings.changed(step=0))
        self.timer = self.document.add_periodic_callback(lambda: self._move(1), PLAY_MILLISECONDS)

    def refresh(self, before: Steps | None) -> None:
        self.stepping.ask(partial(self._step, self.settings))

    def _step(self, settings: Steps) -> Iterator[Callable[[], None]]:
        key = dataclasses.replace(settings, step=0)
        if self.history is None or self.history[0] != key:
            self.history = key, History(settings)
        history = self.history[1]
        step, box = min(settings.step, history.last), box_around(history.points)
        layers = picture(history.solutions[step] if step else None, history.points, box)

        def draw() -> None:
            self.plane.draw(layers, history.points, box, True)
            self.widgets["step"].end = max(history.last, 1)
            self._draw_charts(history, step, settings.C)
            self.caption.text = of_settings(settings, _caption(history, step))
            self.say(
                "" if history.converged else f"It has not converged in {history.last:,} updates"
            )

        yield draw

    def _draw_charts(self, history: History, step: int, C: float) -> None:
        pair, y = history.pair(step), history.points.y
        self.plane.plot.title.text = (
            "The pair of this update is ringed in green" if step else "At the start"
        )
        self.pair.data = dict(zip("xy", history.points.X[pair].T))
        places = np.argsort(np.argsort(y, kind="stable"))
        alpha, before = history.solutions[step].alpha, history.solutions[max(step - 1, 0)].alpha
        self.bars.data = {
            "x": places,
            "top": alpha,
            "colour": [ORANGE if c > 0 else BLUE for c in y],
        }
        self.changed.data = {"x": places[pair], "top": before[pair]}
        self.alphas.x_range.update(start=-1, end=len(y))
        self.alphas.y_range.update(start=-0.04 * C, end=1.04 * C)
        primal, dual = np.transpose(
            [(found.primal_objective, found.dual_objective) for found in history.certificates]
        )
        so_far = slice(step + 1)
        self.curves.data = {
            "x": np.arange(step + 1),
            "primal": primal[so_far],
            "dual": dual[so_far],
        }
        self.closing.x_range.end = max(history.last, 1)
        self.closing.y_range.end = 1.05 * min(primal.max(), 8 * primal[-1])


def _caption(history: History, step: int) -> str:
    figure = {name: shown(name, value) for name, value in history.figures(step).items()}
    now, before = history.solutions[step].alpha, history.solutions[max(step - 1, 0)].alpha
    moves = " and ".join(f"{before[row]:.3g} → {now[row]:.3g}" for row in history.pair(step))
    what = f"α goes {moves}" if moves else "every α is 0"
    end = " No pair can now gain more than the tolerance." * (
        step == history.last and history.converged
    )
    return (
        f"<p>Update {figure['update']} of {figure['updates']}: {what}.{end}</p>"
        f"<p>Primal {figure['primal']} ≥ dual {figure['dual']}. KKT violation "
        f"{figure['KKT violation']}. Support vectors: {figure['kept']}.</p>"
    )
