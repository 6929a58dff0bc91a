"""asv's environment type `marginlab`: a virtualenv that also sees the packages of asv's own Python.

So marginlab and the libraries are the same for every commit, and need no index. What a commit
installs goes into the virtualenv, and comes first.
"""

import os
import site
import sys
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
        (Path(self._env_dir) / ".gitignore").write_text("*\n")
        self._link_packages()  # each time, since asv may now run in another environment

    def _install_requirements(self) -> None:
        """Only those of the configuration's `matrix`, since asv's own are there already."""
        self._link_packages()
        if self._requirements:
            super()._install_requirements()

    def _link_packages(self) -> None:
        given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        sites = [*map(os.path.abspath, filter(None, given)), *site.getsitepackages()]
        sites += [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
        own = self.run(["-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]).strip()
        lines = [f"import site; site.addsitedir({path!a})\n" for path in sites]
        Path(own, "marginlab-host.pth").write_text("".join(lines))
