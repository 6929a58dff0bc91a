"""What is installed for a commit, and what an older commit is lent."""

from pathlib import PurePosixPath

import pytest

from marginlab.experiments.tracking.needs import Needs
from marginlab.experiments.tracking.packages import pip_arguments
from marginlab.experiments.tracking.sources import Sources
from repositories import BACKEND, STUDY, project, write

INITIALISED = {"asv.conf.json": "{}", "study.toml": STUDY}
EXAMPLE = {"examples/demo/setup.py": "setup(name='demo')", "examples/demo/means.py": ""}


def needs(tmp_path, then, now=None):
    def sources(name, files):
        return Sources(write(tmp_path / name, files), frozenset(map(PurePosixPath, files)))

    found = Needs(sources("then", then), sources("now", now or then))
    found.add_suite(write(tmp_path / "suite", {"study.py": "benchmarks('study.toml', __file__)"}))
    return found


def package(folder, name, *requires, code=""):
    described = BACKEND + project(name, *requires)
    return {f"{folder}/pyproject.toml": described, f"{folder}/src/{name}/__init__.py": code}


@pytest.mark.parametrize(
    ("files", "installed"),
    [
        ({"means.py": ""} | EXAMPLE, []),
        ({"means.py": "", "pyproject.toml": "[tool.ruff]"}, []),
        ({"means.py": "", "pyproject.toml": project("app", "six>=1")}, ["six>=1"]),
        ({"src/means/__init__.py": "", "pyproject.toml": project("means")}, ["."]),
        ({"means.py": "", "pyproject.toml": BACKEND + "[tool.uv]\npackage = false"}, []),
        ({"means.py": "", "pyproject.toml": BACKEND + "damaged ="}, ["."]),
        (package("py", "means") | package("other", "other"), ["py"]),
        (package("a", "means", code="import core") | package("b", "core"), ["a", "b"]),
        (package("a", "means", "The.Core>=1") | package("b", "the_core"), ["a", "b"]),
        ({"means.py": "import _fast", "c/setup.py": "", "c/_fast.c": ""}, ["c"]),
        ({"means.py": "import fast", "c/setup.py": "Extension('fast', [])"}, ["c"]),
        ({"means/__init__.py": "", "means/setup.py": ""}, []),
        ({"p/setup.py": "entry_points={'marginlab.solvers': []}"}, ["p"]),
    ],
)
def test_the_packages_that_the_study_leads_to_are_installed(tmp_path, files, installed):
    found = pip_arguments(needs(tmp_path, INITIALISED | files))
    root = str(tmp_path / "then")
    assert [word.removeprefix(root).strip("/") or "." for word in found] == installed


def test_a_commit_from_before_init_is_lent_the_study_and_wrapper_but_no_library(tmp_path):
    library = {"lib/__init__.py": "", "size.py": "", "study.toml": "an early draft"}
    wrapper = {"means.py": "import lib.new, size, helper", "helper.py": "", "bench/plug.py": ""}
    study = {"study.toml": f'plugins = ["bench/plug.py"]\n{STUDY}'}
    today = library | wrapper | INITIALISED | study | {"lib/new.py": "", "unrelated.py": ""}
    assert {*map(str, needs(tmp_path, library, today).borrowed)} == {*wrapper, "study.toml"}


def test_a_commit_from_after_init_is_lent_nothing(tmp_path):
    assert not needs(tmp_path, INITIALISED, INITIALISED | {"means.py": ""}).borrowed
