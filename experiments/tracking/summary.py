"""A gate's outcome as Markdown, for a pull request, and as JSON."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from typing import Any

from ..analysis.judge import LARGEST, Change, value_text
from ..analysis.rules import FILE, trial_and_metric
from ..report.table import Table, as_markdown, markdown_text
from ..results.words import counted
from .evidence import Evidence
from .gate import Outcome
from .profiles import Profile

VERSION, MOST_ROWS, MOST_FILES = 1, 50, 6


def as_text(outcome: Outcome) -> str:
    verdicts = "No regression", counted(len(outcome.regressions), "regression"), "Could not judge"
    parts = [f"### {verdicts[outcome.exit_code]}\n"]
    if outcome.head:
        commits = f"`{outcome.head[:8]}` against `{outcome.base[:8]}`"
        compared = counted(outcome.compared, "benchmark")
        parts.append(f"{commits} ({markdown_text(outcome.base_words)}), on {compared}.\n")
    parts += [_message("Error", text) for text in outcome.faults]
    parts += [_message("Warning", text) for text in outcome.warnings]
    regressions = f"Regressions. If one is intended, add it to {FILE}"
    parts += _table(regressions, _rows(outcome, outcome.regressions))
    parts += [_profile(outcome, profile) for profile in outcome.profiles]
    noisy = "Too noisy to judge. Try a larger --budget, or a quieter machine"
    parts += _table(noisy, _rows(outcome, outcome.unsure))
    parts += _table("Accepted", [[*_rows(outcome, [c])[0], why] for c, why in outcome.accepted])
    parts += _table("Improvements", _rows(outcome, outcome.improvements))
    parts += _table("Times within their thresholds", _rows(outcome, outcome.steady))
    if outcome.new:
        items = (f"- {markdown_text(outcome.titles[name])}\n" for name in outcome.new[:MOST_ROWS])
        parts.append(f"These are new, and so not compared{_cut(outcome.new)}:\n\n{''.join(items)}")
    if outcome.evidence:
        sides = sorted(outcome.evidence.items())
        items = (f"- {side}: {'; '.join(_facts(one))}.\n" for side, one in sides)
        parts.append(f"What was measured:\n\n{''.join(items)}")
    return "\n".join(parts)


def _message(kind: str, text: str) -> str:
    """Code spans are kept. A program's own output goes in a fence that nothing in it can close."""
    first, _, output = text.partition("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", output))])
    quoted = f"\n{fence}text\n{output}\n{fence}\n" * bool(output.strip())
    words = re.findall(r"`[^`]+`[.,;]?(?!\S)|\S+", first)
    shown = (w if re.fullmatch(r"`[^`]+`[.,;]?", w) else markdown_text(w) for w in words)
    return f"> **{kind}.** {' '.join(shown)}\n{quoted}"


def _table(title: str, rows: list[list[str]]) -> list[str]:
    if not rows:
        return []
    header = ["benchmark", "base", "head", "ratio", "reason"][: len(rows[0])]
    table = Table("", f"{title}{_cut(rows)}:", header, rows[:MOST_ROWS], 1, ("reason",))
    return [as_markdown(table)]


def _cut(rows: list[Any]) -> str:
    return f" (the first {MOST_ROWS} of {len(rows)})" * (len(rows) > MOST_ROWS)


def _rows(outcome: Outcome, changes: list[Change]) -> list[list[str]]:
    return [
        [
            outcome.titles[change.name],
            *(value_text(change.name, value) for value in (change.base, change.head)),
            ratio_text(change),
        ]
        for change in changes
    ]


def ratio_text(change: Change) -> str:
    is_word = trial_and_metric(change.name)[1] in ("track_verdict", "track_least_squares")
    return "–" if is_word else "inf" if change.ratio >= LARGEST else f"{change.ratio:,.2f}"


def _profile(outcome: Outcome, profile: Profile) -> str:
    caption = f"The functions that gained the most in the {outcome.titles[profile.name]}"
    if profile.profiler == "cProfile":
        caption += ". py-spy could not run, so compiled code counts for the Python that calls it"
    rows = [
        [gain.function, gain.file, *(value_text(profile.name, s) for s in (gain.base, gain.head))]
        for gain in profile.gains
    ]
    return as_markdown(Table("", f"{caption}:", ["function", "file", "base", "head"], rows, 2))


def _facts(evidence: Evidence) -> Iterator[str]:
    yield f"built {markdown_text(', '.join(evidence.built)) or 'no package'}"
    yield f"imported {_files(evidence.imported) or 'none of its files'}"
    if evidence.compiled:
        yield f"ran the compiled {_files(evidence.compiled)}"
    if evidence.read and not (evidence.imported or evidence.compiled):
        yield f"read {_files(evidence.read)}"
    if evidence.borrowed:
        yield f"took {_files(evidence.borrowed)} from today's working tree"


def _files(names: list[str]) -> str:
    """Return the names, or if they are many, how many each top folder has."""
    many = len(names := sorted(set(names))) > MOST_FILES
    counts = Counter("".join(name.partition("/")[:2]) if many else name for name in names)
    words = (
        f"{counted(count, 'file')} of " * name.endswith("/") + f"`{_plain(name)}`"
        for name, count in counts.items()
    )
    return ", ".join(islice(words, MOST_ROWS))


def _plain(name: str) -> str:
    """Return a name that cannot end its code span."""
    return re.sub(r"[`\s]", " ", name)


def as_json(outcome: Outcome) -> dict[str, Any]:
    def entry(change: Change) -> dict[str, Any]:
        values = {"base": change.base, "head": change.head}
        found = {
            "benchmark": outcome.titles[change.name],
            "ratio": change.ratio,
            "asv": change.name,
        }
        return found | {
            key: value if math.isfinite(value) else None for key, value in values.items()
        }

    return {
        "version": VERSION,
        "exit_code": outcome.exit_code,
        "base": outcome.base,
        "head": outcome.head,
        "compared": outcome.compared,
        "regressions": [*map(entry, outcome.regressions)],
        "improvements": [*map(entry, outcome.improvements)],
        "accepted": [entry(change) | {"reason": reason} for change, reason in outcome.accepted],
        "unsure": [*map(entry, outcome.unsure)],
        "new": [outcome.titles[name] for name in outcome.new],
        "errors": outcome.faults,
        "warnings": outcome.warnings,
        "profiles": [
            {"benchmark": outcome.titles[one.name], "functions": [*map(asdict, one.gains)]}
            for one in outcome.profiles
        ],
        "evidence": {side: asdict(one) for side, one in outcome.evidence.items()},
    }
