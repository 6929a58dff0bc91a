"""Run git on the repository that is named, whatever the environment points at."""

import functools
import os
import subprocess
from pathlib import Path


class GitError(ValueError):
    """git failed. The message is git's own."""


def git(folder: Path, *arguments: str | Path, stdin: str = "", **variables: str) -> str:
    """Return git's output. It takes no lock that it can do without, so it rewrites no index."""
    done = subprocess.run(
        ["git", "--no-optional-locks", *arguments],
        cwd=folder,
        env=environment_without_repository() | variables,
        input=os.fsencode(stdin),
        capture_output=True,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise GitError(f"`git {' '.join(map(str, arguments))}` failed in {folder}:\n{said}")
    return os.fsdecode(done.stdout).strip()


def git_or_nothing(folder: Path, *arguments: str | Path) -> str:
    """Return git's output, or "" for a question to which failing is an answer."""
    try:
        return git(folder, *arguments)
    except GitError:
        return ""


def environment_without_repository() -> dict[str, str]:
    """git gives a hook variables such as GIT_DIR, which would aim any other git at the user's."""
    return {key: value for key, value in os.environ.items() if key not in _repository_variables()}


@functools.cache
def _repository_variables() -> set[str]:
    listed = subprocess.run(
        ["git", "rev-parse", "--local-env-vars"], capture_output=True, text=True
    )
    return set(listed.stdout.split()) - {"GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"}


def checked_out_commit(folder: Path) -> str | None:
    """Return the folder's commit: "" outside a repository, and None where git is not installed."""
    try:
        return git_or_nothing(folder, "rev-parse", "--verify", "HEAD")
    except OSError:
        return None
