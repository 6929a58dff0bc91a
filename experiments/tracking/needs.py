"""Follow a suite's imports through one commit, to learn what must be installed or lent to it."""

import ast
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from ..methods.imported import imported_names
from .sources import Sources

CONFIGS = ("asv.conf.json", "asv.conf.jsonc")


@dataclass
class Needs:
    """What the benchmarks lead to. A commit from before `init` borrows the study and its wrapper.

    Attributes:
        names: The top-level modules that are imported, whether the repository's or not.
        files: The commit's own files that those lead to, and its studies.
        borrowed: Today's files that the commit is measured with.
    """

    commit: Sources
    today: Sources
    names: set[str] = field(default_factory=set)
    files: set[PurePosixPath] = field(default_factory=set)
    borrowed: set[PurePosixPath] = field(default_factory=set)

    def add_suite(self, folder: Path) -> None:
        """A suite's module names its study as `benchmarks("study.toml", __file__)`."""
        for file in sorted(folder.rglob("*.py")):
            self._follow(imported_names(source := file.read_bytes()), PurePosixPath(), False)
            for node in ast.walk(ast.parse(source, file)):
                match node:
                    case ast.Call(_, [ast.Constant(str(study)), ast.Name("__file__")]):
                        self.add_study(PurePosixPath(study))

    def add_study(self, study: PurePosixPath) -> None:
        initialised = any(file.name in CONFIGS for file in self.commit.files)
        borrows = study in self.today.files and not (initialised and study in self.commit.files)
        self.files.add(study)
        self.borrowed |= {study} if borrows else set()
        table = (self.today if borrows else self.commit).table(study)
        names = {match[1] for text in _texts(table) if (match := re.match(r"(\w+)[.:]\w", text))}
        for plugin in _texts(table.get("plugins")):
            path = posixpath.normpath(study.parent / f"{plugin.removesuffix('.py')}.py")
            names |= {plugin, *self._take([PurePosixPath(path)], borrows)}
        self._follow(names, study.parent, borrows)

    def _follow(self, names: Iterable[str], near: PurePosixPath, borrows: bool) -> None:
        waiting, seen = list(names), set(sys.stdlib_module_names)
        while waiting:
            if (name := waiting.pop().partition(".")[0]) in seen:
                continue
            seen.add(name)
            self.names.add(name)
            files = self.commit.module_files(name, near)
            # Nothing of today's may get into a package that the commit has: that is its library.
            places = self.commit.modules.get(name, ())
            if borrows and not any(self.commit.defines(name, folder) for folder in places):
                files = [*files, *self.today.module_files(name, near)]
            waiting += self._take(files, borrows)

    def _take(self, files: list[PurePosixPath], borrows: bool) -> Iterator[str]:
        """Record each file as the commit's own or as borrowed, and yield the names it imports."""
        for file in files:
            if file in self.commit.files:
                self.files.add(file)
                yield from imported_names(self.commit.text(file))
            elif borrows and file in self.today.files:
                self.borrowed.add(file)
                yield from imported_names(self.today.text(file))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
