"""Text for pdflatex, with no package beyond its own fonts."""

import unicodedata

from pylatexenc.latexencode import UnicodeToLatexEncoder

_ENCODER = UnicodeToLatexEncoder(replacement_latex_protection="braces-all")
_SYMBOLS = "–−±×≤≥≈²³†‡§ßøØæÆłŁ…½αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"  # those that the fonts have
# After a line's end, `\\` would read the first two. The usual fonts have the rest only as maths.
_OWN = {"[": "{[}", "*": "{*}", "|": "$|$", "×": r"$\times$"}


def latex_text(text: str) -> str:
    """A character that pdflatex has no glyph for is written as its code point."""

    def escape(character: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", character))
        is_latin = " " <= base <= "~" and len(marks) < 2 and "".join(marks) in _ACCENTS
        if not (is_latin or character in _SYMBOLS):
            return f"U+{ord(character):04X}"
        encoded = _ENCODER.unicode_to_latex(character)
        known = encoded.isascii()
        return _OWN.get(character, encoded) if known else f"U+{ord(character):04X}"

    return "".join(map(escape, unicodedata.normalize("NFC", " ".join(text.split()))))
