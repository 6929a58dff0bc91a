"""The section on what was compared: the data sets and the methods."""

import json
from typing import Any

from ..analysis.summary import by
from ..results.identity import SEEDS
from ..results.words import describe, value_words
from .section import Evidence, Section
from .table import Table


def setup(evidence: Evidence) -> Section:
    tables = [_data_sets(evidence), _methods(evidence)]
    return Section("Data sets and methods", tables=[t for t in tables if t.rows])


def _count(value: int | None) -> str:
    return "–" if value is None else f"{value:,}"


def _data_sets(evidence: Evidence) -> Table:
    rows = []
    for name, data in evidence.run.description["datasets"].items():
        counts = [data.get(key) for key in ("rows", "test_rows", "features", "classes")]
        least = f"{100 * data['smallest_class'] / data['rows']:.1f}" if data.get("classes") else "–"
        kept = _count(counts[0]) + (f" of {whole:,}" if (whole := data.get("all_rows")) else "")
        rows.append([name, kept, *map(_count, counts[1:]), least])
    header = ["data set", "rows", "test rows", "features", "classes", "smallest class (%)"]
    caption = (
        "The data sets. One without test rows is scored by cross-validation. A column of "
        "categories counts as one feature."
    )
    return Table("data-sets", caption, header, rows)


def _methods(evidence: Evidence) -> Table:
    """Only where some method has options or settings of its own."""
    rows = []
    for (label,), trials in by(evidence.results, ["label"]):
        each = [
            evidence.run.settings[key] for key in trials.drop_duplicates(["task", "options"]).trial
        ]
        options = json.loads(each[0]["options"] or "{}")
        if "label" in each[0].get("method", {}):
            averaged = f"mean of {trials.options.nunique()}"
            options |= {key: averaged for key in options if key in SEEDS}
        own = "; ".join(dict.fromkeys(filter(None, map(_own_settings, each))))
        rows.append([label, each[0]["solver"], value_words(options), own])
    caption = "The methods. A list among the options is searched inside the training rows."
    wanted = any(row[2] or row[3] for row in rows)
    return Table(
        "methods", caption, ["label", "method", "options", "its own settings"], rows * wanted, 4
    )


def _own_settings(settings: dict[str, Any]) -> str:
    own = settings.get("method", {}).get("own", ())
    given = {key: value for key, value in (settings | settings["grid"]).items() if key in own}
    kernel, parameters = given.pop("kernel", None), given.pop("parameters", {})
    given = {key: value for key, value in given.items() if value != "none" or key == "scale"}
    given = given if settings["kernel"] else {key: given.get(key) for key in ("scale", "threads")}
    return ", ".join([*filter(None, [kernel]), *describe(parameters | given)])
