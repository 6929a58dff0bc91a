"""Every engine's bound on its rounding error, against the true error on awkward rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from helpers import AWKWARD
from marginlab.kernels import Gaussian, Polynomial
from marginlab.kernels.arrays import centre_of, dense
from marginlab.kernels.compute import processor
from marginlab.kernels.compute.processor import has_amx, has_avx2, has_vnni
from marginlab.kernels.gram import integer_gemm, panel, rounded
from marginlab.kernels.gram.cache import CachedGram
from marginlab.kernels.gram.digits import DigitGram
from marginlab.kernels.gram.gemm import GemmGram
from marginlab.kernels.gram.integer_gemm import ExactIntegerGram
from marginlab.kernels.gram.kept import KeptGram
from marginlab.kernels.gram.profile import GAUSSIAN, Profile

ROWS = 301  # enough for a product to use symmetry, and a multiple of nothing


def whole(X, most):
    return np.round((X - X.min()) / np.ptp(X) * most)


def thinned(X):
    return sparse.csr_array(X * (np.arange(X.size).reshape(X.shape) % 7 == 0))


def in_panel(X, profile):
    return panel.PanelGram(X, X, profile, dense(X).shape[1])


def in_gemm(X, profile):
    return GemmGram(X, X, profile)


def in_integers(X, profile):
    return ExactIntegerGram(X, X, profile, 1.0)


def rounded_to(kind):
    can = has_vnni if kind is np.int8 else has_avx2
    return lambda X, profile: rounded.RoundedGram(in_gemm(X, profile), kind) if can() else None


def in_digits(count):
    return lambda X, profile: DigitGram(in_gemm(X, profile)).leading(count) if has_amx() else None


def in_float32(X, profile):
    return in_gemm(X, profile)._in_float32


def without_amx(make):
    def made(X, profile):
        with pytest.MonkeyPatch.context() as patch:
            for module in (integer_gemm, rounded):
                patch.setattr(module, "has_amx", lambda: False)
            return make(X, profile)

    return made


def kept(X, profile):
    gram = KeptGram(in_gemm(X, profile), np.arange(ROWS)[::-1], 0.2)  # room for 174 columns
    gram.first_product(np.ones(100), lambda: None)
    return gram


ENGINES = {  # the features, what is done to the rows, and the operator
    "panel": (20, np.asarray, in_panel),
    "sparse panel": (600, thinned, in_panel),
    "panel of counts": (20, lambda X: whole(X, 30), in_panel),
    "gemm": (150, np.asarray, in_float32),
    "bytes": (151, lambda X: whole(X, 255), in_integers),
    "bytes without AMX": (151, lambda X: whole(X, 255), without_amx(in_integers)),
    "16 bits": (151, lambda X: whole(X, 3000), in_integers),
    "rounded to 8 bits": (151, np.asarray, rounded_to(np.int8)),
    "rounded to 16 bits": (151, np.asarray, rounded_to(np.int16)),
    "rounded without AMX": (151, np.asarray, without_amx(rounded_to(np.int8))),
    **{f"{count} digits": (151, np.asarray, in_digits(count)) for count in (2, 3, 4, 5)},
    "kept": (150, np.asarray, kept),
}


def kernel_and_matrix(X, rng):
    """The matrix is from the definition."""
    D = dense(X)
    if rng.random() < 0.7:
        squares = cdist(D, D, "sqeuclidean")
        gamma = 10 ** rng.uniform(-1.5, 1) / squares.mean()
        return Profile(centre_of(X), (2 * gamma / np.log(2)) ** 0.5, GAUSSIAN), np.exp(
            -gamma * squares
        )
    gamma, degree, constant = 1 / (D**2).sum(axis=1).mean(), rng.integers(1, 4), rng.integers(2)
    profile = Profile(np.zeros(D.shape[1]), gamma**0.5, int(degree), float(constant))
    return profile, (gamma * D @ D.T + constant) ** degree


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=24)
@given(st.integers(0, 10**6), st.sampled_from(list(AWKWARD)))
def test_no_product_is_further_off_than_its_bound(engine, seed, kind):
    rng, (features, change, make) = np.random.default_rng(seed), ENGINES[engine]
    X = change(AWKWARD[kind](rng, (ROWS, features)))
    profile, K = kernel_and_matrix(X, rng)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(panel, "FEWEST_VALUES", 0)
        if (gram := make(X, profile)) is None:
            pytest.skip("this processor has no instructions for it")
    gram = gram if gram.dtype is np.float32 or "digits" in engine else gram.single()
    for count in (1, 40, ROWS):
        rows, columns = rng.permutation(ROWS), rng.permutation(ROWS)[:count]
        weights = rng.choice([1.0, rng.choice([-1.0, 1.0])], count) * rng.uniform(0.9, 1, count)
        true, for_any = K[np.ix_(rows, columns)] @ weights, gram.error_bounds()[rows]
        for multiply in (gram.product, CachedGram(gram, 1).product)[: 1 + (engine != "kept")]:
            error = np.abs(multiply(weights, rows, columns) - true)
            assert (error <= for_any * np.abs(weights).sum()).all()
        sums, bounds = gram.bounded_product(weights, rows, columns)
        assert (np.abs(sums - true) <= bounds).all()


@pytest.mark.parametrize("kernel", [Gaussian(gamma=0.005), Polynomial(2, 0.01)])
@pytest.mark.parametrize("features", [20, 150])
def test_on_ordinary_rows_the_bound_is_small(kernel, features):
    gram = kernel.bind(np.random.default_rng(0).normal(size=(ROWS, features)))
    assert gram.single().error_bounds().max() < 1e-4 * gram.diagonal().max()
    assert gram.error_bounds().max() < 1e-12 * gram.diagonal().max()


@pytest.mark.skipif(not has_avx2(), reason="integers need AVX2")
@pytest.mark.parametrize(("most", "narrow"), [(255, True), (256, False)])
@pytest.mark.parametrize("amx", sorted({False, has_amx()}))
def test_whole_numbers_are_multiplied_exactly_wherever_their_range_lies(
    most, narrow, amx, monkeypatch
):
    monkeypatch.setattr(integer_gemm, "has_amx", lambda: amx)
    rng = np.random.default_rng(0)
    A, B = (rng.integers(most + 1, size=(n, 149)) + np.arange(149) * 40 - 3000.0 for n in (37, 70))
    A[0, 5], B[0, 5] = -2800, -2800 + most  # only both operands together span the range
    gram = ExactIntegerGram(A, B, Profile(np.zeros(149), 1.0, 1), 1.0)
    assert gram.left.values.dtype == (np.int8 if narrow and has_vnni() else np.int16)
    assert np.array_equal(gram.block(), A @ B.T)
    assert np.array_equal(gram.product(np.ones(70)), A @ B.sum(axis=0))


@pytest.mark.skipif(not has_avx2(), reason="integers need AVX2")
@given(st.integers(0, 10**6), st.integers(1, 1400), st.integers(1, 3))
@settings(max_examples=12)
def test_blocks_and_products_of_any_size_are_exact(seed, count, vectors):
    """The rows are so wide that the columns take several turns in the cache."""
    rng = np.random.default_rng(seed)
    X = rng.integers(256, size=(1400, 1601)).astype(float)
    gram, rows = in_integers(X, Profile(np.zeros(1601), 1.0, 1)), rng.integers(1400, size=count)
    K, weights = X[rows] @ X.T, rng.integers(-9, 9, (1400, vectors)).astype(float)
    assert np.array_equal(gram.block(rows, rows), K[:, rows])
    assert np.array_equal(gram.product(weights, rows), K @ weights)


@pytest.mark.skipif(not has_amx(), reason="digits need AMX")
@pytest.mark.parametrize("kind", AWKWARD)
def test_each_digit_is_worth_eight_bits_between_two_sets_of_rows(kind):
    rng = np.random.default_rng(0)
    A, B = AWKWARD[kind](rng, (ROWS, 151)), 50 * AWKWARD[kind](rng, (270, 151))
    sizes = np.outer(*(np.linalg.norm(X, axis=1) for X in (A, B)))
    gram = GemmGram(A, B, Profile(np.zeros(151), 1.0, 1))
    for digits, found in enumerate(gram.approximations(), 2):
        worst = digits * 151 * 256.0**-digits  # each digit misses about one unit on every feature
        assert (np.abs(found.block() - A @ B.T) <= worst * sizes).all()
    assert digits == 5


def test_a_refusal_by_the_system_means_no_amx(monkeypatch):
    monkeypatch.setattr(processor, "_ASK_FOR_TILES", (158, 0x1023, 63))  # no such feature
    assert not has_amx.__wrapped__()
