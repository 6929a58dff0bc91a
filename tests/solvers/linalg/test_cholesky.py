import numpy as np
import pytest

from marginlab.solvers.linalg import cholesky


@pytest.mark.parametrize("rows", [1, 8, 9, 50])
def test_a_factor_made_in_strips_is_numpys(rows, monkeypatch):
    monkeypatch.setattr(cholesky, "SYMMETRIC_ROWS", 8)
    monkeypatch.setattr(cholesky, "STRIP", 7)
    B = np.random.default_rng(rows).normal(size=(rows + 5, rows))
    K = cholesky.normal_matrix(B)
    np.testing.assert_allclose(cholesky.cholesky(K, 0.0), np.linalg.cholesky(B.T @ B), atol=1e-10)
    both = np.array(K, order="F")
    assert cholesky.factorise(both, clean=False)
    np.testing.assert_allclose(both, np.linalg.cholesky(K) + np.triu(K, 1), atol=1e-10)
    K[-1, -1] = -1
    assert not cholesky.factorise(np.asfortranarray(K))
