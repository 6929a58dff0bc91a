"""The benchmarks' problems. Their data is made here, so it is the same for every commit."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

TOL = 1e-3


class Timed:
    """A few single calls after an untimed one, in which any compiling is done."""

    number, repeat, rounds, warmup_time = 1, 5, 1, 0
    call: Any = None

    def setup(self, *params: str) -> None:
        if self.call is None:  # asv sets up before each repeat
            self.call = self.prepare(*params)
            self.call()

    def prepare(self, *params: Any) -> Callable[[], Any]:
        raise NotImplementedError


def public(name: str) -> Any:
    """Such as "solvers.SVC". If the commit lacks it, asv takes the error as a skip."""
    package, _, attribute = name.partition(".")
    try:
        return getattr(importlib.import_module(f"marginlab.{package}"), attribute)
    except (ModuleNotFoundError, AttributeError) as error:
        raise NotImplementedError(name) from error


def blobs(rows: int, features: int = 20, classes: int = 2, apart: float = 3.0) -> tuple[Any, Any]:
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    return rng.normal(size=(rows, features)) + apart * np.eye(classes, features)[y], y


def surface(rows: int) -> tuple[Any, Any]:
    X, _ = blobs(rows, 4, apart=0)
    return X, np.sin(X[:, 0] * X[:, 1]) + X[:, 2] / 2


def indicators(rows: int) -> tuple[Any, Any]:
    X, y = blobs(rows, 200)
    return sparse.csr_array(X > 1.5, dtype=float), y


def counts(rows: int, features: int, most: int) -> tuple[Any, Any]:
    """Whole numbers up to `most`, as pixels are."""
    X, y = blobs(rows, features)
    return np.clip(np.round(X * most / 6 + most / 2), 0, most) / most, y


def repeated(data: tuple[Any, Any], times: int) -> tuple[Any, Any]:
    rows = np.arange(times * len(data[1])) % len(data[1])
    return data[0][rows], data[1][rows]


def gaussian(gamma: float) -> Any:
    return public("kernels.Gaussian")(gamma=gamma)


def _problem(kind: str, data: tuple[Any, ...], gamma: float | None, **settings: float) -> Any:
    kernel = gaussian(gamma) if gamma else public("kernels.Linear")()
    return public(f"solvers.{kind}")(*data, kernel, **settings)


WORKLOADS: dict[str, Callable[[], Any]] = {
    "narrow": lambda: _problem("Classification", blobs(8000), 0.05),
    "wide": lambda: _problem("Classification", blobs(2500, 300), 0.003),
    "sparse": lambda: _problem("Classification", indicators(6000), 0.05),
    "repeated": lambda: _problem("Classification", repeated(indicators(2000), 4), 0.05),
    "pixels": lambda: _problem("Classification", counts(2500, 300, 255), 0.1),
    "deep-pixels": lambda: _problem("Classification", counts(2500, 300, 1023), 0.1),
    "counts": lambda: _problem("Classification", counts(4000, 30, 9), 1.0),
    "noisy": lambda: _problem("Classification", blobs(10000, 2, apart=1), 0.5),
    "by-rows": lambda: _problem("Classification", blobs(1000), 0.05),
    "linear": lambda: _problem("Classification", blobs(8000), None, C=0.1),
    "large-C": lambda: _problem("Classification", blobs(2000, 2), 1.0, C=1000),
    "nu": lambda: _problem("NuClassification", blobs(6000), 0.05, nu=0.15),
    "regression": lambda: _problem("Regression", surface(4000), 0.5),
    "nu-regression": lambda: _problem("NuRegression", surface(2000), 0.5, nu=0.2),
    "novelty": lambda: _problem("Novelty", blobs(8000)[:1], 0.05, nu=0.1),
}
OTHER_SOLVERS: dict[str, Callable[[], Any]] = {
    "smo-textbook": lambda: _problem("Classification", blobs(1000), 0.05),
    "linear-cd": lambda: _problem("Classification", blobs(20000), None, C=0.1),
    "qp": lambda: _problem("Classification", blobs(400), 0.05),
    "qp-primal": lambda: _problem("Classification", blobs(1000), None),
    "ridge": lambda: _problem("Regression", surface(1200), 0.5),
    "ridge-cg": lambda: _problem("Regression", surface(2500), 0.5),
    "libsvm": lambda: _problem("Classification", blobs(2000), 0.05),
}
CASES = [*(f"smo {name}" for name in WORKLOADS), *OTHER_SOLVERS]


def case(name: str) -> tuple[Any, Callable[[], Any]]:
    """A problem, and the call that solves it."""
    solver, _, workload = name.partition(" ")
    problem = WORKLOADS[workload]() if workload else OTHER_SOLVERS[solver]()
    call = partial(public("solvers.solve"), problem, solver, TOL)
    try:
        call(time_limit=None if solver == "libsvm" else 0)
    except ValueError as error:  # this commit lacks the solver; if BASE has it, the gate fails
        raise NotImplementedError(solver) from error
    return problem, call
