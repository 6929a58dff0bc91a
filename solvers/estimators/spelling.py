"""When two spellings are one word: `yes` and `YES` are, but `hid` and `hId` are not."""

import string
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

SHORT_WORDS = {"no", "ok", "on", "ja", "si", "sí"}  # any other two letters may be a symbol


def tidy(word: Any) -> str:
    """Return the word with ordinary spaces, and with each accent joined to its letter."""
    text = str(word)
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")


def folded(word: Any) -> str:
    """Return what the word has in common with itself in any other letter case."""
    return tidy(word).casefold()


def caseless(word: Any) -> str:
    """Fold a word that is in lower case, in capitals or capitalised. `hId` and `A` stay."""
    text = tidy(word)
    plain = (text.lower(), text.upper(), text.capitalize(), text.title(), string.capwords(text))
    return text.casefold() if len(text) > 1 and text in plain else text


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each word of a column to the commonest of the spellings that mean the same.

    One inner capital, as in `AaBb`, shows that case matters for those letters. Symbols such as
    `AA` and `Aa` are merged only in a column whose longer words vary in case too.
    """
    groups: dict[str, list[str]] = defaultdict(list)
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        groups[folded(word)].append(word)
    varied = [key for key, forms in groups.items() if forms[1:] and len({*map(tidy, forms)}) > 1]
    plain = {key for key in varied if len({*map(caseless, groups[key])}) == 1}
    words = {key for key in plain if not _may_be_a_symbol(key)}
    merged = plain if words and len(plain) == len(varied) else words
    return {
        word: tidy(forms[0] if key in merged else word)
        for key, forms in groups.items()
        for word in forms
    }


def _may_be_a_symbol(word: str) -> bool:
    letters = [letter for letter in word if letter.isalpha()]
    return word not in SHORT_WORDS and (len(letters) <= 2 or len({*letters}) == 1)


def finder(known: Iterable[Any], key: Callable[[Any], str] = caseless) -> Callable[[Any], int]:
    """Return a function that gives a word's place among the `known` ones, or else −1.

    A word that is not there as it is written matches the only one that has its `key`.
    """
    exact = {word: place for place, word in enumerate(known)}
    loose: dict[str, int] = {}

    def find(word: Any) -> int:
        if word in exact:
            return exact[word]
        if not loose:
            for other, place in exact.items():
                loose[key(other)] = -1 if key(other) in loose else place
        return exact.get(tidy(word), loose.get(key(word), -1))

    return find


def match_names(wanted: list[Any], present: list[Any]) -> list[Any]:
    """Return each wanted column's name as `present` spells it, or None. Any case will do."""
    find, taken = finder(present, folded), {*wanted}
    found = [present[place] if place >= 0 else None for place in map(find, wanted)]
    return [None if own != name and own in taken else own for name, own in zip(wanted, found)]
