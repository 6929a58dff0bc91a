"""What it costs: the solvers' times as they are measured, beside M² and M³, and a forecast."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .race import TIME_LIMIT, Race, draw_race
from .track import NO_FORECASTS, NO_ROWS, Track
from .view import Action, Panel, Screen, View, button, shown

POLL_SECONDS = 0.5
UNITS = (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60), ("s", 1))
DROPPED = {"time_limit": f"was stopped after {TIME_LIMIT} s", "skipped": "could not run"}


@dataclass
class RaceView(View[Race]):
    name, title, kind = "cost", "What it costs", Race
    lost_with_server = "marginlab was restarted, so any earlier race is lost."

    track: Track | None = None
    forecasts: tuple[Any, Any] = (None, None)  # the last ones, and what they were made for

    def _own_track(self, settings: Race) -> Track | None:
        """Return the last race only if it had these settings, so that no other's times show."""
        is_own = self.track and self.track.settings.changed(at=settings.at) == settings
        return self.track if is_own else None

    def _is_racing(self) -> bool:
        return bool(self.track and self.track.thread.is_alive())

    def tools(self, settings: Race) -> list[dict[str, Any]]:
        return [button("Race"), button("Stop", enabled=self._is_racing())]

    def act(self, settings: Race, action: Action) -> Race:
        if action["kind"] != "press":
            return super().act(settings, action)
        self.close()
        if action["name"] == "Race":
            if not settings.solvers:
                raise ValueError("Choose a solver to race.")
            self.track = Track(settings)
        return settings

    def settle(self, settings: Race, is_idle: bool) -> Race:
        if self._is_racing() and not self._own_track(settings):
            self.close()
            self.remark = "The race was stopped, because its settings were changed."
        return settings

    def close(self) -> None:
        if self.track:
            self.track.stop()

    def python(self, settings: Race) -> str:
        return settings.python(track.left_at if (track := self._own_track(settings)) else {})

    def screen(self, settings: Race) -> Screen:
        is_racing, track = self._is_racing(), self._own_track(settings)
        rows = track.rows if track else NO_ROWS
        key = track, len(rows), settings
        if self.forecasts[1] != key:
            self.forecasts = track.forecasts(settings.at) if track else NO_FORECASTS, key
        ahead = self.forecasts[0]
        ahead = ahead[ahead.label.isin(rows.label[rows.status == "converged"])]

        def draw(ax: Any) -> None:
            draw_race(ax, rows, ahead, settings.at).set_title(settings.title)

        panel = Panel("race", key, draw, "Fit times, as in the table below", legend_entries=7)
        caption = _state(track, is_racing) + _table(settings, rows, ahead)
        again, lines = POLL_SECONDS if is_racing else None, 4 + len(settings.solvers)
        return Screen([[panel]], [caption], track.failure if track else "", again, lines)


def _state(track: Track | None, is_racing: bool) -> str:
    if track is None:
        state, text = "ready", "Press Race. Each fit has one thread."
    elif not (waiting := track.waiting):
        state, text = "done", "Done. A dotted line leads to a forecast, whose bar is its interval."
    elif not is_racing:
        state, text = "stopped", f"Stopped, with {len(waiting)} fits to go."
    else:
        (name, M), count = waiting[0], len(track.rows)
        state, text = (
            "racing",
            f"Fit {count + 1} of {count + len(waiting)}: {name} on {M:,} points…",
        )
        text += " The worker is starting." * (count == 0)
    return f'<p data-state="{state}"><b>{text}</b></p>'


def _table(settings: Race, rows: pd.DataFrame, ahead: pd.DataFrame) -> str:
    heads = ["solver", "largest M", "took", "points kept", "slope of last 3"]
    heads += [f"forecast at {settings.at:,}", "forecast memory"]
    lines = ["".join(f"<th>{text}</th>" for text in heads)]
    notes: dict[str, list[str]] = {}  # each with the solvers that it is about
    for name in settings.solvers:
        own, guess = rows[rows.label == name], next(ahead[ahead.label == name].itertuples(), None)
        cells = [name, *_measured(name, own[own.status == "converged"]), *_forecast(guess)]
        lines.append("".join(f"<td>{cell}</td>" for cell in cells))
        for fit in own[own.status != "converged"][:1].itertuples():
            cause = DROPPED.get(fit.status, "did not converge")
            notes.setdefault(f"{cause} at M = {fit.size:,.0f}, and left the race", []).append(name)
        if guess and pd.notna(guess.seconds) and guess.note:
            notes.setdefault(guess.note, []).append(name)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    remarks = " ".join(f"{', '.join(names)}: {html.escape(note)}." for note, names in notes.items())
    return f'<div class="table"><table data-rows="{len(rows)}">{body}</table></div><p>{remarks}</p>'


def _measured(name: str, done: pd.DataFrame) -> list[str]:
    if not len(done):
        return [""] * 4
    done = done.groupby("size", as_index=False)[["n_train", "n_support", "fit_seconds"]].median()
    last, slope = done.iloc[-1], ""
    M, kept = shown(
        {f"{name} M": f"{last.n_train:.0f}", f"{name} kept": f"{last.n_support:.0f}"}
    ).values()
    if len(done) > 2:
        sizes, seconds = np.log(done[["size", "fit_seconds"]][-3:].to_numpy(float)).T
        slope = f"{np.polyfit(sizes, seconds, 1)[0]:.1f}"
    return [M, _duration(last.fit_seconds), kept, slope]


def _forecast(guess: Any) -> list[str]:
    if guess is None or pd.isna(guess.seconds):
        return ["", ""]
    mark, memory = " (a guess)" * bool(guess.note), ""
    if pd.notna(guess.peak_mb):
        size = guess.peak_mb * 2**20 / 1e6
        memory = f"{_two_digits(size)} MB" if size < 1000 else f"{_two_digits(size / 1000)} GB"
        memory += mark + ": too much" * (not guess.fits_in_memory)
    return [f"<b>{_duration(guess.seconds)}</b>{mark}", memory]


def _duration(seconds: float) -> str:
    unit, length = next((one for one in UNITS if seconds >= 1.5 * one[1]), UNITS[-1])
    return f"{_two_digits(seconds / length)} {unit}"


def _two_digits(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.10g}"
