"""The sections for what a study swept: σ × C, the dimension D, and `tol`."""

from functools import partial
from typing import Any

import pandas as pd

from ..analysis.scaling import crossing, dimension_sweeps
from ..analysis.summary import by, grids
from ..plots import plot_gap, plot_heatmap
from ..plots.scaling import plot_dimension
from ..plots.style import plain
from ..results.columns import heading
from ..results.words import setting_of
from .section import Evidence, Picture, Section, figures_of

MOST_PANELS = 4  # solvers in a row of heat maps


def _data_set(cells: pd.DataFrame) -> str:
    return str(cells.dataset.iloc[0])


def over_grids(evidence: Evidence) -> Section | None:
    section = Section("Over σ and C")
    scored = (grid for grid in grids(evidence.cells) if grid.scored.any())
    found = list({grid.size_sweep.iloc[0]: grid for grid in scored}.values())  # at its last size
    for grid in section.to_draw(evidence, found, _data_set, "grids"):
        score = "accuracy" if grid.accuracy.notna().any() else "r2"
        columns = [name for name in (score, "n_support") if grid[name].notna().any()]
        columns += ["predict_seconds"] * bool(grid.predict_seconds.median() > 2e-3)
        labels = list(grid.label[grid.scored].unique()[:MOST_PANELS])
        height = min(1.1 + 0.35 * grid.width.nunique(dropna=False), 3.2)
        draw = partial(_heatmaps, evidence.trials_of(grid), grid, columns, labels)
        size, shape = (1 + 2.9 * len(labels), height * len(columns)), (len(columns), len(labels))
        rows = f", M={grid['size'].iloc[0]:,.0f}" * bool(grid["size"].notna().any())
        caption = f"{grid.dataset.iloc[0]}, {grid.grid_setting.iloc[0]}{rows}."
        name = section.file_name("grid", _data_set(grid))
        data = figures_of(grid[grid.label.isin(labels)], "width", "C", *columns)
        section.pictures.append(Picture(name, caption, data, draw, size, shape))
    section.notes.append(
        "Every cell of a sweep is scored on the test rows, so its best cell would overstate what "
        "the method can do. With select = true, the choice is made inside the training rows."
    )
    return section if found else None


def _heatmaps(
    trials: pd.DataFrame, grid: pd.DataFrame, columns: list[str], labels: list[str], ax: Any
) -> None:
    for panels, column in zip(ax, columns):
        for panel, label in zip(panels, labels):
            plot_heatmap(
                trials[trials.label == label],
                column,
                panel,
                (grid[column][grid.scored].min(), grid[column][grid.scored].max()),
            )
            panel.set_title(f"{plain(label, 24)}: {heading(column)}", size="medium")
            panel.label_outer()


def over_dimensions(evidence: Evidence) -> Section | None:
    section, cells = Section("Primal against dual"), evidence.cells
    cells = cells.assign(fit_seconds=cells.fit_seconds.where(cells.timed))
    for sweep in section.to_draw(evidence, [*dimension_sweeps(cells)], _data_set, "sweeps"):
        times, crossings = sweep.pivot(index="D", columns="label", values="fit_seconds"), []
        primal = sweep.label[sweep.dimension.notna()].iloc[0]
        for dual in (label for label in times if evidence.order(label) >= 3):
            start = f"At M = {sweep.n_train.max():,.0f}, {primal}"
            if D := crossing(times[primal], times[dual]):
                crossings.append(D)
                section.findings.append(
                    f"{start} is cheaper than {dual} up to D ≈ {D:,.0f} features."
                )
            else:
                section.notes.append(f"{start} and {dual} do not cross in this range of D.")
        caption = "The primal's cost grows with D, and the dual's with M."
        draw = partial(
            lambda *given: plot_dimension(given[0], given[1], given[2][0, 0]), sweep, crossings
        )
        name, data = section.file_name("dimension", _data_set(sweep)), times.reset_index()
        section.pictures.append(Picture(name, caption, data, draw))
    return section if section.pictures else None


def over_tolerances(evidence: Evidence) -> Section | None:
    section, keys = Section("Time against certified gap"), ["tol_sweep"]
    cells = evidence.cells[evidence.cells.gap.notna()]
    found = [sweep for _, sweep in by(cells[by(cells, keys).tol.transform("nunique") > 1], keys)]
    for sweep in section.to_draw(evidence, found, _data_set, "sweeps"):
        first = next(sweep.itertuples())
        caption = f"{first.dataset}, {setting_of(first, with_tol=False)}. Each point is one tol."
        draw = partial(lambda trials, ax: plot_gap(trials, ax[0, 0]), evidence.trials_of(sweep))
        name, data = (
            section.file_name("gap", first.dataset),
            figures_of(sweep, "tol", "gap", "fit_seconds"),
        )
        section.pictures.append(Picture(name, caption, data, draw))
    return section if found else None
