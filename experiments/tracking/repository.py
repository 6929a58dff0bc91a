"""The git repository that a command is run in."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path


def git(folder: Path, *arguments: str) -> str:
    """The output, or nothing if git fails."""
    command = ["git", "--no-optional-locks", *arguments]
    done = subprocess.run(
        command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace"
    )
    return "" if done.returncode else done.stdout.strip()


@dataclass(frozen=True)
class Commit:
    hash: str
    date: str
    subject: str


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: str | os.PathLike[str] = ".") -> "Repository":
        if not (root := git(Path(folder), "rev-parse", "--show-toplevel")):
            raise ValueError(
                f"{Path(folder).resolve()} is not in a git repository; "
                "go to yours, or make one with `git init` and commit your code"
            )
        return cls(Path(root).resolve())

    def git(self, *arguments: str) -> str:
        return git(self.root, *arguments)

    def require_history(self) -> None:
        if self.git("rev-parse", "--is-shallow-repository") == "true":
            raise ValueError(
                "this clone is shallow; run `git fetch --unshallow`, or in CI set fetch-depth: 0"
            )

    def commit(self, name: str) -> str:
        found = self.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if not found:
            remedy = "commit your code first" if name == "HEAD" else "fetch it, or name another"
            raise ValueError(f"git knows no commit {name!r}; {remedy}")
        return found

    def merge_base(self) -> str:
        for branch in ("main", "origin/main", "origin/HEAD", "master"):
            if found := self.git("merge-base", "HEAD", branch):
                return found
        raise ValueError("git knows no branch main; name the commit to compare with, with --base")

    def commits(self, *ranges: str) -> list[Commit]:
        """Oldest first, along first parents: a merged branch counts as its merge."""
        options = ("--first-parent", "--reverse", "--no-show-signature", "--format=%H %cs %s")
        lines = self.git("log", *options, "--end-of-options", *ranges, "--").split("\n")
        return [Commit(*f"{line} ".split(" ", 2)) for line in lines if line]

    @property
    def warnings(self) -> list[str]:
        changed = self.git("status", "--porcelain")
        return ["Uncommitted changes are not measured; commit them first."] * bool(changed)
