"""CSV and TSV with a header, as spreadsheets save them: how the file is laid out.

The first rows show the separator, the header, and which columns are plain numbers.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from marginlab.solvers.estimators.columns import folded

from ..dataset import Dataset
from . import numbers, table
from .cells import USUAL_TARGETS, Cells, Words
from .columns import Column
from .plain import Plain
from .rows import Head, as_text, records
from .source import Request, lines

SEPARATORS = ("\t", ";", "|", ",")  # on a tie the first wins: a comma may be a decimal mark
SAMPLE_LINES, SAMPLE_CHARACTERS, LONG_LINE = 100, 2**16, 500


def read(request: Request) -> Dataset:
    return table.dataset(request, parse)


def parse(path: Path, request: Request) -> Cells:
    sample = _sample(path)
    head = _head(path, sample)
    plain = _plain_columns(head, sample[head.line :], request)
    del sample
    return (plain and plain.read()) or as_text(head)


def _sample(path: Path) -> list[str]:
    """The first lines. A few long ones will do, if they outnumber those of a title."""
    sample, size, lead = [], 0, 0
    for line in islice(lines(path), SAMPLE_LINES):
        sample.append(line)
        size, lead = size + len(line), lead + (1 if len(line) > LONG_LINE else -1)
        if size > SAMPLE_CHARACTERS and lead > 2:
            break
    return sample


def _shape(sample: list[str], separator: str) -> tuple[bool, int, int]:
    """How well a separator fits the first rows: does it split them, how many agree, and on what."""
    rows = csv.reader(sample, delimiter=separator, skipinitialspace=True)
    try:
        widths = Counter(len(row) for row in rows if any(row))
    except csv.Error:  # it leaves a whole line as one enormous cell
        return False, 0, 0
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return width > 1, count, width


def _head(path: Path, sample: list[str]) -> Head:
    shapes = {separator: _shape(sample, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda separator: shapes[separator][:2])
    width = shapes[separator][2]
    for number, header in islice(records(path, lines(path), separator), 20):  # noqa: B007
        if sum(map(bool, header)) >= min(width, 2) and header[0] != "sep=":  # else it is a title
            break
    else:
        raise ValueError(f"{path} has no header row with the columns' names")
    if len(header) < width:
        raise ValueError(
            f"{path}:{number}: the header has {len(header)} columns, but most rows have {width}; "
            "if this line is a title, remove it, and if numbers have decimal commas, quote them"
        )
    if not any(np.isnan(numbers.both_ways(name)).all() for name in header):
        raise ValueError(f"{path}:{number}: the first row must be a header with the columns' names")
    name, count = Counter(folded(name) for name in header if name).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path}: two columns are named {name!r}, in one letter case or another")
    return Head(path, separator, number, [name.replace("\xa0", " ") for name in header])


def _plain_columns(head: Head, sample: list[str], request: Request) -> Plain | None:
    """The columns that the sample shows can be read as floats at once, without their text.

    There are none if some numbers need more care, since those may need the others as evidence.
    """
    missing, width = table.missing_in(request), len(head.names)
    rows = [row for _, row in records(head.path, sample, head.separator)]
    if width == 1 or not rows or any(len(row) != width for row in rows):
        return None
    text = [*table.text_columns(request), *request.layout.get("dates", ()), *request.drop]
    targets = {folded(request.target)} if request.target else USUAL_TARGETS
    kept, absent = set(map(folded, text)), set(missing.words)

    def candidates() -> Iterator[tuple[int, list[str]]]:
        for k, (name, cells) in enumerate(zip(map(folded, head.names), zip(*rows))):
            if name not in kept and not (name in targets and _may_be_classes(cells)):
                yield k, [cell for cell in cells if cell not in absent]

    shown = _decimal_mark(cell for _, cells in candidates() for cell in cells)
    thousands = request.layout.get("conventions", {}).get("decimal") == 1  # 1.234, in training
    decimal, plain = shown or ("," if head.separator == ";" or thousands else "."), []
    for k, cells in candidates():
        if all(map(numbers.PLAIN[decimal].fullmatch, cells)):
            plain.append(k)
        elif Column(Words.of(cells), None, missing, dated=True).kind == "number":
            return None
    return Plain(head, plain, decimal, missing.words, bool(shown)) if plain else None


def _may_be_classes(cells: tuple[str, ...]) -> bool:
    """Whole numbers that repeat, or codes such as 007."""
    codes = any(re.fullmatch(r"0\d+", cell) for cell in cells)
    return codes or (all(map(str.isdigit, cells)) and 2 * len(set(cells)) <= len(cells))


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """That of the first number which leaves no doubt."""
    for cell in cells:
        if not cell.isdigit() and (unread := np.isnan(numbers.both_ways(cell))).sum() == 1:
            return numbers.MARKS[unread.argmin()]
    return None
