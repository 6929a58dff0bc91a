"""A stored trial is reused only while the code behind it is the same."""

import shutil
import sys
from pathlib import Path

import pytest

from helpers import SAMPLES
from marginlab.experiments import read_results
from marginlab.experiments.methods.imported import imported_code, imported_names, installed_packages
from marginlab.experiments.study.read import read_study


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("marginlab.solvers.registry.SOLVERS.added", {})
    return tmp_path


def test_a_changed_library_runs_again_and_fresh_keeps_the_old_rows(folder, cli, no_figures):
    shutil.copytree(SAMPLES / "tracked", "code")
    Path("code/study.toml").write_text(
        'plugins = ["plugin.py"]\nsolvers = ["mine"]\nfolds = 1\n'
        'datasets = [{ name = "moons", rows = 40 }]\n'
    )
    command = ("run", "code/study.toml", "--allow-plugins", "--out", "run")
    assert cli(*command).code == 0
    shutil.copytree("run", "before")
    Path("code/trees.py").write_text("# which the plug-in does not import")
    assert "resuming" in cli(*command).err
    assert "the same measurements" in cli("compare", "before", "run").out
    library = Path("code/library.py")
    library.write_text(library.read_text().replace("EXTRA_STEPS = 0", "EXTRA_STEPS = 1000"))
    assert "the code has changed" in cli(*command).err
    assert read_results("run").iterations[0] == read_results("before").iterations[0] + 1000
    said = cli(*command, "--fresh").err
    assert "resuming" not in said and "changed" not in said and "2 earlier rows" in said
    assert "the same measurements" not in cli("compare", "before", "run").out


@pytest.mark.parametrize("script_beside_the_first", [False, True])
def test_each_study_gets_the_modules_beside_itself(folder, capsys, script_beside_the_first):
    sys.modules.pop("beside", None)
    sys.path[:0] = [str(folder / "a")] * script_beside_the_first
    for name in "ab":
        (folder / name).mkdir()
        (folder / name / "beside.py").write_text(f"NAME = {name!r}")
        (folder / name / "plugin.py").write_text("import beside\nprint(beside.NAME)")
        (folder / name / "s.toml").write_text('plugins=["plugin"]\ndatasets="iris"\nsolvers="smo"')
    for name in "aba":
        read_study(folder / name / "s.toml", allow_plugins=True)
    assert capsys.readouterr().out.split() == [*"aba"]


@pytest.mark.parametrize(
    "source",
    [
        "import outer.part",
        "def solve():\n    from outer import part",
        "import importlib\nimportlib.import_module('outer')",
    ],
)
def test_imports_are_followed_through_packages_and_installed_distributions(folder, source):
    site = folder / "site-packages"
    files = {
        "outer/__init__.py": "",
        "outer/part.py": "import inner, installed",
        "inner.py": "import outer",
        "site-packages/installed.py": "",
        "site-packages/installed-1.dist-info/METADATA": "Name: installed\nVersion: 1\n",
        "site-packages/installed-1.dist-info/RECORD": "installed.py,sha256=a,0\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    sys.path[:0] = [str(folder), str(site)]

    def digest():
        imported_code.cache_clear()
        installed_packages.cache_clear()
        return imported_code(frozenset(imported_names(source)))

    seen = [digest(), digest()]
    for name in ("outer/part.py", "inner.py", "site-packages/installed-1.dist-info/RECORD"):
        (folder / name).write_text(files[name].replace("=a", "=b").replace("import", "import os,"))
        seen.append(digest())
    assert seen[0] == seen[1] and len(set(seen)) == 4
