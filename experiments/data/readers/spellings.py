"""Which of a column's spellings mean the same, judged by the column as a whole."""

from collections import defaultdict
from collections.abc import Mapping

from marginlab.solvers.estimators.spelling import caseless, folded, tidy

SHORT_WORDS = {"no", "ok", "on", "ja", "si", "sí"}  # any other two letters may be a symbol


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
