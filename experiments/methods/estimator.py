"""Any scikit-learn estimator as a method."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import joblib
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from marginlab.kernels.arrays import Array, Items
from marginlab.kernels.compute.threads import thread_count
from marginlab.kernels.items import copy_items
from marginlab.solvers.linalg.guards import require_memory
from marginlab.solvers.peers.libsvm import as_csr32
from marginlab.solvers.problems.formulations import PROBLEMS

from ..results.columns import Row
from .method import Method, Request
from .parameters import plain


@dataclass(frozen=True, eq=False)
class Estimator(Method):
    """It is cloned for each fit, with the study's seed and threads where it names none."""

    estimator: BaseEstimator

    uses: ClassVar = ()

    @property
    def name(self) -> str:  # type: ignore[override]
        steps = self.estimator.steps if isinstance(self.estimator, Pipeline) else []
        parts = [step for _, step in steps if isinstance(step, BaseEstimator)]
        return " + ".join(type(part).__name__ for part in parts or [self.estimator])

    def declines(self, request: Request) -> str | None:
        problem, kind = PROBLEMS[request.kind], get_tags(self.estimator).estimator_type
        wanted = "classifier" if problem.classifies else "regressor" if problem.regresses else None
        if request.weights is not None and not _weights_argument(self.estimator):
            return "it takes no row weights; set `weights = false` for the data set"
        if kind in (None, wanted or "outlier_detector"):
            return None
        return f"it is a {kind.replace('_', ' ')}, and the problem is {request.kind}"

    def input(self, X: Items) -> Items:
        if not sparse.issparse(X):
            return copy_items(X)
        if get_tags(self.estimator).input_tags.sparse:
            return as_csr32(X).copy()
        what = f"{self.name}, which takes no sparse rows,"
        require_memory(X.shape[0] * X.shape[1], what, "use fewer rows, or another method")
        return X.toarray()

    def fit(self, request: Request, X: Items, y: Array) -> Any:
        model, threads = clone(self.estimator), thread_count()
        model.set_params(**dict(_study_parameters(model, request.seed, threads)))
        problem = PROBLEMS[request.kind]
        weights = (
            {} if request.weights is None else {_weights_argument(model): request.weights.copy()}
        )
        with joblib.parallel_config("threading", n_jobs=threads):  # processes would outlive a kill
            model.fit(X, *[y.copy()] * (problem.classifies or problem.regresses), **weights)
        return model

    def figures(self, model: Any, request: Request, X: Items, y: Array) -> Row:
        search = model[-1] if isinstance(model, Pipeline) else model
        if not isinstance(search, BaseSearchCV):
            return {"status": "converged", "route": getattr(search, "route_", self.name)}
        tried = plain(search.cv_results_["params"]), int(search.best_index_)
        timed = {"refit_seconds": search.refit_time_} if search is model else {}
        return {"status": "converged", "own_search": tried} | timed


def _weights_argument(model: Any) -> str:
    """Return the argument of `fit` that takes the rows' weights, or nothing if there is none."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (own := _weights_argument(last)) and f"{name}__{own}"
    if isinstance(model, BaseSearchCV):
        return _weights_argument(model.estimator)
    return "sample_weight" * has_fit_parameter(model, "sample_weight")


def _study_parameters(model: BaseEstimator, seed: int, threads: int) -> Iterator[tuple[str, int]]:
    for key, value in model.get_params().items():
        name = key.rpartition("__")[2]
        if name == "random_state" and value is None:
            yield key, seed
        elif name == "n_jobs" and value is not None and not 0 < value <= threads:
            yield key, threads
