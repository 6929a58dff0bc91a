import os
import signal
import sys
import threading
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from helpers import DATA
from publishers import serving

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


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A publisher on the loopback address, for a machine that has no data and an empty cache."""
    monkeypatch.setattr(
        "marginlab.experiments.data.download.cache_folder", lambda: tmp_path / "cache"
    )
    monkeypatch.setenv("MARGINLAB_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as running:
        for name in "uci_121.PUBLISHER", "uci_regression.FILES":
            monkeypatch.setattr(
                f"marginlab.experiments.data.collections.{name}", running.address + "/"
            )
        yield running


@pytest.fixture(scope="session", autouse=True)
def one_warm_worker():
    """Starting a worker is most of a small run's time, so runs without users' code share one."""
    from marginlab.experiments.running import local, worker

    shared, lock = worker.Worker(), threading.Lock()

    class Sharing(worker.Worker):
        users_code = False

        def run(self, trial, data, threads):
            apart = (" with " in trial.code and not self.users_code) or trial.memory_limit
            if apart or not lock.acquire(blocking=False):
                return super().run(trial, data, threads)
            try:
                return shared.run(trial, data, threads)
            finally:
                lock.release()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "Worker", Sharing)
        yield Sharing
    shared.close()


@pytest.fixture(scope="session", autouse=True)
def skip_what_needs_cvxopt():
    """Where cvxopt has no wheel, skip a test once it asks for cvxopt, here or in a worker."""
    from marginlab.experiments.results.store import Store
    from marginlab.solvers.qp import dual, interior, primal, scaled_primal

    def commit(store, record, original=Store.commit):
        if reason in (record.outcome.get("message") or ""):
            pytest.skip(reason)
        original(store, record)

    with pytest.MonkeyPatch.context() as patch:
        if reason := interior.missing_cvxopt():
            patch.setattr(Store, "commit", commit)
            for module in dual, primal, scaled_primal:
                patch.setattr(module, "missing_cvxopt", lambda: pytest.skip(reason))
        yield


@pytest.fixture
def warm_worker(one_warm_worker, monkeypatch):
    """For a test whose own solvers leave nothing behind in the worker, and need no files."""
    monkeypatch.setattr(one_warm_worker, "users_code", True)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing is most of a small run's time, and has its own tests."""
    monkeypatch.setattr(
        "marginlab.experiments.report.build.files_of", lambda p, _: {f"figures/{p.name}.png": b""}
    )
