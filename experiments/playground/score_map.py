"""The map of test scores over two settings. Its cells are evenly spaced, whatever their values."""

from typing import Any

import numpy as np

MAP_AXES: dict[str | None, list[Any]] = {
    "sigma": [0.03, 0.06, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0],
    "degree": [1, 2, 3, 4, 5, 6],
    "C": [0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0],
    "nu": [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8],
    None: [0],  # where the problem or the kernel has no setting
}
PENDING = np.inf  # the score of a cell that is still to be fitted


def draw_map(ax: Any, scores: Any, across: Any, up: Any) -> Any:
    """Draw a table of scores. The colours span 0.3 below the best, and NaN is a dash."""
    best = scores[np.isfinite(scores)].max(initial=-9)
    colours = {"cmap": "cividis", "vmin": best - 0.3, "vmax": best}
    ax.pcolormesh(np.arange(len(across) + 1) - 0.5, np.arange(len(up) + 1) - 0.5, scores, **colours)
    for (row, column), score in np.ndenumerate(scores):
        text = "–" if np.isnan(score) else "" if np.isinf(score) else f"{score:.2f}"
        ink = "white" if score < best - 0.14 else "black"
        text = text if not score <= -10 else "< −9"
        ax.text(column, row, text, color=ink, size="small", ha="center", va="center")
    ax.set_xticks(range(len(across)), [f"{value:g}" if value else "" for value in across])
    ax.set_yticks(range(len(up)), [f"{value:g}" if value else "" for value in up])
    return ax


def place_on(name: str | None, value: float) -> float | None:
    """Return where a value lies along an axis, in cells, or None if it is beyond the ends."""
    values = MAP_AXES[name]
    if name is None:
        return 0.0
    if not values[0] <= value <= values[-1]:
        return None
    return float(np.interp(np.log(value), np.log(values), range(len(values))))


def is_on_cell(x: float, y: float) -> bool:
    return bool(np.allclose([x, y], np.round([x, y])))


def draw_place(ax: Any, x: float, y: float) -> list[Any]:
    """Frame the cell at this place. Between cells draw only a cross, as no score is its own."""
    if is_on_cell(x, y):
        across, up = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) / 2
    else:
        across, up = np.array([[-1, 1, np.nan, -1, 1], [-1, 1, np.nan, 1, -1]]) / 6
    look = {"scalex": False, "scaley": False, "clip_on": False, "zorder": 4}
    inks = ("white", 4.5), ("#D55E00", 2.5)
    return [ax.plot(x + across, y + up, colour, lw=width, **look)[0] for colour, width in inks]
