"""Say why a benchmark slowed: which of the repository's functions gained the most time.

Profiling starts only when all timing is over, and has processes of its own.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from ..analysis.judge import Change
from ..analysis.rules import method_name
from .sides import Side
from .sources import COMPILED, Sources

MOST_BENCHMARKS, MOST_FUNCTIONS = 2, 5
LEAST_SHARE = 0.1  # of the time that the benchmark gained; less than that may be sampling noise
Frame = tuple[str, str]  # a function and its file


@dataclass(frozen=True)
class Gain:
    """A function's seconds in one call of the benchmark, on each side.

    They include the time of other people's code that it calls, but not of the repository's own.
    """

    function: str
    file: str
    base: float
    head: float


@dataclass(frozen=True)
class Profile:
    name: str
    profiler: str
    gains: list[Gain]


def profile_slowdowns(base: Side, head: Side, slowdowns: list[Change]) -> Iterator[Profile]:
    """Profile the worst slowdown of each kind, such as fitting and predicting, then the next."""
    here = [c for c in slowdowns if not method_name(c.name).lower().startswith("timeraw")]
    by_ratio = sorted(here, key=lambda change: -change.ratio)
    kinds = [method_name(change.name) for change in by_ratio]
    order = sorted(range(len(kinds)), key=lambda k: kinds[:k].count(kinds[k]))
    if not (chosen := [by_ratio[k] for k in order[:MOST_BENCHMARKS]]):
        return
    print(f"profiling {len(chosen)} of {len(slowdowns)} slowdowns", file=sys.stderr)
    with base.sampler(0, "profile") as before, head.sampler(0, "profile") as after:
        for change in chosen:
            old, new = before(change.name), after(change.name)
            found = gains(change, _shares(base, old["stacks"]), _shares(head, new["stacks"]))
            yield Profile(change.name, new["profiler"], found)


def gains(change: Change, before: dict[Frame, float], after: dict[Frame, float]) -> list[Gain]:
    """Each function's share of its side's profile is scaled by the time that was measured.

    A function whose share has fallen seems to gain only because profile and timing disagree.
    """
    found = [
        Gain(*frame, before.get(frame, 0) * change.base, share * change.head)
        for frame, share in after.items()
    ]
    least = LEAST_SHARE * (change.head - change.base)
    found.sort(key=lambda gain: gain.base - gain.head)
    grown = [g for g in found if g.head - g.base >= least and g.head > g.base * change.ratio]
    return grown[:MOST_FUNCTIONS] or found[:1]


def _shares(side: Side, stacks: list[Any]) -> dict[Frame, float]:
    """Each sample counts for its innermost frame that is the commit's, or else its innermost."""
    evidence, tree = side.report.evidence, Path(side.report.variables["ASV_ENV_DIR"], "project")
    sources = [file.name for file in Sources.of(tree).files if file.suffix in COMPILED]
    native = {*sources, *(PurePath(file).name for file in evidence.compiled)}
    native |= {PurePath(name).stem + header for name in sources for header in (".h", ".hpp")}
    python = sorted([*evidence.imported, *evidence.borrowed], key=len, reverse=True)

    def own_name(file: PurePath) -> str:
        if file.suffix != ".py":
            return file.name * (file.name in native)
        inside = file.is_relative_to(side.folder)
        return next((p for p in python if inside and file.as_posix().endswith(f"/{p}")), "")

    names = {file: own_name(PurePath(file)) for file in {f for s, _ in stacks for _, f in s}}
    total, shares = sum(weight for _, weight in stacks), defaultdict[Frame, float](float)
    for stack, weight in stacks:
        own = [(function, names[file]) for function, file in stack if names[file]]
        function, file = own[-1] if own else (stack[-1][0], PurePath(stack[-1][1]).name)
        shares["(no name)" if function.startswith("0x") else function, file] += weight / total
    return shares
