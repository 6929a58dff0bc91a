"""Tell CI how to install the very marginlab that is running. It is on no index."""

import json
import os
import re
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import marginlab.experiments
import marginlab.kernels
import marginlab.solvers

from ..running.git import git_or_nothing
from .sides import excerpt

ZIP_EPOCH = "315532800"  # every file's date in the wheel, so that the same code is the same wheel
PYPROJECT = """[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "marginlab"
version = {version}
requires-python = {python}
dependencies = {requires}
scripts.marginlab = "marginlab.experiments.cli:main"

[tool.setuptools]
packages.find.include = ["marginlab.*"]
package-data."*" = ["*"]
"""


def git_requirement() -> str | None:
    """Return pip's name for this marginlab's git URL and commit, if CI could fetch that."""
    origin = json.loads(metadata.distribution("marginlab").read_text("direct_url.json") or "{}")
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:"):
        url, commit = _pushed(Path(url2pathname(urlsplit(url).path)), commit)
    if not (commit and (public := _public_url(url))):
        return None
    folder = origin.get("subdirectory")
    return f"marginlab @ git+{public}@{commit}" + f"#subdirectory={folder}" * bool(folder)


def _pushed(clone: Path, commit: str | None) -> tuple[str, str | None]:
    """Return the URL of a remote that has the clone's commit, if that commit is what is running."""
    if not (clone / ".git").exists():
        return "", None
    if not commit:
        same = all(
            (clone / name).is_file() and (clone / name).read_bytes() == file.read_bytes()
            for name, file in _own_files().items()
        )
        code = ["kernels", "solvers", "experiments", "pyproject.toml"]
        if not same or git_or_nothing(clone, "status", "--porcelain", "--", *code):
            return "", None
        commit = git_or_nothing(clone, "rev-parse", "HEAD")
    for remote in git_or_nothing(clone, "remote").split():
        if git_or_nothing(clone, "for-each-ref", f"--contains={commit}", f"refs/remotes/{remote}"):
            return git_or_nothing(clone, "remote", "get-url", remote), commit
    return "", None


def _public_url(url: str) -> str | None:
    """Return it without any user or password. CI has no SSH key, so SSH becomes HTTPS."""
    if "://" not in url and (short := re.fullmatch(r"([^/]+\.[^/:]+):(.+)", url)):
        url = f"ssh://{short[1]}/{short[2].lstrip('/')}"
    parts = urlsplit(url.removeprefix("git+"))
    if parts.scheme == "ssh":
        return f"https://{parts.hostname}{parts.path}"
    host = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{host}{parts.path}" if host and parts.scheme != "file" else None


def _own_files() -> dict[str, Path]:
    """Return the package's files, by their paths in marginlab's repository."""
    return {
        path.relative_to(top.parent).as_posix(): path
        for package in (marginlab.kernels, marginlab.solvers, marginlab.experiments)
        for top in map(Path, package.__path__)
        for path in sorted(top.rglob("*"))
        if path.suffix in (".py", ".typed", ".toml", ".jinja")
    }


def build_wheel() -> tuple[str, bytes]:
    """Return the name and the contents of a wheel that pip builds from the running code.

    The folder that marginlab was installed from may have changed since, or be gone.
    """
    ours = metadata.distribution("marginlab")
    requires = [text for text in ours.requires or () if "extra ==" not in text]
    fields = {"version": ours.version, "python": ours.metadata["Requires-Python"]}
    quoted = {key: json.dumps(value) for key, value in (fields | {"requires": requires}).items()}
    with tempfile.TemporaryDirectory() as name:
        (source := Path(name, "source")).mkdir()
        for path, file in _own_files().items():
            (source / "marginlab" / path).parent.mkdir(parents=True, exist_ok=True)
            (source / "marginlab" / path).write_bytes(file.read_bytes())
        (source / "pyproject.toml").write_text(PYPROJECT.format(**quoted))
        if licence := ours.read_text("licenses/LICENSE"):
            (source / "LICENSE").write_text(licence)
        command = [sys.executable, "-m", "pip", "wheel", "--no-deps", f"-w{name}", str(source)]
        environment = os.environ | {"SOURCE_DATE_EPOCH": ZIP_EPOCH}
        done = subprocess.run(command, cwd=name, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(
                "pip could not build a wheel of marginlab for CI; say where CI can get it, with "
                f"--marginlab URL. pip said:\n{excerpt(done.stdout + done.stderr)}"
            )
        (wheel,) = Path(name).glob("*.whl")
        return wheel.name, wheel.read_bytes()
