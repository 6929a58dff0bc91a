"""Pickled estimators of each release load, and today's name no class that may move."""

import pickle
import pickletools
import subprocess
import sys

import numpy as np
import pytest

from helpers import SAMPLES, clouds
from marginlab.kernels import Custom, Gaussian, Linear
from marginlab.solvers import SVC

LOAD = """
import pickle, sys, numpy as np
for model, items, predictions in (stored := pickle.load(open(sys.argv[1], "rb"))):
    for said in (model.predict(items), pickle.loads(pickle.dumps(model)).predict(items)):
        if predictions.dtype.kind == "f":
            np.testing.assert_allclose(said, predictions, atol=1e-9)
        else:
            np.testing.assert_array_equal(said, predictions)
print(len(stored))"""


@pytest.mark.parametrize("version", [1, 2, 3])
def test_pickled_estimators_load_in_a_new_process(version):
    command = [sys.executable, "-c", LOAD, SAMPLES / f"estimators-v{version}.pickle"]
    assert int(subprocess.check_output(command, text=True)) >= 10


def test_a_pickle_names_only_the_estimators_class():
    stored = pickle.dumps(SVC(kernel=2 * Gaussian(gamma=1) + Linear()).fit(*clouds(classes=3)))
    texts = {value for _, value, _ in pickletools.genops(stored) if isinstance(value, str)}
    assert {text for text in texts if text.startswith("marginlab")} == {SVC.__module__}


def test_a_pickle_keeps_the_users_own_function():
    X, y = clouds()
    model = SVC(kernel=Custom(np.dot) + Gaussian(gamma=1)).fit(X, y)
    again = pickle.loads(pickle.dumps(model))
    assert np.array_equal(again.decision_function(X), model.decision_function(X))
