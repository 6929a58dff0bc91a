import subprocess
import sys

import pytest

from repositories import GIT_SETTINGS


@pytest.fixture(autouse=True)
def git_settings(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", str(len(GIT_SETTINGS)))
    for k, (key, value) in enumerate(GIT_SETTINGS.items()):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{k}", key)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{k}", value)


@pytest.fixture
def track():
    """Run `marginlab track` in a process of its own, which imports the repository's modules."""

    def call(root, *words, python=sys.executable, env=None):
        command = [python, "-P", "-m", "marginlab.experiments.cli", "track", *words]
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, encoding="utf-8")
        done.said = done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.said
        return done

    return call
