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
    found = powers(np.resize(np.array([0, 1e-3, 5, -3, -1e30, -np.inf], dtype), 64))
    floor = 2.0**-60 if dtype is np.float32 else 0
    assert list(found[:6]) == [1, 1, 1, 0.125, floor, floor]


def test_a_strided_array_cannot_be_loaded():
    with pytest.raises(numba.TypingError):
        powers(np.zeros(256)[::2])
