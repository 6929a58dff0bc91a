import itertools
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
from marginlab.kernels.gram.panel import PanelGram
from marginlab.solvers import (
    Classification,
    Novelty,
    NuClassification,
    NuRegression,
    Regression,
    certify,
    solve,
)
from marginlab.solvers.clock import Clock
from marginlab.solvers.smo import state
from marginlab.solvers.smo.solver import SMO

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


def expire_after(monkeypatch, looks):
    """Time runs out at a fixed point of the work, whatever the machine's speed."""
    count = itertools.count()
    late = property(lambda clock: clock.remaining is not None and next(count) >= looks)
    monkeypatch.setattr(Clock, "expired", late)


@pytest.mark.parametrize("solver", ["smo", "smo-textbook"])
def test_a_time_limit_leaves_the_progress_so_far(solver, monkeypatch):
    problem, duals = PROBLEMS["narrow"], [0.0]
    for looks in (2, 6):
        expire_after(monkeypatch, looks)
        solution = solve(problem, solver, time_limit=60)
        assert solution.status == "time_limit"
        duals.append(certify(problem, solution).dual_objective)
    assert (np.diff([*duals, certify(problem, solve(problem)).dual_objective]) > 0).all()


def test_a_peer_that_runs_out_of_time_says_so():
    problem = Classification(*clouds(6000, apart=0), Gaussian(gamma=1), C=1e4)
    solution = solve(problem, "libsvm", time_limit=0.01)
    assert (solution.status, solution.iterations) == ("time_limit", None)
    assert not certify(problem, solution).meets(1)


@pytest.mark.parametrize(("looks", "overlap"), [(1, 1), (4, 1), (3, 0), (8, 0), (15, 0), (20, 0)])
@pytest.mark.parametrize("name", ["narrow", "regression", "nu", "novelty"])
def test_a_time_out_inside_an_update_leaves_the_bias_of_its_coefficients(
    name, looks, overlap, monkeypatch
):
    if not overlap:  # an update that overlaps the next round is too short to look at the clock
        monkeypatch.setattr(PanelGram, "overlaps", lambda *_: False)
    monkeypatch.setattr(state, "WORK_BETWEEN_CLOCK_CHECKS", 1)
    expire_after(monkeypatch, looks)
    problem = PROBLEMS[name]
    solution, qp = solve(problem, time_limit=60), problem.dual()
    beta, factor = problem.variables(qp, solution.coef)
    fresh = problem.solution(qp, beta := qp.snap(beta))
    assert solution.status == "time_limit"
    if all((qp.free(beta) & member).any() for member in qp.members):
        assert solution.bias * factor == pytest.approx(
            fresh.bias * problem.variables(qp, fresh.coef)[1], abs=1e-3
        )
    else:  # the middle of an interval, whose ends are then from a sample
        found, best = certify(problem, solution), certify(problem, fresh)
        assert found.bias_error <= 2 * best.bias_error


ADVERSARIAL = {  # rows of equal values, whose roundings all go one way
    "wide": lambda rng: np.outer(rng.choice([-1, 1], 500) + rng.normal(0, 0.3, 500), np.ones(300)),
    "narrow": lambda rng: np.outer(rng.uniform(-1, 1, 500), np.ones(64)),
    "sparse": lambda rng: np.outer(
        rng.uniform(0.5, 1, 500) * (rng.random(500) < 0.3), np.ones(900)
    ),
}


@pytest.mark.parametrize("name", ADVERSARIAL)
def test_float32_on_rows_that_defeat_its_error_estimate(name, monkeypatch):
    monkeypatch.setattr("marginlab.kernels.gram.gemm.has_amx", lambda: False)  # it sums exactly
    rng = np.random.default_rng(0)
    rows = ADVERSARIAL[name](rng)
    labels = rows[:, 0] + rng.normal(0, 0.3, 500) > 0.3
    for kernel in (Gaussian(gamma=3 / rows.shape[1]), Polynomial(3, 1 / rows.shape[1])):
        gram = kernel.bind(rows)
        error = np.abs(gram.single().block() - gram.block()).max() / gram.diagonal().max()
        assert gram.single().rounding / 10 < error < 10 * gram.single().rounding
        problem = Classification(rows, labels, kernel)
        by_working_sets = SMO().solve_from(problem, 1e-4, None, None)
        assert by_working_sets.route.startswith("working sets")
        assert certify(problem, by_working_sets).meets(1e-4)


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


@pytest.mark.parametrize("setting", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_DISABLE_JIT": "1"}])
def test_without_wide_vectors_or_any_compiling_the_optimum_is_the_same(setting):
    code = """
from helpers import clouds
from marginlab.solvers import SVC
found = SVC(gamma=0.3, C=10).fit(*clouds(450, 6)).certificate_
linear = SVC(kernel="linear", C=0.1, solver="linear-cd").fit(*clouds(60, 11)).certificate_
print(found.dual_objective, max(found.kkt, linear.kkt))"""
    env = os.environ | setting | {"PYTHONPATH": os.pathsep.join(sys.path)}
    objective, kkt = map(
        float, subprocess.check_output([sys.executable, "-c", code], env=env).split()
    )
    problem = Classification(*clouds(450, 6), Gaussian(gamma=0.3), C=10)
    assert objective == pytest.approx(certify(problem, solve(problem)).dual_objective, rel=1e-6)
    assert kkt <= 1e-3
