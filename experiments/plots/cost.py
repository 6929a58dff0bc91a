"""A cost model's pictures: the counted work, the forecast, and where the time goes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, PercentFormatter

from ..analysis.cost import FACTORISING, OVERHEAD
from ..analysis.curve import GUESS, Curve
from ..results.words import duration, memory, rounded
from .scaling import explain_time_outs, plot_time_outs
from .style import BLUE, GREEN, GREY, RED, SKY, axes, legend, logarithmic, plain, styles

ROWS = "training rows, M"
TERMS = {OVERHEAD: "#bbbbbb", "kernel values": SKY, FACTORISING: RED, "M × SV": GREEN}
TIMES = {"1 ms": 1e-3, "30 ms": 0.03, "1 s": 1, "1 minute": 60, "1 hour": 3600, "1 day": 86400}
TIMES |= {"1 month": 2.63e6, "1 year": 3.156e7}
Label = tuple[float, str, str]  # its height, text and colour


def plot_operations(curves: list[Curve], ax: Axes) -> None:
    """Counted operations against M, for the solvers that count them."""
    looks = styles(pd.concat(curve.trials for curve in curves))
    laws = {curve.label: curve.operations for curve in curves if curve.operations}
    for label, law in sorted(laws.items(), key=lambda item: -item[1].exponent):
        ax.plot(law.means, label=f"{plain(label, 20)}: $M^{{{law.exponent:.1f}}}$", **looks[label])
    axes(ax).set(xlabel=ROWS, ylabel="floating-point operations", yscale="log")
    ax.set_title("The work, where the solver counts it", loc="left")
    logarithmic(ax, "x")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.yaxis.grid(alpha=0.2)
    font = {"weight": "bold", "size": 11 if len(laws) <= 3 else 8}  # or it would cover the lines
    legend(ax, loc="lower right", labelcolor="linecolor", prop=font)


def plot_forecast(curves: list[Curve], rows: int, ax: Axes) -> None:
    """Measured times, carried on to `rows`, where each is labelled with its time and memory."""
    trials = pd.concat(curve.trials for curve in curves)
    looks, labels = styles(trials), []
    for curve in curves:
        look, name = looks[curve.label], plain(curve.label, 20)
        ax.plot(curve.sizes.fit_seconds, **look)
        plot_time_outs(curve.trials, look["color"], ax)
        if not curve.grows:
            ax.plot([], [], label=name, **look)
            continue
        M = np.geomspace(curve.model.largest, rows, 40)
        seconds, sure = np.array([*map(curve.seconds, M)]), GUESS * curve.model.largest >= M
        ax.plot(M[sure], seconds[sure], "--", color=look["color"], lw=1.2)
        ax.plot(M[sure.sum() - 1 :], seconds[sure.sum() - 1 :], ":", color=look["color"], lw=1.2)
        ax.fill_between(
            M, *np.array([*map(curve.interval, M)]).T, color=look["color"], alpha=0.12, lw=0
        )
        size = "" if np.isnan(peak := curve.megabytes(rows)) else f", {memory(peak)}"
        text = f"{name}: {duration(seconds[-1])}{size}" + " (a guess)" * curve.is_guess(rows)
        labels.append((seconds[-1], text, look["color"]))
    ax.plot([], [], "-o", color=GREY, label="measured")
    ax.plot([], [], "--", color=GREY, lw=1.2, label="forecast, with its interval")
    explain_time_outs(trials, ax)
    axes(ax).set(xlabel=ROWS, ylabel="time for one fit", xscale="log", yscale="log")
    ax.set_xlim(right=rows)
    ax.set_title(f"The time, with time and memory at {rows:,} rows", loc="left")
    logarithmic(ax)
    low, high = ax.get_ylim()
    if len(ticks := {name: t for name, t in TIMES.items() if low < t < high}) > 2:
        ax.set_yticks(list(ticks.values()), list(ticks))
        ax.yaxis.minorticks_off()
    else:
        ax.set_ylabel("seconds for one fit")
    _label_ends(ax, rows, labels)
    legend(ax, loc="upper left")


def _label_ends(ax: Axes, M: float, labels: list[Label]) -> None:
    """Each to the right of its line's end, moved up until it is clear of the one below."""
    low, high = ax.get_ylim()
    floor = 0.0
    for height, text, colour in sorted(labels):
        height = max(height, floor)
        floor = height * (high / low) ** 0.045
        place: dict[str, Any] = {
            "textcoords": "offset points",
            "va": "center",
            "annotation_clip": False,
        }
        ax.annotate(text, (M, height), (7, 0), color=colour, weight="bold", **place)


def plot_shares(curve: Curve, rows: int, ax: Axes) -> None:
    """Each term's share of the time, from the smallest size up to `rows`."""
    terms, shares = curve.model.terms[::-1], curve.shares(rows)
    M, colours = shares.index, [TERMS.get(term.name, BLUE) for term in terms]
    laws = [f", $M^{{{term.work.exponent:.1f}}}$" if term.work else "" for term in terms]
    labels = [term.name + law for term, law in zip(terms, laws)]
    ax.stackplot(M, [shares[term.name] for term in terms], labels=labels, colors=colours)
    ax.axvspan(curve.model.largest, rows, color="white", alpha=0.45, lw=0)
    title = plain(curve.label, 24)
    if takeover := curve.takeover:
        title += f": factorising is over\nhalf from M ≈ {rounded(takeover)}"
        ax.axvline(takeover, color="black", lw=0.8)
    axes(ax).set(xscale="log", xlim=(M[0], rows), ylim=(0, 1), xlabel=ROWS)
    ax.set_title(title, size="medium")
    ax.set_ylabel("share of the time" * ax.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:,.0f}")
    ax.xaxis.set_minor_formatter(lambda *_: "")
    legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.25))
