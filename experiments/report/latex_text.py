"""Text for pdflatex, and about how wide it will be."""

import unicodedata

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
    "≥": r"$\ge$",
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


# Advances of Computer Modern Roman, in hundredths of an em, rounded up.
_ADVANCES = {
    **dict.fromkeys("il.,:;!'`[]|", 28),
    **dict.fromkeys("fj -", 34),
    **dict.fromkeys("Irst()", 40),
    **dict.fromkeys("cez", 45),
    **dict.fromkeys("0123456789ago/*–_$†‡§²³{}?", 50),
    **dict.fromkeys("Jbdhknpquvxy", 56),
    **dict.fromkeys("EFLPSZ", 69),
    **dict.fromkeys("ABCDGHKNOQRTUVXYw+=<>&±×−", 79),
    **dict.fromkeys("m%#", 84),
    **dict.fromkeys("MW…", 120),
}


def ems(text: str) -> float:
    """The width at 10 pt, in ems, and if anything too large."""

    def advance(character: str) -> int:
        written_as_code = latex_text(character).startswith("U+")
        return 480 if written_as_code else _ADVANCES.get(character, 80)

    return sum(_ADVANCES.get(character) or advance(character) for character in text) / 100
