"""One text a line, after its label and a tab. Quotation marks count only if every cell has them."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marginlab.kernels.arrays import as_objects

from ..dataset import Dataset, as_targets
from .roles import USUAL_TARGETS
from .source import Request, lines
from .spellings import usual_spellings


def read(request: Request) -> Dataset:
    files = [_parse(path, request.labelled) for path in request.paths]
    written = [label for rows in files for label, _ in rows]
    labels = np.array([*map(usual_spellings(Counter(written)).get, written)], object)
    numbers = pd.to_numeric(labels, errors="coerce").astype(float)
    y = as_targets(numbers) if np.isfinite(numbers).all() else labels.astype(str)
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
    if all(len(cell) > 1 and cell[0] == cell[-1] == '"' for row in rows for cell in row if cell):
        rows = [(label[1:-1], text[1:-1].replace('""', '"')) for label, text in rows]
    counts = Counter(label for label, _ in rows)
    if rows and rows[0][0].lower() in USUAL_TARGETS and counts[rows[0][0]] == 1:
        del rows[0]  # a header
    if not rows:
        raise ValueError(f"{path} has no rows")
    if labelled:
        _check_labels(path, rows, counts)
    return rows


def _check_labels(path: Path, rows: list[tuple[str, str]], counts: Counter[str]) -> None:
    """A title, a header or swapped columns would otherwise be read as classes of one row."""
    if len(counts) > 2 * len({text for _, text in rows}):
        raise ValueError(f"{path}: the label must come first on each line, and then the text")
    (label, text), rest = rows[0], rows[2:]
    if counts[label] == 1 and (not text or (rest and all(counts[other] > 1 for other, _ in rest))):
        raise ValueError(
            f"{path}: the first label, {label[:40]!r}, is on no other line. If that line is a "
            "title or a header, remove it; if it is data, move it down"
        )
