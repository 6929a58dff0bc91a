"""What it costs: the solvers' times as they are measured, beside M² and M³, and a forecast."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from bokeh import models
from bokeh.layouts import column, row

from .page import BLUE, GREEN, ORANGE, RED, SKY, View, chart, shown, sized, styled
from .race import TIME_LIMIT, Race, Track

LOOKS = {
    "smo": (BLUE, "circle", "●"),
    "smo-textbook": (SKY, "plus", "✚"),
    "libsvm": (ORANGE, "diamond", "◆"),
    "qp": (RED, "square", "■"),
    "ridge": (GREEN, "triangle", "▲"),
}
UNITS = (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60), ("s", 1))
WIDTH = "calc(100vw - 18.5rem)"
KEY = f"""<p>Dotted lines lead to the forecasts, whose bars are their intervals. A hollow point was
stopped at {TIME_LIMIT} s. The slope is that of the last three sizes.</p>"""


class RaceView(View[Race]):
    name, kind = "cost", Race

    def body(self) -> tuple[list[Any], Any]:
        self.track: Track | None = None
        self.rows, self.racing, self.forecasting = pd.DataFrame(), self.worker(), self.worker()
        start, stop = (styled(models.Button, label=text, name=text) for text in ("Race", "Stop"))
        start.button_type = "primary"
        start.on_click(self._start)
        stop.on_click(self._stop)
        self.table, self.state = styled(models.Div), styled(models.Div)
        self._tell("ready", "Press Race. Each fit is on one thread.")
        buttons = row(start, stop, sizing_mode="stretch_width")
        main = column(
            sized(self._chart(), WIDTH, "calc(100vh - 15.5rem)"), sized(self.table, WIDTH, "auto")
        )
        return [*self.widgets.values(), buttons, self.state, styled(models.Div, text=KEY)], main

    def _chart(self) -> Any:
        logarithmic = {"x_axis_type": "log", "y_axis_type": "log", "y_range": (1e-4, 100)}
        self.plot = plot = chart(x_range=(100, 10**5), **logarithmic)
        self.plots = [plot]
        plot.xaxis.axis_label, plot.yaxis.axis_label = "training rows M", "seconds to fit"
        self.sources: dict[tuple[str, str], Any] = {}
        for key in [(name, part) for name in LOOKS for part in ("done", "stopped", "ahead", "bar")]:
            self.sources[key] = models.ColumnDataSource({"x": [], "y": []})
        self.guides = models.ColumnDataSource({"xs": [], "ys": [], "x": [], "y": [], "text": []})
        plot.multi_line("xs", "ys", source=self.guides, color="#999999", line_width=1.5)
        plot.text(
            source=self.guides, text_font_size="1.2rem", text_color="#555555", text_baseline="top"
        )
        for name, (colour, marker, _) in LOOKS.items():
            line, point = {"color": colour, "line_width": 3}, {"marker": marker, "size": 15}
            plot.line(source=self.sources[name, "done"], **line)
            plot.scatter(source=self.sources[name, "done"], color=colour, **point)
            plot.scatter(source=self.sources[name, "stopped"], fill_color="white", **line, **point)
            plot.line(source=self.sources[name, "ahead"], line_dash="dotted", **line)
            plot.line(source=self.sources[name, "bar"], color=colour, line_width=9, alpha=0.7)
        return plot

    def _tell(self, state: str, text: str) -> None:
        self.state.text = f'<p data-state="{state}"><b>{text}</b></p>'

    def refresh(self, before: Race | None) -> None:
        """A race that is on goes on. Only the forecast follows its slider."""
        self.say("")
        self.forecasting.ask(self._forecast)

    def _start(self) -> None:
        try:
            self.settings.check()
        except ValueError as error:
            self.say(str(error))
            return
        self.track, self.rows, self.complaint = Track(self.settings), pd.DataFrame(), ""
        self._tell("racing", "Starting a worker…")
        self.racing.ask(partial(self._race, self.track))
        self.refresh(None)

    def _stop(self) -> None:
        if self.racing.running:
            self.racing.ask(lambda: iter([lambda: self._tell("stopped", "Stopped.")]))

    def _race(self, track: Track) -> Iterator[Callable[[], None] | None]:
        planned = len(track.settings.sizes) * len(track.settings.solvers)

        def arrived(rows: pd.DataFrame) -> None:
            if track is not self.track:
                return
            self.rows = rows
            self._tell(
                "racing" if len(rows) < planned else "done", f"{len(rows)} of {planned} fits"
            )
            if len(refused := rows[rows.status.isin(["skipped", "failed"])]):
                self.say(refused.message.iloc[0])
            self.forecasting.ask(self._forecast)

        for rows in track.measure():
            yield None if rows is None else partial(arrived, rows)

    def _forecast(self) -> Iterator[Callable[[], None]]:
        rows, at = self.rows, self.settings.at
        ahead = self.track.forecasts(at) if self.track and len(rows) else pd.DataFrame()
        yield partial(self._draw, rows, ahead, at)

    def _draw(self, rows: pd.DataFrame, ahead: pd.DataFrame, at: int) -> None:
        lines, settings = [], self.track.settings if self.track else self.settings
        for name in LOOKS:
            own = (
                rows[rows.label == name]
                if len(rows)
                else pd.DataFrame(columns=["size", "status", "fit_seconds"])
            )
            done, late = (own[own.status == status] for status in ("converged", "time_limit"))
            guess = (
                ahead.loc[name] if name in ahead.index and pd.notna(ahead.seconds[name]) else None
            )
            M, seconds = done["size"].tolist(), done.fit_seconds.tolist()
            parts = {
                "done": (M, seconds),
                "stopped": (late["size"].tolist(), [TIME_LIMIT] * len(late)),
            }
            parts |= {"ahead": ([], []), "bar": ([], [])}
            if guess is not None and M:
                parts["ahead"] = [M[-1], at], [seconds[-1], guess.seconds]
                parts["bar"] = [at, at], [guess.seconds_low, guess.seconds_high]
            for part, (x, y) in parts.items():
                self.sources[name, part].data = {"x": x, "y": y}
            if name in settings.solvers:
                lines.append(_line(name, done, guess))
        self._frame(settings, at, 3 * ahead.seconds_high.max() if len(ahead) else 0)
        heads = [
            "",
            "largest M",
            "took",
            "rows kept",
            "last slope",
            f"forecast at {at:,}",
            "its memory",
        ]
        head = "".join(f"<th>{text}</th>" for text in heads)
        self.table.text = f'<table data-rows="{len(rows)}"><tr>{head}</tr>{"".join(lines)}</table>'

    def _frame(self, settings: Race, at: int, slowest: float) -> None:
        """The guides start together, to show the slopes and nothing else."""
        first, last, low = settings.sizes[0], max(settings.sizes[-1], at), 2e-6
        named = first * (last / first) ** 0.8
        ends, names = ([low * (M / first) ** power for power in (2, 3)] for M in (last, named))
        lines = {"xs": [[first, last]] * 2, "ys": [[low, end] for end in ends]}
        self.guides.data = lines | {"x": [named] * 2, "y": names, "text": ["∝ M²", "∝ M³"]}
        self.plot.x_range.end = 1.5 * last
        self.plot.y_range.update(start=low / 2, end=max(100, slowest, *ends))


def _line(name: str, done: pd.DataFrame, guess: Any) -> str:
    cells = [f'<span style="color:{LOOKS[name][0]}">{LOOKS[name][2]}</span> {name}', *[""] * 6]
    if len(done):
        last = done.iloc[-1]
        cells[1:3] = shown(f"{name} M", f"{last.n_train:.0f}"), _duration(last.fit_seconds)
        cells[3] = shown(f"{name} kept", f"{last.n_support:.0f}")
    if len(done) > 2:
        M, seconds = np.log(done[["size", "fit_seconds"]][-3:].to_numpy(float)).T
        cells[4] = f"{np.polyfit(M, seconds, 1)[0]:.1f}"
    if guess is not None:
        cells[5] = f"<b>{_duration(guess.seconds)}</b>"
        if pd.notna(size := guess.peak_mb):
            cells[6] = f"{size:,.0f} MB" if size < 1024 else f"{size / 1024:,.0f} GB"
            cells[6] += "" if guess.fits_in_memory else ": too much"
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _duration(seconds: float) -> str:
    unit, length = next((one for one in UNITS if seconds >= 1.5 * one[1]), UNITS[-1])
    return f"{float(f'{seconds / length:.2g}'):,g} {unit}"
