"""Compiling everything ahead of its use, by making a small fit along each path.

Numba compiles a loop once for each type of its arrays. So these fits have every kind of rows that
has an engine or a type of its own, at sizes that lead to each route.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from marginlab.kernels import NTK, Gaussian, Laplacian, Linear, Matern, Sigmoid, Subsequence
from marginlab.kernels.arrays import Array
from marginlab.kernels.gram.cache import line_sums

from .estimators.classifiers import SVC, NuSVC
from .estimators.novelty import OneClassSVM
from .estimators.regressors import SVR
from .estimators.ridge import KernelRidge
from .estimators.tuned import SVCCV
from .qp.interior import missing_cvxopt

ROWS = 3200


def kinds_of_rows(rng: np.random.Generator, y: Array) -> dict[str, Any]:
    wide = rng.normal(size=(ROWS, 400)) + np.eye(5, 400)[y] * 3
    words = sparse.random_array((ROWS, 3000), density=0.01, format="csr", rng=rng)
    return {
        "narrow rows": wide[:, :8],
        "yes-or-no features": 1.0 * (wide[:, :40] > 1),
        "counts": wide[:, :40].clip(0).round(),
        "sparse rows": words,
        "sparse indicators": 1.0 * (words > 0),
        "sparse counts": (3 * words).ceil(),
        "wide rows": wide,
        "pixels": (20 * wide).clip(-100, 100).round(),
        "wide rows of larger whole numbers": (200 * wide).round(),
    }


def _use(model: Any, X: Any, y: Array) -> None:
    """Fit, certify, and predict for many rows and for one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that random rows make a poor model
        model.fit(X, y).certificate_.meets(model.tol)
    model.predict(X)
    model.predict(X[:1])


def compile_all() -> Iterator[str]:
    """Yield the name of each part before it is compiled, or is loaded if that has been done."""
    rng, y = np.random.default_rng(0), np.arange(ROWS) % 5
    kinds, two = kinds_of_rows(rng, y), y < 2
    for name, X in kinds.items():
        yield name
        for count, labels in ((200, two), (200, y), (ROWS, two), (ROWS, y)):
            _use(SVC(), X[:count], labels[:count])
        for model in SVC(tol=1e-9), SVC(C=1e5), SVC(cache_size=0), SVC(kernel="linear", C=1e-4):
            _use(model.set_params(max_iter=2000), X, two)
        _use(OneClassSVM(), X[:200], two[:200])
        _use(KernelRidge(kernel="rbf", solver="ridge-cg"), X, y)

    yield "other kernels"
    X, both = kinds["narrow rows"], Gaussian(sigma=3) + Linear()
    for kernel in (
        Laplacian(sigma=3),
        Sigmoid(gamma=0.01),
        Matern(sigma=3, nu=0.5),
        NTK(),
        both,
        both * both,
    ):
        for rows in X[:200], X, kinds["sparse rows"][:200]:
            _use(SVC(kernel=kernel), rows, two[: rows.shape[0]])
    for count in 200, ROWS:
        K = Gaussian(sigma=3).gram(X[:count])
        _use(SVC(kernel="precomputed"), K, two[:count])
    for dtype in np.float32, np.float64:  # a few rows of a cached K
        line_sums(K.astype(dtype), np.arange(2), np.ones(2), np.arange(2))
    _use(SVC(kernel=Subsequence()), ["cat", "cart", "bar", "bat"], two[:4])

    yield "other problems and solvers"
    words = kinds["sparse rows"]
    words.indices, words.indptr = words.indices.astype(np.int64), words.indptr.astype(np.int64)
    _use(SVC(kernel="linear"), words, two)
    X, y, two = X[:600], y[:600], two[:600]
    for model in NuSVC(), SVC(probability=True), SVCCV(Cs=[1, 2], gammas=[0.1]), SVR():
        _use(model, X, y)
        _use(model, X, two)
    _use(SVC(kernel="linear", C=100), X[:200] * np.logspace(0, 2, 8), two[:200])  # Newton steps
    for solver in "smo-textbook", "nystroem", *["qp"] * (not missing_cvxopt()):
        _use(SVCCV(Cs=[1, 2], gammas=[0.1], solver=solver), X[:60], two[:60])
