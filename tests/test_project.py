import ast
import importlib
import re
import subprocess
import sys

import pytest

from helpers import ROOT, SAMPLES, needs_program


@pytest.mark.parametrize(
    ("package", "later"), [("kernels", {"solvers", "experiments"}), ("solvers", {"experiments"})]
)
def test_imports_run_one_way(package, later):
    names = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names |= {f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names}
    assert names
    assert not [name for name in names if later & set(name.split("."))]


def test_every_released_name_is_still_exported():
    for line in (SAMPLES / "names.txt").read_text().split():
        module, _, name = line.rpartition(".")
        assert name in importlib.import_module(module).__all__
        assert getattr(importlib.import_module(module), name)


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
        table = next(tmp_path.glob("runs/*/tables/time.tex")).read_text()
        assert "projected-gradient" in table
        assert "failed" not in table
        assert "dag" not in table


def test_the_manuals_studies_are_valid(tmp_path, cli):
    studies = [text for page in PAGES for text in blocks(page, "toml") if "solvers =" in text]
    assert studies
    for text in studies:
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        assert cli("run", "study.toml", "--dry-run").code == 0
