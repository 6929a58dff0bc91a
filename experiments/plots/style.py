"""What figures share. The colours, Okabe and Ito's and Tol's, suit colour-blind readers."""

import textwrap
import zlib
from typing import Any

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#777777"
CLASSES = (BLUE, ORANGE, GREEN, PINK, SKY, RED, "#332288", "#999933", "#882255", GREY)
SOLVERS = {
    "smo": (BLUE, "o"),
    "smo-textbook": (SKY, "P"),
    "linear-cd": ("#661100", "8"),
    "qp": (RED, "s"),
    "qp-primal": (PINK, "D"),
    "ridge": (GREEN, "^"),
    "ridge-cg": ("#999933", "v"),
    "libsvm": (ORANGE, "X"),
    "onedal": ("#222222", "p"),
    "nystroem": ("#117733", "D"),
    "random-features": ("#AA3377", "v"),
    "liblinear": (GREY, "s"),
}
OTHERS = (("#332288", "*"), ("#663300", "h"), ("#44AA99", "<"), ("#DDAA33", ">"), ("#EE8866", "d"))


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: object, width: int = 60) -> str:
    """Users' text, which matplotlib must not take for mathematics or hide from a legend."""
    short = textwrap.fill(str(text), width, max_lines=2, placeholder="…").replace("$", r"\$")
    return f" {short}" if short.startswith("_") else short


def styles(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """By label. A solver keeps its colour and marker; its variants differ in their line."""
    found, free = {}, list(OTHERS)
    for solver, labels in table.groupby("solver", sort=False).label.unique().items():
        free = free or list(OTHERS)
        colour, marker = SOLVERS.get(solver) or free.pop(zlib.crc32(solver.encode()) % len(free))
        for k, label in enumerate(labels):
            line, fill = ("-", "-.", ":")[k % 3], (colour, "white", "#cccccc")[k % 3]
            found[label] = {"color": colour, "marker": marker, "ls": line, "mfc": fill}
    return found


def logarithmic(ax: Axes, which: str = "xy") -> None:
    """Logarithmic axes with plain numbers on them."""
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        low, high = sorted(axis.get_view_interval())
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        if high < 4 * low:  # too narrow for two of those
            axis.set_major_locator(ticker.MaxNLocator(5))
        axis.set_major_formatter(
            lambda v, _: f"{v:,.0f}" if 100 <= v < 1e6 else f"{v:.0e}" if v >= 1e6 else f"{v:g}"
        )
        axis.set_minor_formatter(ticker.NullFormatter())
        axis.grid(alpha=0.2)


def legend(ax: Axes, **options: Any) -> None:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(**{"frameon": False, "fontsize": "small"} | options)


def shared_legend(panels: Any) -> None:
    """One legend, beside the last of these panels, for all of them."""
    found = {name: line for ax in panels for line, name in zip(*ax.get_legend_handles_labels())}
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    panels[-1].legend(found.values(), found, frameon=False, fontsize="small", **place)
