import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

from helpers import clouds, wave
from marginlab.kernels import (
    Gaussian,
    Kernel,
    Laplacian,
    Linear,
    Normalized,
    Polynomial,
    Sigmoid,
    Subsets,
    TileGram,
)
from marginlab.kernels.definitions import KernelMismatch
from marginlab.kernels.gram.dot import DotGram
from marginlab.solvers import (
    SVC,
    Classification,
    Declined,
    LeastSquares,
    Novelty,
    NuClassification,
    NuRegression,
    Regression,
    Solution,
    certify,
    solve,
)

X = np.random.default_rng(0).normal(size=(60, 3)) + 2
y = (X[:, 0] + X[:, 1] > 4).astype(int)
FORMULATIONS = {
    "C": lambda X, y, k, w: Classification(X, y, k, 2.0, w),
    "hard": lambda X, y, k, w: Classification(X + 9 * y[:, None], y, k, math.inf, w),
    "nu": lambda X, y, k, w: NuClassification(X, y, k, 0.7, w),
    "epsilon": lambda X, y, k, w: Regression(X, np.sin(3 * X[:, 0]), k, 2.0, 0.2, w),
    "nu-regression": lambda X, y, k, w: NuRegression(X, np.sin(3 * X[:, 0]), k, 2.0, 0.4, w),
    "novelty": lambda X, y, k, w: Novelty(X + 1, k, 0.3, w),
    "squares": lambda X, y, k, w: LeastSquares(X, y + X[:, 0], k, 2.0, w),
    "squares, no bias": lambda X, y, k, w: LeastSquares(X, y + X[:, 0], k, 2.0, w, False),
}
SVMS = list(FORMULATIONS)[:6]
seeds = st.integers(0, 10**6)
kernels = st.sampled_from([Gaussian(gamma=0.5), Linear(), Polynomial(2, 0.3)])


def random_problem(name, seed, kernel):
    weights = np.random.default_rng(seed).permutation(np.arange(12) % 4).repeat(2)
    return FORMULATIONS[name](*clouds(24, seed=seed), kernel, weights)


def optimal(problem):
    return solve(problem, "ridge" if problem.loss == "squared" else "qp", 1e-9)


def feasible_point(problem, rng):
    if problem.loss == "squared":
        kept = problem.weights > 0
        a = rng.normal(size=len(kept)) * kept
        return a - problem.intercept * kept * a.sum() / kept.sum()
    qp = problem.dual()
    return qp.collect(qp.restore(rng.uniform(np.maximum(qp.low, -9), np.minimum(qp.high, 9))))


@pytest.mark.parametrize("name", FORMULATIONS)
@given(seeds, kernels, st.sampled_from([1e-3, 0.1, 1.0]))
def test_any_dual_point_and_any_expansion_enclose_the_optimum(name, seed, kernel, distance):
    problem, rng = random_problem(name, seed, kernel), np.random.default_rng(seed)
    best = optimal(problem)
    optimum = certify(problem, best)
    assert optimum.primal_objective == pytest.approx(optimum.dual_objective, rel=1e-5, abs=1e-7)
    coef = best.coef + distance * rng.normal(size=24)  # in no box, and of any sum
    bias = best.bias + distance * rng.normal() * best.intercept
    qp_scale = 1.0 if best.loss == "squared" else problem.variables(problem.dual(), best.coef)[1]
    point = (1 - distance) * qp_scale * best.coef + distance * feasible_point(problem, rng)
    found = certify(problem, Solution(problem, coef, bias, dual_coef=point))
    rounding = 1e-7 * (1 + abs(optimum.dual_objective))
    assert found.feasible
    assert found.dual_objective - rounding <= optimum.dual_objective
    assert optimum.dual_objective <= found.primal_objective + rounding
    alone = certify(problem, Solution(problem, coef, bias))
    assert alone.primal_objective == pytest.approx(found.primal_objective)


def least(function, start):
    options = {"xatol": 1e-10, "fatol": 1e-12, "maxiter": 5000}
    return optimize.minimize(function, start, method="Nelder-Mead", options=options).fun


