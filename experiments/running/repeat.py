"""What differs between a run and the one that it repeats."""

from collections.abc import Iterator
from typing import Any

from ..results.words import listing


def differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Three sentences, from the two runs' descriptions: on the data, versions and machine."""
    old, new = (dict(run["environment"]) for run in (before, now))
    machines = old.pop("machine"), new.pop("machine")
    versions = [
        f"{name} ({old.get(name, 'absent')} then, {new.get(name, 'absent')} now)"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    code = before.get("code", now["code"])  # an earlier release did not record it
    versions += [f"the code of {name}" for name in code if code[name] != now["code"].get(name)]
    data = list(_data(before["datasets"], now["datasets"]))
    return [
        f"The data differs: {listing(data, 50)}." if data else "The data is the same.",
        f"Versions differ: {listing(versions, 50)}." if versions else "The versions are the same.",
        "The machine is of the same kind."
        if machines[0] == machines[1]
        else "The machine differs, so the times will: {} then, {} now.".format(*machines),
    ]


def _data(before: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    for name in before | now:
        if name not in before or name not in now:
            yield f"{name} (absent {'then' if name in now else 'now'})"
        elif before[name]["rows"] != now[name]["rows"]:
            yield f"{name} ({before[name]['rows']:,} rows then, {now[name]['rows']:,} now)"
        elif before[name]["hash"] != now[name]["hash"]:
            yield f"{name} (other values)"
