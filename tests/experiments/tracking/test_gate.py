"""Whole gates on repositories as maintainers keep them. Most select benchmarks with no noise."""

import json
import os
import shutil
import signal
import subprocess
import sys
import venv

import psutil
import pytest

from helpers import SAMPLES, needs_program
from repositories import (
    BACKEND,
    BAD,
    DATA,
    ESTIMATOR,
    GOOD,
    PLAIN,
    STUDY,
    change,
    commit,
    git,
    project,
    repository,
    state,
    write,
)

pytestmark = pytest.mark.end_to_end
ACCURACY = ("--bench", "inaccuracy")


@pytest.fixture
def tracked(track):
    def call(root, study="study.toml", python=sys.executable):
        done = track(root, "init", study, "--marginlab", "marginlab", python=python)
        assert done.returncode == 0, done.said
        commit(root)
        return root

    return call


@pytest.fixture
def gate(track):
    def call(root, code, *flags, **options):
        before, done = state(root), track(root, "gate", *flags, **options)
        assert done.returncode == code, done.said
        assert state(root) == before
        return done.stdout

    return call


def python_with(folder, *paths):
    """A Python that has this one's packages, and these folders as editable installs."""
    venv.create(folder, symlinks=True)
    sites = [f"import site; site.addsitedir({p!r})" for p in sys.path if p.endswith("-packages")]
    lines = "\n".join([*sites, *map(str, paths)])
    write(next(folder.glob("lib/*/site-packages")), {"links.pth": lines})
    return folder / "bin/python"


def test_packages_in_subfolders_are_built_and_no_other_checkout_is_measured(
    tmp_path, tracked, gate
):
    files = {
        "py/pyproject.toml": BACKEND + project("means", "size"),
        "py/src/means/__init__.py": ESTIMATOR.format("from size import WIDTH"),
        "py/study.toml": STUDY,
        "core/pyproject.toml": BACKEND + project("size"),
        "core/size/__init__.py": GOOD,
        "examples/broken/setup.py": "raise SystemExit(1)",
    }
    root = repository(tmp_path / "r", files)
    python = python_with(tmp_path / "env", root / "py/src", root / "core")
    git(tracked(root, "py/study.toml", python), "worktree", "add", "-b", "topic", "../second")
    change(second := tmp_path / "second", "core/size/__init__.py")
    git(write(second, {"staged": "work"}), "add", "staged")
    hooked = os.environ | {"GIT_DIR": git(second, "rev-parse", "--absolute-git-dir")}
    said = gate(second, 1, "--base", "main", *ACCURACY, python=python, env=hooked)
    assert "head: built means 1 from py/, size 1 from core/" in said and "Uncommitted" in said
    assert "accuracy" in gate(second, 1, *ACCURACY)  # as in CI, with marginlab alone installed


def test_an_installed_copy_that_stands_in_for_the_commit_cannot_be_judged(tmp_path, tracked, gate):
    files = {"means.py": ESTIMATOR.format("from size import WIDTH"), "lib/size.py": GOOD}
    root = repository(tmp_path / "r", PLAIN | files)
    python = python_with(tmp_path / "env", write(tmp_path / "copy", {"size.py": GOOD}))
    change(tracked(root, python=python), "lib/size.py")
    assert "size.py, which did not come from" in gate(root, 2, *ACCURACY, python=python)
    editable = python_with(tmp_path / "editable", root / "lib")
    assert "accuracy" in gate(root, 1, *ACCURACY, python=editable)


def test_an_application_with_a_submodule_in_a_partial_clone(tmp_path, tracked, gate):
    core = repository(tmp_path / "server/core", {"size.py": GOOD})
    files = {"means.py": ESTIMATOR.format("from core.size import WIDTH"), "main.py": "print(1)"}
    app = repository(tmp_path / "server/app", PLAIN | files | {"pyproject.toml": project("app")})
    git(app, "submodule", "add", "../core", "core")
    tracked(app)
    change(core, "size.py")
    git(app, "submodule", "update", "--remote")
    commit(app, {"main.py": "print(2)"})
    git(tmp_path, "clone", "--recursive", "--filter=blob:none", app.as_uri(), "home/app")
    said = gate(tmp_path / "home/app", 1, *ACCURACY)
    assert "(the previous commit)" in said and "No benchmark ran these changed files: main" in said


def test_commits_from_before_init_are_measured_with_todays_wrapper(tmp_path, tracked, gate, track):
    root = repository(tmp_path, {"README": "There is no library yet."})
    commit(root, {"size.py": GOOD})
    worse = change(root, "size.py")
    tracked(write(root, PLAIN | {"means.py": ESTIMATOR.format("from size import WIDTH")}))
    said = gate(root, 1, "--base", "HEAD~2", *ACCURACY)
    assert "imported `size.py`; took `means.py`, `study.toml` from today's" in said
    assert "None of its code was run" in gate(root, 2, "--base", "HEAD~3", *ACCURACY)
    done = track(root, "history", "HEAD~1", *ACCURACY)
    assert f"{worse[:8]} worse: 1 − accuracy" in done.stdout and "not measured" in done.stderr


