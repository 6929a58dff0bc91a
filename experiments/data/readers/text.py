"""One text a line, after its label and a tab. Quotation marks mean nothing here."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marginlab.kernels.arrays import as_objects

from ..dataset import Dataset, as_targets
from .cells import USUAL_TARGETS, one_spelling
from .source import Request, lines


def read(request: Request) -> Dataset:
    files = [_parse(path, labelled=not request.layout) for path in request.paths]
    labels = one_spelling(pd.Series([label for rows in files for label, _ in rows], dtype=object))
    numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float)
    y = as_targets(numbers) if np.isfinite(numbers).all() else labels.to_numpy(str)
    parts: list[Any] = []
    for rows, targets in zip(files, np.split(y, [len(files[0])])):
        parts += [as_objects(text for _, text in rows), targets]
    return Dataset(*parts, layout={"format": "text"})


def _parse(path: Path, labelled: bool) -> list[tuple[str, str]]:
    rows = []
    for number, line in enumerate(lines(path), 1):
        if not line.strip():
            continue
        label, tab, text = line.partition("\t")
        if labelled and not (tab and label.strip()):
            raise ValueError(
                f"{path}:{number}: expected a label, a tab and a text; remove any title, "
                "and keep each text on one line"
            )
        rows.append((label.strip(), text.strip()) if tab else ("", line.strip()))
    if (
        rows
        and rows[0][0].lower() in USUAL_TARGETS
        and [row[0] for row in rows].count(rows[0][0]) == 1
    ):
        del rows[0]  # a header
    if not rows:
        raise ValueError(f"{path} has no rows")
    return rows
