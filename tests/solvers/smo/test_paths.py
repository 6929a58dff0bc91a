"""Each fast path, and data that just misses it, against the plain float64 definitions."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from helpers import clouds, wave
from marginlab.kernels import Gaussian, Polynomial, use_threads
from marginlab.kernels.compute.processor import has_avx2
from marginlab.kernels.gram.integer_gemm import IntegerGram
from marginlab.kernels.gram.panel import PanelGram
from marginlab.solvers import (
    SVC,
    SVR,
    Classification,
    NuSVC,
    NuSVR,
    OneClassSVM,
    certify,
    progress,
    solve,
)
from marginlab.solvers.clock import Clock
from marginlab.solvers.smo import by_rows, route, state, verify

ROWS = 2300  # enough for integers to be looked for, and too many for a batch


def indicators(rng, width=60):
    """Some columns are mostly 1, and so are −1 or 0 once centred."""
    return (rng.random((ROWS, width)) < rng.choice([0.1, 0.3, 0.9], width)).astype(float)


def whole(most, width):
    return lambda rng: rng.integers(0, most + 1, (ROWS, width)).astype(float)


def but_for(draw, value):
    """One value, in a row that a sample of evenly spaced ones does not have, is changed."""

    def changed(rng):
        X = draw(rng)
        X[1001, 7] = value
        return X

    return changed


def long_row(count):
    def draw(rng):
        X = (rng.random((ROWS, 400)) < 0.03).astype(float)
        X[[1001, 1002]] = np.arange(400) < count
        return X

    return draw


def far_cluster(rng):
    """A few rows have float32 errors that are a hundred times those of any sample of the rest."""
    X = rng.normal(size=(ROWS, 5))
    X[1001:1012] = 0.3 * X[1001:1012] + [0, 0, 0, 25, -25]
    return X


DATA = {  # each with the type in which its dot products must be taken
    "indicators": (indicators, np.uint8),
    "indicators in tenths": (lambda rng: indicators(rng) / 10 - 0.05, np.uint8),
    "sparse indicators": (lambda rng: sparse.csr_array(indicators(rng)), np.uint8),
    "255 in a row": (long_row(255), np.uint8),
    "256 in a row": (long_row(256), np.int16),
    "one 2": (but_for(indicators, 2), np.int16),
    "both signs": (lambda rng: rng.choice([-1.0, 0, 0, 1], (ROWS, 30)), np.int16),
    "one half": (but_for(indicators, 0.5), float),
    "nearly 1": (but_for(indicators, 1 + 1e-11), float),
    "counts": (whole(20, 25), np.int16),
    "a count too large": (but_for(whole(20, 25), 200), float),
    "pixels": (lambda rng: whole(255, 151)(rng) / 255, np.int32),
    "one pixel between": (but_for(whole(255, 151), 7.001), float),
    "a pixel too large": (but_for(whole(255, 151), 40000), float),
    "rows too long": (lambda rng: whole(4, 151)(rng) ** 7, float),
    "repeated rows": (lambda rng: rng.normal(size=(40, 8))[rng.integers(40, size=ROWS)], float),
    "repeated indicators": (lambda rng: indicators(rng)[rng.integers(300, size=ROWS)], np.uint8),
    "wide and sparse": (
        lambda rng: sparse.random_array((ROWS, 600), density=0.02, rng=rng).tocsr(),
        float,
    ),
    "half zeros": (lambda rng: rng.normal(size=(ROWS, 12)).clip(0), float),
    "a far cluster": (far_cluster, float),
    "real": (lambda rng: rng.normal(size=(ROWS, 100)), float),
}


def plain(X):
    return X.toarray() if sparse.issparse(X) else X


def gamma_for(X):
    return 1 / np.median(cdist(plain(X)[:50], plain(X)[50:100], "sqeuclidean"))


def arithmetic(gram):
    if isinstance(gram, PanelGram) and gram.integers:
        return gram.integers[0].dtype
    return np.int32 if isinstance(gram, IntegerGram) else float


def outputs(model, X):
    """Σ coef·k(x, z) without the bias, and each row's coefficient."""
    X, coef = plain(X), np.zeros(X.shape[0])
    coef[model.support_] = model.dual_coef_[0]
    K = np.exp(-model.gamma * cdist(X, X[model.support_], "sqeuclidean"))
    return K @ model.dual_coef_[0], coef


