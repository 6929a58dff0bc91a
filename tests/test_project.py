import ast
import graphlib
import importlib.util
import inspect
import re
import subprocess
import sys
from collections import defaultdict

import pytest

from benchmarks.tools.plants import PLANTS
from helpers import ROOT, needs_program
from marginlab.experiments.results.columns import COLUMNS
from marginlab.solvers import Declined

PACKAGES = ["kernels", "solvers", "experiments"]


def import_graph(root):
    """What each module imports of the project, in functions and for types too."""
    paths = [path for top in PACKAGES for path in (root / top).rglob("*.py")]
    names = {p: ".".join(["marginlab", *p.relative_to(root).with_suffix("").parts]) for p in paths}
    graph = {name.removesuffix(".__init__"): set() for name in names.values()}
    for path, name in names.items():
        imported = graph[name.removesuffix(".__init__")]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names} & {*graph}
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                home = importlib.util.resolve_name(relative, name.rpartition(".")[0])
                targets = (f"{home}.{alias.name}" for alias in node.names)
                imported |= {target if target in graph else home for target in targets} & {*graph}
    return graph


def test_imports_run_one_way():
    graph = import_graph(ROOT)
    assert "marginlab.kernels" in graph["marginlab.solvers"]
    for module, imported in graph.items():
        layer = PACKAGES.index(module.split(".")[1])
        assert all(PACKAGES.index(name.split(".")[1]) <= layer for name in imported), module


def test_there_is_no_import_cycle(tmp_path):
    graphlib.TopologicalSorter(import_graph(ROOT)).prepare()
    (tmp_path / "solvers").mkdir()
    (tmp_path / "solvers" / "a.py").write_text("from . import b")
    (tmp_path / "solvers" / "b.py").write_text("def f():\n    from marginlab.solvers.a import x")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(tmp_path)).prepare()


def subpackage(module):
    return ".".join(module.split(".")[:3])


def test_no_two_subpackages_import_each_other():
    graph = defaultdict(set)
    for module, imported in import_graph(ROOT).items():
        graph[subpackage(module)] |= {*map(subpackage, imported)} - {subpackage(module)}
    assert "marginlab.solvers.problems" in graph["marginlab.solvers.smo"]
    graphlib.TopologicalSorter(graph).prepare()


def foreign_private_members(root):
    """The private members that a subpackage uses, and that only another one defines."""
    defined, used = defaultdict(set), set()
    for path in (path for top in PACKAGES for path in (root / top).rglob("*.py")):
        home = path.relative_to(root).parts[:2]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            name = getattr(node, "attr", None) or getattr(node, "id", getattr(node, "name", None))
            stores = isinstance(getattr(node, "ctx", None), ast.Store)
            if stores or isinstance(node, ast.FunctionDef | ast.ClassDef):
                defined[name].add(home)
            elif isinstance(node, ast.Attribute | ast.alias) and re.match("_[a-zA-Z]", name):
                used.add((name, home))
    others = {name for name, home in used if defined[name] and home not in defined[name]}
    return others - {"_replace"}  # which is NamedTuple's own


def test_no_subpackage_uses_anothers_private_members(tmp_path):
    assert not foreign_private_members(ROOT)
    (tmp_path / "solvers").mkdir()
    (tmp_path / "solvers" / "a.py").write_text("class A:\n    def _hidden(self): ...")
    (tmp_path / "solvers" / "b.py").write_text("A()._hidden()")
    assert foreign_private_members(tmp_path) == {"_hidden"}


def test_the_manual_lists_each_column_with_its_meaning():
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    table = "".join(f"| `{name}` | {column.meaning} |\n" for name, column in COLUMNS.items())
    assert table in page


def test_help_imports_nothing_heavy():
    code = "import sys, marginlab.experiments.cli; print({'numpy', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@needs_program("actionlint")
def test_the_workflow_is_valid():
    subprocess.run(["actionlint", *(ROOT / ".github" / "workflows").iterdir()], check=True)


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_manuals_python_runs(page, tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})
    if page.name == "extending.md":  # its solver gets as far as the paper's table
        table = (tmp_path / "runs/mine/tables/time.tex").read_text()
        assert "projected-gradient" in table
        assert "failed" not in table
        assert not re.search("dag|refuted|unfinished", table)
        assert r"\approx" in (tmp_path / "runs/subsample/tables/time.tex").read_text()


def test_the_manuals_studies_are_valid(tmp_path, cli):
    studies = [text for page in PAGES for text in blocks(page, "toml") if "solvers =" in text]
    assert studies
    for text in studies:
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        assert cli("run", "study.toml", "--dry-run").code == 0


def test_each_planted_fault_has_one_place_in_the_source():
    for title, plant in PLANTS.items():
        source = (ROOT / plant.file).read_text("utf-8")
        assert source.count(plant.old) == 1, title
        ast.parse(source.replace(plant.old, plant.new))


def test_scikit_learn_is_imported_only_for_estimators():
    code = "import sys; from marginlab.solvers import solve; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_the_api_page_has_an_example_of_each_name_and_explains_each_parameter():
    parts = (ROOT / "docs" / "api.md").read_text("utf-8").split("\n## ")[1:]
    modules = ["experiments", "kernels", "solvers", "experiments.plots experiments.playground"]
    for part, names in zip(parts, modules, strict=True):
        table, _, example = part.partition("\n:::")[0].partition("```python")
        for module in (importlib.import_module(f"marginlab.{name}") for name in names.split()):
            for name in module.__all__:
                assert re.search(rf"(?<!import )\b{name}\b", example), name
                if (thing := getattr(module, name)) is not Declined:
                    for key in inspect.signature(thing).parameters:
                        assert f"`{key}`" in table or f"{key}: " in thing.__doc__, (name, key)
