"""Compare HEAD with BASE through asv. Exit 1 on a regression, and 2 if it cannot be judged."""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from . import rules
from .rules import Measurements, Pair, Regression
from .sides import Side

ACCEPTED = "benchmarks/accepted.toml"


def git(*arguments: str) -> str:
    """The output, or nothing if git fails."""
    done = subprocess.run(["git", *arguments], capture_output=True, text=True)
    return "" if done.returncode else done.stdout.strip()


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def find_base(name: str) -> str:
    if git("rev-parse", "--is-shallow-repository") == "true":
        raise ValueError(
            "this clone is shallow; run `git fetch --unshallow`, or check out with fetch-depth: 0"
        )
    if name:
        found = git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    else:
        found = git("merge-base", "HEAD", "main") or git("merge-base", "HEAD", "origin/main")
    if not found:
        raise ValueError(f"git knows no commit {name or 'main'!r}; fetch it, or give another BASE")
    if not git("ls-tree", found, "constraints.txt"):
        raise ValueError(f"{found[:8]} has no constraints.txt to build it with; give a later BASE")
    return found


def typical_pair(base: Callable[[str], float], head: Callable[[str], float], name: str) -> Pair:
    """A shared machine's speed changes within seconds, so only neighbouring calls are compared."""
    pairs: list[Pair] = []
    for k in range(rules.PAIRS):
        if k == rules.FEW_PAIRS and sum(map(sum, pairs)) > rules.SECONDS:
            break
        if k % 2:  # the commits take turns to go first
            after, before = head(name), base(name)
        else:
            before, after = base(name), head(name)
        pairs.append((before, after))
    return rules.median_pair(pairs)


def slower_times(base: Side, head: Side, names: list[str]) -> list[Regression]:
    """Each round has new processes, and a suspect is measured until it is cleared."""
    rounds: dict[str, list[Pair]] = {name: [] for name in names}
    for round_ in range(rules.MOST_ROUNDS):
        if round_ >= rules.ROUNDS:
            names = [name for name in names if rules.is_suspect(rounds[name])]
        if not names:
            break
        say(f"round {round_ + 1}: timing {len(names)} benchmarks on each commit")
        with base.sampler(round_) as before, head.sampler(round_) as after:
            for name in names:
                rounds[name].append(typical_pair(before, after, name))
    return [found for name in names if (found := rules.time_regression(name, rounds[name]))]


def first_pass(base: Side, head: Side, pattern: str) -> tuple[Measurements, Measurements]:
    """Build, compile and run everything once. No time is kept, so both commits go at once."""
    say(f"building {base.commit[:8]} and {head.commit[:8]}, and reading their counters")
    with ThreadPoolExecutor(2) as pool:
        before, after = pool.map(lambda side: side.run_once(pattern), (base, head))
    if found := rules.faults(before, after):
        raise ValueError("\n".join([*found, f"asv's output is in {head.folder / 'log'}"]))
    return before, after


def compare(base_name: str, pattern: str) -> int:
    base, head = Side("base", find_base(base_name)), Side("head", git("rev-parse", "HEAD"))
    if git("status", "--porcelain"):
        say("warning: uncommitted changes are not measured; commit them first")
    if base.commit == head.commit:
        say("warning: BASE is HEAD, so this only measures the noise")
    entries = rules.new_entries(
        *(git("show", f"{side.commit}:{ACCEPTED}") for side in (base, head))
    )
    before, after = first_pass(base, head, pattern)
    names = [
        name for name in after if rules.measured(after[name]) and rules.measured(before.get(name))
    ]
    counters = [
        rules.counter_regression(n, before[n], after[n]) for n in names if not rules.is_time(n)
    ]
    regressions = [
        *filter(None, counters),
        *slower_times(base, head, [*filter(rules.is_time, names)]),
    ]

    reasons = [rules.acceptance(regression, entries) for regression in regressions]
    if regressions:
        print("| benchmark | base | head | ratio | verdict |\n|---|--:|--:|--:|---|")
    for found, reason in zip(regressions, reasons):
        verdict = f"accepted: {reason}" if reason else "REGRESSED"
        print(
            f"| `{found.name}` | {found.base:.4g} | {found.head:.4g} | {found.ratio:.2f} |",
            f"{verdict} |",
        )
    print(
        f"\n{reasons.count(None)} of {len(names)} benchmarks regressed; "
        f"{len(after) - len(names)} did not run at BASE."
    )
    return int(None in reasons)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", default="", help="by default, the merge base with main")
    parser.add_argument("--bench", default="", help="a regular expression that selects benchmarks")
    options = parser.parse_args()
    try:
        sys.exit(compare(options.base, re.compile(options.bench or ".").pattern))
    except (ValueError, re.error) as error:
        say(f"error: {error}")
        sys.exit(2)
