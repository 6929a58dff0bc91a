"""Weka's ARFF, read as Weka reads it, and KEEL's form of it.

The header decides what each column is and may hold. No library reads the format so: SciPy's takes
no sparse rows or strings, and liac-arff no dates, weights, comments after a row or spaces as
separators.
"""

import functools
import math
import re
from array import array
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from scipy import sparse

from marginlab.solvers.estimators.spelling import folded
from marginlab.solvers.linalg.guards import require_memory

from .cells import Cells, Words
from .source import Request, lines

KINDS = dict.fromkeys(("numeric", "real", "integer"), "number")
KINDS |= {"{": "nominal", "string": "nominal", "date": "date"}

# Commas and white space only separate. A token keeps its quotes, since '?' is not missing.
TOKEN = re.compile(r"""[^\0- ,%{}'"]+|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}'"]""")
ESCAPE, ESCAPES = (
    re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)"),
    dict(zip("abfnrtv", "\a\b\f\n\r\t\v")),
)
JAVA_DATES = {
    "y": "%Y",
    "yy": "%y",
    "M": "%m",
    "MMM": "%b",
    "MMMM": "%B",
    "d": "%d",
    "D": "%j",
    "H": "%H",
    "h": "%I",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "a": "%p",
    "E": "%a",
    "EEEE": "%A",
    "z": "%Z",
    "Z": "%z",
    "X": "%z",
}
Line = tuple[int, list[str]]


def _text(token: str) -> str:
    def unescaped(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code, 8)) if code[0] in "01234567" else ESCAPES.get(code, code)

    return ESCAPE.sub(unescaped, token[1:-1]) if token[0] in "'\"" else token


def _strptime_format(java: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if not match[2]:
            return (match[1] or "'").replace("%", "%%")
        if not (directive := JAVA_DATES.get(match[0]) or JAVA_DATES.get(match[2])):
            raise ValueError(f"{match[0]!r} in the date format {java!r} is not supported")
        return directive

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translated, java)


class Attribute:
    """A declared column. Each value is stored as a float: a number, or the place of its word."""

    def __init__(self, tokens: list[str], as_text: set[str]) -> None:
        name, written, *rest = [*tokens, "", ""][: max(len(tokens), 2)]
        if (kind := KINDS.get(written.lower().partition("[")[0])) is None:  # KEEL adds a range
            known = "numeric, string, date or a list of values in braces"
            raise ValueError(f"an attribute needs a name and a type ({known}), not {written!r}")
        self.name, self.kind, self.closed = _text(name), kind, written == "{"
        self.textual = kind == "nominal" or folded(self.name) in as_text
        # What a sparse row leaves out comes first.
        self.words: dict[str | None, int] = {"0" if kind == "number" else None: 0}
        if self.closed:
            if "}" not in rest:
                raise ValueError(f"the values of {self.name!r} have no closing brace on this line")
            declared = dict.fromkeys(map(_text, rest[: rest.index("}")]))
            self.words = {word: k for k, word in enumerate(declared)}
        if kind == "date":
            self.java = _text(rest[0]) if rest else "yyyy-MM-dd'T'HH:mm:ss"
            self.format = _strptime_format(self.java)

    def value(self, token: str) -> float:
        if token in ("?", "<null>"):
            return math.nan
        word = _text(token)
        if self.closed and word not in self.words:
            raise self._fault(word, "is not among the values that the header declares for it")
        if self.textual:
            return self.words.setdefault(word, len(self.words))
        return self._days(word) if self.kind == "date" else self._number(word)

    def _number(self, word: str) -> float:
        try:
            value = float(word.replace("_", "?"))  # Python would read 1_0 as 10
        except ValueError:
            raise self._fault(word, "is not a number; only a bare ? is missing") from None
        if math.isinf(value):
            raise self._fault(word, "is infinite")
        return value

    def _days(self, word: str) -> float:
        try:
            time = datetime.strptime(word, self.format)
        except (ValueError, re.error):
            raise self._fault(word, f"is not a date of the form {self.java}") from None
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp() / 86400

    def _fault(self, word: str, problem: str) -> ValueError:
        return ValueError(f"{word[:40]!r} in column {self.name!r} {problem}")

    def column(self, places: np.ndarray) -> Words:
        used, codes = np.unique(np.nan_to_num(places, nan=-1).astype(int), return_inverse=True)
        words = [*self.words, None]
        return Words(codes, [words[k] for k in used])


