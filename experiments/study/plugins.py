"""Import a study's plug-ins, and let them import the modules beside them."""

import contextlib
import importlib
import importlib.util
import sys
from pathlib import Path

import cloudpickle

from marginlab.kernels.messages import importing

_searched: dict[Path, bool] = {}  # the last study's folder, and whether it was added to the path


def search_folder(folder: Path) -> None:
    """Look for modules there first, as for a script. Another study's give way to them."""
    if _searched and folder not in _searched:
        last, added = _searched.popitem()
        if added:
            with contextlib.suppress(ValueError):
                sys.path.remove(str(last))
        for name, module in list(sys.modules.items()):
            file, top = Path(getattr(module, "__file__", None) or ""), name.partition(".")[0]
            from_last = file.is_relative_to(last / top) or file == last / f"{top}.py"
            if from_last and (added or (folder / top).exists() or (folder / f"{top}.py").exists()):
                del sys.modules[name]
    if added := str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    _searched[folder] = added or _searched.get(folder, False)


def import_plugin(plugin: str, folder: Path) -> None:
    """A file beside the study is sent to workers by value, as they may not have it."""
    path = folder / (plugin if plugin.endswith(".py") else f"{plugin}.py")
    if plugin.endswith(".py") and not path.is_file():
        raise ValueError(f"the plug-in {plugin} is not in {folder}; put it beside the study")
    with importing(f"the plug-in {plugin}"):
        if path.is_file() and (
            spec := importlib.util.spec_from_file_location(f"plugin_{path.stem}", path)
        ):
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(module)  # type: ignore[union-attr]
            except BaseException:
                del sys.modules[spec.name]
                raise
            cloudpickle.register_pickle_by_value(module)
        else:
            importlib.import_module(plugin)
