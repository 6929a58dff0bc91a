"""Real processes, really killed."""

import contextlib
import json
import signal
import subprocess
import sys

import pandas as pd
import psutil
import pytest

from helpers import within
from marginlab.experiments import read_results, run

STUDY = """
datasets = [{ name = "moons", rows = 80 }]
solvers = ["smo", "slow"]
C = [1, 2, 3, 4, 5, 6, 7, 8]
threads = 1
plugins = ["slow"]
"""
SLOW = """
import os, time
from marginlab.solvers import Solver, register_solver, solve

@register_solver
class Slow(Solver):
    name = "slow"
    def solve(self, problem, tol, time_limit):
        time.sleep(float(os.environ.get("NAP", 0)))
        return solve(problem, "libsvm", tol)
"""
# `code` is among them because the plug-in reads NAP, which only the broken runs set.
VARYING = ["fit_seconds", "predict_seconds", "peak_mb", "shared", "started", "code"]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "s.toml").write_text(STUDY)
    (folder / "slow.py").write_text(SLOW)
    unbroken = run(folder / "s.toml", folder / "unbroken", allow_plugins=True)
    return folder / "s.toml", unbroken.drop(columns=VARYING)


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setenv("NAP", "0.1")
    processes = []

    def module(*arguments, **options):
        command = [sys.executable, "-m", *map(str, arguments)]
        processes.append(psutil.Popen(command, stderr=subprocess.PIPE, text=True, **options))
        return processes[-1]

    yield module
    for process in processes:
        with contextlib.suppress(psutil.Error):
            for each in [*process.children(recursive=True), process]:
                each.kill()
        process.stderr.close()
        process.wait(30)


def wait_until(condition):
    def holds():
        with contextlib.suppress(ValueError, OSError):
            return condition()

    assert within(120, holds), "it did not happen in two minutes"


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.end_to_end
def test_a_killed_sweep_resumes_to_the_rows_of_an_unbroken_one(
    sweep, start, tmp_path, cli, no_figures
):
    study, unbroken = sweep
    command, kept = ("run", study, "--allow-plugins", "--out", tmp_path, "--workers", 2), set()
    for stop, rows in ((signal.SIGKILL, 10), (signal.SIGINT, 30)):
        coordinator = start("marginlab.experiments.cli", *command)
        wait_until(lambda rows=rows: len(read_results(tmp_path)) >= rows)
        workers = coordinator.children()
        coordinator.send_signal(stop)
        said = coordinator.communicate(timeout=60)[1]
        assert ("To resume" in said) == (stop == signal.SIGINT)
        assert len(workers) == 2
        wait_until(lambda workers=workers: all(map(gone, workers)))
        kept |= {*read_results(tmp_path).fit_seconds}
    assert "unfinished" in cli("report", tmp_path).out
    assert "shared a machine" in cli(*command).out
    assert kept <= {*read_results(tmp_path).fit_seconds}  # so no committed trial ran twice
    pd.testing.assert_frame_equal(read_results(tmp_path).drop(columns=VARYING), unbroken)


@pytest.mark.end_to_end
def test_a_cluster_that_loses_a_worker_gives_the_same_rows(sweep, start, tmp_path, cli):
    distributed = pytest.importorskip("distributed")
    (study, unbroken), found = sweep, tmp_path / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    start("dask", "scheduler", "--port", 0, "--scheduler-file", found, *local, cwd=tmp_path)
    wait_until(lambda: json.loads(found.read_text()))
    address = json.loads(found.read_text())["address"]
    start("dask", "worker", address, "--nthreads", 1, *local, cwd=tmp_path)
    doomed = start("dask", "worker", address, "--nthreads", 1, "--no-nanny", *local, cwd=tmp_path)
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        command = ("run", study, "--allow-plugins", "--out", tmp_path, "--scheduler", address)
        coordinator = start("marginlab.experiments.cli", *command)
        wait_until(lambda: len(read_results(tmp_path)) >= 20)
        doomed.kill()
        assert coordinator.wait(180) == 0
        pd.testing.assert_frame_equal(read_results(tmp_path).drop(columns=VARYING), unbroken)

        other = "import marginlab.experiments.running.cluster as c; c.code_version = lambda: '0.0'"
        client.run(exec, other, {})
    refused = cli(*command)
    assert (refused.code, "version 0.0" in refused.err) == (2, True)


def test_an_unreachable_scheduler_is_a_message(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("marginlab.experiments.running.cluster.CONNECT_SECONDS", 0.3)
    found = cli("run", "quick", "--scheduler", "tcp://127.0.0.1:1")
    assert (found.code, "cannot reach" in found.err) == (2, True)
