"""Choose what pip installs for one commit: the repository's packages that its suite needs.

A repository may hold many more, such as examples and fixtures, which need not even build.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from .needs import Needs
from .sources import COMPILED, Sources

ROOT = PurePosixPath()


@dataclass(frozen=True)
class Project:
    """A folder with a pyproject.toml or a setup.py.

    Attributes:
        names: Those of its distribution and of the compiled modules that it may build.
        requires: Its dependencies as pip takes them, where it lists them in pyproject.toml.
        mentions: The names of whatever it may depend on.
        registers: It declares a solver or a kernel as an entry point, which no import leads to.
    """

    folder: PurePosixPath
    is_package: bool
    names: set[str]
    requires: list[str]
    mentions: set[str]
    registers: bool


def pip_arguments(needs: Needs) -> list[str]:
    """Return the packages' folders, and the dependencies of any project that is not a package."""
    projects = needed_projects(needs)
    own = {name for project in projects for name in project.names}
    folders = [str(needs.commit.root / p.folder) for p in projects if p.is_package]
    requires = (text for p in projects if not p.is_package for text in p.requires)
    return folders + [text for text in requires if _name(text) not in own]


def needed_projects(needs: Needs) -> list[Project]:
    """Return the root's project, each that has a needed file or name, and those they require."""
    projects = {project.folder: project for project in _projects(needs.commit)}
    owners = {next((up for up in file.parents if up in projects), ROOT) for file in needs.files}
    located = needs.commit.modules.keys()
    wanted = {_name(name) for name in needs.names if name not in located}
    waiting = [
        project
        for project in projects.values()
        if project.folder in {ROOT, *owners} or project.registers or project.names & wanted
    ]
    chosen: dict[PurePosixPath, Project] = {}
    while waiting:
        if (project := waiting.pop()).folder not in chosen:
            chosen[project.folder] = project
            waiting += [other for other in projects.values() if other.names & project.mentions]
    return [chosen[folder] for folder in sorted(chosen)]


def _projects(sources: Sources) -> Iterator[Project]:
    described = (file for file in sources.files if file.name in ("pyproject.toml", "setup.py"))
    folders = {file.parent for file in described}
    compiled: dict[PurePosixPath, set[str]] = {folder: set() for folder in folders}
    for file in sources.files:
        if file.suffix in COMPILED and (ups := [up for up in file.parents if up in folders]):
            compiled[ups[0]].add(file.stem)
    for folder in folders:
        table = sources.table(folder / "pyproject.toml")
        script = "".join(sources.text(folder / name) for name in ("setup.py", "setup.cfg"))
        if folder / "__init__.py" in sources.files and folder != ROOT and not table:
            continue  # a package's module that happens to be called setup
        declared = table.get("project") or table.get("tool", {}).get("poetry", {})
        requires = [*declared.get("dependencies", [])]
        names = re.findall(r"(?i)(?:name\s*=|Extension\()\s*[\"']?([\w.-]+)", script)
        listed = re.findall(r"(?s)install_requires\s*=(.*?)(?:\]|\n\S)", script)
        yield Project(
            folder,
            is_package=_is_package(sources, folder, table),
            names={*map(_name, [declared.get("name", ""), *names, *compiled[folder]])} - {""},
            requires=requires if "project" in table else [],
            mentions={*map(_name, requires + re.findall(r"[\w.-]+", " ".join(listed)))},
            registers=bool(re.search(r"marginlab\.(solvers|kernels)['\"]", f"{declared}{script}")),
        )


def _is_package(sources: Sources, folder: PurePosixPath, table: dict[str, Any]) -> bool:
    """A pyproject.toml may describe an application, or hold only the settings of tools."""
    tools, pyproject = table.get("tool", {}), folder / "pyproject.toml"
    if False in (tools.get("uv", {}).get("package"), tools.get("poetry", {}).get("package-mode")):
        return False
    damaged = not table and re.search(r"(?m)^\s*\[build-system", sources.text(pyproject))
    if "build-system" in table or damaged or folder / "setup.py" in sources.files:
        return True
    name = _name(table.get("project", {}).get("name", ""))
    in_src = any(file.suffix == ".py" and folder / "src" in file.parents for file in sources.files)
    flat = folder != ROOT and sources.defines(name, folder)  # the root is on the path as it is
    return bool(name) and ("setuptools" in tools or in_src or flat)


def _name(requirement: str) -> str:
    """Return the name at the start of a requirement, as both pip and `import` could spell it."""
    return re.sub(r"[-_.]+", "_", re.split(r"[^\w.-]", requirement.strip())[0]).lower()
