"""The files that make a repository's study an asv suite, with a gate on its pull requests."""

import json
import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import jinja2

from ..analysis import rules
from ..results.words import counted
from ..running.git import git_or_nothing
from ..study.plan import make_plan
from ..study.read import read_study
from .needs import Needs
from .packages import needed_projects
from .pin import build_wheel, git_requirement
from .repository import Repository
from .sources import COMPILED, Sources
from .suite import tracked_trials

WORKFLOW = ".github/workflows/marginlab.yml"
MODULE = '''"""Each trial of the study as asv benchmarks, which `marginlab track` runs."""

from marginlab.experiments.tracking import benchmarks

globals().update(benchmarks({study}, __file__))
'''
RULES = f"""# What the gate accepts. It is read from the commit, so a change to it is reviewed.
version = {rules.VERSION}

# A benchmark's direction and threshold, in place of the default.
#
# [[metric]]
# benchmark = "track_recall"       # as the gate prints it, or by its function; * matches anything
# better = "higher"                # or "lower", or "same" if any change is bad
# difference = 0.01                # or a `ratio`, such as 1.05

# An intended regression. An entry counts only in the change that adds it.
#
# [[accept]]
# benchmark = "time of mine on *"
# up_to = 1.5                      # the largest ratio that is accepted, or inf
# reason = "It now checks its answer in float64."
"""


@dataclass
class Initialised:
    """Whether each file was written or was there already, and sentences for the user."""

    files: dict[str, bool]
    notes: list[str]


def initialise(study_file: Path, requirement: str | None) -> Initialised:
    repository = Repository.around()
    root = repository.root
    if not (study_file.is_file() and study_file.resolve().is_relative_to(root)):
        raise ValueError(
            f"{study_file} is not a file in {root}; write the study there, and commit it"
        )
    study = PurePosixPath(study_file.resolve().relative_to(root).as_posix())
    sources = Sources.of(root, untracked=True)
    (needs := Needs(sources, sources)).add_study(study)
    notes = _check(study, needs)
    # asv imports every module in its folder, so one that has other scripts is left to them.
    taken = any(root.glob("benchmarks/*")) and not (root / "benchmarks" / rules.FILE).exists()
    suite = "benchmarks" + "/tracked" * taken
    files = _suite_files(root, suite, study)
    if not (requirement := requirement or git_requirement()):
        name, wheel = build_wheel()
        files[f"{suite}/{name}"], requirement = wheel, f"./{suite}/{name}"
        notes.append("This marginlab came from no git URL that CI could fetch, so CI uses a wheel.")
    if not (publishes := not _uses_pages(repository, sources)):
        notes.append(
            "GitHub Pages is in use here, so the workflow stores its page but leaves Pages."
        )
    files[WORKFLOW] = _workflow(repository, study, requirement, publishes).encode()
    written = _write(root, files, f"{suite}/{rules.FILE}")
    if ignored := git_or_nothing(root, "check-ignore", "--", *files).splitlines():
        notes.append(f"git ignores some of these files. Run: git add -f {shlex.join(ignored)}")
    return Initialised(written, notes)


def _check(study: PurePosixPath, needs: Needs) -> list[str]:
    """Plan the study on the working tree, unless it imports something that must be built first."""
    root = needs.commit.root
    packages = [project.folder for project in needed_projects(needs) if project.is_package]
    notes = [f"Each commit's package in {folder}/ will be built with pip." for folder in packages]
    sys.path += [
        str(root / f / below) for f in (PurePosixPath(), *packages) for below in ("src", "")
    ]
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        trials = tracked_trials(make_plan(read_study(root / study, allow_plugins=True)))
    except ValueError as error:
        builds = packages or any(file.suffix in COMPILED for file in needs.commit.files)
        if not (builds and _failed_to_import(error)):
            raise
        return [*notes, f"The study may need a build first, so the gate will check it: {error}"]
    finally:
        sys.dont_write_bytecode = before
    return [f"The suite has {counted(len(trials), 'trial')}.", *notes]


def _failed_to_import(error: BaseException | None) -> bool:
    """Return whether the user's code raised it while loading, rather than a check of the study."""
    while isinstance(error, ValueError):
        error = error.__cause__ or error.__context__
    return error is not None and not isinstance(error, SyntaxError)


def _suite_files(root: Path, suite: str, study: PurePosixPath) -> dict[str, bytes]:
    config = {
        "version": 1,
        "project": root.name,
        "project_url": "",
        "repo": ".",
        "branches": ["HEAD"],
        "plugins": [".marginlab.experiments.tracking.asv_plugin"],
        "environment_type": "marginlab",
        "build_command": [],
        "install_command": [],
        "uninstall_command": [],
        "launch_method": "spawn" if os.name == "nt" else "forkserver",  # which imports only once
        "benchmark_dir": suite,
        "env_dir": ".asv/env",
        "results_dir": ".asv/results",
        "html_dir": ".asv/html",
    }
    texts = {
        "asv.conf.json": json.dumps(config, indent=2) + "\n",
        f"{suite}/__init__.py": "",
        f"{suite}/study.py": MODULE.format(study=json.dumps(str(study), ensure_ascii=False)),
        f"{suite}/{rules.FILE}": RULES,
    }
    return {name: text.encode() for name, text in texts.items()}


def _uses_pages(repository: Repository, sources: Sources) -> bool:
    """A repository has one site, and publishing the history would replace it."""
    workflows = (file for file in sources.files if file.match(".github/workflows/*"))
    texts = (sources.text(file) for file in workflows if str(file) != WORKFLOW)
    branch = repository.git("for-each-ref", "refs/heads/gh-pages", "refs/remotes/*/gh-pages")
    return bool(branch) or any(re.search(r"(deploy|gh)-(pages|deploy)", text) for text in texts)


def _workflow(repository: Repository, study: PurePosixPath, marginlab: str, publishes: bool) -> str:
    lists = dict.fromkeys(str(f / "requirements.txt") for f in (PurePosixPath(), study.parent))
    lists_here = [name for name in lists if (repository.root / name).exists()]
    needs = shlex.join([marginlab, *(word for name in lists_here for word in ("-r", name))])
    if "${{" in needs or "\n" in needs:
        raise ValueError(f"a workflow cannot hold this as text: {needs}")
    template = jinja2.Template(
        Path(__file__).with_name("workflow.jinja").read_text("utf-8"),
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    python, branch = "{}.{}".format(*sys.version_info), json.dumps(repository.main_branch)
    return template.render(python=python, needs=needs, branch=branch, publishes=publishes)


def _write(root: Path, files: dict[str, bytes], users_own: str) -> dict[str, bool]:
    """Write all the files or none. `users_own` is meant to be edited, and is kept as it is."""
    there = [name for name in files if os.path.lexists(root / name)]
    if differing := [n for n in there if n != users_own and (root / n).read_bytes() != files[n]]:
        raise ValueError(
            f"nothing was written, because {', '.join(differing)} would be overwritten; "
            "move what is there away first"
        )
    for name in files.keys() - there:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(files[name])
    return {name: name not in there for name in files}
