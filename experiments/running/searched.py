"""What a search had to choose from, and what it chose, as columns of a result."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..results.columns import Row
from ..results.words import symbol

Candidates = Sequence[dict[str, Any]]


def search_columns(searches: Sequence[tuple[Candidates, int]]) -> Row:
    """Each of `searches` is one side of the grid, with the index of the candidate that won."""
    chosen: Row = {}
    grid, edges, cells = {}, [], 1
    for candidates, index in searches:
        each = [dict(_flattened(candidate)) for candidate in candidates] or [{}]
        cells, won = cells * len(each), each[index]
        for key in dict.fromkeys(key for candidate in each for key in candidate):
            values = _distinct([own[key] for own in each if key in own])
            if len(values) > 1:
                grid[key] = values
                chosen |= {key: won[key]} if key in won else {}
            rivals = [own.get(key) for own in each if own.get("kernel") == won.get("kernel")]
            if end := _end_of(won.get(key), rivals):
                edges.append(f"the {end} {symbol(key)}")
    if cells == 1:
        return {}
    texts = {"chosen": chosen, "searched": grid}
    found: Row = {name: json.dumps(value, default=repr) for name, value in texts.items()}
    return found | {"search_cells": cells, "grid_edge": ", ".join(edges)}


def _flattened(candidate: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the parameters, with those of a sum's parts under names such as "part 1 gamma"."""
    for key, value in candidate.items():
        if key == "of" and isinstance(value, list):
            for number, part in enumerate(value, 1):
                yield from _flattened(part, f"{prefix}part {number} ")
        else:
            yield prefix + key, value


def _distinct(values: list[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def _end_of(value: Any, rivals: list[Any]) -> str | None:
    """Say whether a number is the least or the greatest of several that were tried."""
    numbers = {rival for rival in rivals if type(rival) in (int, float)}
    if type(value) not in (int, float) or len(numbers) < 2 or value == float("inf"):
        return None
    return "least" if value == min(numbers) else "greatest" if value == max(numbers) else None
