"""Wide rows of real values: solved on rounded rows, and proved in full precision."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from helpers import clouds
from marginlab.kernels import Gaussian, Polynomial, use_threads
from marginlab.kernels.compute.processor import has_amx, has_avx2
from marginlab.kernels.gram import gemm
from marginlab.solvers import SVC, Task, solve_task
from marginlab.solvers.problems.certify import certify_all
from marginlab.solvers.smo import refine, route, solver, state

pytestmark = pytest.mark.skipif(not has_avx2(), reason="rounded rows need AVX2")
FEATURES = 120
KERNEL = Gaussian(gamma=1 / FEATURES)


def rows(seed, count=2300, classes=2):
    return clouds(count, FEATURES, seed, classes, apart=2.5)


def with_outliers(X, y):
    X[::97] *= 8
    X[5::97] = X[6::97] = X[4::97]
    return X, y


def with_a_wide_feature(X, y):
    return X * [30, *[1] * (FEATURES - 1)], y


def as_regression(X, y):
    return X, np.sin(X[:, 0]) + y


TASKS = {
    "C-SVC": lambda seed: Task("classification", *rows(seed), KERNEL, C=10.0 ** (seed - 1)),
    "outliers": lambda seed: Task("classification", *with_outliers(*rows(seed)), KERNEL),
    "one wide feature": lambda seed: Task(
        "classification", *with_a_wide_feature(*rows(seed)), Gaussian(gamma=1e-3), C=10
    ),
    "polynomial": lambda seed: Task("classification", *rows(seed), Polynomial(2, 1 / FEATURES)),
    "ν": lambda seed: Task("nu-classification", *rows(seed), KERNEL, nu=0.4),
    "regression": lambda seed: Task("regression", *as_regression(*rows(seed, 1200)), KERNEL),
    "novelty": lambda seed: Task("novelty", rows(seed)[0], None, KERNEL, nu=0.2),
    "class pairs": lambda seed: Task("classification", *rows(seed, 3300, 3), KERNEL),
}


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize(
    ("seed", "tol", "cache_mb"), [(0, 1e-3, 512), (1, 1e-6, 512), (2, 1e-3, 1)]
)
@pytest.mark.parametrize("digits", sorted({False, has_amx()}))
def test_converged_is_true_and_no_output_is_past_its_bound(
    name, seed, tol, cache_mb, digits, monkeypatch
):
    monkeypatch.setattr(gemm, "has_amx", lambda: digits)
    verify, within = solver.verify_kkt, []

    def watched(state, *others):
        met = verify(state, *others)
        error = np.abs(state.outputs - state.qp.outputs(state.beta))
        within.append((error <= state.errors + 1e-10).all())
        return met

    monkeypatch.setattr(solver, "verify_kkt", watched)
    found = solve_task(TASKS[name](seed), tol=tol, cache_mb=cache_mb)
    assert (found.route, found.status) == (route.FROM_ROUNDED, "converged")
    assert certify_all(found).meets(tol)
    assert within
    assert all(within)


def test_violators_that_the_rounded_rows_missed_are_found(monkeypatch):
    verify, verdicts = solver.verify_kkt, []
    monkeypatch.setattr(refine, "NEAR", -2)  # and the search stops early, whatever the bits:
    monkeypatch.setattr(state.State, "noise", property(lambda self: 0.02 * bool(self.gram.noise)))
    monkeypatch.setattr(
        solver, "verify_kkt", lambda *a: verdicts.append(verify(*a)) or verdicts[-1]
    )
    X, y = rows(0)
    (found,) = solve_task(Task("classification", X, y, KERNEL))
    t = np.where(y, 1.0, -1.0)
    gradient = np.exp(-cdist(X, X, "sqeuclidean") / FEATURES) @ found.coef - t
    falls, rises = found.coef > np.minimum(t, 0), found.coef < np.maximum(t, 0)
    assert gradient[falls].max() - gradient[rises].min() <= 1e-3
    assert (verdicts[0], verdicts[-1]) == (False, True)


def test_the_threads_change_no_bit():
    found = []
    for threads in (1, 3):
        with use_threads(threads):
            found.append(solve_task(TASKS["C-SVC"](1)).coef.tobytes())
    assert found[0] == found[1]


@pytest.mark.parametrize(("cache_mb", "taken"), [(512, route.STORED), (1, route.TILED)])
def test_many_classes_share_their_values_within_the_memory_given(cache_mb, taken):
    X, y = rows(0, 3300, 5)
    found = solve_task(Task("classification", X, y, KERNEL), cache_mb=cache_mb)
    assert ({*found.routes} - {route.ROWS_ON_DEMAND}, found.status) == ({taken}, "converged")
    assert certify_all(found).meets(1e-3)


@pytest.mark.parametrize("C", [1, 1e4])
def test_predictions_keep_their_digits(C):
    (X, y), (Z, _) = rows(0, 900), with_outliers(*rows(1, 400))
    model = SVC(C=C, gamma=1e-2 / C).fit(X, y)
    K = np.exp(-model.gamma * cdist(Z, model.support_vectors_, "sqeuclidean"))
    expected = K @ model.dual_coef_[0] + model.intercept_
    assert np.abs(model.decision_function(Z) - expected).max() < 1e-9