@pytest.mark.parametrize("name", ["C", "nu", "epsilon", "nu-regression", "novelty", "squares"])
@given(seeds, kernels)
def test_the_primal_of_any_expansion_is_the_textbooks(name, seed, kernel):
    problem, rng = random_problem(name, seed, kernel), np.random.default_rng(seed)
    coef, bias = optimal(problem).coef + 0.01 * rng.normal(size=24), 0.3
    K, t, w = kernel.gram(problem.X), problem.targets, problem.weights
    f, half, total = K @ coef + bias, coef @ K @ coef / 2, w.sum()

    def hinge(values):
        return w @ np.maximum(values, 0)

    def nu_classification():  # the loss is piecewise linear in ρ, and s scales f
        loss = min(hinge(rho - t * f) - 0.7 * total * rho for rho in t * f)
        return least(lambda s: s[0] ** 2 * half + abs(s[0]) * loss, [1.0])

    expected = {
        "C": lambda: half + 2 * hinge(1 - t * f),
        "nu": nu_classification,
        "epsilon": lambda: half + 2 * hinge(abs(t - f) - 0.2),
        "nu-regression": lambda: half + 2 * min(
            hinge(t - f - e) + hinge(f - t - e) + 0.4 * total * e for e in abs(t - f)
        ),
        "novelty": lambda: half + hinge(-f) + 0.3 * total * bias,
        "squares": lambda: half + w @ (t - f) ** 2,
    }[name]()  # fmt: skip
    found = certify(problem, Solution(problem, coef, bias))
    assert found.primal_objective == pytest.approx(expected, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("name", SVMS)
@given(seeds, st.sampled_from([0.0, 0.3, -100.0]))
def test_bias_error_is_the_worst_rows_violation(name, seed, shift):
    problem = random_problem(name, seed, Gaussian(gamma=0.5))
    solution, qp = solve(problem, tol=0.01), problem.dual()
    beta, factor = problem.variables(qp, solution.coef)
    beta, side = qp.snap(beta), np.sign(qp.low + qp.high) * (len(qp.members) - 1)
    g = qp.matrix() @ beta + qp.p + factor * (solution.bias + shift)
    signs = np.r_[-np.ones((beta < qp.high).sum()), np.ones((beta > qp.low).sum())]
    rows = np.r_[np.flatnonzero(beta < qp.high), np.flatnonzero(beta > qp.low)]
    # The least e ≥ 0, over ρ or ε, with ±(g + side·ρ) ≤ e wherever β can move.
    constraints = np.column_stack([-np.ones(len(rows)), signs * side[rows]])
    expected = optimize.linprog(
        [1, 0], constraints, -signs * g[rows], bounds=[(0, None), (None,) * 2]
    )
    found = certify(problem, dataclasses.replace(solution, bias=solution.bias + shift))
    assert found.bias_error == pytest.approx(expected.fun, abs=1e-7)
    assert found.kkt <= 0.01
    assert found.meets(0.01) == (expected.fun <= 0.01)
    assert (expected.fun <= 0.01, shift) not in ((False, 0.0), (True, -100.0))


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(1, 1.0, 0.0)])
def test_a_solution_is_the_expansion_that_it_states(kernel):
    coef = np.linspace(0, 1, 60)  # does not sum to zero
    solution = Solution(Classification(X, y, kernel), coef, 0.5)
    assert solution.decision_function(X) == pytest.approx(X @ X.T @ coef + 0.5)
    assert solution.w == pytest.approx(coef @ X)
    assert solution.margin == pytest.approx(1 / np.linalg.norm(coef @ X))


def test_an_infeasible_point_bounds_nothing():
    problem = Classification(X, y, Gaussian(sigma=1.0))
    best = solve(problem)
    found = certify(problem, Solution(problem, 3 * best.coef, 0.0))
    assert np.isnan([found.gap, found.dual_objective]).all()
    assert certify(problem, best).primal_objective < found.primal_objective < math.inf
    assert not found.meets(math.inf)


def test_an_optimal_dual_point_vouches_for_no_other_model():
    problem = Classification(X, y, Gaussian(sigma=1.0))
    best, K = solve(problem, tol=1e-8), problem.kernel.gram(X)
    assert certify(problem, dataclasses.replace(best, dual_coef=best.coef.copy())).meets(1e-7)
    # This one puts every row exactly on its margin, where any multiplier is allowed.
    interpolant = np.linalg.solve(K, problem.targets)
    for coef in (np.zeros(60), interpolant):
        found = certify(problem, Solution(problem, coef, 0.0, dual_coef=best.coef))
        assert found.dual_objective == pytest.approx(certify(problem, best).dual_objective)
        assert min(found.kkt, found.gap) > 0.5


