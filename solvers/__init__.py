"""Problems, solvers, the certificate, estimators and model files."""

from marginlab.kernels import Gram

from .base import Declined, Solver
from .certificate import Certificate, certify
from .contract import check_solver
from .dual import DualQP
from .estimators.classifiers import SVC, NuSVC
from .estimators.novelty import OneClassSVM
from .estimators.regressors import SVR, NuSVR
from .estimators.ridge import KernelRidge
from .estimators.tuned import SVCCV
from .files.libsvm_model import export_libsvm
from .files.model_file import load_model, save_model
from .named import register_solver, solve
from .problems import Classification, Novelty, NuClassification, NuRegression, Problem, Regression
from .ridge.loo import leave_one_out
from .solution import Solution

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
