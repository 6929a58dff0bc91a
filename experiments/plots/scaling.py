"""Cost against M, and against D."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..analysis.curve import Curve
from ..analysis.scaling import finished_sizes, is_overhead, power_law, superscript
from ..analysis.summary import by
from ..results.columns import heading
from ..results.table import from_public_table
from .style import GREY, axes, legend, logarithmic, plain, styles

GUIDES = {"fit_seconds": (2, 3)}  # M and M² for everything else


def plot_scaling(
    results: pd.DataFrame, column: str = "fit_seconds", ax: Axes | None = None
) -> Axes:
    """A column of a study's results against M on log-log axes, with each solver's exponent.

    The thick band covers the sizes that the exponent is fitted on. A trial that ran out of time is
    an arrow, a lower bound, and is never fitted. A dotted line is the cost model's forecast. The
    exponent of `fit_seconds` is a wall-clock slope, which at small M is lower than that of `flops`.
    """
    results = from_public_table(results)
    sized = results[results["size"].notna() & results.n_train.notna()]
    if not len(sized):
        raise ValueError("these results have no sweep over M; give the study `sizes`")
    ax, looks, largest = axes(ax), styles(sized), results["size"].max()
    varying = [key for key in ("dataset", "setting", "tol") if sized[key].nunique() > 1]
    for (label, _), trials in by(sized, ["label", "size_sweep"]):
        look, name = looks[label], ", ".join(map(str, [label, *trials[varying].iloc[0]]))
        means = finished_sizes(trials, column).groupby("M")[column].mean()
        law, timed = power_law(trials, column), column == "fit_seconds"
        if law and timed and is_overhead(law.means[law.fitted]):
            law = None
        if len(means):
            ax.plot(
                means, label=plain(name) + (f": exponent {law.exponent:.2f}" if law else ""), **look
            )
        if law:
            ends = [law.fitted[0], law.fitted[-1]]
            ax.plot(ends, list(map(law, ends)), color=look["color"], lw=7, alpha=0.2)
        if timed:
            curve = Curve(trials, math.nan)
            if law and curve.long_enough and largest > 1.01 * ends[1]:
                beyond = np.geomspace(ends[1], largest, 20)
                ax.plot(beyond, list(map(curve.seconds, beyond)), ":", color=look["color"], lw=1)
            plot_time_outs(trials, look["color"], ax)
    if any(line.get_linestyle() == ":" and line.get_linewidth() == 1 for line in ax.lines):
        ax.plot([], [], ":", color=GREY, lw=1, label="extrapolated")
    if column == "fit_seconds":
        explain_time_outs(sized, ax)
    ax.set(xscale="log", yscale="log", xlabel="training rows, M", ylabel=heading(column))
    _guides(ax, GUIDES.get(column, (1, 2)))
    logarithmic(ax)
    legend(ax, loc="upper left")
    return ax


def plot_time_outs(trials: pd.DataFrame, colour: str, ax: Axes) -> None:
    """An arrow at each size that ran out of time."""
    late = trials[trials.status == "time_limit"].groupby("n_train").fit_seconds.max()
    ax.plot(late, ls="", marker="$↑$", ms=12, color=colour)


def explain_time_outs(trials: pd.DataFrame, ax: Axes) -> None:
    """The legend's entry for those arrows, if there are any."""
    if (trials.status == "time_limit").any():
        ax.plot([], [], ls="", marker="$↑$", ms=10, color=GREY, label="out of time: at least this")


def _guides(ax: Axes, orders: tuple[int, int]) -> None:
    """Slopes to compare with, fanning out in the lower right corner."""
    entries = max(len(ax.get_legend_handles_labels()[0]), 3)  # for which room is left above
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    bottom /= (top / bottom) ** 0.15
    span = min((right / left) ** 0.3, (top / bottom) ** (0.25 / orders[1]))
    start, base = right / (right / left) ** 0.06 / span, bottom * (top / bottom) ** 0.03
    for order in orders:
        end = (start * span, base * span**order)
        ax.plot([start, end[0]], [base, end[1]], "--", color=GREY, lw=1)
        ax.text(*end, f" M{superscript(order)}", color=GREY, va="center")
    ax.set(xlim=(left, right), ylim=(bottom, top * (top / bottom) ** (0.035 * entries)))


def plot_dimension(cells: pd.DataFrame, crossings: list[float], ax: Axes | None = None) -> Axes:
    """Time against the number of features at one M, with the places where the lines cross."""
    ax, looks = axes(ax), styles(cells)
    for (label,), own in by(cells, ["label"]):
        ax.plot(own.D, own.fit_seconds, label=plain(label), **looks[label])
    for D in crossings:
        ax.axvline(D, color=GREY, lw=1, ls="--", label=f"crossing, D ≈ {D:,.0f}")
    ax.set(xlabel=f"features, D (M = {cells.n_train.max():,.0f})", ylabel=heading("fit_seconds"))
    logarithmic(ax)
    legend(ax)
    return ax
