"""A table of text, and the same table as Markdown and as LaTeX. Users' text stays text in both."""

import re
import unicodedata
from dataclasses import dataclass


class Best(str):
    """An entry to set in bold."""


@dataclass(frozen=True)
class Table:
    """The first `keys` columns, and those named in `prose`, are words; the rest are figures."""

    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    keys: int = 1
    prose: tuple[str, ...] = ()

    @property
    def is_text(self) -> list[bool]:
        return [k < self.keys or name in self.prose for k, name in enumerate(self.header)]


def markdown_text(text: str) -> str:
    entities = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", entities)


def as_markdown(table: Table) -> str:
    def line(entries: list[str]) -> str:
        texts = (
            f"**{markdown_text(e)}**" if isinstance(e, Best) else markdown_text(e) for e in entries
        )
        return f"| {' | '.join(texts)} |"

    rule = "|" + "".join("---|" if text else "--:|" for text in table.is_text)
    lines = [markdown_text(table.caption), "", line(table.header), rule, *map(line, table.rows)]
    return "\n".join(lines) + "\n"


_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    '"': "''",
    "[": "{[}",
    "*": "{*}",
    "–": "--",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≈": r"$\approx$",
    "²": "$^2$",
    "³": "$^3$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "§": r"\S{}",
    "š": r"\v{s}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "…": r"\dots{}",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "γ": r"$\gamma$",
    "ε": r"$\varepsilon$",
    "χ": r"$\chi$",
    "λ": r"$\lambda$",
    "μ": r"$\mu$",
    "ν": r"$\nu$",
    "σ": r"$\sigma$",
    "τ": r"$\tau$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc"))


def latex_text(text: str) -> str:
    """A character that pdflatex has no glyph for is written as its code point."""

    def escape(character: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", character))
        if len(marks) == 1 and base.isascii() and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
        return _LATEX.get(character) or (
            character if " " <= character <= "~" else f"U+{ord(character):04X}"
        )

    return "".join(map(escape, unicodedata.normalize("NFC", " ".join(text.split()))))


def _tabular(table: Table, rows: list[list[str]]) -> str:
    def line(entries: list[str]) -> str:
        texts = (
            rf"\textbf{{{latex_text(e)}}}" if isinstance(e, Best) else latex_text(e)
            for e in entries
        )
        return " & ".join(texts) + r" \\"

    longest = [max(map(len, column)) for column in zip(table.header, *rows)]
    kinds = (
        "p{7cm}" if size > 70 else "l" if text else "r"
        for size, text in zip(longest, table.is_text)
    )
    opening = [
        rf"\begin{{tabular}}{{{''.join(kinds)}}}",
        r"\toprule",
        line(table.header),
        r"\midrule",
    ]
    return "\n".join([*opening, *map(line, rows), r"\bottomrule", r"\end{tabular}"])


def as_latex(table: Table) -> str:
    """A `tabular` to `\\input` into a paper that loads booktabs."""
    return f"% {latex_text(table.caption)}\n{_tabular(table, table.rows)}\n"


def latex_document(tables: list[Table], rows_a_page: int = 30, most: int = 300) -> str:
    """The tables, or the first rows of long ones, as a whole document for pdflatex."""
    parts = [r"\documentclass{article}", r"\usepackage{booktabs,graphicx}"]
    parts += [
        r"\usepackage[margin=15mm]{geometry}",
        r"\setlength{\parindent}{0pt}",
        r"\begin{document}",
    ]
    for table in tables:
        for start in range(0, min(len(table.rows), most), rows_a_page):
            body = _tabular(table, table.rows[start : start + rows_a_page])
            parts += [
                r"\begin{minipage}{\linewidth}",
                rf"{'(continued)' if start else latex_text(table.caption)}\par\smallskip",
                rf"\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{{body}}}",
                r"\end{minipage}\par\bigskip",
            ]
    return "\n".join([*parts, r"\mbox{}\end{document}", ""])
