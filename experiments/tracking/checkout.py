"""Write one commit's files into a folder of their own, and leave the user's repository as it is.

The files are written by the user's repository, through another index. So a partial clone can fetch
what it lacks, and filters such as Git LFS apply. asv's own `git clone --shared` can do neither.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

from asv.util import long_path_rmtree

from ..running.git import git, git_or_nothing

WHOLE_TREE = [  # settings of the user's that are meant for their own working tree
    word
    for key in ("sparseCheckout", "splitIndex", "fsmonitor", "untrackedCache", "bare")
    for word in ("-c", f"core.{key}=false")
]


def check_out(source: Path, commit: str, tree: Path) -> None:
    """The folder starts empty, so that no build product or cache of another commit is left."""
    head = tree / ".git" / "HEAD"
    head.unlink(missing_ok=True)
    if tree.exists():
        long_path_rmtree(str(tree))
    tree.mkdir(parents=True)
    git_dir = _git_path(source, ".")
    _share_history(source, tree)
    options = [f"--git-dir={git_dir}", f"--work-tree={tree}", *WHOLE_TREE]
    index = str(tree / ".git" / "index")
    arguments = ["read-tree", "-u", "--reset", "--no-recurse-submodules", commit]
    git(tree, *options, *arguments, GIT_INDEX_FILE=index)
    for path, wanted in submodules(tree).items():
        _check_out_submodule(source, tree, path, wanted)
    head.write_text(f"{commit}\n")


def completed_commit(tree: Path) -> str:
    """Return the commit that `check_out` finished writing there. HEAD is what it writes last."""
    head = tree / ".git" / "HEAD"
    return head.read_text().strip() if head.exists() else ""


def checkout_time(tree: Path) -> float:
    return (tree / ".git" / "HEAD").stat().st_mtime


def submodules(tree: Path) -> dict[str, str]:
    """Return each submodule's commit, by its path."""
    entries = (line.partition("\t") for line in git(tree, "ls-files", "-sz").split("\0"))
    return {path: about.split()[1] for about, _, path in entries if about.startswith("160000")}


def _git_path(repository: Path, name: str) -> Path:
    return (repository / git(repository, "rev-parse", "--git-path", name)).resolve()


def _share_history(source: Path, tree: Path) -> None:
    """Make the folder a repository with the source's tags, for builds that run `git describe`."""
    hashing = git(source, "rev-parse", "--show-object-format")
    git(tree, "init", "--quiet", "--template=", f"--object-format={hashing}")
    alternates = tree / ".git" / "objects" / "info" / "alternates"
    alternates.write_bytes(bytes(_git_path(source, "objects")) + b"\n")
    if (shallow := _git_path(source, "shallow")).exists():
        shutil.copy(shallow, tree / ".git")
    tags = git(source, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (tree / ".git" / "packed-refs").write_text(f"{tags}\n" * bool(tags), "utf-8", newline="\n")
    origin = git_or_nothing(source, "ls-remote", "--get-url") or str(source)
    git(tree, "config", "remote.origin.url", origin)  # which submodules' URLs may be relative to


def _check_out_submodule(source: Path, tree: Path, path: str, commit: str) -> None:
    """From the user's own copy if that has the commit, or else from the submodule's URL."""
    listed = git_or_nothing(tree, "config", "-zf", ".gitmodules", "--get-regexp", r"\.path$")
    keys = [entry.partition("\n") for entry in listed.split("\0")]
    names = [key[len("submodule.") : -len(".path")] for key, _, value in keys if value == path]
    for copy in _copies(source, path, names):
        if git_or_nothing(copy, "rev-parse", "--verify", f"{commit}^{{commit}}"):
            return check_out(copy, commit, tree / path)
    if names:  # without an entry in .gitmodules, git itself leaves the folder empty
        key = f"submodule.{names[0]}.url"
        if url := git_or_nothing(source, "config", key):
            git(tree, "config", key, url)
        git(tree, "submodule", "update", "--init", "--recursive", "--", path)
    return None


def _copies(source: Path, path: str, names: list[str]) -> Iterator[Path]:
    if (source / path / ".git").exists():
        yield source / path
    common = (source / git(source, "rev-parse", "--git-common-dir")).resolve()
    for name in names:  # a linked worktree's submodules are often only in the first checkout
        if (common / "modules" / name / "HEAD").exists():
            yield common / "modules" / name
