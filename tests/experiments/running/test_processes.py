"""Whatever a solver starts ends with it."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from helpers import within
from marginlab.experiments import run
from marginlab.experiments.running import cluster, worker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it forks, and reads /proc")
PLUGIN = """
import os, subprocess, sys, time
from dataclasses import dataclass
from marginlab.solvers import Solver, register_solver, solve

def start(code, **options):
    pid = subprocess.Popen([sys.executable, "-S", "-c", code], **options).pid
    print(pid, file=open("pids", "a"), flush=True)

@register_solver
@dataclass(frozen=True)
class Wrapper(Solver):
    name, interruptible = "wrapper", False
    does: str = ""

    def solve(self, problem, tol, time_limit):
        if len(problem.weights) > 64:  # not the warm-up
            getattr(self, self.does)()
        return solve(problem, "libsvm", tol)

    def hangs(self):
        start("while True: pass")
        start("import time; time.sleep(99)", start_new_session=True, env={})
        subprocess.run("env -i setsid sleep 99 & echo $! >> pids", shell=True)  # a daemon
        time.sleep(99)

    def crashes(self):
        start("import time; time.sleep(99)", start_new_session=True)
        if pid := os.fork():
            print(pid, file=open("pids", "a"), flush=True)
            os._exit(3)
        time.sleep(99)

    def grows(self):
        start("import time; held = b'x' * 700 * 2**20; time.sleep(99)")
        time.sleep(99)

    def asks(self):
        input()

    def leaves_work(self):
        start("while True: pass")

    def looks(self):
        states = [f"/proc/{pid}/stat" for pid in open("pids").read().split()]
        assert all(open(s).read().split()[2] == "Z" for s in states if os.path.exists(s))
        start("import time; time.sleep(99)")
"""


@pytest.fixture
def started(tmp_path, monkeypatch):
    """Gives how many processes the plug-in has started, and those that are left."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wrapper.py").write_text(PLUGIN)
    (tmp_path / "pids").touch()

    def look():
        pids, left = list(map(int, (tmp_path / "pids").read_text().split())), []
        for pid in pids:
            with contextlib.suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                left += [process] * (process.status() != "zombie")
        return len(pids), left

    yield look
    for process in look()[1]:
        process.kill()


def test_no_ending_leaves_a_process_and_none_is_mistaken_for_slowness(started, no_figures):
    own = {"hangs": {"time_limit": 1}, "grows": {"memory_limit": 800}}
    solvers = [
        {
            "name": "wrapper",
            "does": does,
            "label": does,
            "with": {"time_limit": 30} | own.get(does, {}),
        }
        for does in ("hangs", "asks", "crashes", "grows", "leaves_work", "looks")
    ]
    study = {"datasets": [{"name": "moons", "rows": 80}], "folds": 1, "plugins": ["wrapper"]}
    rows = run(study | {"solvers": solvers}, "out", allow_plugins=True)
    assert rows.status.tolist() == ["time_limit", *["failed"] * 3, "converged", "converged"]
    for message, cause in zip(rows.message[1:], ("EOFError", "exit code 3", "memory_limit")):
        assert cause in message
    assert within(5, lambda: started() == (8, []))


@pytest.mark.end_to_end
@pytest.mark.parametrize("how", [signal.SIGINT, getattr(signal, "SIGKILL", signal.SIGTERM)])
def test_nor_does_a_run_that_is_stopped(started, tmp_path, how):
    (tmp_path / "s.toml").write_text(
        'datasets = [{ name = "moons", rows = 80 }]\nfolds = 1\nplugins = ["wrapper"]\n'
        'solvers = [{ name = "wrapper", does = "hangs" }]'
    )
    command = [
        sys.executable,
        "-m",
        "marginlab.experiments.cli",
        "run",
        "s.toml",
        "--allow-plugins",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            assert within(90, lambda: len(started()[1]) == 3)
            process.send_signal(how)
            process.wait(30)
        finally:
            process.kill()
    assert within(10, lambda: not started()[1])


@pytest.mark.parametrize("script", ["import sys; sys.exit()", "input()"])
@pytest.mark.parametrize(
    "use", ['plugins = ["script"]', '[[cases]]\nsolvers = { estimator = "script.A" }']
)
def test_a_plug_in_that_exits_or_waits_as_it_loads_is_an_error(cli, tmp_path, script, use):
    (tmp_path / "script.py").write_text(script)
    (tmp_path / "s.toml").write_text(f'datasets = "iris"\nsolvers = "smo"\n{use}')
    found = cli("run", "s.toml", "--allow-plugins")
    assert found.code == 2
    assert "failed to load" in found.err


def test_accelerate_is_told_the_threads_before_it_loads():
    one = worker.Worker()
    try:
        one._start(3)
        assert one.inbox.get(timeout=30) == (one.process.pid,)
        assert psutil.Process(one.process.pid).environ()["VECLIB_MAXIMUM_THREADS"] == "3"
        assert os.readlink(f"/proc/{one.process.pid}/fd/0") == os.devnull
    finally:
        one.close()


def test_dask_workers_on_one_host_divide_its_cores(monkeypatch):
    distributed = pytest.importorskip("distributed")
    worker = SimpleNamespace(address="tcp://a:1", state=SimpleNamespace(nthreads=2))
    monkeypatch.setattr(distributed, "get_worker", lambda: worker)
    monkeypatch.setattr(cluster, "cores", lambda: 24)
    monkeypatch.setattr(cluster._local.worker, "run", lambda *given: {"threads": given[-1]})
    slots = {"tcp://a:1": 2, "tcp://a:2": 4, "tcp://b:1": 8}
    assert (
        cluster._run_remotely(pickle.dumps(None), b"", cluster.code_version(), slots)["threads"]
        == 4
    )
