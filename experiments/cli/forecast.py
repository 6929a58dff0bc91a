"""The command that says what larger fits would cost."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DEFAULT_ROWS = 100_000


def count(text: str) -> float:
    """As people type it: 100000, 100,000 or 1e5."""
    return float(text.replace(",", ""))


def forecast(
    folder: Annotated[Path, Argument(metavar="RUN_DIR", help="A run with three sizes or more.")],
    rows: Annotated[
        float | None, Option(parser=count, metavar="M", help="Training rows. [default: 100,000]")
    ] = None,
    seconds: Annotated[
        float | None, Option(help="A time budget: give the largest M that each method fits in it.")
    ] = None,
) -> None:
    """Forecast each method's fit time and memory at a larger M, and say where two of them cross."""
    from ..analysis.forecast import forecasts, read_sweeps
    from ..report.scaling import crossing_sentences, forecast_table
    from ..results.words import duration

    sweeps = read_sweeps(folder)
    curves, tables = [curve for sweep in sweeps for curve in sweep], {}
    if rows is not None or seconds is None:
        rows = DEFAULT_ROWS if rows is None else rows
        tables[f"At {rows:,.0f} rows"] = forecasts(curves, rows, None)
    if seconds is not None:
        found = forecasts(curves, None, seconds)
        tables[f"The most rows within {duration(seconds)}"] = found
    for title, found in tables.items():
        print(f"{title}, on the machine that the run was timed on:")
        _print_by_task(forecast_table(found))
    for sweep in sweeps:
        for sentence in crossing_sentences(sweep):
            print(sentence)


def _print_by_task(table: Any) -> None:
    lines = [line[2:] for line in (table.header, *table.rows)]
    widths, task = [max(map(len, column)) for column in zip(*lines)], None
    for row in table.rows:
        if task != (task := row[:2]):
            print(f"\n{': '.join(task)}", _aligned(lines[0], widths), sep="\n")
        print(_aligned(row[2:], widths))
    print()


def _aligned(entries: list[str], widths: list[int]) -> str:
    return "  " + "  ".join(map(str.ljust, entries, widths)).rstrip()
