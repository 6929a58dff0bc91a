import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

from helpers import clouds
from marginlab.kernels import (
    Custom,
    Gaussian,
    Laplacian,
    Linear,
    Normalized,
    Polynomial,
    Sigmoid,
    check_kernel,
    check_mercer,
)

DEFINITIONS = [
    (Linear(), lambda X, Z: X @ Z.T),
    (Polynomial(3, 0.5, 2.0), lambda X, Z: (0.5 * X @ Z.T + 2) ** 3),
    (Gaussian(sigma=4.0), lambda X, Z: np.exp(-cdist(X, Z, "sqeuclidean") / 32)),
    (Laplacian(sigma=9.0), lambda X, Z: np.exp(-cdist(X, Z, "cityblock") / 9)),
    (Sigmoid(gamma=0.1, coef0=-1), lambda X, Z: np.tanh(0.1 * X @ Z.T - 1)),
    (2 * Linear() + Linear() * Polynomial(1), lambda X, Z: X @ Z.T * (3 + X @ Z.T)),
]


@pytest.mark.parametrize(("kernel", "definition"), DEFINITIONS)
@given(st.integers(1, 80), st.sampled_from([1, 7, 130]), st.sampled_from([0.1, 1]), st.booleans())
def test_values_equal_the_definition(kernel, definition, rows, features, density, as_sparse):
    rng = np.random.default_rng(rows)
    X, Z = (
        rng.normal(size=(n, features)) * (rng.random((n, features)) < density) for n in (rows, 9)
    )
    form, v = sparse.csr_matrix if as_sparse else np.asarray, rng.normal(size=rows)
    np.testing.assert_allclose(kernel.gram(form(X), form(Z)), definition(X, Z), 1e-9, 1e-9)
    np.testing.assert_allclose(kernel.bind(Z, form(X)).product(v), definition(Z, X) @ v, 1e-8, 1e-8)


@pytest.mark.parametrize("kernel", [k for k, _ in DEFINITIONS] + [Normalized(Polynomial(2))])
@pytest.mark.parametrize("features", [3, 100])
def test_conformance(kernel, features):
    check_kernel(kernel, clouds(30, features)[0])


def test_conformance_rejects_an_asymmetric_and_an_indefinite_kernel():
    X = clouds(20)[0]
    with pytest.raises(AssertionError, match="differs from k"):
        check_kernel(Custom(lambda x, z: x[0] * z[1]), X)
    with pytest.raises(AssertionError, match="not Mercer"):
        check_kernel(Custom(lambda x, z: abs(x - z).sum()), X)


def test_a_failed_mercer_check_has_a_witness():
    X, kernel = clouds(40)[0], Sigmoid(gamma=1.0, coef0=1.0)
    check, K = check_mercer(kernel, X), kernel.gram(X)
    assert check.witness @ K @ check.witness < 0
    assert check.least_eigenvalue == pytest.approx(np.linalg.eigvalsh(K)[0])
    assert check_mercer(Gaussian(sigma=1), X)


def test_the_quadratic_kernel_in_the_plane_has_six_features():
    features = Polynomial(2, coef0=3).feature_map([[2.0, 5.0]])[0]
    assert sorted(features) == pytest.approx(
        sorted([4, 25, 10 * 2**0.5, 2 * 6**0.5, 5 * 6**0.5, 3])
    )


def test_a_gaussian_is_unmoved_by_a_huge_offset():
    X = np.round(clouds()[0], 3)
    np.testing.assert_allclose(
        Gaussian(gamma=1).gram(X + 1e9), Gaussian(gamma=1).gram(X), atol=1e-6
    )


def test_widths_from_the_data():
    X, y = clouds(700)
    X[1] = X[0]  # a distance of zero between the classes does not count
    between, every = cdist(X[y == 0], X[y == 1]), pdist(X)
    assert Gaussian(sigma="closest").fit(X, y).sigma == pytest.approx(between[between > 0].min())
    assert Gaussian(sigma="median").fit(X).sigma == pytest.approx(np.median(every[every > 0]))
    assert Gaussian(gamma="scale").fit(sparse.csr_array(X)).gamma == pytest.approx(
        1 / (3 * X.var())
    )


@pytest.mark.parametrize("width", [{}, {"sigma": 1, "gamma": 1}, {"sigma": 0}, {"gamma": np.nan}])
def test_a_bad_width_is_refused(width):
    with pytest.raises(ValueError, match=r"sigma|gamma"):
        Gaussian(**width)


def test_a_product_on_overlapping_and_repeated_indices_of_wide_rows():
    X, rng = clouds(1300, 100)[0], np.random.default_rng(0)
    rows, columns, v = (
        rng.integers(1300, size=2000),
        rng.integers(1300, size=1900),
        rng.random(1900),
    )
    expected = np.exp(-0.01 * cdist(X[rows], X[columns], "sqeuclidean")) @ v
    np.testing.assert_allclose(Gaussian(gamma=0.01).bind(X).product(v, rows, columns), expected)


def test_the_operator_counts_its_evaluations():
    gram = Gaussian(sigma=1).bind(clouds(50)[0])
    gram.block(np.arange(5), np.arange(7))
    gram.product(np.ones(50))
    assert gram.evaluations == 35 + 2500
