"""asv's environment type `marginlab`: a virtualenv that also sees the packages of asv's own Python.

So marginlab and the libraries are the same for every commit, and need no index. What a commit
installs goes into the virtualenv, and comes first.
"""

import os
import site
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from typing import Any

from asv.plugins.virtualenv import Virtualenv


class BesideMarginlab(Virtualenv):
    tool_name = "marginlab"
    matches_python_fallback = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._executable = sys.executable
        if self._python != "{}.{}".format(*sys.version_info):
            raise ValueError("the environment type `marginlab` has only the Python that runs asv")

    def create(self) -> None:
        if self._is_setup:
            return
        super().create()
        if (folder := Path(self._env_dir).parent).name == ".asv":
            (folder / ".gitignore").write_text("*\n")
        self._link_packages()  # each time, since asv may now run in another environment

    def _install_requirements(self) -> None:
        """Only those of the configuration's `matrix`, since asv's own are there already."""
        self._link_packages()
        if self._requirements:
            super()._install_requirements()

    def _uninstall_project(self) -> None:
        """With what it brought, or a version that one commit pinned would stay for the next."""
        super()._uninstall_project()
        own = metadata.distributions(path=[self._site_packages()])
        names = {found.name for found in own} - {"pip", "setuptools", "wheel"}
        if names and not self._requirements:
            self._run_pip(["uninstall", "--yes", *names])

    def _site_packages(self) -> str:
        return sysconfig.get_path("purelib", "venv", {"base": self._path})

    def _link_packages(self) -> None:
        given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        sites = [*map(os.path.abspath, filter(None, given)), *site.getsitepackages()]
        sites += [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
        lines = [f"import site; site.addsitedir({path!a})\n" for path in sites]
        Path(self._site_packages(), "marginlab-host.pth").write_text("".join(lines))