def violation(gradient, beta, low, high):
    slack = 1e-9 * np.abs(beta).max()
    assert ((low - slack <= beta) & (beta <= high + slack)).all()
    return gradient[beta > low + slack].max() - gradient[beta < high - slack].min()


def svc_violation(model, X, y):
    (f, coef), t, C = outputs(model, X), 2.0 * y - 1, model.C
    assert abs(coef.sum()) < 1e-9 * np.abs(coef).sum()
    return violation(f - t, coef, np.minimum(t, 0) * C, np.maximum(t, 0) * C)


@pytest.mark.parametrize("name", DATA)
def test_kernel_values_are_those_of_the_definition(name):
    rng, (draw, kind) = np.random.default_rng(0), DATA[name]
    X = draw(rng)
    gamma, D = gamma_for(X), plain(X)
    assert arithmetic(Gaussian(gamma=gamma).bind(X)) == (
        kind if has_avx2() or kind != np.int32 else float
    )
    rows, columns = np.r_[1001, rng.integers(ROWS, size=70)], np.r_[1002, 1001, 0:45]
    weights = rng.normal(size=len(columns))
    for kernel, K in (
        (Gaussian(gamma=gamma), np.exp(-gamma * cdist(D[rows], D[columns], "sqeuclidean"))),
        (Polynomial(2, gamma), (gamma * D[rows] @ D[columns].T + 1) ** 2),
    ):
        for gram in (kernel.bind(X), kernel.bind(X.copy(), X), kernel.bind(X).single()):
            error = 10 * gram.rounding * max(K.max(), kernel.bind(X).diagonal().max())
            assert np.abs(gram.block(rows, columns) - K).max() < error
            assert np.abs(gram.product(weights, rows, columns) - K @ weights).max() < 10 * error


@pytest.mark.parametrize("name", ["indicators", "counts", "pixels"])
@pytest.mark.parametrize("change", [lambda X: X + 0.3 * X.max(), lambda X: -X, lambda X: 300 * X])
def test_new_rows_need_not_be_like_the_training_rows(name, change):
    X = DATA[name][0](np.random.default_rng(1))
    Z, gamma = np.r_[X[:-1], change(X[-1:])], gamma_for(X) / 100
    expected = np.exp(-gamma * cdist(Z[-3:], X, "sqeuclidean"))
    found = Gaussian(gamma=gamma).bind(Z, X).block(np.arange(ROWS - 3, ROWS))
    assert np.abs(found - expected).max() < 1e-9


@pytest.mark.parametrize("name", DATA)
def test_converged_means_that_the_kkt_conditions_hold(name):
    rng = np.random.default_rng(list(DATA).index(name))
    X = DATA[name][0](rng)
    score = plain(X)[:, :6].sum(axis=1)
    y = score + score.std() * rng.normal(size=ROWS) / 2 > score.mean()
    C, tol = 10 ** rng.uniform(-1, 2), 10 ** rng.uniform(-5, -3)
    for rows in (ROWS, 600):  # by working sets, and by rows on demand
        model = SVC(gamma=gamma_for(X), C=C, tol=tol).fit(X[:rows], y[:rows])
        assert model.status_ == "converged"
        assert svc_violation(model, X[:rows], y[:rows]) <= tol


