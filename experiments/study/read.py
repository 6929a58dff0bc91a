"""From a TOML file, a built-in name or a dictionary to a checked study."""

import importlib
import importlib.util
import json
import os
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
from pydantic import ValidationError

from marginlab.kernels.registry import unknown

from ..data.readers.source import lines
from .builtins import BUILT_IN
from .schema import VERSION, Case, Header

StudySource = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Study:
    name: str
    header: Header
    cases: list[Case]
    folder: Path  # what its paths are relative to
    text: str


def read_study(source: StudySource, allow_plugins: bool = False) -> Study:
    if isinstance(source, Mapping):
        name, where, folder, table = "study", "the study", Path.cwd(), dict(source)
        text = json.dumps(table, indent=1, default=repr, ensure_ascii=False)
    else:
        path = _find(source)
        name, where, text = path.stem, str(source), "".join(lines(path))
        folder = Path.cwd() if path in BUILT_IN.values() else path.parent
        try:
            table = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            hint = "; use straight quotation marks" if {*"“”‘’"} & {*text} else ""
            raise ValueError(f"{where} is not valid TOML: {error}{hint}") from None
    if isinstance(version := table.get("version"), int) and version > VERSION:
        raise ValueError(f"{where} has version {version}, from a later marginlab; upgrade this one")
    for key in table:
        if key not in (known := [*Header.model_fields, *Case.model_fields]):
            raise ValueError(f"{where}: {unknown('key', key, known)}")
    own = {key: table.pop(key) for key in Header.model_fields if key in table}
    header: Header = _validate(Header, own, where)
    cases = [
        _validate(Case, table | _without_title(case), f"{where}, case {number}")
        for number, case in enumerate(header.cases, 1)
    ] or [_validate(Case, table, where)]
    if header.plugins and not allow_plugins:
        raise ValueError(
            f"{where} has `plugins`, which run code; if you trust them, pass --allow-plugins"
        )
    for plugin in header.plugins:
        _import(plugin, folder)
    return Study(name, header, cases, folder, text)


def _without_title(case: dict[str, Any]) -> dict[str, Any]:
    """A case may have a title, for the file's reader."""
    return {key: value for key, value in case.items() if key != "title"}


def _find(source: str | os.PathLike[str]) -> Path:
    if Path(source).is_file():
        return Path(source)
    if os.fspath(source) in BUILT_IN:
        return BUILT_IN[os.fspath(source)]
    raise ValueError(
        f"there is no file {source}, and it is an {unknown('study', str(source), BUILT_IN)}"
    )


def _validate(model: Any, table: dict[str, Any], where: str) -> Any:
    try:
        return model.model_validate(table)
    except ValidationError as errors:
        error = errors.errors()[0]
        key = ".".join(part for part in error["loc"] if isinstance(part, str))
        if error["type"] == "missing":
            problem = f"`{key}` is required"
        elif error["type"] == "value_error":
            problem = (f"in `{key}`, " if key else "") + str(error["ctx"]["error"])
        else:
            problem = (
                f"`{key}` is {error['input']!r}, but {error['msg'][0].lower()}{error['msg'][1:]}"
            )
        raise ValueError(f"{where}: {problem}") from None


def _import(plugin: str, folder: Path) -> None:
    """A file beside the study is sent to workers by value, as they may not have it."""
    path = folder / (plugin if plugin.endswith(".py") else f"{plugin}.py")
    try:
        if path.is_file() and (
            spec := importlib.util.spec_from_file_location(f"plugin_{path.stem}", path)
        ):
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)  # type: ignore[union-attr]
            cloudpickle.register_pickle_by_value(module)
        else:
            importlib.import_module(plugin)
    except Exception as error:
        raise ValueError(f"the plug-in {plugin} failed to load: {error!r}") from error
