"""When two spellings are one word: `yes` and `YES` are, but `hid` and `hId` are not."""

import string
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any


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
