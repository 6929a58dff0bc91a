"""The lift: the points in three dimensions with their plane, beside the boundary in two."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.experiments.plots import plot_boundary, plot_lift

from .lift import Lift
from .margins import accuracy
from .view import Action, Panel, Screen, View, paragraphs, shown

DEGREES_A_SIDE = 180  # of turning, for a drag across the whole picture


@dataclass
class LiftView(View[Lift]):
    name, title, kind = "lift", "The lift", Lift

    def act(self, settings: Lift, action: Action) -> Lift:
        if action["kind"] != "drag":
            return super().act(settings, action)
        right, up = DEGREES_A_SIDE * np.subtract(action["to"], action["from"])
        turn = (round(settings.turn - right) + 180) % 360 - 180
        return settings.changed(turn=turn, tilt=round(np.clip(settings.tilt - up, -90, 90)))

    def screen(self, settings: Lift) -> Screen:
        try:
            solution = settings.solved()
        except ValueError as error:
            return Screen([], [], str(error))

        def lifted(ax: Any) -> None:
            plot_lift(solution, ax).view_init(elev=settings.tilt, azim=settings.turn)
            ax.set_title("In three features, the boundary is a plane")

        def flat(ax: Any) -> None:
            plot_boundary(solution, ax=ax).set(xlabel="x₁", ylabel="x₂", aspect="equal")
            ax.set_title(f"The same boundary in two, C = {settings.C:g}")

        unturned, points = dataclasses.replace(settings, turn=0, tilt=0), settings.generated()
        cone = "The points on a cone, and the plane that cuts it"
        columns = [
            [Panel("lifted", settings, lifted, cone, None, 3, pointer="drag", projection="3d")],
            [Panel("flat", unturned, flat, "The boundary in the plane", legend_entries=5)],
        ]
        score = accuracy(solution.decision_function(points.X), points.y)
        figure = shown({"training": f"{score:.3f}"})
        captions = [
            paragraphs(
                "Each point x goes to φ(x) = (x₁², x₂², √2 x₁x₂), which lies on a cone. "
                "Drag the picture to turn it."
            ),
            paragraphs(
                "The black curve is where the plane cuts the cone.",
                f"Training accuracy {figure['training']}",
            ),
        ]
        return Screen(columns, captions, caption_lines=3)
