"""The section on how cost grows with M: the law of each curve, its forecast, and a check of it."""

import math
from functools import partial
from typing import Any

import pandas as pd

from ..analysis.cost import CUBIC, FACTORISING
from ..analysis.curve import GUESS, Curve, crossings
from ..analysis.forecast import forecasts
from ..analysis.scaling import LEEWAY, is_overhead, power_law, superscript
from ..analysis.summary import summarise
from ..plots import plot_scaling
from ..plots.cost import plot_forecast, plot_operations, plot_shares
from ..plots.style import plain
from ..results.words import duration, listing, memory, rounded, significant
from .section import Evidence, Picture, Section, figures_of
from .table import Table

MOST_SWEEPS, DESCRIBED, PANELS_ACROSS = 100, 2, 4
KEYS = ["data set", "setting", "solver"]


def over_sizes(evidence: Evidence) -> Section | None:
    section, sweeps = Section("Scaling with M"), evidence.sweeps[:MOST_SWEEPS]
    if not sweeps:
        return None
    section.leads = bool(evidence.cells["size"].notna().mean() > 0.5)
    compared = [sweep for sweep in sweeps if len(sweep) > 1] or sweeps[:DESCRIBED]
    drawn = section.to_draw(evidence, compared, lambda sweep: sweep[0].first.dataset, "sweeps")
    for k, sweep in enumerate(drawn, 1):
        section.pictures += _pictures(section, k, sweep)
        if k <= DESCRIBED:
            (section.answers if k == 1 else section.findings).extend(_findings(sweep, k == 1))
            section.notes += filter(None, map(_why_the_slope_is_lower, sweep))
            section.notes += crossing_sentences(sweep)
    curves = [curve for sweep in sweeps for curve in sweep]
    section.tables.append(_exponents(curves))
    if modelled := [curve for curve in curves if curve.long_enough]:
        section.tables.append(_forecasts(modelled))
        section.details.append(_terms(modelled))
    if len(modelled) < len(curves):
        section.notes.append("A cost model and a forecast need three finished sizes.")
    return section


def horizon(curves: list[Curve]) -> int:
    """The size to forecast at: 100,000 rows if that is not too near or far, else a power of ten."""
    largest = max(curve.sizes.index[-1] for curve in curves)
    if 1.5 * largest < 1e5 <= GUESS * largest:
        return 100_000
    return int(10 ** math.ceil(math.log10(2 * largest)))


def _where(sweep: list[Curve]) -> str:
    return "{} ({})".format(*sweep[0].words)


def _growth(sweep: list[Curve]) -> str:
    """Such as "qp and ridge grow as M³; smo as about M²". Only counted work says so."""
    alike: dict[str, list[str]] = {}
    for curve in sweep:
        if (law := curve.law) is not None:
            whole, miss = round(law.exponent), abs(law.exponent - round(law.exponent))
            power = (
                f"M{superscript(whole)}" if whole and miss <= LEEWAY else f"M^{law.exponent:.1f}"
            )
            alike.setdefault(power, []).append(curve.label)
    return "; ".join(
        f"{listing(labels)} grow{'s' * (len(labels) == 1)} about as {power}"
        for power, labels in sorted(alike.items(), reverse=True)
    )


def _findings(sweep: list[Curve], first: bool) -> list[str]:
    findings = []
    if growth := _growth(sweep):
        findings.append(f"On {_where(sweep)}, by their leading terms, {growth}.")
    if first and (curves := [curve for curve in sweep if curve.grows]):
        M = horizon(sweep)
        times = (
            f"{duration(curve.seconds(M))} for {curve.label}" + " (a guess)" * curve.is_guess(M)
            for curve in curves
        )
        findings.append(f"At {M:,} rows there, the forecast is {listing(times, 8)}.")
    return findings


