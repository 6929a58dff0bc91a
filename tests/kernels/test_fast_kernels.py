"""Each vector kernel on each kind of rows, against its definition and inside its error bounds."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.gaussian_process import kernels as gp

from helpers import AWKWARD, clouds
from marginlab.experiments import run
from marginlab.kernels import (
    NTK,
    DotProduct,
    Gaussian,
    Laplacian,
    Linear,
    Matern,
    Normalized,
    Polynomial,
    Radial,
    Sigmoid,
    check_kernel,
)
from marginlab.kernels.arrays import dense
from marginlab.solvers import SVC, Classification, certify, load_model, save_model, solve


def tangent(X, Z, depth):
    """The recursion of Arora and others (2019), in extended precision."""
    X, Z = X.astype(np.longdouble), Z.astype(np.longdouble)
    lengths = np.sqrt(np.outer((X**2).sum(axis=1), (Z**2).sum(axis=1)))
    K = S = X @ Z.T
    for _ in range(depth):
        u = np.clip(S / np.maximum(lengths, 1e-300), -1, 1)
        S = lengths * (u * (np.pi - np.arccos(u)) + np.sqrt(1 - u**2)) / np.pi
        K = K * (np.pi - np.arccos(u)) / np.pi + S
    return K.astype(float)


def cauchy(distance):
    return 1 / (1 + distance**2)


def exponential(dot):
    return math.exp(dot)


def cosines(K, own, others):
    return K / np.sqrt(np.outer(own, others))


def definitions(s, features):
    """Kernels for rows that lie about `s` apart, each with its matrix."""
    widths, gamma = s * np.linspace(0.5, 2, features), 0.3 / s**2

    def cubic(X, Z):
        return (gamma * X @ Z.T + 1) ** 3

    gaussian, bell = Gaussian(sigma=s), gp.RBF(s)
    return {
        **{f"Matérn {nu}": (Matern(nu, s), gp.Matern(s, nu=nu)) for nu in (0.5, 1.5, 2.5)},
        "Matérn by feature": (Matern(0.5, widths), gp.Matern(widths, nu=0.5)),
        "Gaussian by feature": (Gaussian(sigma=widths), gp.RBF(widths)),
        "narrow Gaussian": (Gaussian(sigma=s / 1e4), gp.RBF(s / 1e4)),
        "Laplacian": (Laplacian(sigma=s), lambda X, Z: np.exp(-cdist(X, Z, "cityblock") / s)),
        "sigmoid": (Sigmoid(gamma=gamma, coef0=-0.2), lambda X, Z: np.tanh(gamma * X @ Z.T - 0.2)),
        "flat sigmoid": (Sigmoid(gamma=gamma / 1e9), lambda X, Z: np.tanh(gamma / 1e9 * X @ Z.T)),
        "radial": (Radial(cauchy, s), lambda X, Z: cauchy(cdist(X, Z) / s)),
        "sum": (gaussian + gamma * Linear(), lambda X, Z: bell(X, Z) + gamma * X @ Z.T),
        "product": (gaussian * Polynomial(3, gamma), lambda X, Z: bell(X, Z) * cubic(X, Z)),
        "normalised": (
            Normalized(Polynomial(3, gamma)),
            lambda X, Z: cosines(cubic(X, Z), *(cubic(Y, Y).diagonal() for Y in (X, Z))),
        ),
    }


NAMES = list(definitions(1, 1))


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=16)
@given(
    st.integers(0, 10**6),
    st.sampled_from(list(AWKWARD)),
    st.sampled_from([(2, 1), (20, 1), (20, 0.2), (130, 1), (600, 0.05)]),
)
def test_values_equal_the_definition_and_float32_is_within_its_bound(name, seed, kind, form):
    rng, (features, density) = np.random.default_rng(seed), form
    D = AWKWARD[kind](rng, (270, features)) * (rng.random((270, features)) < density)
    D[1], D[2] = D[0], D[0] * (1 + 1e-9)
    X = sparse.csr_array(D) if density < 1 else D
    kernel, definition = definitions(float(np.std(D) * features**0.5), features)[name]
    K, gram, weights = definition(D, D), kernel.bind(X), rng.normal(size=270)
    small = np.abs(K).max() * (1e-8 if name == "narrow Gaussian" else 1e-11)
    assert np.abs(gram.block() - K).max() <= small
    assert np.abs(gram.diagonal() - K.diagonal()).max() <= small
    assert np.abs(kernel.bind(D[:37], X).product(weights) - K[:37] @ weights).max() <= 100 * small
    if (single := gram.single()) is not gram:
        assert (single.error_bounds() >= np.abs(single.block() - K).T).all()
        error = np.abs(single.product(weights) - K @ weights)
        assert (error <= single.error_bounds() * np.abs(weights).sum()).all()


@pytest.mark.parametrize("depth", [1, 2, 5])
@pytest.mark.parametrize("features", [1, 2, 20, 130])
def test_the_tangent_kernel_follows_its_recursion(depth, features):
    X = clouds(60, features)[0]
    X[1], X[2], X[3] = X[0], 3 * X[0], 0
    K, squares = NTK(depth).gram(sparse.csr_array(X) if features > 2 else X), (X**2).sum(axis=1)
    np.testing.assert_allclose(K, tangent(X, X, depth), 0, 1e-8 * K.max())
    np.testing.assert_allclose(K[0, :4], (depth + 1) * squares[0] * np.array([1, 1, 3, 0]), 1e-13)
    check_kernel(NTK(depth), X)


def test_the_tangent_kernel_is_that_of_a_wide_network():
    """It is the dot product of the gradients of f(x) = √(2/m) Σ a·relu(w·x), by a and by w."""
    rng, X = np.random.default_rng(0), clouds(6)[0]
    inputs, a = X @ rng.normal(size=(3, 400_000)), rng.normal(size=400_000)
    by_a, gates = inputs.clip(0), a * (inputs > 0)
    K = 2 / len(a) * (by_a @ by_a.T + (gates @ gates.T) * (X @ X.T))
    np.testing.assert_allclose(NTK(1).gram(X), K, 0, 0.01 * K.max())


@pytest.mark.parametrize(
    "name", [*NAMES[:4], "Laplacian", "radial", "sum", "product", "normalised"]
)
@pytest.mark.parametrize(("rows", "features"), [(150, 4), (1700, 4), (1500, 130)])
def test_a_fit_is_certified_and_agrees_with_libsvm(name, rows, features):
    X, y = clouds(rows, features)
    kernel, definition = definitions(features**0.5, features)[name]
    problem, K = Classification(X, y, kernel), definition(X, X)
    found, other = solve(problem, tol=1e-4), svm.SVC(kernel="precomputed", tol=1e-5).fit(K, y)
    assert found.status == "converged"
    assert certify(problem, found).meets(1e-4)
    assert np.abs(K @ found.coef + found.bias - other.decision_function(K)).max() < 2e-3


@pytest.mark.parametrize(
    "kernel", [Matern(1.5, [1, 2, 3]), NTK(3), "matern", "ntk", DotProduct(exponential, 0.1)]
)
def test_a_model_is_certified_saved_and_pickled(kernel, tmp_path):
    X, y = clouds(200, classes=3)
    model, own = SVC(kernel=kernel).fit(X, y), kernel if isinstance(kernel, DotProduct) else None
    assert model.certificate_.meets(1e-3)
    save_model(model, tmp_path / "m")
    for copy in (load_model(tmp_path / "m", kernel=own), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.decision_function(X), model.decision_function(X))


def test_a_function_of_the_dot_product():
    X = clouds(40)[0]
    np.testing.assert_allclose(DotProduct(exponential, 0.2).gram(X), np.exp(0.2 * X @ X.T), 1e-13)


def test_a_column_of_prices_costs_no_digits():
    rng = np.random.default_rng(0)
    X = sparse.random_array((200, 3000), density=0.01, rng=rng).tolil()
    X[:, [0]] = rng.choice([1e3, 1e8, 5e8], (200, 1)) + rng.normal(size=(200, 1))
    for kernel, metric in ((Gaussian, "sqeuclidean"), (Laplacian, "cityblock")):
        K = np.exp(-0.1 * cdist(dense(X), dense(X), metric))
        np.testing.assert_allclose(kernel(gamma=0.1).gram(X), K, 0, 1e-12)


def test_libsvm_is_given_a_matrix_for_widths_that_it_lacks():
    problem = Classification(*clouds(80), Gaussian(sigma=[0.5, 1, 4]))
    assert certify(problem, solve(problem, "libsvm")).meets(2e-3)


def test_a_study_tells_a_list_of_widths_from_a_width_for_each_feature(tmp_path):
    kernels = [{"name": "matern", "sigma": [1, 2]}, {"name": "matern", "sigma": [[1, 2, 3, 4]]}]
    study = {"datasets": ["iris"], "solvers": ["smo"], "kernels": kernels}
    table = run(study, tmp_path)
    assert {*table.sigma.fillna(0)} == {1, 2, 0}
    assert {*table.status} == {"converged"}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Matern(2), "nu must be 0.5, 1.5 or 2.5"),
        (lambda: Matern(sigma=[1, -1, 1]), "each feature's sigma"),
        (lambda: Gaussian(sigma=[1, 2]), "sigma has 2 values, but X has 3 features"),
        (lambda: NTK(0), "depth"),
        (lambda: Radial("exp"), "function of one number"),
        (lambda: Radial(lambda x, z: x), "Numba cannot compile"),
        (lambda: Radial(lambda d: sparse.eye(d)), "Numba cannot compile"),
        (lambda: Radial(lambda d: 1 / d), "NaN or infinity"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make().gram(clouds(20)[0])


def test_sparse_rows_that_are_rescaled_and_nearly_equal_keep_their_distances():
    """Rescaling leaves a row's indices unsorted, and near duplicates are subtracted one by one."""
    rng, widths = np.random.default_rng(0), np.arange(1.0, 9)
    X = np.tile(rng.normal(size=(20, 8)) * (rng.random((20, 8)) < 0.5), (2, 1))
    X[20:, 3] += 1e-3
    kernel = Matern(sigma=tuple(widths), nu=0.5)
    np.testing.assert_allclose(kernel.gram(sparse.csr_array(X)), kernel.gram(X), atol=1e-10)


def test_a_function_sees_the_present_value_of_an_outer_variable():
    X, table = clouds()[0], np.ones(2)

    def function(d):
        return table[1] / (1 + steepness * d * d)

    for steepness, table[1] in ((1.0, 1), (50.0, 1), (50.0, 3)):
        expected = table[1] / (1 + steepness * cdist(X, X) ** 2)
        np.testing.assert_allclose(Radial(function).gram(X), expected)
    np.testing.assert_allclose(DotProduct(np.tanh, 0.1).gram(X), np.tanh(0.1 * X @ X.T))
    with pytest.raises(ValueError, match="misspelt"):
        Radial(lambda d: math.misspelt(d)).gram(X)


def test_a_model_file_keeps_the_width_of_a_users_function(tmp_path):
    (X, y), path, function = clouds(), tmp_path / "m.mlab", lambda d: 1 / (1 + d * d)
    save_model(model := SVC(kernel=Radial(function, 2)).fit(X, y), path)
    for kernel in function, Radial(function, 2):
        loaded = load_model(path, kernel=kernel)
        np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    for kernel in Radial(function, 0.2), DotProduct(function, 2):
        with pytest.raises(ValueError, match=r"fitted with Radial\(function, 2\)"):
            load_model(path, kernel=kernel)
