"""How often `marginlab track` raises a false alarm or misses a planted fault, as Markdown."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from marginlab.experiments.running.host import machine

from .gating import MARGINLAB, call, commit_all, gate

SAMPLE = Path("tests", "samples", "tracked").resolve()
PLANTS = {
    "stopping early": {"LOOSER": 100},
    "an M × M array, never touched": {"COPIES": 1},
    "a tree of depth 1": {"DEPTH": 1},
}
HISTORY = {4: {"SLOWER": 1.3}, 9: {"SLOWER": 1.0}}  # by the number of the commit, of twelve


def commit(**settings: float) -> str:
    for file in map(Path, ("library.py", "trees.py")):
        text = file.read_text()
        for name, value in settings.items():
            text = re.sub(rf"(?m)^{name} = .*", f"{name} = {value}", text)
        file.write_text(text)
    return commit_all(f"Set {settings}" if settings else "Tidy")


@contextlib.contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def print_row(title: str, found: list[dict[str, Any]]) -> None:
    codes = [sum(one["exit_code"] == code for one in found) for code in range(3)]
    entries = [entry for one in found for entry in one["regressions"]]
    named = "; ".join(dict.fromkeys(entry["benchmark"].split(" of ")[0] for entry in entries))
    if profiles := [profile for one in found for profile in one["profiles"]]:
        ratios = [entry["ratio"] for entry in entries]
        blamed = Counter(profile["functions"][0]["function"] for profile in profiles)
        function, count = blamed.most_common(1)[0]
        named += f", at {min(ratios):.2f} to {max(ratios):.2f}"
        named += f"; `{function}` first in {count} of {len(profiles)} profiles"
    cells = title, *map(str, codes), named or "–", f"{max(one['seconds'] for one in found):.0f} s"
    print(f"| {' | '.join(cells)} |", flush=True)


def series(title: str, base: str, count: int) -> None:
    print_row(f"{title}, idle", [gate(base) for _ in range(count // 2)])
    with busy_core():
        print_row(f"{title}, busy", [gate(base) for _ in range(count // 2)])


def plant(title: str, base: str, settings: dict[str, Any]) -> None:
    call("git", "reset", "--hard", base)
    commit(**settings)
    print_row(title, [gate(base)])


def history(base: str) -> None:
    call("git", "reset", "--hard", base)
    numbers = {commit(**HISTORY.get(k, {})): k for k in range(1, 13)}
    start = time.perf_counter()
    call(*MARGINLAB, "track", "history", f"{base}..HEAD", "--out", ".git/history")
    steps = json.loads(Path(".git", "history", "steps.json").read_text())
    named = ", ".join(f"{numbers[step['commit']]} ({step['ratio']:.2f})" for step in steps)
    print(
        f"\nOver twelve commits, of which the 4th makes the library 1.3× slower and the 9th undoes "
        f"that, `history` took {time.perf_counter() - start:.0f} s. Its steps were at {named}."
    )


if __name__ == "__main__":
    print(f"# How well the gate works\n\nMade by `make gates` on {date.today()}: {machine()}.")
    print(
        "The repository is `tests/samples/tracked`: six trials of 4 to 40 ms, four of which call "
        "its library.\nBusy means that another process keeps a core busy.\n\n"
        "| change | passed | failed | could not judge | what was named | longest gate |\n"
        "|---|--:|--:|--:|---|--:|"
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(SAMPLE, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*"))
        call("git", "init")
        Path(".gitignore").write_text("__pycache__\n")
        call(*MARGINLAB, "track", "init", "study.toml")
        first = commit()
        commit()
        series("none", first, 20)
        commit(SLOWER=1.2)
        series("the library is 1.2× slower", first, 10)
        for name, planted in PLANTS.items():
            plant(name, first, planted)
        history(first)
