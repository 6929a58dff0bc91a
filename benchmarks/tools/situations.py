"""Ordinary situations in which a fast solver can lose to scikit-learn by its fixed costs."""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets, kernel_ridge, svm
from sklearn.metrics.pairwise import rbf_kernel

from marginlab import solvers
from marginlab.solvers.peers.libsvm import as_csr32

from .timing import Rows, Work, against, in_turns, processor_seconds

SCIKIT_LEARN = SimpleNamespace(**vars(svm), KernelRidge=kernel_ridge.KernelRidge)
Situation = Callable[[Any], Work]  # from a module of estimators, the work to time


def _fitting(name: str, X: Any, y: Any, **settings: Any) -> Situation:
    return lambda module: partial(getattr(module, name)(**settings).fit, X, y)


def _row_by_row(name: str, X: Any, y: Any, **settings: Any) -> Situation:
    def prepare(module: Any) -> Work:
        model, rows = getattr(module, name)(**settings).fit(X, y), [X[[k]] for k in range(100)]
        return lambda: [model.predict(row) for row in rows]

    return prepare


def _classes(rows: int, features: int, classes: int = 2) -> tuple[Any, Any]:
    settings = {"n_informative": min(features, 10), "n_redundant": 0, "n_classes": classes}
    return datasets.make_classification(rows, features, random_state=0, **settings)


def situations() -> Iterator[tuple[str, Situation]]:
    rng, iris = np.random.default_rng(0), datasets.load_iris(return_X_y=True)
    words = sparse.random_array((600, 19_999), density=0.002, rng=rng)
    X = as_csr32(sparse.hstack([words, rng.lognormal(8, 1, (600, 1))], "csr"))
    y = rng.integers(2, size=600)
    yield "600 × 20,000 sparse rows with a column of prices", _fitting("SVC", X, y, gamma=0.1)
    for name, data in (
        ("iris", iris),
        ("digits", datasets.load_digits(return_X_y=True)),
        ("3,000 × 20 rows", _classes(3000, 20)),
        ("2,000 × 384 rows", _classes(2000, 384)),
        ("sparse rows", (as_csr32(words.tocsr()), y)),
    ):
        yield f"predicting one row at a time, {name}", _row_by_row("SVC", *data)
    yield "predicting one row at a time, linear", _row_by_row("SVC", *iris, kernel="linear")
    yield "predicting one row at a time, `SVR`", _row_by_row("SVR", *iris)
    for rows, classes in ((2000, 2), (5000, 2), (3000, 5)):
        X, y = _classes(rows, 20, classes)
        size = f"{rows:,} rows in {classes} classes"
        K = rbf_kernel(X, gamma=0.02)
        yield f"a precomputed kernel, {size}", _fitting("SVC", K, y, kernel="precomputed")
        for name, kernel in (("rbf", partial(rbf_kernel, gamma=0.02)), ("quadratic", _quadratic)):
            yield f"a callable {name} kernel, {size}", _fitting("SVC", X, y, kernel=kernel)
    yield "`probability=True` on iris", _fitting("SVC", *iris, probability=True)
    X, y = datasets.make_blobs(3000, 100, centers=10, random_state=0)
    yield "a linear kernel, 10 separable classes", _fitting("SVC", X, y, kernel="linear")
    for features in (10, 20, 50):
        X = (rng.random((6000, features)) < 0.3).astype(float)
        y = (
            (X @ rng.normal(size=(features, 5)) + rng.gumbel(size=(6000, 5)))
            .argsort(0)
            .argsort(0)
            .argmax(1)
        )
        name = f"`NuSVC(nu=0.05)`, 6,000 rows of {features} bits in 5 classes"
        yield name, _fitting("NuSVC", X, y, nu=0.05)
    for rows in (500, 2000):
        X, Y = datasets.make_regression(rows, 20, n_targets=200, random_state=0)
        yield (
            f"`KernelRidge`, {rows:,} rows, 200 targets",
            _fitting("KernelRidge", X, Y, kernel="rbf"),
        )


def _quadratic(A: Any, B: Any) -> Any:
    return (A @ B.T / A.shape[1] / 4 + 1) ** 2


def ordinary() -> Rows:
    """Processor time adds up the threads, so it gives no credit for a second core."""
    for name, prepare in situations():
        both = prepare(solvers), prepare(SCIKIT_LEARN)
        ours, theirs = in_turns(*both, clock=processor_seconds)
        yield (
            name,
            f"{against(*in_turns(*both), 'scikit-learn')}; {theirs / ours:.2g}× in processor time",
        )
