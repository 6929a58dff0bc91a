"""A history as a page that opens offline, and its steps as JSON."""

import json
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2

from marginlab.solvers.files.atomic import write_text

from ..analysis.judge import value_text
from ..analysis.rules import Rule, Rules, is_time
from .history import History
from .steps import Step, levels, steps
from .summary import ratio_text

LEFT, RIGHT, TOP, BOTTOM = 72, 350, 14, 110  # of a plot, in the units of its SVG


def write_page(history: History, rules: Rules, out: Path, project: str) -> list[Step]:
    shown = (name for name in history.titles if any(name in p.values for p in history.points))
    names = sorted(shown, key=lambda name: not is_time(name))
    rule_of = {name: rules.of(name, history.titles[name]) for name in names}
    found = {name: list(steps(history, name, rule_of[name])) for name in names}
    in_order = [s for p in history.points for name in names for s in found[name] if s.point is p]
    entries = [
        {
            "benchmark": history.titles[step.change.name],
            "commit": step.point.hash,
            "ratio": step.change.ratio,
        }
        for step in in_order
    ]
    write_text(out / "steps.json", json.dumps(entries, indent=1))
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    page = jinja2.Environment(loader=loader, autoescape=True).get_template("history.jinja")
    plots = [_plot(history, name, rule_of[name], found[name]) for name in names]
    text = page.render(
        project=project,
        history=history,
        steps=in_order,
        changed=[plot for plot in plots if plot["steps"]],
        steady=[plot for plot in plots if not plot["steps"]],
        frame={"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
        value_text=value_text,
        ratio_text=ratio_text,
    )
    write_text(out / "index.html", text)
    return in_order


def _plot(history: History, name: str, rule: Rule, found: list[Step]) -> dict[str, Any]:
    """The axis starts at zero, so that noise looks as small as it is."""
    points = history.points
    values = {k: point.values[name] for k, point in enumerate(points) if name in point.values}
    low, high = min(0, *values.values()), max(0, *values.values())

    def x(k: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (k + 0.5) / len(points), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP - 8) * (value - low) / (high - low or 1), 1)

    runs = [list(ks) for kept, ks in groupby(range(len(points)), values.__contains__) if kept]
    ticks = {round(y(level) / 14): level for _, _, level in levels(history, name, rule)}
    return {
        "name": name,
        "better": rule.better,
        "lines": [" ".join(f"{x(k)},{y(values[k])}" for k in run) for run in runs],
        "marks": [(x(k), y(value), points[k], value) for k, value in values.items()],
        "gaps": [
            (x(k - 0.5), x(1) - x(0), p) for k, p in enumerate(points) if p.error or not p.values
        ],
        "steps": [(x(points.index(step.point) - 0.5), step) for step in found],
        "ticks": [(y(level), level) for level in ticks.values()],
    }
