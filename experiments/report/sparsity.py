"""The section on why SMO costs what it does: it works on a column of K for each support vector."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.cost import CUBIC
from ..analysis.curve import Curve
from ..analysis.scaling import power_law
from ..analysis.summary import summarise
from ..plots.sparsity import plot_exponents, plot_support_share, plot_time_by_support
from ..results.words import listing
from .section import Evidence, Picture, Section, figures_of

MOST_LINES, MOST_PANELS = 8, 3


def support_vectors(evidence: Evidence) -> Section | None:
    section = Section("Why SMO costs what it does")
    curves = [c for sweep in evidence.sweeps for c in sweep if c.long_enough and _keeps_rows(c)]
    by_setting, by_grid = defaultdict(list), defaultdict(list)
    for curve in curves:
        by_setting[curve.words[1]].append(curve)
        if _decomposes(curve):
            by_grid[curve.first.dataset, curve.first.grid_setting, curve.first.tol].append(curve)
    usable = [group for group in by_setting.values() if any(map(_decomposes, group))]
    if not usable:
        return None
    _support(
        section, max(usable, key=lambda group: len({c.first.dataset for c in group})), evidence
    )
    grids = [grid for grid in by_grid.values() if len({c.first.setting for c in grid}) > 2]
    for k, grid in enumerate(
        section.to_draw(evidence, grids, lambda g: g[0].first.dataset, "grids"), 1
    ):
        _exponents(section, k, grid)
    return section


def _keeps_rows(curve: Curve) -> bool:
    return curve.order >= 2 and bool((curve.sizes.n_support > 0).all())


def _decomposes(curve: Curve) -> bool:
    return curve.order < CUBIC and curve.first.loss != "squared"


def _support(section: Section, group: list[Curve], evidence: Evidence) -> None:
    """One setting on several data sets. Every SVM solver keeps the same rows, so one is drawn."""
    smos = sorted(filter(_decomposes, group), key=lambda curve: -curve.model.largest)
    names = list(dict.fromkeys(c.first.dataset for c in group if c in smos))[:MOST_LINES]
    drawn = [next(curve for curve in smos if curve.first.dataset == name) for name in names]
    drawn.sort(key=lambda curve: -curve.sizes.n_support.iloc[-1] / curve.model.largest)
    names = [curve.first.dataset for curve in drawn]
    shapes = evidence.run.description["datasets"]
    errors = [shapes.get(name, {}).get("bayes_error") for name in names]
    ridge = next((curve for curve in group if curve.first.loss == "squared"), None)

    def draw(ax: Any) -> None:
        plot_support_share(drawn, errors, ridge, ax[0, 0])
        plot_time_by_support([curve for curve in smos if curve.first.dataset in names], ax[0, 1])

    caption = (
        f"{group[0].words[1]}. SMO computes about one column of K for each support vector. Where "
        "those are a fixed share of the rows, M × SV grows as M²."
    )
    cells = summarise(pd.concat(curve.trials for curve in group if curve.first.dataset in names))
    data = figures_of(cells, "n_train", "n_support", "fit_seconds")
    section.pictures.append(Picture("support-vectors", caption, data, draw, (11, 4.4), (1, 2)))
    shares = [
        f"{curve.sizes.n_support.iloc[-1] / curve.model.largest:.0%} of {curve.model.largest:,.0f} "
        f"rows of {name}" + (f" (twice the Bayes error is {2 * error:.0%})" if error else "")
        for name, curve, error in zip(names, drawn, errors)
    ]
    section.notes.append(f"The support vectors are {listing(shares, MOST_LINES)}.")
    if any(errors):
        section.notes.append(
            "With a Gaussian kernel and a suitable C, their share falls towards twice the Bayes "
            "error, and no further (Steinwart 2003). So noise makes SMO quadratic."
        )


def _exponents(section: Section, k: int, grid: list[Curve]) -> None:
    """Of the counted operations, or else of the time, over σ and C."""
    rows = []
    for curve in grid:
        law = curve.operations or (None if curve.model.all_overhead else power_law(curve.trials))
        of = f"exponent of {curve.label}'s {'operations' if curve.operations else 'time'}"
        rows.append([of, curve.first.width, curve.first.C, law.exponent if law else np.nan])
    table = pd.DataFrame(rows, columns=["of", "width", "C", "exponent"])
    panels = [own for _, own in table.groupby("of", sort=False) if own.exponent.notna().any()]
    if not (panels := panels[:MOST_PANELS]):
        return
    first, own = grid[0].first, panels[0]
    caption = (
        f"{first.dataset}, {first.grid_setting}: the exponent in M. It is near 1 where few rows "
        "become support vectors, 2 where a fixed share does, and more if each takes more steps."
    )
    draw, size = partial(_maps, panels), (0.8 + 3.6 * len(panels), 3.2)
    name = section.file_name("exponent-map", first.dataset)
    section.pictures.append(Picture(name, caption, table, draw, size, (1, len(panels))))
    section.findings += [
        f"On {first.dataset}, σ and C move the {own.of.iloc[0]} "
        f"from {own.exponent.min():.1f} to {own.exponent.max():.1f}."
    ] * (k == 1)


def _maps(panels: list[pd.DataFrame], ax: Any) -> None:
    for panel, own in zip(ax[0], panels):
        plot_exponents(own, panel)
