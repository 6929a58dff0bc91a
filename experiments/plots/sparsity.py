"""Support vectors against M, and what they cost."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, PercentFormatter

from ..analysis.curve import Curve
from .style import GREY, MARKERS, OTHERS, axes, legend, logarithmic, plain, styles


def plot_support_share(
    curves: list[Curve], bayes_errors: list[float | None], ridge: Curve | None, ax: Axes
) -> None:
    """The share of the rows that each model keeps, beside twice its data's Bayes error."""
    if ridge:
        look = styles(ridge.trials)[ridge.label]
        ax.plot(_share(ridge), label=f"{plain(ridge.label, 24)} keeps every row", **look)
    for k, (curve, error) in enumerate(zip(curves, bayes_errors)):
        colour, marker = OTHERS[k % len(OTHERS)], MARKERS[k % len(MARKERS)]
        line = "-" if k < len(OTHERS) else "-."
        ax.plot(_share(curve), line, color=colour, marker=marker, label=plain(curve.words[0], 30))
        if error:
            ax.axhline(2 * error, color=colour, ls="--", lw=1)
    if any(bayes_errors):
        ax.plot([], [], "--", color=GREY, lw=1, label="twice its Bayes error")
    axes(ax).set(xlabel="training rows, M", ylabel="support vectors, of M", ylim=(0, 1.04))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    logarithmic(ax, "x")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    legend(ax, loc="upper left", bbox_to_anchor=(1, 1))


def _share(curve: Curve) -> pd.Series:
    return curve.sizes.n_support / curve.sizes.index


def plot_time_by_support(curves: list[Curve], ax: Axes) -> None:
    """Fit time against M × SV. One solver's curves fall on one line if that explains its time."""
    looks, named = styles(pd.concat(curve.trials for curve in curves)), set()
    for curve in curves:
        name = None if curve.label in named else plain(curve.label, 24)
        work = curve.sizes.n_support * curve.sizes.index
        ax.plot(work, curve.sizes.fit_seconds, lw=0.6, ms=5, label=name, **looks[curve.label])
        named.add(curve.label)
    axes(ax).set(xlabel="M × support vectors", ylabel="fit time (s)", xscale="log", yscale="log")
    corner = np.array([ax.get_xlim()[1], ax.get_ylim()[1]])
    span = min(corner / [ax.get_xlim()[0], ax.get_ylim()[0]])
    ax.plot(*np.outer(corner, [1 / span, 1]), "--", color=GREY, lw=1, label="in proportion")
    logarithmic(ax, "y")
    ax.xaxis.grid(alpha=0.2)
    legend(ax, loc="upper left")


def plot_exponents(table: pd.DataFrame, ax: Axes) -> None:
    """A map of `exponent` over `width` and `C`, titled by `of`."""
    rows, columns = table.width.fillna("").unique(), table.C.fillna(0).unique()
    cells = table.fillna({"width": "", "C": 0}).groupby(["width", "C"]).exponent.mean()
    grid = cells.unstack().reindex(index=rows, columns=columns).to_numpy()
    ax.imshow(grid, cmap="YlOrRd", vmin=0.9, vmax=3, aspect="auto")
    for (row, column), value in np.ndenumerate(grid):
        ax.text(column, row, "–" if np.isnan(value) else f"{value:.1f}", ha="center", va="center")
    ax.set_xticks(range(len(columns)), [f"C={C:g}" if C else "" for C in columns])
    ax.set_yticks(range(len(rows)), list(map(plain, rows)))
    ax.set_title(plain(table.of.iloc[0], 40), size="medium")
