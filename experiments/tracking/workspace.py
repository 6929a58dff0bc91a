"""A repository's asv configuration, and the ignored folder in which its commits are built."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv import util
from filelock import FileLock, Timeout

from ..analysis import rules
from .needs import CONFIGS
from .repository import Repository


@dataclass(frozen=True)
class Workspace:
    """`home` is the folder of asv.conf.json, to which its `settings` are relative."""

    repository: Repository
    home: Path
    settings: dict[str, Any]

    @property
    def folder(self) -> Path:
        return self.repository.root / ".asv" / "gate"

    @property
    def suite(self) -> Path:
        return (self.home / str(self.settings.get("benchmark_dir", "benchmarks"))).resolve()

    def rules_at(self, commit: str) -> rules.Rules:
        """They are read from a commit, so that only those that are reviewed with it count."""
        return rules.Rules.parse(self.repository.text_at(commit, self.suite / rules.FILE))


@contextlib.contextmanager
def workspace(repository: Repository) -> Iterator[Workspace]:
    """It is held against any other gate. Its configuration is the nearest to the current folder."""
    repository.require_history()
    here, root = Path.cwd().resolve(), repository.root
    folders = [folder for folder in (here, *here.parents) if folder.is_relative_to(root)]
    configs = (folder / name for folder in [*folders, root] for name in CONFIGS)
    if not (config := next(filter(Path.is_file, configs), None)):
        raise ValueError(
            f"there is no {root / CONFIGS[0]}; make one with `marginlab track init STUDY`"
        )
    try:
        found = Workspace(repository, config.parent, util.load_json(str(config), js_comments=True))
    except util.UserError as error:
        raise ValueError(str(error)) from None
    if not (found.suite.is_dir() and found.suite.parent.is_relative_to(root)):
        raise ValueError(f"{config} has its benchmarks in {found.suite}, no folder inside {root}")
    found.folder.mkdir(parents=True, exist_ok=True)
    (found.folder.parent / ".gitignore").write_text("*\n")
    try:
        lock = FileLock(found.folder / "lock").acquire(timeout=0)
    except Timeout:
        raise ValueError("another gate or history is running here; wait for it") from None
    with lock:
        yield found
