"""What `track init` writes, and the shell steps of its workflow."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from helpers import needs_program
from marginlab.experiments.tracking import initialise, pin
from repositories import BACKEND, PLAIN, STUDY, change, commit, git, repository, state, write

WORKFLOW = ".github/workflows/marginlab.yml"
URL = "https://example.org/lab/marginlab.git"
PINNED = ("--marginlab", f"marginlab @ git+{URL}@abc")
BUILT_IN = {"study.toml": 'solvers = ["smo"]\ndatasets = ["moons"]'}


@pytest.fixture
def init(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def call(files):
        repository(tmp_path, files)
        return cli("track", "init", "study.toml", *PINNED)

    return call


def test_init_overwrites_nothing_and_keeps_the_users_rules(init, cli, tmp_path):
    assert "wrote asv.conf.json" in init(BUILT_IN).out
    write(tmp_path, {"benchmarks/accepted.toml": "# mine"})
    assert "wrote" not in (again := cli("track", "init", "study.toml", *PINNED)).out
    assert again.code == 0
    write(tmp_path, {"asv.conf.json": "mine"})
    Path("benchmarks/study.py").unlink()
    before = state(tmp_path)
    assert "asv.conf.json would be overwritten" in cli("track", "init", "study.toml", *PINNED).err
    assert state(tmp_path) == before


def test_init_leaves_to_the_gate_only_a_study_that_needs_a_build(init):
    package = {"py/pyproject.toml": BACKEND, "py/unbuilt/__init__.py": "from . import _core"}
    done = init(package | {"study.toml": STUDY.replace("means", "unbuilt")})
    assert done.code == 0 and "py/ will be built" in done.out and "gate will check" in done.out
    assert "solverz" in init({"study.toml": STUDY.replace("solvers", "solverz")}).err


@needs_program("actionlint")
@pytest.mark.parametrize("has_site", [False, True])
def test_the_workflow_is_valid_and_never_replaces_a_site(init, has_site):
    init(BUILT_IN | ({".github/workflows/docs.yml": "run: mkdocs gh-deploy"} if has_site else {}))
    subprocess.run(["actionlint", WORKFLOW], check=True)
    assert ("deploy-pages" in Path(WORKFLOW).read_text()) != has_site


def test_bad_input_exits_2_with_the_remedy(init, cli, monkeypatch, tmp_path):
    def refusal(*arguments):
        done = cli("track", *arguments)
        assert done.code == 2
        return done.out + done.err

    assert "git init" in refusal("gate")
    init(BUILT_IN)
    commit(tmp_path)
    assert "fetch it" in refusal("gate", "--base", "nowhere")
    assert "fetch it" in refusal("history", "nowhere..HEAD")
    assert "no commit in" in refusal("history", "HEAD..HEAD")
    assert "regular expression" in refusal("gate", "--bench", "(")
    commit(tmp_path, {"benchmarks/accepted.toml": "[["})
    assert "not valid TOML" in refusal("gate")
    git(tmp_path, "clone", "--depth", "1", tmp_path.as_uri(), "shallow")
    monkeypatch.chdir("shallow")
    assert "unshallow" in refusal("gate")


def requirement(monkeypatch, origin):
    installed = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr(pin.metadata, "distribution", lambda _: installed)
    return pin.git_requirement()


@pytest.mark.parametrize(
    "url",
    [URL, URL.replace("//", "//me:secret@"), "ssh://git@example.org:22/lab/marginlab.git"],
)
def test_a_copy_from_git_is_pinned_to_its_commit_without_any_password(monkeypatch, url):
    origin = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    assert requirement(monkeypatch, origin) == PINNED[1]


def test_a_copy_from_a_clone_is_pinned_only_to_a_pushed_commit_that_is_running(
    monkeypatch, tmp_path
):
    server = repository(tmp_path / "server", {"solvers/a.py": "1"})
    git(tmp_path, "clone", server, clone := tmp_path / "clone")
    running = write(tmp_path / "site", {"a.py": "1"}) / "a.py"
    monkeypatch.setattr(pin, "_own_files", lambda: {"solvers/a.py": running})
    origin = {"url": clone.as_uri(), "dir_info": {}}
    assert requirement(monkeypatch, origin) is requirement(monkeypatch, None) is None
    git(clone, "remote", "set-url", "origin", "git@example.org:lab/marginlab.git")
    head = git(clone, "rev-parse", "HEAD")
    assert requirement(monkeypatch, origin) == f"marginlab @ git+{URL}@{head}"
    running.write_text("2")
    assert requirement(monkeypatch, origin) is None
    commit(clone, {"solvers/a.py": "2"})
    assert requirement(monkeypatch, origin) is None


@pytest.mark.end_to_end
def test_pip_builds_the_same_whole_wheel_each_time(tmp_path):
    name, wheel = pin.build_wheel()
    (tmp_path / name).write_bytes(wheel)
    members = zipfile.ZipFile(tmp_path / name).namelist()
    assert {f"marginlab/{path}" for path in pin._own_files()} < {*members}
    assert pin.build_wheel() == (name, wheel)


GH = """#!/bin/sh
echo "$*" >> "$RUNNER_TEMP/gh.log"
case "$*" in
  "run download"*) cp "$RUNNER_TEMP/gate/gate.md" . ;;
  *--paginate*) jq -r "$5" "$RUNNER_TEMP/comments.json" ;;
  */pages*) echo workflow ;;