def _tokens(path: Path) -> Iterator[Line]:
    for number, line in enumerate(lines(path), 1):
        tokens = TOKEN.findall(line)
        if tokens and tokens[-1][0] == "%":
            tokens.pop()
        if tokens and tokens[0].lower() != "@relation":
            if "'" in tokens or '"' in tokens:
                raise ValueError(f"{path}:{number}: a quotation mark is not closed")
            yield number, tokens


def _header(
    path: Path, rows: Iterator[Line], as_text: set[str]
) -> tuple[list[Attribute], list[str]]:
    """Return the attributes, and the targets: those that KEEL lists, or else the last."""
    found: dict[str, Attribute] = {}
    outputs: list[str] = []
    for number, (keyword, *tokens) in rows:
        try:
            if keyword.lower() == "@data" and found:
                return list(found.values()), outputs or list(found)[-1:]
            if (role := keyword.lower().removesuffix("s")) in ("@input", "@output"):
                outputs += map(_text, tokens if role == "@output" else ())
                continue
            if keyword.lower() != "@attribute":
                raise ValueError(f"expected @attribute or @data, found {keyword[:40]!r}")
            attribute = Attribute(tokens, as_text)
            if found.setdefault(attribute.name, attribute) is not attribute:
                raise ValueError(f"two columns are named {attribute.name!r}")
        except ValueError as error:
            raise ValueError(f"{path}:{number}: {error}") from None
    raise ValueError(f"{path} has no rows")


def _row(tokens: list[str], width: int) -> tuple[list[int] | None, list[str], float]:
    """The columns that a sparse row gives, the row's values, and its weight."""
    weight = 1.0
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        if not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", tokens[-2]):
            raise ValueError(f"the weight {tokens[-2][:40]!r} is not a number of zero or more")
        tokens, weight = tokens[:-3], float(tokens[-2])
    if tokens[0] != "{":
        if len(tokens) != width:
            advice = "; quote a value that has a space" if len(tokens) > width else ""
            raise ValueError(f"{len(tokens)} values, but the header has {width} columns{advice}")
        return None, tokens, weight
    keys = tokens[1:-1:2]
    if tokens[-1] != "}" or len(tokens) % 2 or not all(map(str.isdecimal, keys)):
        raise ValueError("a sparse row is {index value, index value, ...}")
    indices = list(map(int, keys))
    if any(a >= b for a, b in zip(indices, [*indices[1:], width])):
        raise ValueError(f"a sparse row's indices must rise, from 0 to at most {width - 1}")
    return indices, tokens[2:-1:2], weight


def parse(path: Path, request: Request) -> Cells:
    rows = _tokens(path)
    attributes, outputs = _header(path, rows, request.text_columns())
    width, any_sparse = len(attributes), False
    values, weights = array("d"), array("d")
    indices, starts, numbers, every = (
        array("i"),
        array("q", [0]),
        array("q"),
        array("i", range(width)),
    )
    for number, tokens in rows:
        try:
            given, tokens, weight = _row(tokens, width)
            columns = every if given is None else given
            values.extend([attributes[k].value(token) for k, token in zip(columns, tokens)])
        except ValueError as error:
            raise ValueError(f"{path}:{number}: {error}") from None
        any_sparse |= given is not None
        indices.extend(columns)
        starts.append(len(values))
        numbers.append(number)
        weights.append(weight)
    if not numbers:
        raise ValueError(f"{path} has no rows")
    X = sparse.csr_array((values, indices, starts), shape=(len(numbers), width))
    textual = [k for k, attribute in enumerate(attributes) if attribute.textual]
    require_memory(3 * len(numbers) * len(textual), f"reading {path}", "make its columns numeric")
    words = {
        k: attributes[k].column(places) for k, places in zip(textual, X[:, textual].T.toarray())
    }
    return Cells(
        path,
        {attribute.name: words.get(k, k) for k, attribute in enumerate(attributes)},
        X if any_sparse else X.data.reshape(X.shape),
        functools.partial(list, numbers),
        target=outputs[0] if len(outputs) == 1 else None,
        declared={attribute.name: attribute.kind for attribute in attributes},
        weights=np.array(weights) if set(weights) != {1.0} else None,
    )
