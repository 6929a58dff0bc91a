"""The commands that track a git repository. They exist to run its code, so plug-ins are loaded."""

import contextlib
import importlib.util
import json
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

app = Typer(
    help="Track a study over your git repository's commits, with asv.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Bench = Annotated[str, Option(metavar="REGEX", help="Only the benchmarks whose asv names match.")]


@app.callback()
def _require_asv() -> None:
    if not importlib.util.find_spec("asv"):
        raise ValueError(
            "tracking needs asv, which has no wheel for ARM Linux or Windows on ARM; install a C++ "
            'compiler, and then run: pip install "asv<0.7"'
        )


@app.command()
def init(
    study: Annotated[Path, Argument(help="A study file in the repository.")],
    marginlab: Annotated[
        str | None,
        Option(
            metavar="URL", help="Where CI's pip gets marginlab. [default: where yours came from]"
        ),
    ] = None,
) -> None:
    """Write an asv suite for a study, and a GitHub workflow that gates pull requests."""
    from ..tracking.initialise import initialise

    done = initialise(study, marginlab)
    for name, written in done.files.items():
        print("wrote" if written else "kept", name)
    last = "Commit these files. After you have committed a change, run: marginlab track gate"
    print(*done.notes, last, sep="\n")


@app.command()
def gate(
    base: Annotated[
        str,
        Option(
            metavar="REF",
            help="Compare with where HEAD forked from this. [default: the main branch]",
        ),
    ] = "",
    json_file: Annotated[
        Path | None, Option("--json", metavar="FILE", help="Also write the outcome here.")
    ] = None,
    bench: Bench = "",
    budget: Annotated[
        float, Option(min=0, metavar="SECONDS", help="How long to go on timing what is in doubt.")
    ] = 100,
) -> None:
    """Compare HEAD with a base commit. Exit 1 if it got worse, and 2 if that cannot be judged."""
    from ..tracking import gate, summary
    from ..tracking.repository import Repository

    if json_file:
        json_file.parent.mkdir(parents=True, exist_ok=True)
        json_file.unlink(missing_ok=True)  # or an earlier pass would outlive an interruption
    try:
        with _interruptible("stopped"):
            outcome = gate.gate(Repository.around(), base, _pattern(bench), budget)
    except ValueError as error:  # which the pull request should show too
        outcome = gate.Outcome(faults=[str(error)])
    print(summary.as_text(outcome))
    if json_file:
        json_file.write_text(json.dumps(summary.as_json(outcome), indent=1), "utf-8")
    if outcome.exit_code == 2:
        reasons = outcome.faults or ["some times are too noisy; try a larger --budget"]
        raise ValueError(f"could not judge: {reasons[0].splitlines()[0]}")
    raise Exit(outcome.exit_code)


@app.command()
def history(
    commits: Annotated[
        str,
        Argument(metavar="[RANGE]", help="Such as HEAD~10..HEAD. [default: what is new on HEAD]"),
    ] = "",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Added to, if it exists. [default: .asv/history]")
    ] = None,
    bench: Bench = "",
) -> None:
    """Measure a range of commits, name those at which a benchmark steps, and write a page."""
    from ..analysis.judge import value_text
    from ..tracking.history import measure_history
    from ..tracking.page import write_page
    from ..tracking.repository import Repository

    repository = Repository.around()
    out = out or repository.root / ".asv" / "history"
    with _interruptible("stopped; the commits that were measured are kept for the next run"):
        found, rules = measure_history(repository, commits, out, _pattern(bench))
    steps = write_page(found, rules, out, repository.root.name)
    for step in steps:
        change = step.change
        before, after = (value_text(change.name, value) for value in (change.base, change.head))
        word = "worse" if change.worse else "better"
        print(f"{step.point.hash[:8]} {word}: {found.titles[change.name]}: {before} to {after}")
    for point in found.points:
        if point.error:
            print(f"{point.hash[:8]} was not measured: {point.error}", file=sys.stderr)
    print(*["no steps"] * (not steps), f"page: {out / 'index.html'}", sep="\n")


def _pattern(bench: str) -> str:
    try:
        return re.compile(bench or ".").pattern
    except re.error as error:
        raise ValueError(f"--bench {bench!r} is not a regular expression: {error}") from None


@contextlib.contextmanager
def _interruptible(message: str) -> Iterator[None]:
    """CI cancels a job with SIGTERM, which must end asv's processes as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        print(f"\n{message}", file=sys.stderr)
        raise Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, before)
