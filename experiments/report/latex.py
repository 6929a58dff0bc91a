"""A table as LaTeX that fits the text of a plain `article`, with booktabs, graphicx and longtable.

Settings that all rows share move to the caption. What is still too wide is wrapped, then set in
smaller type, and last split into several tables that repeat the first columns.
"""

import dataclasses
import math
import re

from .latex_text import ems, latex_text
from .table import Best, Table

WIDTH, HEIGHT = 342.0, 450.0  # points, of 345 by 550, which leaves room for a caption
GAP = 3.0  # on each side of a column
EM = {10: 10.1, 9: 9.4, 8: 8.65}  # by type size, whose smaller designs are wider
BOLD = 1.17
NARROWEST = 7.0  # ems, to which a column of words is wrapped, and past which a word may break
MOST_ROWS = 300  # of a table in the document of them all


def _without_shared_settings(table: Table) -> Table:
    if "setting" not in table.header[: table.keys]:
        return table
    k = table.header.index("setting")
    parts = [re.split(r", (?![^(]*\))", row[k]) if row[k] else [] for row in table.rows]
    given = [own for own in parts if own]
    shared = [part for part in (given[0] if given else ()) if all(part in own for own in given)]
    texts = [", ".join(part for part in own if part not in shared) for own in parts]
    kept = any(texts)
    return dataclasses.replace(
        table,
        caption=table.caption
        + f" Throughout: {', '.join(shared)}." * (shared not in ([], ["default"])),
        header=table.header[:k] + ["setting"] * kept + table.header[k + 1 :],
        rows=[row[:k] + [text] * kept + row[k + 1 :] for row, text in zip(table.rows, texts)],
        keys=table.keys - (not kept),
    )


def _pieces(entry: str, is_words: bool) -> list[list[str]]:
    """The entry's words, each as the pieces between which a line may also break.

    A figure stays with its spread.
    """
    words = entry.split() if is_words else re.split(r"(?<!±) (?!±)", entry)
    return [[word] if " " in word else _broken(word) for word in words]


