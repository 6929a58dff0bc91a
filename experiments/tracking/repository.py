"""The git repository that a command is run in. Nothing here changes it."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..running.git import GitError, git, git_or_nothing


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
        try:
            return cls(Path(git(Path(folder).resolve(), "rev-parse", "--show-toplevel")).resolve())
        except GitError as error:
            raise ValueError(
                f"{error}\nGo to your repository, or make one with `git init` and commit your code."
            ) from None

    def git(self, *arguments: str) -> str:
        return git(self.root, *arguments)

    def require_history(self) -> None:
        if self.git("rev-parse", "--is-shallow-repository") == "true":
            raise ValueError(
                "this clone is shallow; run `git fetch --unshallow`, or in CI set fetch-depth: 0"
            )

    def find_commit(self, name: str) -> str:
        """Return the commit's hash, or "" if git knows no such commit."""
        found = git_or_nothing(self.root, "rev-parse", "--verify", "--end-of-options", name)
        return found and git_or_nothing(self.root, "rev-parse", "--verify", f"{found}^{{commit}}")

    def commit(self, name: str) -> str:
        if not (found := self.find_commit(name)):
            remedy = "commit your code first" if name == "HEAD" else "fetch it, or name another"
            raise ValueError(f"git knows no commit {name!r}; {remedy}")
        return found

    def base(self, name: str) -> tuple[str, str]:
        """Return the commit to compare HEAD with, and in words how it was chosen.

        That is where HEAD forked from `name`, or from main. If HEAD is on that branch, it is the
        previous commit. Only `name` as HEAD or as its hash compares HEAD with itself.
        """
        head, names = self.commit("HEAD"), [name] if name else self._main_branches()
        tips = [self.commit(each) for each in names]
        if not (fork := git_or_nothing(self.root, "merge-base", head, *tips)):
            raise ValueError(f"HEAD and {names[0]} have no commit in common; give another --base")
        if fork != head:
            if [fork] == tips and name:
                return fork, "as given" if fork.startswith(name) else name
            return fork, f"the merge base with {names[0]}"
        if name == "@" or name.startswith("HEAD") or (len(name) > 3 and head.startswith(name)):
            return head, "itself"
        if not (previous := self.find_commit("HEAD^")):
            raise ValueError("HEAD is the first commit, so there is nothing to compare it with")
        return previous, "the previous commit"

    @property
    def main_branch(self) -> str:
        """The name of the remote's default branch, or else of the likeliest local one."""
        default = git_or_nothing(self.root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
        usual = [name for name in ("main", "master") if self.find_commit(name)]
        current = self.git("branch", "--show-current")
        return next(filter(None, [default.removeprefix("origin/"), *usual, current, "main"]))

    def _main_branches(self) -> list[str]:
        """Return main here and on the usual remotes, since any one of them may be out of date."""
        for branch in ("main", self.main_branch):
            names = (branch, f"origin/{branch}", f"upstream/{branch}")
            if found := [name for name in names if self.find_commit(name)]:
                return found
        raise ValueError("git knows no branch main; name the commit to compare with, with --base")

    def commits(self, *ranges: str) -> list[Commit]:
        """Oldest first, along first parents: a merged branch counts as its merge."""
        options = ("--first-parent", "--reverse", "--no-show-signature", "--format=%H %cs %s")
        lines = self.git("log", *options, "--end-of-options", *ranges, "--").split("\n")
        return [Commit(*f"{line} ".split(" ", 2)) for line in lines if line]

    def first_parents(self, tip: str) -> list[str]:
        """Return the hashes on the tip's line of first parents, oldest first."""
        return self.git("rev-list", "--first-parent", "--reverse", tip, "--").split()

    def text_at(self, commit: str, file: Path) -> str:
        """Return a file's text at that commit, or "" if the commit lacks it."""
        name = f"{commit}:{file.relative_to(self.root).as_posix()}"
        return self.git("show", name) if git_or_nothing(self.root, "rev-parse", name) else ""

    def changed_files(self, old: str, new: str, kinds: str) -> list[str]:
        """Return the new names of the changed files, of the kinds that `--diff-filter` takes."""
        options = ("-r", "-z", "--name-only", "--find-renames", f"--diff-filter={kinds}")
        return [*filter(None, self.git("diff-tree", *options, old, new).split("\0"))]

    @property
    def checkouts(self) -> list[Path]:
        """The working tree, and the linked worktrees that share its repository."""
        lines = self.git("worktree", "list", "--porcelain").split("\n")
        others = (line.removeprefix("worktree ") for line in lines if line.startswith("worktree "))
        return list(dict.fromkeys([self.root, *(Path(other).resolve() for other in others)]))

    @property
    def warnings(self) -> list[str]:
        changed = self.git("status", "--porcelain")
        return ["Uncommitted changes are not measured; commit them first."] * bool(changed)
