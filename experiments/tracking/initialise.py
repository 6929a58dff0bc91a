"""The files that make a repository's study an asv suite, with a gate on its pull requests."""

import base64
import hashlib
import io
import json
import os
import shlex
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import jinja2

import marginlab.experiments
import marginlab.kernels
import marginlab.solvers

from ..study.plan import make_plan
from ..study.read import read_study
from .gate import ACCEPTED
from .repository import Repository
from .suite import tracked_trials

MODULE = '''"""Each trial of the study as asv benchmarks, which `marginlab track` runs."""

from marginlab.experiments.tracking import benchmarks

globals().update(benchmarks({study}, __file__))
'''
EXAMPLE = """# Intended regressions. An entry counts only in the change that adds it.
#
# [[accept]]
# benchmark = "time of mine on *"  # as the gate prints it; * matches anything
# up_to = 1.5                      # the largest ratio that is accepted, or inf
# reason = "It now checks its answer in float64."
"""


def initialise(study: Path, requirement: str | None) -> tuple[dict[str, bool], int]:
    """Whether each file was written or was there already, and the number of trials."""
    repository = Repository.around()
    root = repository.root
    if not (study.is_file() and study.resolve().is_relative_to(root)):
        raise ValueError(f"{study} is not a file in {root}; write the study there, and commit it")
    sys.path += [str(root), *[str(root / "src")] * _is_installable(root)]
    trials = tracked_trials(make_plan(read_study(study.resolve(), allow_plugins=True)))
    files = _files(root, study.resolve().relative_to(root).as_posix(), requirement)
    there = [name for name in files if os.path.lexists(root / name)]
    if differing := [name for name in there if (root / name).read_bytes() != files[name]]:
        raise ValueError(
            f"nothing was written, because {', '.join(differing)} would be overwritten; "
            "move what is there away first"
        )
    for name in files.keys() - there:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(files[name])
    return {name: name not in there for name in files}, len(trials)


def _is_installable(root: Path) -> bool:
    """A pyproject.toml may hold only the settings of tools."""
    project = root / "pyproject.toml"
    tables = tomllib.loads(project.read_text("utf-8")) if project.exists() else {}
    return bool({"project", "build-system"} & tables.keys()) or (root / "setup.py").exists()


def _files(root: Path, study: str, requirement: str | None) -> dict[str, bytes]:
    # asv imports every module in its folder, so one that has other scripts is left to them.
    taken = any(root.glob("benchmarks/*")) and not (root / "benchmarks" / ACCEPTED).exists()
    suite, installable = "benchmarks" + "/tracked" * taken, _is_installable(root)
    install = ["in-dir={env_dir} python -m pip install {build_dir}"]
    config = {
        "version": 1,
        "project": root.name,
        "project_url": "",
        "repo": ".",
        "branches": ["HEAD"],
        "plugins": [".marginlab.experiments.tracking.asv_plugin"],
        "environment_type": "marginlab",
        "build_command": [],
        "install_command": install if installable else [],
        "uninstall_command": [],
        "launch_method": "spawn" if os.name == "nt" else "forkserver",  # which imports only once
        "benchmark_dir": suite,
        "env_dir": ".asv/env",
        "results_dir": ".asv/results",
        "html_dir": ".asv/html",
    }
    wheel = f"{suite}/marginlab-{metadata.version('marginlab')}-py3-none-any.whl"
    needs = [requirement or f"./{wheel}", *["."] * installable]
    needs += ["-r", "requirements.txt"] * (root / "requirements.txt").exists()
    template = jinja2.Template(
        Path(__file__).with_name("workflow.jinja").read_text("utf-8"),
        variable_start_string="<<",
        variable_end_string=">>",
        keep_trailing_newline=True,
    )
    texts = {
        "asv.conf.json": json.dumps(config, indent=2) + "\n",
        f"{suite}/__init__.py": "",
        f"{suite}/study.py": MODULE.format(study=json.dumps(study, ensure_ascii=False)),
        f"{suite}/{ACCEPTED}": EXAMPLE,
        ".github/workflows/marginlab.yml": template.render(
            python="{}.{}".format(*sys.version_info), needs=shlex.join(needs)
        ),
    }
    files = {name: text.encode() for name, text in texts.items()}
    return files if requirement else files | {wheel: own_wheel()}


def own_wheel() -> bytes:
    """The marginlab that is running, as a wheel. It is on no index, and CI has to install it."""
    ours = metadata.distribution("marginlab")
    info = f"marginlab-{ours.version}.dist-info"
    members = {
        f"marginlab/{path.relative_to(top.parent).as_posix()}": path.read_bytes()
        for package in (marginlab.kernels, marginlab.solvers, marginlab.experiments)
        for top in map(Path, package.__path__)
        for path in sorted(top.rglob("*"))
        if path.suffix in (".py", ".typed", ".toml", ".jinja")
    }
    about = {name: ours.read_text(name) for name in ("entry_points.txt", "licenses/LICENSE")}
    about |= {"METADATA": ours.read_text("METADATA") or ours.read_text("PKG-INFO")}
    if not about["METADATA"] or not ours.requires:
        raise ValueError("marginlab is not installed; say where CI can get it, with --marginlab")
    about |= {"WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}
    members |= {f"{info}/{name}": text.encode() for name, text in about.items() if text}
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in members.items()]
    members[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in members.items():  # with no date, so that the same code is the same file
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
