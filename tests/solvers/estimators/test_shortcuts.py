"""Each shortcut that spares an ordinary situation its fixed costs, against the long way round."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_expit
from sklearn import kernel_ridge, svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold, cross_val_score

from helpers import AWKWARD, clouds
from marginlab import kernels
from marginlab.solvers import SVC, SVCCV, SVR, KernelRidge, NuClassification, NuSVC
from marginlab.solvers.models import calibration
from marginlab.solvers.smo.route import ROWS_ON_DEMAND, STORED

KERNELS = [
    "linear",
    "poly",
    "rbf",
    "sigmoid",
    "laplacian",
    kernels.Matern(nu=0.5),
    kernels.NTK(),
    kernels.Gaussian(sigma=(1, 2, 3, 4, 5, 6)),
    kernels.Gaussian(gamma=0.3) + kernels.Linear(),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_row_alone_gets_the_values_that_it_gets_among_others(kernel, form):
    X, y = clouds(90, 6, classes=3)
    X = form(np.where(abs(X) < 0.5, 0, X))
    for f in (
        SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y).decision_function,
        SVR(kernel=kernel).fit(X, y).predict,
    ):
        for rows in ([0], [5, 1, 5]):
            np.testing.assert_allclose(f(X[rows]), f(X)[rows], atol=1e-8)


def test_a_row_alone_is_checked_as_others_are():
    model = SVC().fit(*clouds())
    with pytest.raises(ValueError, match="NaN"):
        model.predict(np.array([[0, np.nan, 0]]))
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.predict(np.zeros((1, 4)))


@pytest.mark.parametrize("rows", [60, 1300])
def test_one_bad_value_in_a_precomputed_matrix_is_found_before_or_after_the_fit(rows):
    X, y = clouds(rows)
    K = rbf_kernel(X)
    for value, message in ((np.nan, "NaN"), (np.inf, "infinity"), (5, "symmetric")):
        bad = K.copy()
        bad[rows - 3, 7] = value
        with pytest.raises(ValueError, match=message):
            SVC(kernel="precomputed").fit(bad, y)
    kept, changed = (SVC(kernel="precomputed").fit(K, y) for _ in range(2))
    assert kept.certificate_.meets(1e-3)
    theirs = svm.SVC(kernel="precomputed").fit(K, y)
    np.testing.assert_allclose(kept.decision_function(K), theirs.decision_function(K), atol=5e-3)
    K[rows - 3, 7] += 1e-6
    with pytest.raises(ValueError, match="have changed"):
        _ = changed.certificate_


def test_a_small_change_to_wide_rows_is_noticed_by_the_certificate():
    X, y = clouds(50, 200)
    model = SVC().fit(X, y)
    X[31, 150] += 1e-9
    with pytest.raises(ValueError, match="have changed"):
        _ = model.certificate_


@pytest.mark.parametrize(("rows", "most_calls"), [(1500, 20), (3500, 400)])
def test_a_callable_kernel_is_called_seldom(rows, most_calls):
    (X, y), calls = clouds(rows, apart=3), []
    model = SVC(kernel=lambda A, B: calls.append(1) or rbf_kernel(A, B)).fit(X, y)
    assert len(calls) <= most_calls
    theirs = svm.SVC(gamma="auto").fit(X, y).decision_function(X[:50])
    np.testing.assert_allclose(model.decision_function(X[:50]), theirs, atol=5e-3)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("seed", range(20))
def test_the_folds_of_calibration_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    y, count = rng.integers(rng.integers(2, 7), size=rng.integers(30, 90)), rng.integers(2, 6)
    folds = calibration._stratified(y, count)
    for k, (_, test) in enumerate(StratifiedKFold(count).split(y, y)):
        np.testing.assert_array_equal(np.flatnonzero(folds == k), test)


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("noise", [0, 1, 100])
def test_each_sigmoid_is_at_the_least_of_platts_loss(kind, noise):
    rng = np.random.default_rng(noise)
    f, weights = AWKWARD[kind](rng, (80, 3)), rng.uniform(0.1, 5, 80)
    members = f - f.mean(axis=0) + noise * f.std(axis=0) * rng.normal(size=f.shape) > 0
    found = calibration._sigmoids(f, members, weights)
    for scores, inside, point in zip(f.T, members.T, found.T):
        n, m = weights @ inside, weights @ ~inside
        t = np.where(inside, (n + 1) / (n + 2), 1 / (m + 2))

        def loss(p, scores=scores, t=t):
            z = p[0] * scores + p[1]
            return -weights @ (t * log_expit(-z) + (1 - t) * log_expit(z))

        assert loss(point) <= minimize(loss, point, method="Nelder-Mead").fun + 1e-8


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_few_contradictions_leave_no_margin_but_a_useful_model_in_few_steps(form):
    X, y = clouds(600, 30, apart=3)
    X, y = 1.0 * (np.r_[X, X[:6]] > 0.5), np.r_[y, 1 - y[:6]]
    with pytest.warns(UserWarning, match="no margin"):
        model = NuSVC(nu=0.019).fit(form(X), y)
    theirs = svm.NuSVC(nu=0.019).fit(X, y)
    assert model.score(form(X), y) > 0.9  # the exact optimum, w = 0, would be right half the time
    assert model.n_iter_.sum() < 10 * theirs.n_iter_.sum()
    kernel = kernels.Gaussian(gamma=0.1)
    known = [NuClassification(form(X), y, kernel, nu).has_no_size() for nu in (0.0197, 0.0199)]
    assert known == [True, False]  # 12 of 606 rows cancel


@pytest.mark.parametrize("features", [20, 100])
@pytest.mark.parametrize("apart", [30, 0.5])
def test_large_linear_class_pairs_stay_on_demand_only_if_they_are_far_apart(features, apart):
    model = SVC(kernel="linear", C=0.1).fit(*clouds(4000, features, classes=5, apart=apart))
    assert (model.route_ == ROWS_ON_DEMAND) == (apart == 30)
    assert model.certificate_.meets(1e-3)


def test_a_kernel_objects_width_is_searched_only_if_gammas_are_given():
    (X, y), gammas = clouds(90), [1e-6, 0.3, 1e4]
    found = SVCCV(kernel=kernels.Matern(0.5), Cs=[1], gammas=gammas).fit(X, y)
    each = [SVC(kernel=kernels.Matern(0.5, gamma=gamma)) for gamma in gammas]
    scores = [cross_val_score(model, X, y).mean() for model in each]
    np.testing.assert_allclose(found.cv_results_["mean_test_score"], scores)
    assert SVCCV(kernel=kernels.Matern(0.5), Cs=[1]).fit(X, y).gamma_ is None
    with pytest.raises(ValueError, match=r"such as Matern\(...\)"):
        SVC(kernel=kernels.Matern).fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("apart", "route"), [(30, ROWS_ON_DEMAND), (0.5, STORED)])
def test_wide_class_pairs_store_k_only_if_they_need_much_of_it(kernel, apart, route):
    X, y = clouds(750, 300, classes=5, apart=apart)
    settings = {"kernel": kernel, "gamma": 1e-4, "C": 100, "decision_function_shape": "ovo"}
    model = SVC(**settings).fit(X, y)
    assert model.solutions_.routes.tolist().count(route) >= 9  # of ten, one of which is the trial
    assert model.certificate_.meets(1e-3)
    theirs = svm.SVC(**settings).fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), theirs, atol=1e-2)


@pytest.mark.parametrize("solver", ["ridge", "ridge-cg"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_many_targets_are_fitted_as_each_would_be_alone(solver, kernel):
    rng = np.random.default_rng(0)
    X, Y, alphas = rng.normal(size=(70, 3)) + 5, rng.normal(size=(70, 5)), [1, 2, 1, 3, 2]
    Y[:, 1], Y[:, 2], weights = 0, 7, rng.integers(3, size=70).astype(float)
    settings = {"kernel": kernel, "solver": solver, "tol": 1e-10}
    ours = KernelRidge(alphas, **settings).fit(X, Y, weights)
    theirs = kernel_ridge.KernelRidge(alphas, kernel=kernel).fit(X, Y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)
    together = KernelRidge(alphas, **settings, fit_intercept=True).fit(X, Y, weights)
    assert together.certificate_.meets(1e-8)
    for alpha, y, f in zip(alphas, Y.T, together.predict(X).T):
        alone = KernelRidge(alpha, **settings, fit_intercept=True).fit(X, y, weights)
        np.testing.assert_allclose(f, alone.predict(X), atol=1e-7)