esac
"""


@pytest.mark.end_to_end
@needs_program("jq")
def test_the_workflows_shell_steps_run_in_a_fresh_clone(tmp_path):
    """pip is the real one, and finds what this Python has. `gh` and `sudo` are stand-ins."""
    server = repository(tmp_path / "server", PLAIN)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(server)
        patch.setattr(initialise, "git_requirement", lambda: None)  # so that it writes a wheel
        patch.setattr(initialise, "_check", lambda *_: [])  # which would import `means` here
        initialise.initialise(Path("study.toml"), None)
    commit(server)
    subprocess.run([sys.executable, "-m", "venv", venv := tmp_path / "venv"], check=True)
    libraries = next(path for path in sys.path if path.endswith("site-packages"))
    write(next(venv.glob("lib/*/site-packages")), {"libraries.pth": libraries})
    (temp := tmp_path / "temp").mkdir()
    for name, script in {"gh": GH, "sudo": "#!/bin/sh"}.items():
        (write(venv / "bin", {name: script}) / name).chmod(0o755)
    files = {f"GITHUB_{name}": str(temp / name) for name in ("STEP_SUMMARY", "OUTPUT", "PATH")}
    given = {"RUNNER_TEMP": str(temp), "PATH": f"{venv}/bin:{os.environ['PATH']}", **files}
    given |= {"BASE": "HEAD^1", "NUMBER": "7", "GH_REPO": "a/b", "GITHUB_REPOSITORY": "a/b"}
    jobs = yaml.safe_load((server / WORKFLOW).read_text())["jobs"]

    def run(job, merging=None):
        shutil.rmtree(clone := tmp_path / "clone", ignore_errors=True)
        git(tmp_path, "clone", server, clone)
        if merging:
            git(clone, "checkout", "--detach")
            git(clone, "merge", "--no-ff", "-m", "merge", merging)
        for step in (step for step in jobs[job]["steps"] if "run" in step):
            command = ["bash", "-eo", "pipefail", "-c", step["run"]]
            env = os.environ | step.get("env", {}) | given
            if code := subprocess.run(command, cwd=clone, env=env).returncode:
                return code
        return 0

    git(server, "checkout", "-b", "topic")
    change(server, "means.py")
    git(server, "checkout", "main")
    assert run("gate", "origin/topic") == 1
    assert "accuracy" in (temp / "STEP_SUMMARY").read_text("utf-8")
    assert json.loads((temp / "gate/gate.json").read_text())["regressions"]

    mark = jobs["comment"]["steps"][0]["env"]["MARK"]
    comments = [{"id": 1, "user": {"type": "User"}, "body": mark}]
    for call in ("issues/7/comments -F", "PATCH repos/a/b/issues/comments/2 -F"):
        (temp / "comments.json").write_text(json.dumps(comments))
        assert run("comment") == 0 and call in (temp / "gh.log").read_text().splitlines()[-1]
        comments.append({"id": 2, "user": {"type": "Bot"}, "body": f"{mark}\nearlier"})

    assert run("history") == 0
    git(server, "merge", "topic")
    shutil.rmtree(temp / "history")
    assert run("history") == 0
    [step] = json.loads(git(server, "show", "marginlab-history:steps.json"))[-1:]
    assert step["commit"] == git(server, "rev-parse", "topic")
    assert git(server, "rev-list", "--count", "marginlab-history") == "2"
    assert run("publish") == 0 and (temp / "OUTPUT").read_text() == "source=workflow\n"