def _broken(word: str) -> list[str]:
    """A wide word breaks after punctuation or before a capital, and failing that in halves."""
    if ems(word) <= NARROWEST or len(word) == 1:
        return [word]
    parts = list(filter(None, re.split(r"(?<=[-_=/:])|(?<=[a-z])(?=[A-Z])", word)))
    parts = parts if len(parts) > 1 else [word[: len(word) // 2], word[len(word) // 2 :]]
    return [piece for part in parts for piece in _broken(part)]


def _ems(entry: str, text: str) -> float:
    return ems(text) * (BOLD if isinstance(entry, Best) else 1)


@dataclasses.dataclass(frozen=True)
class _Column:
    """Widths are in ems: `natural` for the entries on one line each, and `least` if wrapped."""

    entries: list[str]  # the heading first
    is_words: bool
    natural: float
    least: float

    @staticmethod
    def of(entries: list[str], is_words: bool) -> "_Column":
        distinct = {(isinstance(e, Best), e): e for e in entries[1:]}.values()
        pieces = [(entries[0], True), *((entry, is_words) for entry in distinct)]
        least = max(
            (_ems(e, piece) for e, kind in pieces for word in _pieces(e, kind) for piece in word),
            default=0.0,
        )
        natural = max([least, ems(entries[0]) / 2.5, *(_ems(entry, entry) for entry in distinct)])
        return _Column(entries, is_words, natural, max(least, min(natural, NARROWEST * is_words)))


def _room(columns: list[_Column], size: int) -> float:
    return (WIDTH - 2 * GAP * (len(columns) - 1)) / EM[size]


def _fit(columns: list[_Column]) -> tuple[int, list[float]]:
    """The type size, and each column's width in ems. Wrapping starts with the widest columns."""
    total = sum(column.natural for column in columns)
    size = next((size for size in (10, 9) if total <= _room(columns, size)), 8)
    room = _room(columns, size)

    def widths(cap: float, figures: bool) -> list[float]:
        return [
            max(c.least, min(c.natural, cap)) if figures or c.is_words else c.natural
            for c in columns
        ]

    figures, cap = sum(widths(0, False)) > room, room
    while cap > 0 and sum(widths(cap, figures)) > room:
        cap -= 0.25
    spare = max(room - sum(found := widths(cap, figures)), 0.0)
    for k, column in enumerate(columns):  # headings take what is left
        if 0 < (more := ems(column.entries[0]) - found[k]) <= spare:
            found[k], spare = found[k] + more, spare - more
    return size, found


def _blocks(table: Table) -> list[list[_Column]]:
    """The fewest tables that hold the columns."""
    entries = zip(table.header, *table.rows)
    columns = [_Column.of(list(own), words) for own, words in zip(entries, table.is_text)]
    for most in range(min(len(columns), 20), 0, -1):
        blocks = [[columns[k] for k in block] for block in table.blocks(most)]
        if all(sum(column.least for column in block) <= _room(block, 8) for block in blocks):
            break
    return blocks


def _cell(entry: str, column: _Column, width: float, size: int, heading: bool) -> str:
    wraps = _ems(entry, entry) > width + 1e-9
    words = _pieces(entry, column.is_words or heading) if wraps else [[entry]]
    escape = latex_text if column.is_words or heading or not wraps else _unbreakable
    text = " ".join(r"\allowbreak{}".join(map(escape, word)) for word in words)
    text = rf"\textbf{{{text}}}" if isinstance(entry, Best) else text
    if not wraps:
        return text
    ragged = r"\raggedright" if column.is_words else r"\raggedleft"
    box = rf"\parbox[{'b' if heading else 't'}]{{{width * EM[size]:.1f}pt}}"
    return rf"{box}{{{ragged}\strut {text}\strut}}"


def _unbreakable(text: str) -> str:
    return latex_text(text).replace(" ", "~")


def _tabular(columns: list[_Column]) -> str:
    size, widths = _fit(columns)
    rows = list(zip(*(column.entries for column in columns)))
    header, *body = (
        " & ".join(_cell(*each, size, not k) for each in zip(row, columns, widths)) + r" \\"
        for k, row in enumerate(rows)
    )
    lines = sum(
        max(math.ceil(1.2 * _ems(e, e) / (w or 1) - 0.21) for e, w in zip(row, widths)) or 1
        for row in rows
    )
    kinds = "@{}" + "".join("l" if column.is_words else "r" for column in columns) + "@{}"
    style = (
        rf"\fontsize{{{size}}}{{{size + 2}}}\selectfont" * (size < 10)
        + rf"\setlength{{\tabcolsep}}{{{GAP:g}pt}}"
    )
    top = [r"\toprule", header, r"\midrule"]
    if lines * (size + 2) > HEIGHT:
        parts = [rf"\begin{{longtable}}{{{kinds}}}", *top, r"\endhead", r"\bottomrule", r"\endfoot"]
        return "\n".join([f"{{{style}", *parts, *body, r"\end{longtable}}"])
    parts = [rf"\begin{{tabular}}{{{kinds}}}", *top, *body, r"\bottomrule", r"\end{tabular}}%"]
    # A narrower page, or a wider typeface, than the widths were reckoned for.
    shrink = r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\box0}\else\box0\fi}"
    return "\n".join([rf"{{{style}\noindent\sbox0{{%", *parts, shrink])


def caption_of(table: Table) -> str:
    return latex_text(_without_shared_settings(table).caption)


def as_latex(table: Table) -> str:
    """A bare table to `\\input`. One that is longer than a page is a `longtable`."""
    body = "\\par\\medskip\n".join(map(_tabular, _blocks(_without_shared_settings(table))))
    return f"% {caption_of(table)}\n{body}\n"


def latex_document(tables: list[Table]) -> str:
    """The tables, or the first rows of very long ones, as a whole document for pdflatex."""
    parts = [
        r"\documentclass{article}",
        r"\usepackage{booktabs,graphicx,longtable}",
        r"\begin{document}",
    ]
    for table in tables:
        table = dataclasses.replace(table, rows=table.rows[:MOST_ROWS])
        parts += [
            rf"{{\raggedright {caption_of(table)}\par}}\nopagebreak\medskip",
            as_latex(table),
            r"\bigskip",
            "",
        ]
    return "\n".join([*parts, r"\mbox{}\end{document}", ""])
