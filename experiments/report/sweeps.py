"""The sections for what a study swept: σ × C, the size M, the dimension D, and `tol`."""

from functools import partial
from typing import Any

import pandas as pd

from ..analysis.scaling import PowerLaw, crossing, dimension_sweeps, power_law, series
from ..analysis.summary import by, grids
from ..plots import plot_gap, plot_heatmap, plot_scaling
from ..plots.scaling import plot_dimension
from ..plots.style import plain
from ..results.columns import heading
from ..results.words import listing, number, setting_of, significant, task_text
from .section import Evidence, Picture, Section
from .table import Table

MOST_PANELS = 4  # solvers in a row of heat maps


def over_grids(evidence: Evidence) -> Section | None:
    section = Section("Over σ and C")
    found = [grid for grid in grids(evidence.cells) if grid.scored.any()]
    for k, grid in enumerate(section.first_few(found, "grids"), 1):
        score = "accuracy" if grid.accuracy.notna().any() else "r2"
        columns = [name for name in (score, "n_support") if grid[name].notna().any()]
        columns += ["predict_seconds"] * bool(grid.predict_seconds.median() > 2e-3)
        labels = list(grid.label[grid.scored].unique()[:MOST_PANELS])
        height = min(1.1 + 0.35 * grid.width.nunique(dropna=False), 3.2)
        draw = partial(_heatmaps, evidence.trials_of(grid), grid, columns, labels)
        size, shape = (1 + 2.9 * len(labels), height * len(columns)), (len(columns), len(labels))
        caption = f"{grid.dataset.iloc[0]}, {grid.grid_setting.iloc[0]}."
        section.pictures.append(Picture(f"grid-{k}", caption, draw, size, shape))
        if k <= 2 and grid.score.notna().any():
            chosen = grid[grid.task.isin(evidence.headline.task)]  # as in the paper's tables
            best = next(chosen.nlargest(1, "score").itertuples())
            reached = (
                f"{number(score, best.score)}% accuracy"
                if score == "accuracy"
                else f"R² {best.score:.3f}"
            )
            section.findings.append(
                f"On {best.dataset} the best cell is {reached} ({best.label}; {task_text(best)}), "
                "which is optimistic."
            )
    section.notes.append(
        "A grid's best cell is optimistic, because the rows that chose it also score it. "
        "With select = true, the choice is made inside the training rows."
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


def over_sizes(evidence: Evidence) -> Section | None:
    section, rows = Section("Scaling with M"), []
    found = [trials for trials in series(evidence.results) if trials.fit_seconds.notna().any()]
    for k, trials in enumerate(found[:100], 1):
        first = next(trials.assign(size=None).itertuples())
        laws = {label: law for (label,), own in by(trials, ["label"]) if (law := power_law(own))}
        rows += [
            [first.dataset, setting_of(first), label, *_law_entries(law, evidence.order(label))]
            for label, law in laws.items()
        ]
        if laws and k <= 2:
            slopes = listing((f"{law.exponent:.1f} for {label}" for label, law in laws.items()), 8)
            section.findings.append(
                f"On {first.dataset} ({first.setting}), the exponent of time in M "
                f"over the larger sizes is {slopes}."
            )
    for k, trials in enumerate(section.first_few(found, "sweeps"), 1):
        where = f"{trials.dataset.iloc[0]}, {trials.setting.iloc[0]}"
        caption = f"{where}. Each band covers the sizes that its exponent is fitted on."
        section.pictures.append(
            Picture(f"scaling-{k}", caption, partial(_scaling, trials, ["fit_seconds"]))
        )
        # Under a megabyte, the rise in memory is the allocator's and not the solver's.
        trials = trials.assign(peak_mb=trials.peak_mb.where(trials.peak_mb >= 1))
        columns = [
            name for name in ("peak_mb", "kernel_evaluations") if (trials[name] > 0).sum() > 1
        ]
        if columns and k <= 2:
            draw, size = partial(_scaling, trials, columns), (5.5 * len(columns), 4.4)
            section.pictures.append(
                Picture(f"resources-{k}", f"{where}.", draw, size, (1, len(columns)))
            )
    caption = (
        "The exponent of fit time in M, with its 95% interval. It is fitted on the larger sizes, "
        "because overheads flatten the small ones; a size with a time-out is never fitted. Local "
        "slopes are between neighbouring sizes."
    )
    header = [
        "data set",
        "setting",
        "solver",
        "exponent",
        "interval",
        "fitted on M",
        "local slopes",
    ]
    header += ["verdict", "extrapolated to 10 × M (s)"]
    section.tables += [Table("exponents", caption, header, rows, 3, ("verdict",))] if rows else []
    return section if found else None


def _scaling(trials: pd.DataFrame, columns: list[str], ax: Any) -> None:
    for panel, column in zip(ax[0], columns):
        plot_scaling(trials, column, panel)


def _law_entries(law: PowerLaw, order: float) -> list[str]:
    return [
        f"{law.exponent:.2f}",
        f"{law.low:.2f} to {law.high:.2f}" if law.high < float("inf") else "–",
        f"{law.fitted[0]:,.0f} to {law.fitted[-1]:,.0f}",
        ", ".join(f"{slope:.1f}" for slope in law.local_slopes[-8:]),
        law.verdict(order),
        significant(law(10 * law.fitted[-1]), 2),
    ]


def over_dimensions(evidence: Evidence) -> Section | None:
    section, cells = Section("Primal against dual"), evidence.cells
    cells = cells.assign(fit_seconds=cells.fit_seconds.where(cells.timed))
    for k, sweep in enumerate(section.first_few(list(dimension_sweeps(cells)), "sweeps"), 1):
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
        section.pictures.append(Picture(f"dimension-{k}", caption, draw))
    return section if section.pictures else None


def over_tolerances(evidence: Evidence) -> Section | None:
    section, keys = Section("Time against certified gap"), ["tol_sweep"]
    cells = evidence.cells[evidence.cells.gap.notna()]
    found = [sweep for _, sweep in by(cells[by(cells, keys).tol.transform("nunique") > 1], keys)]
    for k, sweep in enumerate(section.first_few(found, "sweeps"), 1):
        first = next(sweep.itertuples())
        caption = f"{first.dataset}, {setting_of(first, with_tol=False)}. Each point is one tol."
        draw = partial(lambda trials, ax: plot_gap(trials, ax[0, 0]), evidence.trials_of(sweep))
        section.pictures.append(Picture(f"gap-{k}", caption, draw))
    return section if found else None
