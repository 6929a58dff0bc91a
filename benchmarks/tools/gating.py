"""Commit in the scratch repository that is the current folder, and run the gate there."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

MARGINLAB = [sys.executable, "-m", "marginlab.experiments.cli"]


def call(*command: Any) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit_all(message: str) -> str:
    call("git", "add", "--all")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    call("git", *author, "commit", "--allow-empty", "-m", message)
    return call("git", "rev-parse", "HEAD")


def gate(base: str, *flags: str) -> dict[str, Any]:
    """The gate's JSON, and how many `seconds` it took."""
    start, file = time.perf_counter(), Path(".git", "outcome.json")
    file.unlink(missing_ok=True)
    arguments = ["track", "gate", "--base", base, "--json", str(file), *flags]
    subprocess.run([*MARGINLAB, *arguments], stdout=sys.stderr)
    return {**json.loads(file.read_text()), "seconds": time.perf_counter() - start}