@pytest.mark.parametrize("name", ["repeated indicators", "counts", "both signs"])
def test_rows_share_an_output_only_if_they_are_equal(name):
    rng = np.random.default_rng(0)
    X = DATA[name][0](rng)[rng.integers(1500, size=ROWS)]
    X[::7, -1] = X[::7, -1] == 0  # these differ from their copies in one value
    _, first, inverse = np.unique(X, axis=0, return_index=True, return_inverse=True)
    assert np.array_equal(Gaussian(gamma=1).bind(X).first_copies(), first[inverse])


@pytest.mark.parametrize("seed", range(8))
def test_float32_errors_that_only_a_few_rows_have_are_found(seed):
    """A far cluster has large rounding errors, and so have the neighbours of a heavy row."""
    rng = np.random.default_rng(seed)
    X, y = clouds(ROWS, 4, seed)
    few, weights = rng.choice(ROWS, 6, replace=False), np.ones(ROWS)
    X[few], y[few] = 0.1 * X[few] + rng.uniform(0, 12), [0, 1] * 3
    weights[few[: seed % 3 * 3]] = 10
    model = SVC(gamma=0.5, C=10, tol=(tol := 10 ** rng.uniform(-4, -3))).fit(X, y, weights)
    (f, coef), t = outputs(model, X), np.where(y == y.max(), 10, -10) * weights
    assert violation(f - np.sign(t), coef, np.minimum(t, 0), np.maximum(t, 0)) <= tol


@pytest.mark.parametrize("seed", range(3))
def test_a_second_check_still_allows_for_the_errors_that_the_first_left(seed, monkeypatch):
    covered, room = [], verify.room

    def watched(state, tol):
        true = outputs_of(state.qp.collect(state.beta))
        covered.append((np.abs(true - state.outputs) <= state.errors + 1e-9).all())
        return room(state, tol)

    def outputs_of(coef):
        return np.exp(-0.3 * cdist(X, X[coef != 0], "sqeuclidean")) @ coef[coef != 0]

    monkeypatch.setattr(verify, "room", watched)
    X, y = clouds(ROWS, 4, seed)
    assert SVC(gamma=0.3, C=100, tol=1e-4).fit(X, y).status_ == "converged"
    assert len(covered) > 1
    assert all(covered)


@pytest.mark.parametrize(
    ("kind", "settings", "precisions"),
    [
        (SVC, {}, [32, 64]),
        (NuSVC, {"nu": 0.3}, [32, 64, 32, 64]),  # again, since the margin is below 1
        (SVC, {"C": 1e-3}, [32, 64]),  # no variable is free
        (SVC, {"C": 100, "tol": 0.01, "gamma": 0.1}, [32, 64, 64]),  # float64 must finish
        (SVC, {"tol": 1e-7}, [64]),
    ],
)
def test_class_pairs_in_float32_are_checked_in_float64(kind, settings, precisions, monkeypatch):
    used, minimise = [], by_rows.minimise_batch
    monkeypatch.setattr(
        by_rows, "minimise_batch", lambda K, *rest: used.append(K.dtype) or minimise(K, *rest)
    )
    X, y = clouds(1500, 4, classes=3)
    model = kind(**{"gamma": 0.3} | settings).fit(X, y)
    assert [np.finfo(dtype).bits for dtype in used] == precisions
    assert all(certify(s.problem, s).meets(model.tol) for s in model.solutions_)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_started_product_has_its_first_sums_when_they_are_asked_for(threads):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(ROWS, 8)), rng.normal(size=500)
    rows, columns = rng.permutation(ROWS), rng.integers(ROWS, size=500)
    expected = np.exp(-0.1 * cdist(X[rows], X[columns], "sqeuclidean")) @ weights
    with use_threads(threads):
        product = Gaussian(gamma=0.1).bind(X).start_product(weights, rows, columns)
    for count in (0, 1, 33, 1000, ROWS):
        product.finish(count)
        assert product.sums[:count] == pytest.approx(expected[:count], abs=1e-11)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("apart", "guessed"), [(0.7, True), (4, False)])
