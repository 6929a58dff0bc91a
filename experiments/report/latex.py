"""A table as LaTeX that fits the text of a plain `article`, with booktabs, graphicx and longtable.

Settings that all rows share move to the caption. What is still too wide is set in smaller type,
then wrapped, with a spread under its figure, and last split into tables that repeat the keys.
"""

import dataclasses
import math
import re

from .latex_text import ems, latex_text
from .table import Best, Table, without_shared_settings

WIDTH, HEIGHT = 342.0, 450.0  # points, of 345 by 550, which leaves room for a caption
GAP = 3.0  # at least, on each side of a column
EM = {10: 10.1, 9: 9.4, 8: 8.65}  # by type size, whose smaller designs are wider
BOLD = 1.17
NARROWEST = 7.0  # ems, to which a column of words is wrapped, and past which a word may break
MOST_ROWS = 300  # of a table in the document of them all


def _pieces(entry: str, is_words: bool) -> list[list[str]]:
    """Words, each as the pieces that it may break into; or a figure, its spread and its remark."""
    if is_words:
        return list(map(_broken, entry.split()))
    return [[part] for part in re.split(r" (?=[±(])", entry)]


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


def _fit(columns: list[_Column], largest: int = 10) -> tuple[int, list[float]]:
    """The type size, and each column's width in ems. The widest columns of words wrap first."""

    def widths(cap: float, stacked: bool) -> list[float]:
        return [
            max(c.least, min(c.natural, cap)) if c.is_words else c.least if stacked else c.natural
            for c in columns
        ]

    stacked = sum(widths(0, False)) > _room(columns, 8)
    unwrapped = sum(widths(math.inf, stacked))
    size = next((k for k in range(largest, 8, -1) if unwrapped <= _room(columns, k)), 8)
    room = cap = _room(columns, size)
    while cap > 0 and sum(widths(cap, stacked)) > room:
        cap -= 0.25
    spare = max(room - sum(found := widths(cap, stacked)), 0.0)
    for k, column in enumerate(columns):  # headings take what is left
        if 0 < (more := ems(column.entries[0]) - found[k]) <= spare / 2:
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
    def bold(text: str) -> str:
        return rf"\textbf{{{text}}}" if isinstance(entry, Best) else text

    prose = column.is_words or heading
    words = [r"\allowbreak{}".join(map(latex_text, word)) for word in _pieces(entry, prose)]
    fits = _ems(entry, entry) <= width if prose else column.natural <= width or len(words) == 1
    if fits:
        return bold(latex_text(entry))
    box = rf"\parbox[{'b' if heading else 't'}]{{{width * EM[size]:.1f}pt}}"
    ragged = r"\raggedright" if column.is_words else r"\raggedleft"
    text = (" " if prose else r"\\").join(map(bold, words))
    return rf"{box}{{{ragged}\strut {text}\strut}}"


def _tabular(columns: list[_Column], size: int) -> str:
    size, widths = _fit(columns, size)
    rows = list(zip(*(column.entries for column in columns)))
    header, *body = (
        " & ".join(_cell(*each, size, not k) for each in zip(row, columns, widths)) + r" \\"
        for k, row in enumerate(rows)
    )
    body = [line + r"\addlinespace[2pt]" * (r"\parbox" in line) for line in body]
    kinds = "@{}" + "".join("l" if column.is_words else "r" for column in columns) + "@{}"
    gap = min(max((WIDTH - sum(widths) * EM[size]) / max(2 * len(columns) - 2, 1), GAP), 6)
    style = rf"\fontsize{{{size}}}{{{size + 2}}}\selectfont" * (size < 10)
    style += rf"\setlength{{\tabcolsep}}{{{gap:.1f}pt}}"
    top = [r"\toprule", header, r"\midrule"]
    if sum(_lines(row, widths) for row in rows) * (size + 2) > HEIGHT:
        # An unprinted row of the full widths, without which the columns would need a second run.
        ruler = " & ".join(rf"\hspace*{{{width * EM[size]:.1f}pt}}" for width in widths) + r" \kill"
        head = [rf"\begin{{longtable}}{{{kinds}}}", ruler, *top, r"\endhead"]
        return "\n".join([f"{{{style}", *head, r"\bottomrule\endfoot", *body, r"\end{longtable}}"])
    parts = [rf"\begin{{tabular}}{{{kinds}}}", *top, *body, r"\bottomrule", r"\end{tabular}}%"]
    # For a narrower page, or a wider typeface, than the widths were reckoned for.
    shrink = r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\box0}\else\box0\fi}"
    return "\n".join([rf"{{{style}\noindent\sbox0{{%", *parts, shrink])


def _lines(row: tuple[str, ...], widths: list[float]) -> float:
    """About how tall a row is. Wrapped lines are not full, and have space after them."""
    most = max(_ems(entry, entry) / (width or 1) for entry, width in zip(row, widths))
    return 1 if most <= 1 else math.ceil(1.2 * most) + 0.2


def caption_of(table: Table) -> str:
    return latex_text(without_shared_settings(table).caption)


def as_latex(table: Table) -> str:
    """A bare table to `\\input`. One that is longer than a page is a `longtable`."""
    blocks = _blocks(without_shared_settings(table))
    size = min(_fit(block)[0] for block in blocks)
    body = "\\par\\medskip\n".join(_tabular(block, size) for block in blocks)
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
