"""The commands for studies."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..study.builtins import BUILT_IN


def run(
    study: Annotated[
        str,
        Argument(
            help="A TOML file, a name from `marginlab list studies`, or a run's folder to repeat."
        ),
    ],
    out: Annotated[Path | None, Option(help="The run's folder. [default: runs/STUDY]")] = None,
    workers: Annotated[int, Option(help="Processes on this machine; they divide its threads.")] = 1,
    scheduler: Annotated[str | None, Option(help="Run on this Dask scheduler's workers.")] = None,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Run failed, skipped and timed-out trials again.")
    ] = False,
    allow_plugins: Annotated[
        bool, Option("--allow-plugins", help="Let the study run code that it names.")
    ] = False,
    fresh: Annotated[
        bool, Option("--fresh", help="Reuse no stored trial. They are kept, as earlier results.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the trials, and run none.")] = False,
) -> None:
    """Run a study and write its report. Run it again to resume, or to add trials."""
    try:
        from ..results.identity import trial_lines
        from ..results.words import counted
        from ..running.runner import out_folder, run_plan, shortfalls
        from ..study.plan import make_plan
        from ..study.read import read_study

        plan = make_plan(read_study(study, allow_plugins))
        if dry_run:
            lines = trial_lines([trial.settings for trial in plan.trials.values()])
            sys.stdout.writelines(f"{line}\n" for line in lines)
            print(counted(len(plan.trials), "trial"), file=sys.stderr)
            return
        out = out_folder(plan, out)
        finished, findings = run_plan(plan, out, workers, scheduler, retry_failed, fresh)
    except KeyboardInterrupt:
        again = shlex.join(["marginlab", *(word for word in sys.argv[1:] if word != "--fresh")])
        print(f"\nstopped; finished trials are kept. To resume: {again}", file=sys.stderr)
        raise Exit(130) from None
    print(*findings, f"report: {out / 'report.html'}", sep="\n")
    if problems := shortfalls(finished):
        print(*problems, sep="\n", file=sys.stderr)
        raise Exit(1)


def report(folder: Annotated[Path, Argument(metavar="DIR", help="A run's folder.")]) -> None:
    """Write a run's report, tables and figures again, even if it is unfinished."""
    from ..report.build import write_report
    from ..results.table import read_run

    print(*write_report(read_run(folder), folder), f"report: {folder / 'report.html'}", sep="\n")


def compare(
    old_dir: Path,
    new_dir: Path,
    slowdown: Annotated[
        float | None,
        Option(help="The ratio of times that fails. [default: 1.3, or 2 with under 3 repeats]"),
    ] = None,
    min_seconds: Annotated[float, Option(help="A smaller rise in time never fails.")] = 0.02,
    accuracy: Annotated[
        float | None,
        Option(help="The fall in accuracy (0 to 1) or R² that fails. [default: 0.005]"),
    ] = None,
    rules: Annotated[
        Path | None, Option(metavar="FILE", help="An accepted.toml, for its thresholds.")
    ] = None,
) -> None:
    """Write Markdown on what got worse between two runs of a study, and exit 1 if anything did."""
    from ..analysis.compare import Tolerances, compare
    from ..analysis.rules import Rules
    from ..report.comparison import comparison_markdown
    from ..results.table import read_run

    tolerances = Tolerances(slowdown, min_seconds, accuracy)
    own = Rules.parse(rules.read_text("utf-8"), str(rules)) if rules else None
    found = compare(read_run(old_dir), read_run(new_dir), tolerances, own)
    print(comparison_markdown(found))
    raise Exit(found.exit_code)


def init(
    name: Annotated[str, Argument(help="A name from `marginlab list studies`.")],
    file: Annotated[Path | None, Argument(help="Where to write it. [default: NAME.toml]")] = None,
) -> None:
    """Write a commented copy of a built-in study, to edit into your own."""
    if name not in BUILT_IN:
        raise ValueError(f"there is no built-in study {name!r}; choose from {', '.join(BUILT_IN)}")
    file = file or Path(f"{name}.toml")
    if file.exists():
        raise ValueError(f"{file} exists already; give another name after {name}")
    file.write_bytes(BUILT_IN[name].read_bytes())
    print(f"wrote {file}; run it with: marginlab run {shlex.quote(str(file))}")
