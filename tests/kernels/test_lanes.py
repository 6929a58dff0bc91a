"""Each SIMD intrinsic against NumPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marginlab.kernels.compute import lanes
from marginlab.kernels.compute.lanes import NARROW, WIDE, load, load_wide, store

dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@numba.njit
def lanewise(a, b, offset, out):
    x, z = load(a, offset), load(b, offset)
    width = out.shape[1]
    store(out, 0, (x + z) * 2 - 1 / x)
    store(out, width, lanes.maximum(x, z))
    store(out, 2 * width, lanes.where_less(x, z, x, 7.0))
    store(out, 3 * width, lanes.full_like(x, 3))
    return lanes.total(x), lanes.largest(x), lanes.smallest(x)


@numba.njit
def powers(x):
    out = np.empty_like(x)
    for k in range(0, len(x), WIDE // x.itemsize):
        store(out, k, lanes.exp2(load_wide(x, k)))
    return out


@dtypes
@given(st.integers(0, 10**6), st.integers(0, 9))
def test_each_operation_at_any_alignment(dtype, seed, offset):
    count = NARROW // np.dtype(dtype).itemsize
    a, b = np.random.default_rng(seed).normal(size=(2, count + offset)).astype(dtype)
    out, x, z = np.full((4, count + 1), 99, dtype), a[offset:], b[offset:]
    total, largest, smallest = lanewise(a, b, offset, out)
    expected = [(x + z) * 2 - 1 / x, np.maximum(x, z), np.where(x < z, x, 7), 0 * x + 3]
    rounding = 50 * float(np.finfo(dtype).eps)
    np.testing.assert_allclose(out[:, :-1], expected, rounding, rounding)
    assert (out[:, -1] == 99).all()
    assert (total, largest, smallest) == (pytest.approx(x.sum(), abs=rounding), x.max(), x.min())


@pytest.mark.parametrize(("dtype", "least"), [(np.float32, -60), (np.float64, -1022)])
def test_exp2_is_good_to_a_few_roundings_over_its_range(dtype, least):
    x = np.r_[np.linspace(least, 0, 2**16), -np.logspace(-30, 0, 64)].astype(dtype)
    error = np.abs(powers(x) / np.exp2(x.astype(np.longdouble)) - 1).max()
    assert error < 4 * np.finfo(dtype).eps


@dtypes
def test_exp2_at_its_ends(dtype):
    found = powers(np.resize(np.array([0, 1e-3, -1, -3, -1e30, -np.inf], dtype), 64))
    floor, above = (2.0**-60, pytest.approx(2**1e-3)) if dtype is np.float32 else (0, 1)
    assert list(found[:6]) == [1, above, 0.5, 0.125, floor, floor]


def test_a_strided_array_cannot_be_loaded():
    with pytest.raises(numba.TypingError):
        powers(np.zeros(256)[::2])


@numba.njit
def integer_operations(a, b, out):
    pairs = load(a.view(np.int32), 0)
    sums = lanes.add_products(lanes.full_like(pairs, 7), pairs, b, 1)
    store(out, 0, lanes.as_floats(sums, out[0]))
    store(out, 16, lanes.as_floats(lanes.load_like(a, 3, pairs) * 3 + 1, out[0]))
    store(out, 32, lanes.as_floats(lanes.load_like(a.view(np.uint8), 0, pairs), out[0]))


@given(st.integers(0, 10**6))
def test_integer_operations(seed):
    a, b = np.random.default_rng(seed).integers(-32767, 32768, (2, 32), np.int16)
    integer_operations(a, b, out := np.zeros(48))
    assert list(out[:16]) == list(a.astype(int).reshape(-1, 2) @ b[2:4] + 7)
    assert list(out[16:]) == [*(a[3:19] * 3 + 1), *a.view(np.uint8)[:16]]


@numba.njit
def mirrored(source, rows, out):
    lanes.transpose(source, rows, 3, out, 2, out.shape[1])


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_a_square_of_chosen_rows_is_transposed(dtype):
    side, source = NARROW // np.dtype(dtype).itemsize, np.arange(600, dtype=dtype).reshape(30, 20)
    rows, out = np.random.default_rng(0).permutation(30), np.zeros((side, 19), dtype)
    mirrored(source, rows, out)
    assert np.array_equal(out[:, 2 : 2 + side], source[rows[:side], 3 : 3 + side].T)
    assert np.count_nonzero(out) == side**2
