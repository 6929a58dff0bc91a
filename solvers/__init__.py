"""Problems, solvers, the certificate, estimators and model files."""

from marginlab.kernels import Gram

from . import moved
from .check import check_solver
from .errors import Declined
from .estimators.classifiers import SVC, NuSVC
from .estimators.novelty import OneClassSVM
from .estimators.regressors import SVR, NuSVR
from .estimators.ridge import KernelRidge
from .estimators.tuned import SVCCV
from .files.libsvm_model import export_libsvm
from .files.model_file import load_model, save_model
from .interface import Solver
from .problems.base import Solution
from .problems.certificate import Certificate, certify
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
from .registry import register_solver
from .ridge.loo import leave_one_out
from .training import solve

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "Certificate",
    "Classification",
    "Declined",
    "DualQP",
    "Gram",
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
    "certify",
    "check_solver",
    "export_libsvm",
    "leave_one_out",
    "load_model",
    "register_solver",
    "save_model",
    "solve",
]

moved.register()
