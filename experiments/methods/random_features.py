"""Random Fourier features (Rahimi and Recht, 2007), with marginlab's linear solver on them.

A shift-invariant kernel is the mean of cos(ω·(x − z)) over its spectral distribution. So a cosine
and a sine at each of D/2 random frequencies are D features whose dot product estimates it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from marginlab.kernels import Gaussian, Laplacian, Linear
from marginlab.kernels.arrays import Array, Items, whole
from marginlab.kernels.compute.threads import parallel_map, serial_blas
from marginlab.kernels.gram.operator import spans
from marginlab.solvers.clock import Clock
from marginlab.solvers.linalg.guards import require_memory
from marginlab.solvers.models.fitted import model_of
from marginlab.solvers.models.grid_search import Search
from marginlab.solvers.models.training import train
from marginlab.solvers.problems.solutions import Solutions
from marginlab.solvers.problems.task import Task
from marginlab.solvers.smo.solver import SMO

from ..results.columns import Row
from .method import Folds, Method, Request

BLOCK_VALUES = 2**17  # of features, so that a block stays in the processor's cache


class FourierMap:
    """The features of a kernel. Those for fewer `components` are the first of those for more."""

    def __init__(self, kernel: Any, width: int, components: int, seed: int) -> None:
        (spectrum, phases), count = np.random.default_rng(seed).spawn(2), (components + 1) // 2
        if type(kernel) is Gaussian:
            omega = np.sqrt(2 * np.array(kernel.gamma)) * spectrum.standard_normal((count, width))
        else:
            omega = np.array(kernel.gamma) * spectrum.standard_cauchy((count, width))
        self.kernel, self.components = kernel, components
        self.frequencies = np.ascontiguousarray(omega.T) / (2 * np.pi)
        self.phases = phases.random(count)  # they keep a last cosine, which has no sine, unbiased

    def __call__(self, X: Items, weights: Array | None = None) -> Array:
        """The features or, without storing those, their product with `weights`."""
        X, D = self.kernel.items(X), self.components
        out = np.empty((X.shape[0], D if weights is None else weights.shape[1]))

        def block(rows: slice) -> None:
            turns = X[rows] @ self.frequencies + self.phases
            # float32's cosine is several times as fast, and good to 1e-7 within one turn.
            angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
            Z = out[rows] if weights is None else np.empty((len(angles), D))
            Z[:, 0::2], Z[:, 1::2] = np.cos(angles), np.sin(angles[:, : D // 2])
            Z *= np.sqrt(2 / D)
            if weights is not None:
                out[rows] = Z @ weights

        with serial_blas:
            parallel_map(block, spans(len(out), BLOCK_VALUES // D + 1))
        return out


class FeatureModel:
    """A linear model on the features, which predicts through its weight vectors."""

    def __init__(self, features: FourierMap, fit: Solutions) -> None:
        self.features, self.fit, self.model = features, fit, model_of(fit)
        self.weights = np.ascontiguousarray(self.model.machine.weight_vectors().T)

    def predict(self, X: Items) -> Array:
        return self.model.decide(self._values(X))

    def decision_function(self, X: Items) -> Array:
        values = self._values(X)
        return self.model.class_scores(values) if self.model.pairwise else values

    def _values(self, X: Items) -> Array:
        return self.features(X, self.weights) + self.model.machine.bias


@dataclass(frozen=True)
class RandomFeatures(Method):
    """Rahimi and Recht's random Fourier features, for the Gaussian and Laplacian kernels."""

    components: int = 300
    seed: int | None = None  # by default the study's

    name, order, has_the_problem = "random-features", 1, True
    remark = "random-features is no kernel expansion, so it has no objective on the exact problem."
    budgets: ClassVar = {"tol": (1.0, 0.3, 0.1, 0.01)}

    def __post_init__(self) -> None:
        whole("components", self.components, 1)
        whole("seed", self.seed or 0, 0)

    def declines(self, request: Request) -> str | None:
        if type(request.kernel) not in (Gaussian, Laplacian):
            return "it needs a Gaussian or a Laplacian kernel"
        return "it needs a finite C" if request.settings.get("C") == np.inf else None

    def fit(self, request: Request, X: Items, y: Array) -> FeatureModel:
        features = self._features(request, request.kernel, X, y)
        asked = request.options | request.settings
        task = Task(request.kind, features(X), y, Linear(), request.weights, **asked)
        return FeatureModel(features, train(task, SMO(), request.tol, None))

    def figures(self, model: FeatureModel, request: Request, X: Items, y: Array) -> Row:
        fit, kernel = model.fit, model.features.kernel
        return {
            "status": "approximate" if fit.status == "converged" else fit.status,
            "message": fit.message,
            "route": f"random features, and on them {fit.route}",
            "iterations": fit.total("iterations"),
            **({} if np.ndim(kernel.sigma) else {"sigma": kernel.sigma, "gamma": kernel.gamma}),
        }

    def scores(
        self,
        request: Request,
        X: Items,
        y: Array,
        folds: Folds,
        kernels: Sequence[Any],
        grid: Sequence[dict[str, float]],
    ) -> Array:
        """The features do not depend on the rows, so all folds and settings share them."""
        scoring = request.weights, request.metric
        shared = y, folds, SMO(), request.tol, Clock(None), request.options, *scoring
        each = [
            Search(request.kind, self._features(request, kernel, X, y)(X), *shared).scores(
                [Linear()], grid
            )
            for kernel in kernels
        ]
        return np.concatenate(each, axis=1)

    def _features(self, request: Request, kernel: Any, X: Items, y: Array) -> FourierMap:
        task, D = Task(request.kind, X, y, kernel, request.weights), self.components  # it fits γ
        rows, width = task.X.shape
        needed = f"{self.name} with {D:,} components on {rows:,} rows"
        require_memory(D * (2 * rows + width), needed, "ask for fewer")
        return FourierMap(task.kernel, width, D, request.seed if self.seed is None else self.seed)
