"""Problems that are solved, certified and evaluated many at a time, against one at a time."""

import dataclasses
import os
import signal
import threading
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold

from helpers import clouds, wave
from marginlab.kernels import (
    Custom,
    Gaussian,
    Laplacian,
    Linear,
    Polynomial,
    Sigmoid,
    expansion,
    use_threads,
)
from marginlab.kernels.gram.symmetric import symmetric_block
from marginlab.solvers import SVC, SVCCV, SVR, NuSVC, Solver, certify, solve
from marginlab.solvers.clock import Clock
from marginlab.solvers.models.grid_search import Search
from marginlab.solvers.problems import tiles
from marginlab.solvers.problems.certify import certify_all
from marginlab.solvers.problems.task import Task
from marginlab.solvers.smo import batch as smo_batch
from marginlab.solvers.smo import route
from marginlab.solvers.smo.solver import SMO

KERNELS = [Gaussian(gamma=0.3), Linear(), Polynomial(2, 0.2), Laplacian(gamma=0.3)]


def one_by_one(solutions):
    found = [certify(solution.problem, solution) for solution in solutions]
    return {
        "feasible": all(c.feasible for c in found),
        "dual_objective": sum(c.dual_objective for c in found),
        "primal_objective": sum(c.primal_objective for c in found),
        "kkt": max(c.kkt for c in found),
        "bias_error": max(c.bias_error for c in found),
        "margin": np.min([c.margin for c in found]),
    }


def assert_same_certificate(solutions):
    found, expected = dataclasses.asdict(certify_all(solutions)), one_by_one(solutions)
    assert {key: found[key] for key in expected} == pytest.approx(expected, 1e-7, 1e-9, True)


def random_fit(seed, kernel, nu):
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, 7)
    X, y = clouds(classes * rng.integers(5, 15), 6, seed, classes, apart=3)
    weights = np.where(np.arange(len(y)) < 3 * classes, 1, rng.choice([0, 1, 1.5], len(y)))
    model = NuSVC(nu=0.3) if nu else SVC(C=10 ** rng.uniform(-2, 2))
    shift = 1000 * (kernel == Linear())
    return model.set_params(kernel=kernel, tol=1e-5).fit(X + shift, y, weights)


@pytest.mark.filterwarnings("ignore:nu =")
@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from(KERNELS), st.booleans())
def test_each_pair_is_optimal_by_its_own_certificate(seed, kernel, nu):
    model = random_fit(seed, kernel, nu)
    for solution in model.solutions_:  # a batch leaves only a pair whose ν gives it no margin
        assert solution.route == (
            "working sets" if "no margin" in solution.message else route.STORED
        )
    assert all(certify(s.problem, s).meets(1e-5) for s in model.solutions_)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([*KERNELS, Sigmoid(gamma=0.1)]), st.booleans())
def test_the_batch_certificate_is_certify_on_good_and_bad_answers(seed, kernel, nu):
    solutions = random_fit(seed, kernel, nu).solutions_
    solutions.details.clear()
    assert_same_certificate(solutions)
    solutions.bias[seed % 3] += 0.3
    assert_same_certificate(solutions)
    solutions.coef *= 0.9
    assert_same_certificate(solutions)
    solutions.coef[0, 0] += 0.01
    assert_same_certificate(solutions)
    assert not certify_all(solutions).feasible


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_tiles_give_what_one_stored_matrix_does(kind, monkeypatch):
    X, y = clouds(330, 11, classes=11)
    whole = kind(tol=1e-7).fit(X, y)
    expected = whole.certificate_
    monkeypatch.setattr(route, "STORED_ROWS", 100)
    monkeypatch.setattr(tiles, "TILE_ROWS", 70)
    tiled, theirs = kind(tol=1e-7).fit(X, y), getattr(svm, kind.__name__)(tol=1e-7).fit(X, y)
    assert (whole.route_, tiled.route_) == (route.STORED, route.TILED)
    np.testing.assert_allclose(tiled.dual_coef_, whole.dual_coef_, atol=1e-4)
    np.testing.assert_allclose(tiled.intercept_, theirs.intercept_, atol=1e-4)
    assert tiled.certificate_.dual_objective == pytest.approx(expected.dual_objective)
    assert tiled.certificate_.n_bound == expected.n_bound


@pytest.mark.parametrize("features", [4, 70])  # values are computed as needed, or stored
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR])
def test_working_sets_give_the_same_bits_however_the_work_is_shared(kind, features):
    X, y = wave(330, features) if kind is SVR else clouds(900, features, classes=3)
    with use_threads(1):
        one = kind().fit(X, y)
    with use_threads(3):
        three = kind().fit(X, y)
    assert one.route_ == (route.ROWS_ON_DEMAND if features == 4 else route.STORED)
    assert all(certify(s.problem, s).meets(1e-3) for s in one.solutions_)
    assert np.array_equal(one.dual_coef_, three.dual_coef_)


def test_newton_steps_finish_an_ill_conditioned_pair():
    X, y = clouds(240, classes=3, apart=1)
    model = SVC(kernel="linear").fit(X * [1, 10, 300], y)
    assert model.route_ == route.STORED
    assert model.certificate_.meets(1e-3)
    assert model.n_iter_.max() > smo_batch.STEPS_PER_VARIABLE * 160


@pytest.mark.parametrize("kernel", [*KERNELS, Gaussian(gamma=0.01) + Linear()])
@pytest.mark.parametrize(("rows", "features"), [(1, 3), (37, 3), (900, 30), (300, 200)])
def test_a_matrix_from_one_triangle(kernel, rows, features):
    X, order = clouds(rows, features)[0], np.random.default_rng(0).permutation(rows)
    found = symmetric_block(kernel.bind(X), order)
    np.testing.assert_allclose(found, kernel.gram(X[order]), 1e-10, 1e-12)


