import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from helpers import clouds, wave
from marginlab.kernels import Gaussian, Linear, Polynomial
from marginlab.solvers import (
    Classification,
    Novelty,
    NuClassification,
    NuRegression,
    Regression,
    certify,
    solve,
)

X, y = clouds(2500, 6)
SPARSE = sparse.random_array((2500, 200), density=0.05, rng=0)
PROBLEMS = {
    "narrow": Classification(X, y, Gaussian(gamma=0.3), C=10),
    "wide": Classification(*clouds(1500, 150), Gaussian(gamma=0.01), C=10),
    "sparse": Classification(SPARSE, y, Gaussian(gamma=0.3)),
    "linear": Classification(X, y, Linear()),
    "polynomial": Classification(X, y, Polynomial(2, 0.2)),
    "nu": NuClassification(X, y, Gaussian(gamma=0.3), nu=0.4),
    "regression": Regression(*wave(2500), Gaussian(gamma=1), C=5),
    "nu-regression": NuRegression(*wave(2000), Gaussian(gamma=1)),
    "novelty": Novelty(X, Gaussian(gamma=0.3), nu=0.1),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_two_levels_agree_with_libsvm_on_any_number_of_threads(name):
    problem = PROBLEMS[name]
    one, three = (solve(problem, threads=count) for count in (1, 3))
    ours, theirs = certify(problem, one), certify(problem, solve(problem, "libsvm"))
    assert one.status == "converged"
    assert ours.kkt <= 1e-3
    assert ours.dual_objective == pytest.approx(theirs.dual_objective, rel=1e-4)
    assert (one.coef.tobytes(), one.bias) == (three.coef.tobytes(), three.bias)


@pytest.mark.parametrize("options", [{}, {"shrinking": False}, {"cache_mb": 0.5}, {"cache_mb": 0}])
def test_a_tolerance_beyond_float32_is_met(options):
    problem = PROBLEMS["wide"]
    assert certify(problem, solve(problem, tol=1e-9, **options)).kkt <= 1e-9


def test_it_never_holds_the_whole_matrix():
    problem = Classification(*clouds(12000, apart=4), Gaussian(gamma=0.3))
    solve(PROBLEMS["narrow"])  # compiling is not measured
    tracemalloc.start()
    certify(problem, solve(problem))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12000**2 / 2


@pytest.mark.parametrize("solver", ["smo", "smo-textbook", "libsvm"])
def test_a_time_limit_leaves_a_feasible_solution(solver):
    problem = Classification(*clouds(6000, apart=0), Gaussian(gamma=1), C=1e4)
    solution = solve(problem, solver, time_limit=0.01)
    assert solution.status == "time_limit"
    assert certify(problem, solution).feasible


def test_ctrl_c_interrupts_a_fit_and_the_next_one_works():
    before = solve(PROBLEMS["narrow"]).coef
    endless = Classification(*clouds(200_000, apart=0), Gaussian(gamma=1), C=1e3)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        solve(endless, time_limit=60)
    assert np.array_equal(solve(PROBLEMS["narrow"]).coef, before)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_from_two_threads_and_after_a_fork():
    expected = solve(PROBLEMS["wide"]).coef

    def same(_=None):
        return np.array_equal(solve(PROBLEMS["wide"]).coef, expected)

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(same, range(4)))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(not same()), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_second_order_selection_takes_fewer_steps():
    problem = Classification(*clouds(400), Gaussian(gamma=0.3), C=100)
    first, second = (
        solve(problem, "smo-textbook", selection=f"{n}-order") for n in ("first", "second")
    )
    assert second.iterations < 0.7 * first.iterations


def test_a_cpu_with_no_wide_vectors_gives_the_same_optimum():
    code = """
from helpers import clouds
from marginlab.solvers import SVC
found = SVC(gamma=0.3, C=10).fit(*clouds(2500, 6)).certificate_
print(found.dual_objective, found.kkt)"""
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
    objective, kkt = map(
        float, subprocess.check_output([sys.executable, "-c", code], env=env).split()
    )
    problem = PROBLEMS["narrow"]
    assert objective == pytest.approx(certify(problem, solve(problem)).dual_objective, rel=1e-6)
    assert kkt <= 1e-3