def _why_the_slope_is_lower(curve: Curve) -> str | None:
    wall = power_law(curve.trials)
    if not (curve.law and wall and wall.exponent < curve.law.exponent - 0.1):
        return None
    model, (low, *_, high) = curve.model, wall.fitted
    share = curve.shares(2 * model.largest)[model.leading.name][low]
    why = f"that is only {share:.0%} of its time at M = {low:,.0f}"
    if model.factorises and model.leading.timed:
        rates = curve.sizes.factor_flops / curve.sizes.factor_seconds / 1e9
        if rates[high] > 1.1 * rates[low]:
            why += f", and its rate rises from {rates[low]:.0f} to {rates[high]:.0f} GFLOP/s"
    if M := curve.takeover:
        why += f". It passes half of the time at M ≈ {rounded(M)}"
    return (
        f"On {curve.words[0]}, the wall-clock slope of {curve.label} is {wall.exponent:.1f} "
        f"although its leading term ({model.leading.name}) grows as M^{curve.law.exponent:.1f}, "
        f"because {why}."
    )


def crossing_sentences(sweep: list[Curve]) -> list[str]:
    return [
        f"On {_where(sweep)}, {first.label} is quicker than {second.label} up to M ≈ {rounded(M)}, "
        "and slower beyond."
        for first, second, M in crossings(sweep)
    ]


def _pictures(section: Section, k: int, sweep: list[Curve]) -> list[Picture]:
    where, trials = _where(sweep), pd.concat(curve.trials for curve in sweep)
    cells = summarise(trials)

    def picture(kind: str, caption: str, columns: list[str], *drawing: Any) -> Picture:
        name = section.file_name(kind, sweep[0].first.dataset)
        return Picture(name, caption, figures_of(cells, "n_train", *columns), *drawing)

    if not (modelled := [curve for curve in sweep if curve.grows]):
        caption = f"{where}. Each band covers the sizes that its slope is fitted on."
        return [
            picture("scaling", caption, ["fit_seconds"], partial(_columns, trials, ["fit_seconds"]))
        ]
    panels = 1 + any(curve.operations for curve in sweep)
    caption = (
        f"{where}. Marks are measured. A dashed line is the forecast, in its interval, "
        f"and is dotted where it is a guess. Small fits are mostly overhead, which flattens times."
    )
    size = (3.4 + 4.1 * panels, 4.8)
    pictures = [
        picture(
            "scaling", caption, ["fit_seconds", "flops"], partial(_law, sweep), size, (1, panels)
        )
    ]
    if k > DESCRIBED:
        return pictures
    across = min(len(modelled), PANELS_ACROSS)
    shape = (math.ceil(len(modelled) / across), across)
    caption = (
        f"{where}: where the time goes. Factorising and kernel values are timed, if the "
        "solver can; the rest is shared out by the cost model. Paler is forecast."
    )
    draw = partial(_shares, modelled, horizon(sweep))
    timed = ["fit_seconds", "factor_seconds", "kernel_seconds"]
    pictures.append(
        picture("terms", caption, timed, draw, (0.5 + 2.8 * across, 3.5 * shape[0]), shape)
    )
    # Under a megabyte, the rise in memory is the allocator's and not the solver's.
    trials = trials.assign(peak_mb=trials.peak_mb.where(trials.peak_mb >= 1))
    columns = [n for n in ("peak_mb", "n_support", "predict_seconds") if (trials[n] > 0).sum() > 1]
    if columns:
        draw, size = partial(_columns, trials, columns), (4.0 * len(columns), 4.2)
        caption = f"{where}. A prediction costs a kernel value for each row that the model keeps."
        pictures.append(picture("resources", caption, columns, draw, size, (1, len(columns))))
    return pictures


def _law(sweep: list[Curve], ax: Any) -> None:
    if len(ax[0]) > 1:
        ax[0, 0].get_gridspec().set_width_ratios([1, 1.15])
        plot_operations(sweep, ax[0, 0])
    plot_forecast(sweep, horizon(sweep), ax[0, -1])
    ax[0, 0].figure.suptitle(plain(_growth(sweep), 100), weight="bold")


def _shares(curves: list[Curve], rows: int, ax: Any) -> None:
    for panel, curve in zip(ax.flat, curves):
        plot_shares(curve, rows, panel)
    for panel in ax.flat[len(curves) :]:
        panel.remove()


def _columns(trials: pd.DataFrame, columns: list[str], ax: Any) -> None:
    for panel, column in zip(ax[0], columns):
        plot_scaling(trials, column, panel)


