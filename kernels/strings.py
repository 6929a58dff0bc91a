"""Kernels on strings and text. A character is a Unicode code point."""

import functools
import re
import sys
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Array, Items, as_objects, positive, whole
from .base import Kernel
from .compute.jit import inline, jit
from .counts import Counting
from .gram.operator import Gram, spans

MAX_SUBSEQUENCE_LENGTH = 20_000  # one kernel value costs k·|s|·|t| steps


@functools.cache
def _word() -> re.Pattern[str]:
    """`\\w` leaves out combining marks, which are part of a word in Hindi, Thai and others."""
    points = range(0x300, min(0x1F000, sys.maxunicode))
    marks = "".join(chr(c) for c in points if unicodedata.category(chr(c)).startswith("M"))
    return re.compile(rf"\w[\w{marks}]*")


def words(text: str) -> list[str]:
    """Return runs of letters and digits, in one letter case and one Unicode normal form."""
    return _word().findall(unicodedata.normalize("NFC", text.casefold()))


@dataclass(frozen=True)
class BagOfWords(Counting):
    """The dot product of word counts. Words are runs of letters and digits; case is ignored."""

    name = "bag-of-words"

    def items(self, X: Any) -> Items:
        return as_objects(X, str, "texts")

    def tokens(self, item: str) -> list[str]:
        return words(item)


@dataclass(frozen=True)
class Spectrum(Counting):
    """The dot product of the counts of substrings of length k (Leslie, Eskin and Noble, 2002)."""

    k: int = 3

    name = "spectrum"

    def __post_init__(self) -> None:
        whole("k", self.k, 1)

    def items(self, X: Any) -> Items:
        return as_objects(X, str, "strings")

    def tokens(self, item: str) -> list[str]:
        return [item[start : start + self.k] for start in range(len(item) - self.k + 1)]


@dataclass(frozen=True)
class Subsequence(Kernel):
    """Σ over common subsequences of length k of decay^(span in s + span in t).

    This is the gap-weighted kernel of Lodhi and others (2002).
    """

    k: int = 3
    decay: float = 0.5

    name = "subsequence"
    mercer = True

    def __post_init__(self) -> None:
        whole("k", self.k, 1)
        if positive("decay", self.decay) > 1:
            raise ValueError(f"decay must be at most 1, not {self.decay}")

    def items(self, X: Any) -> Items:
        strings = as_objects(X, str, "strings")
        longest = max(map(len, strings), default=0)
        if longest > MAX_SUBSEQUENCE_LENGTH:
            raise ValueError(
                f"a string has {longest:,} characters, and the subsequence kernel takes at most "
                f"{MAX_SUBSEQUENCE_LENGTH:,}; use the spectrum kernel"
            )
        return strings

    def operator(self, A: Items, B: Items) -> Gram:
        return _SubsequenceGram(A, B, int(self.k), float(self.decay))


class _SubsequenceGram(Gram):
    def __init__(self, A: Items, B: Items, k: int, decay: float) -> None:
        super().__init__((len(A), len(B)))
        self.left, self.right, self.k, self.decay = _code_points(A), _code_points(B), k, decay
        self.width = 1 + max(map(len, B), default=0)
        self.steps = k * (1 + max(map(len, A), default=0)) * self.width

    def tile(self, rows: Array, columns: Array) -> Array:
        pairs = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
        return self._values(*pairs).reshape(len(rows), len(columns))

    def diagonal(self) -> Array:
        return self._values(np.arange(self.shape[0]), np.arange(self.shape[0]))

    def _values(self, rows: Array, columns: Array) -> Array:
        out, room = np.empty(len(rows)), np.empty((min(self.k, self.width), self.width))
        for part in spans(len(rows), max(1, 10**8 // self.steps)):  # to see Ctrl-C between
            pairs = rows[part], columns[part]
            _subsequences(*self.left, *self.right, *pairs, self.k, self.decay, room, out[part])
        if not np.isfinite(out).all():
            raise ValueError("the subsequence kernel overflows; lower k or decay")
        return out


def _code_points(strings: Items) -> tuple[Array, Array]:
    text = "".join(strings).encode("utf-32-le", "surrogatepass")
    return np.frombuffer(text, "<u4"), np.cumsum([0, *map(len, strings)])


@jit
def _subsequences(
    S: Array,
    s_at: Array,
    T: Array,
    t_at: Array,
    rows: Array,
    columns: Array,
    k: int,
    decay: float,
    room: Array,
    out: Array,
) -> None:
    for n in range(len(out)):
        i, j = rows[n], columns[n]
        out[n] = _subsequence(S[s_at[i] : s_at[i + 1]], T[t_at[j] : t_at[j + 1]], k, decay, room)


@inline
def _subsequence(s: Array, t: Array, k: int, decay: float, open_: Array) -> float:
    """Run Lodhi's recursion. `open_[p, j]` is their K′ₚ of what has been read of s, and t[:j]."""
    if k > min(len(s), len(t)):
        return 0.0
    for p in range(k):
        for j in range(len(t) + 1):
            open_[p, j] = p == 0
    result = 0.0
    for letter in s:
        for j in range(len(t)):
            result += (t[j] == letter) * open_[k - 1, j]
        for p in range(k - 1, 0, -1):  # downwards, so that level p − 1 is still the last letter's
            ending = 0.0
            for j in range(len(t)):
                ending = decay * ending + (t[j] == letter) * decay * decay * open_[p - 1, j]
                open_[p, j + 1] = decay * open_[p, j + 1] + ending
    return decay * decay * result