def test_coefficients_that_overflow_are_not_certified():
    problem = Classification(X * 1e10, np.arange(60) % 2, Polynomial(3), math.inf)
    assert not certify(problem, Solution(problem, 1e300 * problem.targets, 0.0)).meets(1e300)


def test_least_squares_is_a_problem_of_its_own():
    asked = Classification(X, y, Gaussian(sigma=1.0), C=4)
    posed = LeastSquares(X, 2 * y - 1, asked.kernel, C=4)
    direct, solution = solve(posed, "ridge"), solve(asked, "ridge")
    assert (solution.problem, solution.loss, direct.loss) == (asked, "squared", "squared")
    assert certify(asked, solution) == certify(posed, direct)
    assert certify(posed, direct).meets(1e-10)
    assert not certify(posed, dataclasses.replace(direct, bias=direct.bias + 1)).meets(0.5)
    for solver in ("smo", "qp", "libsvm"):
        with pytest.raises(Declined, match="not an SVM"):
            solve(posed, solver)


def test_least_squares_without_an_intercept_allows_no_bias():
    problem = LeastSquares(*wave(), Gaussian(gamma=1), intercept=False)
    a = np.linalg.solve(problem.kernel.gram(problem.X) + np.eye(60), problem.targets - 1)
    assert not certify(problem, Solution(problem, a, 1.0)).feasible


VECTOR_KERNELS = [
    *(Gaussian(gamma=0.5), Laplacian(gamma=0.5), Linear(), Polynomial(3), Sigmoid(gamma=0.1)),
    *(Normalized(Polynomial(2)), 2 * Gaussian(gamma=1) + Linear() * Polynomial(1)),
]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", VECTOR_KERNELS, ids=lambda kernel: kernel.name)
def test_a_bug_in_the_fast_kernels_is_not_certified(kernel, form, monkeypatch):
    problem = Classification(form(X - 2), y, kernel)
    assert certify(problem, solve(problem)).meets(1e-3)
    build, distances = DotGram.__init__, "marginlab.kernels.width.cdist"

    def slightly_wrong(self, A, B, profile, terms):
        build(self, A, B, profile._replace(scale=1.0001 * profile.scale), terms)

    monkeypatch.setattr(DotGram, "__init__", slightly_wrong)
    monkeypatch.setattr(distances, lambda A, B, _: 1.0001 * abs(A[:, None] - B).sum(axis=2))
    with pytest.raises(KernelMismatch, match="definition"):
        certify(problem, solve(problem))


def test_normalised_subsets_pass_the_spot_check():
    sets = [set(range(k, 3000 + k % 2 * 3)) for k in range(10)]
    assert SVC(kernel=Normalized(Subsets())).fit(sets, np.arange(10) % 2).certificate_.meets(1e-3)


def test_a_users_product_is_checked_against_its_own_values():
    class Doubling(TileGram):
        def product(self, weights, rows=None, columns=None):
            return 2 * super().product(weights, rows, columns)

    class Faulty(Kernel):
        def operator(self, A, B):
            return Doubling((len(A), len(B)), lambda rows, columns: A[rows] @ B[columns].T)

    problem = Classification(X, y, Faulty())
    with pytest.raises(KernelMismatch):
        certify(problem, Solution(problem, problem.targets, 0.0))


def shuffle(rows):
    rows[:] = rows[::-1].copy()


@pytest.mark.parametrize(
    ("kernel", "rows", "change"),
    [
        ("rbf", X.copy(), lambda rows: np.multiply(rows, 3, out=rows)),
        ("rbf", X.copy(), shuffle),
        ("rbf", sparse.csr_array(X), lambda rows: shuffle(rows.data)),
        ("precomputed", X @ X.T, lambda rows: rows.fill(1.0)),
    ],
)
def test_an_estimators_certificate_is_of_the_rows_that_were_fitted(kernel, rows, change):
    early, late = (SVC(kernel=kernel).fit(rows, y) for _ in range(2))
    assert early.certificate_.meets(1e-3)
    change(rows)
    assert early.certificate_.meets(1e-3)
    with pytest.raises(ValueError, match="changed"):
        late.certificate_  # noqa: B018
