import os
import signal
import sys
import threading
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from helpers import DATA

settings.register_profile(
    "quick",
    max_examples=20,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
os.environ["MARGINLAB_DATA"] = str(DATA)
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run `marginlab` in this process, in an empty folder. A traceback fails the test."""
    from marginlab.experiments.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", sys.modules["warnings"].formatwarning)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["marginlab", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return call


@pytest.fixture(scope="session", autouse=True)
def one_warm_worker():
    """Starting a worker is most of a small run's time, so runs without users' code share one."""
    from marginlab.experiments.running import local, worker

    shared, lock = worker.Worker(), threading.Lock()

    class Sharing(worker.Worker):
        def run(self, trial, data, threads):
            if " with " in trial.code or trial.memory_limit or not lock.acquire(blocking=False):
                return super().run(trial, data, threads)
            try:
                return shared.run(trial, data, threads)
            finally:
                lock.release()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "Worker", Sharing)
        yield
    shared.close()


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing is most of a small run's time, and has its own tests."""
    monkeypatch.setattr(
        "marginlab.experiments.report.build._rendered", lambda p: {f"figures/{p.name}.png": b""}
    )
