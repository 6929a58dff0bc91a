"""The command line. Exit codes: 0 done; 1 a failed trial, missed figure or regression; 2 bad input.

Commands import what they need when they run, so that `--help` is instant.
"""

import io
import os
import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer

from . import compiling, forecast, listing, models, studies, teaching, tracking

app = typer.Typer(
    help="Compare kernel machines, with a certificate on every result.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (studies.run, studies.report, forecast.forecast, studies.compare, studies.init):
    app.command()(command)
for command in (models.fit, models.tune, models.predict, models.score, models.export):  # type: ignore[assignment]
    app.command()(command)
app.command()(teaching.play)
app.command()(teaching.lessons)
app.command("compile")(compiling.compile_everything)
app.command("list")(listing.list_names)
app.add_typer(tracking.app, name="track")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("marginlab"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"


def main() -> None:
    for stream in sys.stdout, sys.stderr:  # Windows gives a pipe a code page that has no σ
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        app(prog_name="marginlab")
    except (ValueError, OSError, MemoryError) as error:
        if isinstance(error, OSError) and error.filename:
            error = OSError(f"{os.fspath(error.filename)}: {error.strerror}")
        from marginlab.kernels.messages import abridged

        text = str(error) or "out of memory"
        text = abridged(text, 20_000) if "\n" in text else abridged(text)  # a build's log has lines
        print(f"error: {text}", file=sys.stderr)
        sys.exit(2)
