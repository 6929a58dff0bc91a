"""What a new user might do on a first day, each step of which may have something to compile.

It uses only the estimators, so it can be run on an earlier release too.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.metrics.pairwise import rbf_kernel

from marginlab.kernels.compute.jit import compiling
from marginlab.solvers import SVC, SVCCV, SVR, KernelRidge, NuSVC, NuSVR, OneClassSVM


def _classes(rows: int, features: int, classes: int = 2) -> tuple[Any, Any]:
    settings = {"n_informative": 6, "n_classes": classes, "random_state": 0}
    return datasets.make_classification(rows, features, **settings)


def steps() -> Iterator[tuple[str, Any, tuple[Any, Any]]]:
    iris, digits = datasets.load_iris(return_X_y=True), datasets.load_digits(return_X_y=True)
    diabetes, rng = datasets.load_diabetes(return_X_y=True), np.random.default_rng(0)
    small, medium = _classes(200, 10), _classes(5000, 20)
    yield "200 rows", SVC(), small
    yield "iris", SVC(), iris
    yield "digits", SVC(), digits
    for kernel in ("linear", "poly", "sigmoid", "laplacian"):
        yield f"a {kernel} kernel", SVC(kernel=kernel), small
    yield "probabilities", SVC(probability=True), iris
    yield "ν", NuSVC(), iris
    yield "a precomputed kernel", SVC(kernel="precomputed"), (rbf_kernel(small[0]), small[1])
    yield "regression", SVR(), diabetes
    yield "ν-regression", NuSVR(), diabetes
    yield "novelty", OneClassSVM(), small
    yield "ridge", KernelRidge(kernel="rbf"), diabetes
    yield "a grid on iris", SVCCV(), iris
    yield "a grid on 600 rows", SVCCV(), _classes(600, 10)
    yield "5,000 rows", SVC(), medium
    yield "5,000 rows, linear", SVC(kernel="linear", C=0.1), medium
    yield "5,000 rows, regression", SVR(), datasets.make_friedman1(5000, random_state=0)
    yield "3,000 rows in 5 classes", SVC(), _classes(3000, 20, 5)
    yield "20,000 rows", SVC(), _classes(20_000, 10)
    X, y = _classes(3000, 60)
    yield "yes-or-no features", SVC(), (X > 1, y)
    words = sparse.random_array((3000, 10_000), density=0.003, format="csr", rng=rng)
    yield "sparse words", SVC(), (words, y)
    yield "sparse words, linear", SVC(kernel="linear"), (words, y)
    X, y = _classes(3000, 384)
    yield "embeddings", SVC(), (X, y)
    yield "pixels", SVC(), ((128 + 20 * X).clip(0, 255).round() / 255, y)
    yield "embeddings in 5 classes", SVC(), _classes(2000, 384, 5)
    yield "ridge by conjugate gradients", KernelRidge(kernel="rbf", solver="ridge-cg"), medium


def compiling_seconds() -> Iterator[tuple[str, float]]:
    """Fit, certify and predict at each step."""
    for name, model, (X, y) in steps():
        before = compiling.seconds
        model.fit(X, y).certificate_.meets(model.tol)
        model.predict(X)
        yield name, compiling.seconds - before


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(sum(seconds for _, seconds in compiling_seconds()))
