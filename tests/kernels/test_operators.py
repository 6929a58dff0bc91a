"""The cache of kernel columns, and what happens to a user's operator of the wrong shape."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import clouds
from marginlab.kernels import Gram, Kernel, Linear, Normalized, TileGram
from marginlab.kernels.gram.cache import CachedGram
from marginlab.solvers import Classification, Novelty, certify, solve

X, y = clouds(40)
K = X @ X.T


def cache_of(columns):
    gram = TileGram(K.shape, lambda rows, others: K[np.ix_(rows, others)])
    return CachedGram(gram, columns * K[0].nbytes / 2**20)


def test_the_least_recently_used_column_is_evicted():
    cache = cache_of(3)

    def computed(*columns):
        before = cache.evaluations
        found = cache.product(np.ones(len(columns)), None, np.array(columns))
        assert found == pytest.approx(K[:, columns].sum(axis=1))
        return (cache.evaluations - before) // 40

    assert [computed(c) for c in (0, 1, 2, 0, 3)] == [1, 1, 1, 0, 1]
    assert [computed(0, 2, 3), computed(1), computed(4, 5, 6, 7, 8)] == [0, 1, 5]


def test_a_product_on_a_few_rows_evicts_nothing():
    cache = cache_of(2)
    cache.product(np.ones(2), None, np.array([0, 1]))
    cache.product(np.ones(1), np.arange(5), np.array([9]))
    cache.product(np.ones(2), None, np.array([0, 1]))
    assert cache.evaluations == 2 * 40 + 5


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 7, 40]))
def test_any_sequence_of_products_and_blocks_is_right(seed, capacity):
    cache, rng = cache_of(capacity), np.random.default_rng(seed)
    for _ in range(15):
        rows, columns = (rng.integers(40, size=rng.integers(1, most)) for most in (60, 12))
        weights = rng.normal(size=len(columns))
        expected = K[np.ix_(rows, columns)] @ weights
        assert cache.product(weights, rows, columns) == pytest.approx(expected)
        assert cache.block(rows, rows) == pytest.approx(K[np.ix_(rows, rows)])
    assert cache.lines.shape == (capacity, 40)


def kernel_with(change=lambda values: values, **overrides):
    class Operator(Gram):
        def __init__(self, A, B):
            super().__init__((len(A), len(B)))
            self.A, self.B = A, B

        def tile(self, rows, columns):
            return change(self.A[rows] @ self.B[columns].T)

    class Mine(Kernel):
        def operator(self, A, B):
            return type("Operator", (Operator,), overrides)(A, B)

    return Mine()


@pytest.mark.parametrize("solver", ["smo", "smo-textbook", "qp", "ridge"])
@pytest.mark.parametrize("wrap", [lambda k: k, Normalized, lambda k: k + Linear()])
@pytest.mark.parametrize("change", [lambda K: K[:, :-1], lambda K: K[:1], np.sum, np.ravel])
def test_a_tile_of_the_wrong_shape_is_an_error_that_names_it(change, wrap, solver):
    with pytest.raises(ValueError, match=r"tile has shape \(.*\), but must have \(\d+, \d+\)"):
        solve(Classification(X, y, wrap(kernel_with(change))), solver)


@pytest.mark.parametrize("method", ["block", "product"])
def test_so_is_a_short_block_or_product(method):
    def short(self, *arguments):
        return getattr(Gram, method)(self, *arguments)[:-1]

    with pytest.raises(ValueError, match=f"{method} has shape"):
        solve(Novelty(X, kernel_with(**{method: short})), cache_mb=0)


@pytest.mark.parametrize("change", [lambda K: K.astype(int), np.asfortranarray, np.ndarray.tolist])
def test_a_tile_of_any_type_or_layout_is_taken(change):
    problem = Classification(np.round(3 * X), y, kernel_with(change))
    assert certify(problem, solve(problem, cache_mb=0)).meets(1e-3)