@pytest.mark.parametrize(("rows", "classes"), [(150, 3), (450, 2)])
def test_every_cell_of_a_grid_is_solved_to_tol(rows, classes, monkeypatch):
    seen, solve_grid = [], SMO.solve_grid
    monkeypatch.setattr(SMO, "solve_grid", lambda *a: seen.extend(found := solve_grid(*a)) or found)
    X, y = clouds(rows, classes=classes)
    Cs, gammas = [0.03, 1, 7, 3000], [0.01, 2]
    ours = SVCCV(Cs=Cs, gammas=gammas, cv=3, tol=1e-5).fit(X, y)
    cells = [solutions for fold in seen for solutions in fold]
    assert len(cells) == 4 * 2 * 3 + 1
    assert {cell.route for cell in cells[:-1]} == {route.STORED}
    assert all(certify(s.problem, s).meets(1e-5) for cell in cells for s in cell)
    theirs = GridSearchCV(svm.SVC(tol=1e-5), {"C": Cs, "gamma": gammas}, cv=3).fit(X, y)
    np.testing.assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1.1 / rows
    )


def test_a_regression_grid_in_any_order_scores_as_scikit_learn_does():
    (X, y), grid = wave(120), {"C": [10, 0.1, 1], "epsilon": [0.3, 0.01]}
    theirs = GridSearchCV(svm.SVR(gamma=1, tol=1e-7), grid, cv=3, scoring="neg_mean_squared_error")
    theirs = theirs.fit(X, y).cv_results_
    search = Search("regression", X, y, list(KFold(3).split(X)), SMO(), 1e-7, Clock(None), {})
    ours = search.scores([Gaussian(gamma=1)], theirs["params"])
    np.testing.assert_allclose(ours.mean(axis=2)[:, 0], theirs["mean_test_score"], atol=1e-5)


def test_a_fold_that_lacks_a_class_or_repeats_rows():
    X, y = clouds(90, classes=3, apart=2)
    folds = [(np.flatnonzero(y > 0), np.arange(90)), (np.r_[0:60, 0:30], np.arange(60, 90))]
    ours = SVCCV(Cs=[0.1, 10], gammas=[0.5], cv=folds, tol=1e-6).fit(X, y)
    theirs = GridSearchCV(svm.SVC(gamma=0.5, tol=1e-6), {"C": [0.1, 10]}, cv=folds).fit(X, y)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("shape", ["ovo", "ovr"])
def test_prediction_in_blocks_is_scikit_learns(kernel, shape, monkeypatch):
    monkeypatch.setattr(expansion, "BOUND_VALUES", 2000)
    (X, y), Z = clouds(140, 7, classes=7), clouds(700, 7, seed=1, classes=7)[0]
    options = {"kernel": kernel, "tol": 1e-9, "decision_function_shape": shape}
    ours, theirs = SVC(**options).fit(X + 30, y), svm.SVC(**options).fit(X, y)
    assert np.mean(abs(ours.decision_function(Z + 30) - theirs.decision_function(Z)) < 1e-3) > 0.999
    assert np.mean(ours.predict(Z + 30) == theirs.predict(Z)) > 0.995


def test_prediction_does_not_store_rows_times_pairs():
    model, Z = SVC().fit(*clouds(300, 100, classes=100)), np.zeros((8000, 100))
    with use_threads(2):
        model.predict(Z[:9])
        tracemalloc.start()
        model.predict(Z)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 8000 * 4950 * 8 / 10


class Plain(Solver):
    name = "plain"

    def solve(self, problem, tol, time_limit):
        return solve(problem, "smo", tol, time_limit)


@pytest.mark.parametrize("solver", ["smo", "qp", "libsvm", Plain()])
@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_when_time_is_up_no_further_pair_is_begun(kind, solver, monkeypatch):
    made, problem = [], Task.problem
    monkeypatch.setattr(Task, "problem", lambda *a, **k: made.append(1) or problem(*a, **k))
    X, y = clouds(900, classes=300)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = kind(solver=solver, time_limit=0).fit(X, y)
    assert len(made) < 5
    assert (model.status_, model.certificate_.feasible) == ("time_limit", True)
    assert not model.certificate_.meets(0.1)


def test_ctrl_c_stops_a_batch_and_its_helper_threads():
    X, y = clouds(6000, classes=2, apart=0)
    SVCCV(Cs=[1, 2], gammas=[1]).fit(X[:400], y[:400])
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt), use_threads(2):
        SVCCV(Cs=[1e3, 1e5, 1e7], gammas=[1, 3], time_limit=100).fit(X, y)
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.1)
        if time.process_time() - used < 0.02:
            return
    pytest.fail("a thread is still working")


def test_building_a_peers_matrix_is_charged_to_the_limit():
    calls = []

    def slow(a, b):
        calls.append(time.sleep(0.3 if not calls else 0))
        return float(a @ b)

    with pytest.warns(ConvergenceWarning):
        SVC(kernel=Custom(slow), solver="libsvm", time_limit=0.2).fit(*clouds(1500))
    assert len(calls) < 1500**2 / 4


def test_compiling_is_not_charged_to_the_limit():
    from numba.core.compiler_lock import global_compiler_lock

    clock = Clock(0.2)
    with global_compiler_lock:
        time.sleep(0.3)
        assert not clock.expired
    assert clock.remaining > 0.1
    time.sleep(0.25)
    assert clock.expired


def test_too_many_classes_are_refused_by_name():
    with pytest.raises(ValueError, match="1,001 classes, and the limit is 1,000"):
        SVC().fit(*clouds(2002, classes=1001))
