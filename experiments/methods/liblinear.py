"""LIBLINEAR, as scikit-learn builds it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC, LinearSVR

from marginlab.kernels import Linear
from marginlab.kernels.arrays import Array, Items, whole
from marginlab.solvers.peers.libsvm import as_csr32
from marginlab.solvers.problems.inputs import as_weights
from marginlab.solvers.problems.task import Task

from ..results.columns import Row
from .method import Method, Request


@dataclass(frozen=True)
class LibLinear(Method):
    """LIBLINEAR's dual coordinate descent, for a linear kernel. It penalises the bias."""

    max_iter: int = 10_000  # passes; scikit-learn's 1,000 often stop it early

    name, order, one_thread = "liblinear", 1, True
    remark = (
        "LIBLINEAR penalises the bias, so its model is not quite the SVM's. It uses one thread, "
        "and one-against-rest."
    )
    budgets: ClassVar = {"max_iter": (1, 3, 10, 30, 100, 300)}
    fixed: ClassVar = {"multiclass": ["ovr"]}

    def __post_init__(self) -> None:
        whole("max_iter", self.max_iter, 1)

    def declines(self, request: Request) -> str | None:
        if type(request.kernel) is not Linear:
            return 'it has only the linear kernel; give it `with = { kernels = ["linear"] }`'
        if request.settings.get("C", np.inf) == np.inf or "nu" in request.settings:
            return "it has only C-SVC and ε-SVR, with a finite C"
        return None

    def input(self, X: Items) -> Items:
        return as_csr32(X) if sparse.issparse(X) else X

    def fit(self, request: Request, X: Items, y: Array) -> Any:
        given = {"tol": request.tol, "max_iter": self.max_iter, "random_state": request.seed}
        if request.kind == "regression":
            return LinearSVR(dual=True, **given, **request.settings).fit(X, y, request.weights)
        model = LinearSVC(loss="hinge", dual=True, **given, **request.settings)
        return model.fit(X, y, _weights(request, y))

    def figures(self, model: Any, request: Request, X: Items, y: Array) -> Row:
        """Its w and b are a point of the exact primal, so they have that objective."""
        w = np.atleast_2d(model.coef_)
        f = X @ w.T + model.intercept_
        if request.kind == "regression":
            losses = np.maximum(np.abs(f[:, 0] - y) - request.settings["epsilon"], 0)
            loss = as_weights(request.weights, len(y)) @ losses
        else:
            signs = np.where(y[:, None] == model.classes_[-len(w) :], 1, -1)
            loss = _weights(request, y) @ np.maximum(1 - signs * f, 0).sum(axis=1)
        stopped = model.n_iter_ >= self.max_iter
        return {
            "status": "approximate" if stopped else "converged",
            "message": f"stopped after max_iter = {self.max_iter:,} passes" * bool(stopped),
            "iterations": model.n_iter_,
            "loss": "svm",
            "primal_objective": (w**2).sum() / 2 + request.settings["C"] * loss,
        }


def _weights(request: Request, y: Array) -> Array:
    """By row, since LIBLINEAR would apply a class's weight only where that class is the one."""
    task = Task(
        request.kind, np.zeros((len(y), 1)), y, Linear(), request.weights, **request.options
    )
    return task.weights
