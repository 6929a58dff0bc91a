"""asv's environment type `marginlab`: a virtualenv that also sees the packages of asv's own Python.

So marginlab and the libraries are the same for every commit, and need no index. What a commit
installs goes into the virtualenv, and comes first.
"""

import hashlib
import os
import shutil
import site
import sys
import sysconfig
from dataclasses import replace
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

from asv.plugins.virtualenv import Virtualenv

from .checkout import check_out
from .needs import Needs
from .packages import pip_arguments
from .repository import Repository
from .sources import Sources


class BesideMarginlab(Virtualenv):
    """`borrowed` has the files of today's that the installed commit was given."""

    tool_name = "marginlab"
    matches_python_fallback = False

    def __init__(self, conf: Any, *arguments: Any) -> None:
        self.suite, self.borrowed = Path(conf.benchmark_dir), set[PurePosixPath]()
        super().__init__(conf, *arguments)
        self._executable = sys.executable
        if self._python != "{}.{}".format(*sys.version_info):
            raise ValueError("the environment type `marginlab` has only the Python that runs asv")
        self.repository, self.tree = Repository.around(conf.repo), Path(self._build_root)

    def create(self) -> None:
        if self._is_setup:
            return
        super().create()
        if (folder := Path(self._env_dir).parent).name == ".asv":
            (folder / ".gitignore").write_text("*\n")
        self._link_packages()  # each time, since asv may now run in another environment

    def checkout_project(self, repo: Any, commit_hash: str) -> None:
        self._set_installed_commit_hash(None)
        self._set_commit_hash(commit_hash)
        check_out(self.repository.root, commit_hash, self.tree)

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        """A commit that borrows is installed again next time, since today's files may change."""
        self.borrowed = set()
        super().install_project(conf, repo, commit_hash)
        self._set_build_dirs(str(self.tree / self._repo_subdir), None)
        if self.borrowed:
            self._set_installed_commit_hash(None)

    def _install_project(self, repo: Any, commit_hash: str, build_dir: str) -> None:
        """With an empty `install_command`, pip installs the packages that the suite leads to."""
        today = Sources.of(self.repository.root, untracked=True)
        # A file that was only renamed since is the library, and must not stand in for itself.
        renamed = map(PurePosixPath, self.repository.changed_files(commit_hash, "HEAD", "R"))
        lendable = today.files - {file for file in renamed if file.suffix == ".py"}
        needs = Needs(Sources.of(self.tree), replace(today, files=lendable))
        needs.add_suite(self.suite)
        if self._install_command != []:
            super()._install_project(repo, commit_hash, build_dir)
        elif arguments := pip_arguments(needs):
            environment = os.environ | self.build_env_vars
            self._run_pip(["install", *arguments], cwd=self._path, env=environment)
        for file in needs.borrowed:
            (self.tree / file).parent.mkdir(parents=True, exist_ok=True)
            (self.tree / file).unlink(missing_ok=True)  # it may be a link that leads elsewhere
            shutil.copyfile(today.root / file, self.tree / file)
        self.borrowed = needs.borrowed

    def _get_install_checksum(self) -> list[Any]:
        """A commit is installed again when this changes. Another suite may need other packages."""
        sources = b"".join(file.read_bytes() for file in sorted(self.suite.rglob("*.py")))
        return [*super()._get_install_checksum(), hashlib.sha256(sources).hexdigest()]

    def _install_requirements(self) -> None:
        """Only those of the configuration's `matrix`, since asv's own are there already."""
        self._link_packages()
        if self._requirements:
            super()._install_requirements()

    def _uninstall_project(self) -> None:
        """With what it brought, or a version that one commit pinned would stay for the next."""
        super()._uninstall_project()
        own = metadata.distributions(path=[self._site_packages()])
        if self._requirements:  # which must stay
            own = (found for found in own if found.read_text("direct_url.json"))
        if names := {found.name for found in own} - {"pip", "setuptools", "wheel"}:
            self._run_pip(["uninstall", "--yes", *names], cwd=self._path)

    def _site_packages(self) -> str:
        return sysconfig.get_path("purelib", "venv", {"base": self._path})

    def _link_packages(self) -> None:
        """Write a .pth file, whose lines are folders to search, or code if they start `import`."""
        given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        sites = [*map(os.path.abspath, filter(None, given)), *site.getsitepackages()]
        sites += [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
        # An editable install points at a working tree. The commit's own folder comes first.
        checkouts = self.repository.checkouts
        moved = [
            str(self.tree / entry.relative_to(checkout))
            for entry in (Path(entry).resolve() for entry in sys.path if entry)
            for checkout in checkouts
            if entry.is_relative_to(checkout)
        ]
        lines = [
            f"import sys; sys.path += {moved!a}; sys._own_finders = [*sys.meta_path]",
            *(f"import site; site.addsitedir({path!a})" for path in sites),
            # Some editable installs put an import hook before the search of `sys.path`.
            "import sys; sys.meta_path.sort(key=sys._own_finders.__contains__, reverse=True)",
        ]
        Path(self._site_packages(), "marginlab-host.pth").write_text("\n".join(lines) + "\n")
