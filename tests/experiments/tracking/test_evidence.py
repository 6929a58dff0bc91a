"""Whose code was loaded. The recorder runs in a real process, and the rest on its record."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import pytest

from helpers import needs_program
from marginlab.experiments.tracking import load_recorder
from marginlab.experiments.tracking.evidence import Provenance
from marginlab.experiments.tracking.sources import Sources
from repositories import repository, write

FILES = {"wrapper.py": "", "src/lib/__init__.py": "", "core/svm.c": "", "study.toml": ""}
FILES |= {"vendor/joblib/__init__.py": "", "tools/utils.py": ""}
TREE, SITE = "side/env/project", "side/env/lib/python3/site-packages"


@pytest.fixture
def evidence(tmp_path):
    tree = repository(tmp_path / TREE, FILES)

    def of(*loaded, external=(), borrowed=()):
        for name in loaded:
            if not (tmp_path / name).exists():
                write(tmp_path, {name: ""})
        kinds = ["data" if str(name).endswith(".toml") else "code" for name in loaded]
        lines = (f"{kind} {tmp_path / name}\n" for kind, name in zip(kinds, loaded))
        (log := tmp_path / "loaded").write_text("".join(lines))
        sources, checkouts = Sources.of(tree), [tmp_path / "work"]
        lent = {file for file in sources.files if str(file) in borrowed}
        return Provenance(tmp_path / "side", sources, lent, checkouts, [*external]).evidence(log)

    return of


@pytest.mark.parametrize(
    ("other", "stands_in"),
    [
        ("host/site-packages/lib/__init__.py", True),
        ("another-clone/src/lib/__init__.py", True),
        (f"{SITE}/lib/__init__.py", True),  # from an index, as another package's dependency
        ("work/build/anything.so", True),
        ("usr/lib/libsvm.so.3", True),
        ("usr/bin/svm", True),
        ("usr/lib/libm.so.6", False),
        ("host/site-packages/other/tools/utils.py", False),
        ("work/.venv/lib/site-packages/other.py", False),
        ("side/scratch/suite/benchmarks/wrapper.py", False),
        (joblib.__file__, False),  # which marginlab itself loads
    ],
)
def test_code_that_stands_in_for_the_commits_is_a_fault(evidence, tmp_path, other, stands_in):
    found = evidence(f"{TREE}/wrapper.py", other)
    assert found.imported == ["wrapper.py"]
    assert [str(tmp_path / other) in fault for fault in found.faults] == [True] * stands_in


def test_a_name_that_the_user_calls_external_is_no_fault(evidence):
    loaded = f"{TREE}/wrapper.py", "host/site-packages/lib/__init__.py", "usr/lib/libsvm.so.3"
    assert not evidence(*loaded, external=["lib", "libsvm"]).faults


def test_the_study_and_a_borrowed_wrapper_are_no_evidence(evidence):
    found = evidence(f"{TREE}/study.toml", f"{TREE}/wrapper.py", borrowed=["wrapper.py"])
    assert found.borrowed == ["wrapper.py"] and "None of its code" in found.faults[0]


@pytest.mark.parametrize("fresh", [True, False])
def test_a_package_counts_only_if_this_checkout_installed_it(evidence, tmp_path, fresh):
    info = {
        "METADATA": "Name: lib\nVersion: 1",
        "INSTALLER": "pip",
        "RECORD": "lib/__init__.py,,\nlib/_core.so,,",
        "direct_url.json": f'{{"url": "{(tmp_path / TREE / "py").as_uri()}"}}',
    }
    write(tmp_path / SITE / "lib-1.dist-info", info)
    installed = write(tmp_path / SITE, {"lib/__init__.py": "", "lib/_core.so": ""}).stat().st_mtime
    os.utime(tmp_path / TREE / ".git/HEAD", (0, installed + (-60 if fresh else 60)))
    found = evidence(f"{SITE}/lib/__init__.py", f"{SITE}/lib/_core.so")
    expected = (["lib 1 from py/"], ["lib/_core.so"], 0) if fresh else ([], [], 1)
    assert (found.built, found.compiled, len(found.faults)) == expected


@needs_program("cc")
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the memory map")
def test_the_recorder_sees_modules_programs_and_what_the_linker_loads(tmp_path):
    sources = {"inner.c": "int f() { return 1; }", "outer.c": "int f(); int g() { return f(); }"}
    write(tmp_path, sources | {"module.py": "", "child.py": ""})
    for name, links in (("inner", []), ("outer", ["-L.", "-linner", f"-Wl,-rpath,{tmp_path}"])):
        command = ["cc", "-shared", "-fPIC", f"{name}.c", "-o", f"lib{name}.so", *links]
        subprocess.run(command, cwd=tmp_path, check=True)
    shutil.copy(load_recorder.__file__, tmp_path / "sitecustomize.py")
    code = """import ctypes, module, os, subprocess, sys
ctypes.CDLL("./libouter.so")
subprocess.run([sys.executable, "child.py"])
open("result", "w")
os.kill(os.getpid(), 9)"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
    lines = [line.split(" ", 1) for line in (tmp_path / "loaded").read_text().splitlines()]
    seen = {(kind, Path(path).name) for kind, path in lines}
    assert {("code", name) for name in ("module.py", "child.py", "libinner.so")} <= seen
    assert ("program", Path(sys.executable).name) in seen
