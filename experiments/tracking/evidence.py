"""Establish, from the files that the benchmarks loaded, that they ran one commit's code."""

import importlib
import json
import os
import re
import sys
import sysconfig
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from pathlib import Path, PurePosixPath

import psutil

from .checkout import checkout_time
from .sources import COMPILED, Sources

MOST_NAMED = 3


@dataclass
class Evidence:
    """Where one side's code came from. Paths are from the root of the repository or the package.

    Attributes:
        built: The packages that were built from the commit and installed.
        imported: The commit's Python files that ran.
        compiled: The commit's compiled modules, libraries and programs that ran.
        read: The commit's other files that were opened.
        borrowed: Today's files that stood in for those that the commit lacks.
        faults: Why what was measured may not be the commit's code.
    """

    built: list[str] = field(default_factory=list)
    imported: list[str] = field(default_factory=list)
    compiled: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    borrowed: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


@dataclass
class Provenance:
    """Tells whose a loaded file is, for a commit that was checked out and installed in `side`.

    Attributes:
        checkouts: The user's working trees, none of whose code may run.
        external: Names that the user has said are not the repository's.
    """

    side: Path
    sources: Sources
    borrowed: set[PurePosixPath]
    checkouts: list[Path]
    external: list[str]

    def evidence(self, log: Path) -> Evidence:
        """`log` is what `load_recorder` wrote."""
        found = Evidence(built=sorted({*map(self._describe, self._built)}))
        entries = (os.fsdecode(line).partition(" ") for line in log.read_bytes().splitlines())
        strangers = []
        for kind, file in sorted({(kind, Path(path).resolve()) for kind, _, path in entries}):
            if not file.is_file():
                continue
            if (own := self._own_path(file)) in self.borrowed:
                found.borrowed.append(str(own))
            elif own and kind == "data":
                found.read += [str(own)] * (own in self.sources.files)
            elif own:
                (found.imported if own.suffix == ".py" else found.compiled).append(str(own))
            elif kind != "data" and self._stands_in(file):
                strangers.append(file)
        data = [name for name in found.read if not name.endswith(".toml")]
        if strangers:
            found.faults.append(_stranger_message(strangers))
        elif not (found.imported or found.compiled or data):
            found.faults.append(
                "None of its code was run. Commit the method and what it calls, and name it in "
                "the study."
            )
        return found

    @cached_property
    def _built(self) -> list[metadata.Distribution]:
        """The distributions that were installed from this checkout, and not from an earlier one."""
        environment = self.sources.root.parent
        sites = [*environment.glob("lib/*/site-packages"), environment / "Lib" / "site-packages"]
        cached = environment.glob("asv-build-cache/*/*.whl")
        wheels = {wheel.name.split("-")[0].lower() for wheel in cached}
        since = checkout_time(self.sources.root)

        def is_built(found: metadata.Distribution) -> bool:
            here = _url(found).startswith(f"{self.side.as_uri()}/")
            wheel = re.sub(r"\W+", "_", found.name).lower() in wheels
            files = (Path(str(file.locate())) for file in found.files or ())
            fresh = all(file.stat().st_ctime >= since for file in files if file.exists())
            return (here or wheel or not found.read_text("INSTALLER")) and fresh

        return [*filter(is_built, metadata.distributions(path=[*map(str, sites)]))]

    @cached_property
    def _installed(self) -> dict[Path, PurePosixPath]:
        files = (file for found in self._built for file in found.files or ())
        return {Path(str(file.locate())).resolve(): PurePosixPath(file) for file in files}

    @cached_property
    def _installed_paths(self) -> set[PurePosixPath]:
        return set(self._installed.values())

    def _describe(self, found: metadata.Distribution) -> str:
        folder = _url(found).partition(f"{self.sources.root.as_uri()}/")[2]
        return f"{found.name} {found.version}" + f" from {folder}/" * bool(folder)

    def _own_path(self, file: Path) -> PurePosixPath | None:
        if file.is_relative_to(self.sources.root):
            return PurePosixPath(file.relative_to(self.sources.root).as_posix())
        if (installed := self._installed.get(file)) and ".." in installed.parts:
            return PurePosixPath(installed.name)  # a program
        return installed

    def _stands_in(self, file: Path) -> bool:
        """Return whether a file that is not the commit's takes the place of one that is."""
        path, stdlib = _import_path(file), Path(sysconfig.get_path("stdlib")).resolve()
        name, installed = path.parts[0].partition(".")[0], _site_path(file) is not None
        if name in self.external or path.name in self.external:
            return False
        if not installed and (file.is_relative_to(self.side) or file.is_relative_to(stdlib)):
            return False  # the suite, or Python itself
        if path in self._installed_paths:
            return True
        of_python = any(
            file.is_relative_to(Path(p).resolve()) for p in (sys.prefix, sys.base_prefix)
        )
        in_checkout = not (installed or of_python) and any(map(file.is_relative_to, self.checkouts))
        if file.suffix == ".py" or len(path.parts) > 1:
            namesake = path in self._import_paths
        else:
            namesake = not self._compiled_names.isdisjoint({name, name.removeprefix("lib")})
        return (in_checkout or namesake) and not self._is_marginlabs(file, path)

    @cached_property
    def _import_paths(self) -> set[PurePosixPath]:
        modules = (file for file in self.sources.files if file.suffix == ".py")
        return {path for file in modules for path in self.sources.import_paths(file)}

    @cached_property
    def _compiled_names(self) -> set[str]:
        """What a library or a program that is built from this commit could be called."""
        files = [file for file in self.sources.files if file.suffix in COMPILED]
        names = {name for file in files for name in (file.stem, *file.parts[:-1])}
        return names | {self.checkouts[0].name} if files else names

    def _is_marginlabs(self, file: Path, path: PurePosixPath) -> bool:
        """marginlab loads its own libraries, though the repository may hold a copy of one."""
        importlib.import_module("marginlab.experiments.tracking.suite")
        if len(path.parts) > 1 or file.suffix == ".py":
            top = str(file.parents[len(path.parts) - 1] / path.parts[0])
            files = (getattr(module, "__file__", None) or "" for module in [*sys.modules.values()])
            return any(os.path.realpath(own).startswith(top) for own in files)
        own = psutil.Process()
        return sys.platform != "darwin" and any(Path(m.path) == file for m in own.memory_maps())


def _url(found: metadata.Distribution) -> str:
    return str(json.loads(found.read_text("direct_url.json") or "{}").get("url", ""))


def _site_path(file: Path) -> PurePosixPath | None:
    *before, after = re.split(r"/(?:site|dist)-packages/", file.as_posix())
    return PurePosixPath(after) if before else None


def _import_path(file: Path) -> PurePosixPath:
    """Return the file's path from the folder that it was imported from."""
    top = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    return _site_path(file) or PurePosixPath(file.relative_to(top).as_posix())


def _stranger_message(files: list[Path]) -> str:
    first_of_each_package = {_import_path(file).parts[0]: str(file) for file in reversed(files)}
    named = ", ".join([*first_of_each_package.values()][:MOST_NAMED])
    return (
        f"It ran {named}, which did not come from this commit. Build and install the commit's own "
        "with `build_command` or `install_command` in asv.conf.json. If that code is not this "
        "repository's, list its name as `external` in accepted.toml."
    )
