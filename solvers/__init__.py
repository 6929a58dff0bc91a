"""Problems, solvers, the certificate, estimators and model files."""

import importlib
from typing import TYPE_CHECKING, Any

from marginlab.kernels import Gram

from .check import check_solver
from .errors import Declined, InfeasibleNu
from .files.released import register_old_modules
from .interface import Solver
from .iterates import report_iterate
from .problems.base import Solution
from .problems.certificate import Certificate
from .problems.certify import certify
from .problems.dual_qp import DualQP
from .problems.formulations import (
    Classification,
    Novelty,
    NuClassification,
    NuRegression,
    Problem,
    Regression,
)
from .problems.least_squares import LeastSquares
from .problems.task import Task
from .registry import register_solver
from .ridge.loo import leave_one_out
from .solving import solve, solve_grid, solve_task

if TYPE_CHECKING:
    from .estimators.classifiers import SVC, NuSVC
    from .estimators.novelty import OneClassSVM
    from .estimators.regressors import SVR, NuSVR
    from .estimators.ridge import KernelRidge
    from .estimators.tuned import SVCCV
    from .files.libsvm_model import export_libsvm
    from .files.model_file import load_model, save_model
    from .files.scikit_learn import to_sklearn

# These import scikit-learn, which takes longer than all the rest, so each waits until it is used.
_LAZY = {
    "estimators.classifiers": ("SVC", "NuSVC"),
    "estimators.novelty": ("OneClassSVM",),
    "estimators.regressors": ("SVR", "NuSVR"),
    "estimators.ridge": ("KernelRidge",),
    "estimators.tuned": ("SVCCV",),
    "files.libsvm_model": ("export_libsvm",),
    "files.model_file": ("load_model", "save_model"),
    "files.scikit_learn": ("to_sklearn",),
}

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "Certificate",
    "Classification",
    "Declined",
    "DualQP",
    "Gram",
    "InfeasibleNu",
    "KernelRidge",
    "LeastSquares",
    "Novelty",
    "NuClassification",
    "NuRegression",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Problem",
    "Regression",
    "Solution",
    "Solver",
    "Task",
    "certify",
    "check_solver",
    "export_libsvm",
    "leave_one_out",
    "load_model",
    "register_solver",
    "report_iterate",
    "save_model",
    "solve",
    "solve_grid",
    "solve_task",
    "to_sklearn",
]


def __getattr__(name: str) -> Any:
    for module in (module for module, names in _LAZY.items() if name in names):
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_old_modules()