def test_a_branch_is_not_blamed_for_what_main_gained_since(tmp_path, tracked, gate):
    root = tracked(repository(tmp_path, PLAIN | {"means.py": ESTIMATOR.format(BAD)}))
    git(root, "branch", "readme")
    change(root, "means.py", BAD, GOOD)
    git(root, "checkout", "readme")
    commit(root, {"README.md": "Words only."})
    assert "the merge base with main" in gate(root, 0, "--base", "main", *ACCURACY)


def test_a_plain_metric_below_one_and_the_rules_for_it(tmp_path, tracked, gate):
    root = tracked(repository(tmp_path, PLAIN | {"loss.txt": "0.02"}))
    code = "return float(open(os.environ['ASV_BUILD_DIR'] + '/loss.txt').read())"
    commit(root, {"benchmarks/plain.py": f"import os\ndef track_error():\n    {code}"})
    change(root, "loss.txt", "0.02", "0.6")
    flags, rules = ("--base", git(root, "rev-parse", "HEAD~1"), "--bench", "plain"), "[[metric]]\n"
    assert "| plain.track_error | 0.02 | 0.6 | 30.00 |" in gate(root, 1, *flags)
    rules += 'benchmark = "track_error"\nbetter = "higher"'
    commit(root, {"benchmarks/accepted.toml": rules})
    assert "alters the rules" in gate(root, 0, *flags)
    change(root, "benchmarks/accepted.toml", "track_error", "track_eror")
    assert "matches nothing" in gate(root, 2, *flags)


CORE = """
__attribute__((noinline)) double think(void) {
    volatile double sum = 0;
    for (long k = 0; k < 1000; k++) sum += k;
    return sum;
}
int sign(void) { return 1; }
"""
WRAPPER = """
import ctypes, dataclasses, importlib.util
from marginlab.solvers import Solver, register_solver, solve
core = ctypes.CDLL(importlib.util.find_spec("fast").origin)

@register_solver
class Mine(Solver):
    name = "mine"
    def solve(self, problem, tol, time_limit):
        core.think()
        found = solve(problem, "libsvm", tol)
        predictor = lambda X: core.sign() * found.decision_function(X)
        return dataclasses.replace(found, predictor=predictor)
"""
SETUP = """from setuptools import Extension, setup
setup(name="fast", version="1", ext_modules=[Extension("fast", ["core.c"])])"""


@needs_program("cc")
def test_a_compiled_core_that_slows_mispredicts_or_does_not_build(tmp_path, tracked, gate):
    study = f'plugins = ["wrapper.py"]\nsolvers = ["mine"]\n{DATA}'
    files = {"c/core.c": CORE, "c/setup.py": SETUP, "wrapper.py": WRAPPER, "study.toml": study}
    root = tracked(repository(tmp_path, files))
    flags = "--base", git(root, "rev-parse", "HEAD"), "--bench"
    change(root, "c/core.c", "1000", "100000000")  # a hundred times the fit, so no noise hides it
    said = gate(root, 1, *flags, "time_fit")
    assert "ran the compiled `fast." in said
    assert "| think | core.c |" in said or "| solve | wrapper.py |" in said
    assert "think" in said or "py-spy could not run" in said
    change(root, "c/core.c", "return 1;", "return -1;")
    assert "| wrong predictions of mine" in gate(root, 1, *flags, "mispredicted")
    change(root, "c/core.c", "return -1;", "return undeclared_name;")
    assert "does not build" in (said := gate(root, 2, *flags, "verdict"))
    assert "core.c:7" in said and "undeclared_name" in said


def test_a_repository_that_the_last_release_initialised_still_gates(tmp_path, gate):
    shutil.copytree(SAMPLES / "tracked", root := tmp_path / "r")
    shutil.copytree(SAMPLES / "tracked-v1", root, dirs_exist_ok=True)
    change(repository(root, {}), "library.py", "EXTRA_STEPS = 0", "EXTRA_STEPS = 1000")
    write(root, {"library.py": "uncommitted, and no Python"})
    flags = "--base", "HEAD~1", "--bench", "moons.*C_1_.*track_[im]", "--json", tmp_path / "found"
    assert "mine gives no `predictor`" in gate(root, 1, *flags)
    [found] = json.loads((tmp_path / "found").read_text())["regressions"]
    assert found["benchmark"] == "iterations of mine on moons, gaussian γ=scale, C=1"
    assert found["head"] - found["base"] == 1000


def test_an_interrupted_gate_leaves_nothing_behind_and_the_next_one_works(tmp_path, tracked, gate):
    root = tracked(repository(tmp_path / "r", PLAIN))
    os.mkfifo(pipe := tmp_path / "pipe")
    change(root, "means.py", GOOD, f"open({str(pipe)!r}).read()")
    before, command = state(root), [sys.executable, "-P", "-m", "marginlab.experiments.cli"]
    with subprocess.Popen([*command, "track", "gate"], cwd=root) as running, pipe.open("w"):
        started = psutil.Process(running.pid).children(recursive=True)
        running.send_signal(signal.SIGTERM)
        assert running.wait() == 130
        alive = psutil.wait_procs(started, timeout=5)[1]
        assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    assert state(root) == before
    commit(root, PLAIN)
    gate(root, 0, "--base", "HEAD~2", *ACCURACY)