def _exponents(curves: list[Curve]) -> Table:
    caption = (
        "Exponents in M. The verdict is on the leading term, which is the counted work that grows "
        "fastest, or M × support vectors for a peer without counts. The wall-clock slope, with its "
        "95% interval, is that of the fit time over the larger sizes."
    )
    header = ["leading term", "exponent", "verdict", "of flops", "wall-clock slope", "interval"]
    rows = [[*curve.words, *_exponent_entries(curve)] for curve in curves]
    prose = ("leading term", "verdict")
    return Table("exponents", caption, [*KEYS, *header, "fitted on M"], rows, 3, prose)


def _exponent_entries(curve: Curve) -> list[str]:
    wall, law = power_law(curve.trials), curve.law
    assert wall
    operations = f"{curve.operations.exponent:.2f}" if curve.operations else "–"
    if law:
        leading = [curve.model.leading.name, f"{law.exponent:.2f}", law.verdict(curve.order)]
    elif curve.model.all_overhead if curve.long_enough else is_overhead(wall.means):
        return ["–", "–", "all overhead at these sizes", operations, "–", "–", "–"]
    elif wall.exponent < curve.order - LEEWAY and curve.order >= CUBIC:
        leading = ["–", "–", f"no counts; times this short may hide M{superscript(curve.order)}"]
    else:
        leading = ["–", "–", f"by its times alone, {wall.verdict(curve.order)}"]
    interval = f"{wall.low:.2f} to {wall.high:.2f}" if wall.high < math.inf else "–"
    fitted = f"{wall.fitted[0]:,.0f} to {wall.fitted[-1]:,.0f}"
    return [*leading, operations, f"{wall.exponent:.2f}", interval, fitted]


def forecast_table(found: pd.DataFrame) -> Table:
    """`forecast`'s rows in words."""
    rows = []
    for row in found.itertuples():
        figures = ["–"] * 5
        if not math.isnan(row.seconds):
            interval = f"{duration(row.seconds_low)} to {duration(row.seconds_high)}"
            fits = "–" if pd.isna(row.fits_in_memory) else "yes" if row.fits_in_memory else "no"
            figures = [
                f"{row.rows:,.0f}",
                duration(row.seconds),
                interval,
                memory(row.peak_mb),
                fits,
            ]
        rows.append([row.dataset, row.setting, row.label, *figures, row.note])
    header = [*KEYS, "rows", "time", "interval", "memory", "fits here", "note"]
    return Table("forecast", "", header, rows, 3, ("note",))


def _forecasts(curves: list[Curve]) -> Table:
    """Without `fits here`, which would depend on when and where the report was written."""
    M = horizon(curves)
    table = forecast_table(forecasts(curves, M, None))
    rows = [
        [*row[:3], *row[4:7], _self_check(curve), row[-1]] for row, curve in zip(table.rows, curves)
    ]
    caption = (
        f"The forecast of a fit at {M:,} rows. As a check, the model is fitted again without the "
        "largest size that was measured, and its miss is what it predicts there over what it took."
    )
    header = [*KEYS, *table.header[4:7], "miss", "note"]
    return Table("forecast", caption, header, rows, 3, ("note",))


def _self_check(curve: Curve) -> str:
    if (predicted := curve.self_check) is None:
        return "needs 4 sizes"
    return f"{predicted / curve.model.times.iloc[-1]:.2f}× at {curve.model.largest:,.0f}"


def _terms(curves: list[Curve]) -> Table:
    rows = [
        [
            *curve.words,
            term.name,
            f"{term.work.exponent:.2f}" if term.work else "–",
            f"{curve.model.largest:,.0f}",
            significant(term.seconds(curve.model.largest), 2),
            "timed" if term.timed else "inferred",
            rounded(M) if term.name == FACTORISING and (M := curve.takeover) else "–",
        ]
        for curve in curves
        if curve.grows
        for term in curve.model.terms
    ]
    caption = "The terms of each cost model, at the largest size that was measured."
    header = [*KEYS, "term", "exponent of its count", "M", "seconds", "share", "over half from M"]
    return Table("terms", caption, header, rows, 4, ("share",))
