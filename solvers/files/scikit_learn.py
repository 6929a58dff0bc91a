"""A fitted estimator as one of scikit-learn's own class, for tools that know only those."""

import copy
import warnings
from typing import Any

import numpy as np
from sklearn import kernel_ridge, svm
from sklearn.pipeline import Pipeline

from marginlab.kernels.arrays import dense

from ..estimators.columns import Columns
from ..estimators.ridge import KernelRidge
from ..peers.libsvm import ESTIMATORS, native_kernel
from .libsvm_model import check_pairs, stable_expansion
from .model_file import split_pipeline


def to_sklearn(model: Any) -> Any:
    """Return a fitted estimator of scikit-learn's own class that predicts as this one does.

    A pipeline gives a pipeline. The result takes dense rows, with no missing values. What
    scikit-learn's class cannot express is refused, such as probabilities and one-against-rest.
    """
    steps, last = split_pipeline(model)
    if (kernel := native_kernel(last.model_.machine.kernel)) is None:
        raise ValueError(f"to_sklearn does not take the {last.model_.machine.kernel.name} kernel")
    tables = [step for step in steps if isinstance(step, Columns)]
    if any(step.categories_ or step.standardise for step in tables):
        raise ValueError(
            "this model encodes a table's categories in a way that scikit-learn has no class for; "
            "fit a pipeline of scikit-learn's own steps and one of marginlab's estimators"
        )
    converted = (_ridge if isinstance(last, KernelRidge) else _svm)(last, kernel)
    for name in {"n_features_in_", "feature_names_in_"} & last.__dict__.keys():
        setattr(converted, name, getattr(last, name))
    if not isinstance(model, Pipeline):
        return converted
    kept = [named for named in model.steps[:-1] if not isinstance(named[1], Columns)]
    return Pipeline([*copy.deepcopy(kept), (model.steps[-1][0], converted)])


def _ridge(ours: KernelRidge, kernel: dict[str, Any]) -> Any:
    machine = ours.model_.machine
    if machine.bias.any() or machine.weights is not None:
        raise ValueError(
            "scikit-learn's KernelRidge has no intercept, and predicts only through its "
            "coefficients; fit on scaled columns, with fit_intercept=False"
        )
    theirs = kernel_ridge.KernelRidge(ours.alpha_, **kernel)
    theirs.X_fit_, theirs.dual_coef_ = np.array(dense(ours.X_fit_)), ours.dual_coef_.copy()
    return theirs


def _svm(ours: Any, kernel: dict[str, Any]) -> Any:
    """A fit on a row of each class sets whatever this version needs. Its arrays are replaced."""
    model, classes = ours.model_, ours.model_.classes
    if "calibration_" in ours.__dict__:
        raise ValueError(
            "scikit-learn's SVM cannot hold these probabilities; fit without them, and calibrate "
            "the converted model on other rows with scikit-learn's CalibratedClassifierCV"
        )
    check_pairs(model)
    support, coef, sizes = stable_expansion(model.machine)
    support, order = np.array(dense(support), float), np.arange(len(coef))
    if len(classes) == 2:
        order, negative = np.argsort(coef[:, 0] > 0, kind="stable"), np.sum(coef <= 0)
        sizes = np.array([negative, len(coef) - negative])
    theirs = getattr(svm, ESTIMATORS[model.kind])(**kernel)
    count = max(len(classes), 2)
    with warnings.catch_warnings(action="ignore"):
        rows = np.outer(np.linspace(-1, 1, count), np.ones(support.shape[1]))
        start = copy.copy(theirs).set_params(kernel="linear")
        start.fit(rows, classes if len(classes) else rows[:, 0])
    kept = {key: getattr(ours, key) for key in ours.get_params().keys() & theirs.get_params()}
    kept |= {"C": ours.C_} if "C_" in ours.__dict__ else {}
    theirs.__dict__.update(start.__dict__)
    theirs.set_params(**kept | kernel)
    sign = -1 if len(classes) == 2 else 1  # LIBSVM's f is positive for the first class
    theirs.dual_coef_, theirs.intercept_ = coef[order].T.copy(), model.machine.bias.copy()
    whole = len(model.support) == len(coef)  # or else each w has become a support vector
    theirs.__dict__.update(
        support_=(model.support[order] if whole else order).astype(np.int32),
        support_vectors_=support[order],
        shape_fit_=ours.shape_fit_,
        _n_support=np.array(sizes if len(classes) else [len(coef)] * 2, np.int32),
        _dual_coef_=sign * theirs.dual_coef_,
        _intercept_=sign * theirs.intercept_,
        _gamma=kernel.get("gamma", 0.0),
    )
    if model.kind == "novelty":
        theirs.offset_ = -theirs.intercept_
    return theirs
