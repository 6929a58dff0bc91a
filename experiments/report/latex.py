"""A table as LaTeX that fits a column or a page, with booktabs and graphicx.

Settings that all rows share move to the caption. What is too wide is wrapped, with a spread under
its figure, and then split into tables that repeat the keys. Widths are only counted in characters
here, since LaTeX measures the result and shrinks it if it must.
"""

import dataclasses
import re
import textwrap

from ..study.layout import INCHES
from .latex_text import latex_text
from .table import Best, Table, without_shared_settings

PER_INCH, GAP = 17.5, 1.5  # characters of 8-point type; and those between two columns
WORDS, HEADING = (30, 22, 16, 12), 10  # widths to wrap words to, in turn; the least for a heading
MOST_LINES = 54  # that a float has room for, beside its caption
MOST_ROWS = 300  # of a table in the document of them all
Lines = list[list[list[str]]]  # by row and column, the header first


def _wrapped(table: Table, words: int, stacked: bool) -> Lines:
    def lines(entry: str, is_words: bool) -> list[str]:
        parts = re.split(r" (?=[±(])", entry) if stacked else [entry]
        found = textwrap.wrap(entry, words) if is_words else parts
        return [Best(line) if isinstance(entry, Best) else line for line in found] or [""]

    body = [list(map(lines, row, table.is_text)) for row in table.rows]
    header = []
    for k, heading in enumerate(table.header):
        longest_word = min(max(map(len, heading.split()), default=0), WORDS[1])
        below = (len(line) for row in body for line in row[k])
        header.append(textwrap.wrap(heading, max([HEADING, longest_word, *below])) or [""])
    return [header, *body]


def _length(line: str) -> int:
    return sum(1 if ord(character) < 0x2E80 else 6 for character in line)  # as its code point


def _layout(table: Table, inches: float) -> tuple[Lines, list[list[int]]]:
    """Return the least wrapping that fits in the fewest tables, and those tables' columns."""
    options = [_wrapped(table, words, stacked) for stacked in (False, True) for words in WORDS]
    widths = [
        [max(_length(line) for cell in column for line in cell) + GAP for column in zip(*option)]
        for option in options
    ]
    for most in range(min(len(table.header), 20), 0, -1):
        blocks = table.blocks(most)
        for option, own in zip(options, widths):
            if all(sum(own[k] for k in block) - GAP <= 1.1 * PER_INCH * inches for block in blocks):
                return option, blocks
    return options[-1], blocks


def _row(cells: list[list[str]], kinds: str, heading: bool) -> str:
    def cell(lines: list[str], kind: str) -> str:
        texts = [
            rf"\textbf{{{latex_text(x)}}}" if isinstance(x, Best) else latex_text(x) for x in lines
        ]
        if len(texts) == 1:
            return texts[0]
        opening = rf"\begin{{tabular}}[{'b' if heading else 't'}]{{@{{}}{kind}@{{}}}}"
        return opening + r"\\".join(texts) + r"\end{tabular}"

    gap = r"\addlinespace[2pt]" * (not heading and max(map(len, cells)) > 1)
    return " & ".join(map(cell, cells, kinds)) + rf" \\{gap}"


def _tabulars(lines: Lines, kinds: str, longtable: bool) -> list[str]:
    """Return one table, or as many as it takes for each to fit on a page."""
    top = [r"\toprule", _row(lines[0], kinds, True), r"\midrule"]
    style = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    pages: list[list[str]] = [[]]
    height = heading = float(max(map(len, lines[0])))
    for row in lines[1:]:
        if (height := height + (tall := 1.1 * max(map(len, row)))) > MOST_LINES and not longtable:
            pages, height = [*pages, []], heading + tall
        pages[-1].append(_row(row, kinds, False))
    if longtable and height > MOST_LINES:
        head = [rf"{{{style}\begin{{longtable}}{{@{{}}{kinds}@{{}}}}", *top, r"\endhead"]
        return ["\n".join([*head, r"\bottomrule\endfoot", *pages[0], r"\end{longtable}}"])]
    opening = rf"{{{style}\noindent\sbox0{{\begin{{tabular}}{{@{{}}{kinds}@{{}}}}"
    closing = r"\end{tabular}}\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\box0}\else\box0\fi}"
    return ["\n".join([opening, *top, *page, r"\bottomrule", closing]) for page in pages]


def caption_of(table: Table) -> str:
    return latex_text(without_shared_settings(table).caption)


def as_latex(table: Table, inches: float | None = None, longtable: bool = False) -> str:
    """Return a bare table to `\\input`, for one column of a paper unless `inches` says more."""
    short = without_shared_settings(table)
    (lines, blocks), parts = _layout(short, inches or INCHES["column"]), []
    for block in blocks:
        kinds = "".join("l" if short.is_text[k] else "r" for k in block)
        parts += _tabulars([[row[k] for k in block] for row in lines], kinds, longtable)
    body = "\\par\\medskip\n".join(parts)
    return f"% {caption_of(table)}\n{body}%\n"  # a space would overfill the line


def latex_document(tables: list[Table]) -> str:
    """Return the tables, or the first rows of very long ones, as a whole document for pdflatex."""
    parts = [r"\documentclass{article}", r"\usepackage{booktabs,graphicx}", r"\begin{document}"]
    for table in tables:
        table = dataclasses.replace(table, rows=table.rows[:MOST_ROWS])
        caption = rf"{{\raggedright {caption_of(table)}\par}}\nopagebreak\medskip"
        parts += [caption, as_latex(table, 4.75), r"\bigskip", ""]
    return "\n".join([*parts, r"\mbox{}\end{document}", ""])
