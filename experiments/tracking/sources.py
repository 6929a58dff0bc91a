"""The files of a checkout, and the modules among them."""

import contextlib
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from ..running.git import git
from .checkout import submodules

COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".pyx", ".rs")


@dataclass(frozen=True)
class Sources:
    """A checkout's files, by their paths from its root. Those of its submodules are among them."""

    root: Path
    files: frozenset[PurePosixPath]

    @classmethod
    def of(cls, root: Path, untracked: bool = False) -> "Sources":
        """With `untracked`, a file counts before it is committed, unless git ignores it."""
        options = ["--cached", "--others", "--exclude-standard"] * untracked
        names = git(root, "ls-files", "-z", *options).split("\0")
        files = {PurePosixPath(name) for name in names if (root / name).is_file()}
        for path in submodules(root):
            if (root / path / ".git").exists():
                files |= {path / file for file in cls.of(root / path).files}
        return cls(root, frozenset(files))

    def text(self, file: PurePosixPath) -> str:
        return (self.root / file).read_text("utf-8-sig", "replace") if file in self.files else ""

    def table(self, file: PurePosixPath) -> dict[str, Any]:
        """Return a TOML file's contents. A fault in it is left to the program that it is for."""
        with contextlib.suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(self.text(file))
        return {}

    def import_paths(self, file: PurePosixPath) -> Iterator[PurePosixPath]:
        """Yield the file's path from each folder that could be on `sys.path`: any but a package."""
        for folder in file.parents:
            if folder / "__init__.py" not in self.files or not folder.parts:
                yield file.relative_to(folder)

    @cached_property
    def modules(self) -> dict[str, dict[PurePosixPath, list[PurePosixPath]]]:
        """The Python files under each top-level name, by the folder that it is imported from."""
        found: dict[str, Any] = defaultdict(lambda: defaultdict(list))
        for file in sorted(file for file in self.files if file.suffix == ".py"):
            for path in self.import_paths(file):
                name = path.parts[0].removesuffix(".py")
                found[name][file.parents[len(path.parts) - 1]].append(file)
        return dict(found)

    def module_files(self, name: str, near: PurePosixPath) -> list[PurePosixPath]:
        """Return the files of the likeliest module of that name.

        That is a module or a package rather than a bare folder; then the one in the folder `near`;
        then the one that is nearest the root.
        """
        places = self.modules.get(name, {})

        def unlikeliness(folder: PurePosixPath) -> tuple[bool, bool, int]:
            return not self.defines(name, folder), folder != near, len(folder.parts)

        return places[min(places, key=unlikeliness)] if places else []

    def defines(self, name: str, folder: PurePosixPath) -> bool:
        """Return whether the folder has a module or a package of that name."""
        return not self.files.isdisjoint([folder / f"{name}.py", folder / name / "__init__.py"])
