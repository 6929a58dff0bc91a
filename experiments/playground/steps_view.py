"""Inside SMO: the pair of each update, the multipliers, and the two objectives closing in."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .points import ONE_CLASS
from .settings import Control, Scale
from .steps import History, Steps, draw_multipliers, draw_objectives, draw_pair
from .view import Action, Panel, Screen, View, button, paragraphs, shown

PLAY_SECONDS = 0.3
EVERY_FRAME, SPACED_FRAMES = 40, 20  # an animation has each of the first updates, and then some
_history = functools.lru_cache(maxsize=4)(History)


def history_of(settings: Steps) -> History | None:
    """Return the run of SMO, or None if the points are of one class."""
    try:
        return _history(dataclasses.replace(settings, step=0))
    except ValueError:
        return None


def last_step(settings: Steps) -> int:
    return history.last if (history := history_of(settings)) else 0


@dataclass
class StepsView(View[Steps]):
    name, title, kind, animates = "smo", "Inside SMO", Steps, True

    is_playing: bool = False

    def controls(self, settings: Steps) -> dict[str, Control]:
        return settings.controls() | {"step": Scale("Update", 0, last_step(settings), 1)}

    def tools(self, settings: Steps) -> list[dict[str, Any]]:
        return [button("Back"), button("Step"), button("Play", "Pause" * self.is_playing)]

    def act(self, settings: Steps, action: Action) -> Steps:
        if action["kind"] != "press":
            return super().act(settings, action)
        self.is_playing = action["name"] == "Play" and not self.is_playing
        if self.is_playing and settings.step >= last_step(settings):
            return settings.changed(step=0)
        return _moved(settings, {"Back": -1, "Step": 1}.get(action["name"], 0))

    def settle(self, settings: Steps, is_idle: bool) -> Steps:
        settings = _moved(settings, int(is_idle and self.is_playing))
        self.is_playing &= settings.step < last_step(settings)
        return settings

    def close(self) -> None:
        self.is_playing = False

    def screen(self, settings: Steps) -> Screen:
        if (history := history_of(settings)) is None:
            return Screen([], [], ONE_CLASS)
        step = settings.step
        pair = {"now": history.solutions[step], "before": history.solutions[max(step - 1, 0)]}

        def plane(ax: Any) -> None:
            draw_pair(ax, **pair, limits=history.limits)
            ax.set_title(
                f"Update {step}: its pair is ringed in green"
                if step
                else "At the start, f = 0 everywhere"
            )

        objectives = partial(draw_objectives, certificates=history.certificates, step=step)
        columns = [
            [Panel("plane", settings, plane, "The boundary after this update", legend_entries=5)],
            [
                Panel("multipliers", settings, partial(draw_multipliers, **pair), "Multipliers"),
                Panel("objectives", settings, objectives, "Objectives", legend_entries=2),
            ],
        ]
        message = "" if history.converged else f"It has not converged in {history.last:,} updates."
        again = PLAY_SECONDS if self.is_playing else None
        return Screen(columns, [_caption(history, step)], message, again, caption_lines=3)

    def frames(self, settings: Steps) -> Iterator[Screen]:
        last = last_step(settings)
        spaced = np.linspace(min(last, EVERY_FRAME), last, SPACED_FRAMES).round()
        for step in sorted({*range(min(last, EVERY_FRAME)), *map(int, spaced)}):
            yield self.screen(settings.changed(step=step))


def _moved(settings: Steps, by: int) -> Steps:
    return settings.changed(step=int(np.clip(settings.step + by, 0, last_step(settings))))


def move_text(before: float, after: float) -> str:
    """Return a move, with enough digits to tell its ends apart."""
    digits = next((n for n in range(3, 17) if f"{before:.{n}g}" != f"{after:.{n}g}"), 17)
    return f"{before:.{digits}g} → {after:.{digits}g}"


def _caption(history: History, step: int) -> str:
    figure = shown(history.figures(step))
    now, before = history.solutions[step].alpha, history.solutions[max(step - 1, 0)].alpha
    moves = " and ".join(move_text(before[m], now[m]) for m in np.flatnonzero(now != before))
    what = f"α goes {moves}" if moves else "every α is 0"
    is_end = step == history.last and history.converged
    return paragraphs(
        f"Update {figure['update']} of {figure['updates']}: {what}."
        + " The KKT violation is now within the tolerance." * is_end,
        f"Primal {figure['primal']} ≥ dual {figure['dual']}. KKT violation "
        f"{figure['KKT violation']}. Support vectors: {figure['kept']}.",
    )
