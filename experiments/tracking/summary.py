"""A gate's outcome as Markdown, for a pull request, and as JSON."""

import math
from typing import Any

from ..report.table import Table, as_markdown, markdown_text
from ..results.words import counted
from .gate import ACCEPTED, Outcome
from .rules import Change, is_verdict, measured, value_text

VERSION, MOST_ROWS = 1, 50


def as_text(outcome: Outcome) -> str:
    count = len(outcome.regressions)
    verdict = counted(count, "regression") if count else "No regression"
    verdict = "Cannot be judged" if outcome.exit_code == 2 else verdict
    parts = [f"### {verdict}\n"]
    if outcome.head:
        commits = f"`{outcome.head[:8]}` against `{outcome.base[:8]}`"
        parts.append(f"{commits}, on {outcome.compared} benchmarks.\n")
    for kind, texts in (("Error", outcome.faults[-6:]), ("Warning", outcome.warnings)):
        parts += [f"> **{kind}.** {markdown_text(text)}\n" for text in texts]
    tables: dict[str, list[list[str]]] = {
        f"Regressions. If one is intended, add it to {ACCEPTED}": _rows(
            outcome, outcome.regressions
        ),
        "Accepted": [[*_rows(outcome, [change])[0], reason] for change, reason in outcome.accepted],
        "Improvements": _rows(outcome, outcome.improvements),
        "Too noisy to tell; try a larger --budget": _rows(outcome, outcome.unsure),
    }
    for title, rows in tables.items():
        if rows:
            header = ["benchmark", "base", "head", "ratio", "reason"][: len(rows[0])]
            caption = f"{title}{_cut(rows)}:"
            parts.append(as_markdown(Table("", caption, header, rows[:MOST_ROWS], 1, ("reason",))))
    if outcome.new:
        items = (f"- {markdown_text(outcome.titles[name])}\n" for name in outcome.new[:MOST_ROWS])
        parts.append(f"These are new, and so not compared{_cut(outcome.new)}:\n\n{''.join(items)}")
    return "\n".join(parts)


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
    shown = measured(change.head) and not is_verdict(change.name)
    return f"{change.ratio:,.2f}" if shown else "–"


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
        "base": outcome.base,
        "head": outcome.head,
        "regressions": [*map(entry, outcome.regressions)],
        "improvements": [*map(entry, outcome.improvements)],
        "accepted": [entry(change) | {"reason": reason} for change, reason in outcome.accepted],
        "unsure": [*map(entry, outcome.unsure)],
        "new": [outcome.titles[name] for name in outcome.new],
        "errors": outcome.faults,
    }