def test_noisy_classes_start_from_a_guess_and_clean_ones_do_not(seed, apart, guessed):
    X, y = clouds(6100, 2, seed, apart=apart)
    model = SVC(gamma=0.5, C=3.0**seed).fit(X, y)
    assert model.route_ == (route.FROM_SAMPLE if guessed else route.WORKING_SETS)
    assert svc_violation(model, X, y) <= 1e-3


def test_a_regression_from_a_guess():
    X, y = wave(6100)
    model = SVR(gamma=0.5, epsilon=0.02).fit(X, y + 100)
    f, coef = outputs(model, X)
    beta, gradient = np.r_[coef.clip(0), coef.clip(max=0)], np.r_[f - y + 0.02, f - y - 0.02]
    high = np.repeat([1.0, 0.0], len(y))
    assert model.route_ == route.FROM_SAMPLE
    assert violation(gradient, beta, high - 1, high) <= 1e-3


@pytest.mark.parametrize("kind", [NuSVC, NuSVR, OneClassSVM])
def test_a_nu_form_from_a_guess_has_the_optimum_without_one(kind):
    X, y = wave(6100) if kind is NuSVR else clouds(6100, 2)
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], 6100, p=[0.01, 0.3, 0.5, 0.19])
    guessed, direct = (
        kind(gamma=0.5, nu=0.5, shrinking=shrinking).fit(X, y, weights)
        for shrinking in (True, False)
    )
    assert (guessed.route_, direct.route_) == (route.FROM_SAMPLE, route.WORKING_SETS)
    guessed, direct = guessed.certificate_, direct.certificate_
    assert guessed.meets(1e-3)
    assert guessed.dual_objective == pytest.approx(direct.dual_objective, rel=1e-5)


def test_a_class_that_the_sample_lacks_does_no_harm():
    X, y = clouds(6100, 2)
    y, weights = np.arange(6100) == 3, np.where(np.arange(6100) == 3, 6000, 1)
    assert SVC(gamma=0.5, C=0.1).fit(X, y, weights).certificate_.meets(1e-3)
    assert NuSVC(gamma=0.5, nu=0.9).fit(X, y, weights).certificate_.meets(1e-3)


def test_a_time_out_never_keeps_an_unfinished_guess(monkeypatch):
    problem, duals = Classification(*clouds(6100, 2, apart=0.7), Gaussian(gamma=0.5), C=10), []
    for looks in range(1, 100, 7):
        count = iter(range(10**9))
        late = property(
            lambda clock, n=looks, count=count: clock.deadline < np.inf and next(count) >= n
        )
        monkeypatch.setattr(Clock, "expired", late)
        duals.append(certify(problem, solve(problem, time_limit=60)).dual_objective)
    assert 0 < duals[0] < duals[-1]
    assert duals == sorted(duals)


def test_progress_comes_within_long_passes_and_tells_the_work_left(monkeypatch):
    problem, seen = Classification(*clouds(5000, 2), Gaussian(gamma=0.5)), []
    unwatched = solve(problem)
    monkeypatch.setattr(progress, "QUIET", 0)
    monkeypatch.setattr(state, "WORK_BETWEEN_CLOCK_CHECKS", 1e6)
    # On a clock that counts kernel values, the estimate has no noise.
    operators, init = [], progress.Reporter.__init__
    monkeypatch.setattr(
        progress.Reporter, "__init__", lambda *a: operators.append(a[2]) or init(*a)
    )
    monkeypatch.setattr(progress.compiling, "other_seconds", lambda: operators[0].evaluations)
    watched = solve(problem, callback=lambda p: seen.append((p, operators[0].evaluations)))
    total = watched.kernel_evaluations
    ratios = [
        p.seconds_left / (total - done) for p, done in seen if p.seconds_left and done < 0.8 * total
    ]
    assert 1 / 3 < np.median(ratios) < 3
    assert len(seen) > 2 * len({p.iterations for p, _ in seen})
    assert np.array_equal(watched.coef, unwatched.coef)
