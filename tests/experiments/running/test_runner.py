import os
import shutil
import sqlite3
import time

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, svm
from sklearn.preprocessing import StandardScaler

from helpers import SAMPLES, clouds, needs_data
from marginlab.experiments import read_results, run
from marginlab.experiments.results.store import writing
from marginlab.solvers import Solution, Solver

pytestmark = pytest.mark.usefixtures("no_figures")
SMALL = {"datasets": [{"name": "moons", "rows": 60}], "solvers": ["smo"], "folds": 2}


def test_rows_equal_scikit_learn_scaled_on_the_training_rows(tmp_path):
    (X, y), (Z, truth) = clouds(80), clouds(50, seed=1)
    np.savez(tmp_path / "d.npz", X=X, y=y, X_test=Z + 0.5, y_test=truth)
    cases = [
        {},
        {"problem": "regression"},
        {"select": True, "kernels": {"name": "gaussian", "sigma": [1e-3, 1]}},
        {"problem": "novelty"},
    ]
    study = {
        "datasets": str(tmp_path / "d.npz"),
        "solvers": "smo",
        "scale": "standard",
        "C": 3,
        "tol": 1e-7,
    }
    rows = run(
        study | {"kernels": {"name": "gaussian", "sigma": 1}, "cases": cases}, tmp_path / "out"
    )
    scaler = StandardScaler().fit(X)
    X, Z = scaler.transform(X), scaler.transform(Z + 0.5)
    model, regressor = (kind(C=3, gamma=0.5, tol=1e-7).fit(X, y) for kind in (svm.SVC, svm.SVR))
    expected = {
        "accuracy": model.score(Z, truth),
        "train_accuracy": model.score(X, y),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, model.predict(Z)),
        "f1": metrics.f1_score(truth, model.predict(Z)),
        "auc": metrics.roc_auc_score(truth, model.decision_function(Z)),
        "n_support": len(model.support_),
        "gamma": 0.5,
        "C": 3,
    }
    for row in (0, 2):
        assert rows.loc[row, list(expected)].to_dict() == pytest.approx(expected)
    assert rows.r2[1] == pytest.approx(regressor.score(Z, truth), abs=1e-5)
    assert rows.rmse[1] == pytest.approx(
        metrics.root_mean_squared_error(truth, regressor.predict(Z)), abs=1e-5
    )
    assert (rows.kkt <= 1e-7).all()
    pd.testing.assert_series_equal(pd.read_csv(tmp_path / "out" / "results.csv").kkt, rows.kkt)


def test_a_bad_solver_costs_one_row_each(tmp_path):
    def faulty(label, fault):
        class Faulty(Solver):
            name, interruptible = label, False

            def solve(self, problem, tol, time_limit):
                size = len(problem.weights)
                return Solution(problem, fault(size) if size > 64 else np.zeros(size), 0.0)

        return Faulty()

    faults = {
        "raises": lambda n: 1 / 0,
        "shape": lambda n: np.zeros(n + 1),
        "nan": lambda n: np.full(n, np.nan),
        "crashes": lambda n: os._exit(7),
        "hangs": lambda n: time.sleep(600),
        "greedy": lambda n: [np.ones(2**27), time.sleep(600)],
    }
    solvers = [*(faulty(*item) for item in faults.items()), "qp-primal", "libsvm"]
    cases = [
        {"solvers": [solver], "time_limit": 0.5 if k == 4 else 60}
        for k, solver in enumerate(solvers)
    ]
    rows = run({"datasets": "moons", "folds": 1, "memory_limit": 900, "cases": cases}, tmp_path)
    assert list(rows.status) == [*["failed"] * 4, "time_limit", "failed", "skipped", "converged"]
    for message, cause in zip(
        rows.message, ["Zero", "shape", "NaN", "code 7", "0.5 s", "memory_limit", "feature map"]
    ):
        assert cause in message
    assert ">0.5" in (tmp_path / "tables" / "time.md").read_text()


def test_only_missing_trials_run_and_earlier_ones_are_kept(tmp_path, monkeypatch, capsys):
    first = run(SMALL, tmp_path)
    both = run(SMALL | {"C": [1, 2]}, tmp_path)
    assert list(both[both.C == 1].fit_seconds) == list(first.fit_seconds)
    monkeypatch.setattr("marginlab.experiments.study.sweep.code_version", lambda: "later")
    assert list(run(SMALL, tmp_path).code.str[:5]) == ["later"] * 2
    assert "code has changed" in capsys.readouterr().err
    assert len(pd.read_csv(tmp_path / "earlier-results.csv")) == 4


def test_plugins_failures_retries_and_expectations_from_the_command_line(cli, tmp_path):
    (tmp_path / "mine.py").write_text("""
import os
from marginlab.solvers import Solver, register_solver, solve

@register_solver
class Moody(Solver):
    name = "moody"
    def solve(self, problem, tol, time_limit):
        assert os.path.exists("mended")
        return solve(problem, "libsvm", tol)
""")
    study = 'datasets = "moons"\nsolvers = "moody"\nfolds = 2\nplugins = ["mine"]\n'
    command = ("run", "s.toml", "--allow-plugins")
    (tmp_path / "s.toml").write_text(study)
    assert cli(*command).code == 1
    (tmp_path / "mended").touch()
    assert cli(*command).code == 1
    assert cli(*command, "--retry-failed").code == 0
    for expectation, code in (
        ("within = 0.5", 0),
        ("within = 0.1", 1),
        ('known_mismatch = "why"', 0),
    ):
        (tmp_path / "s.toml").write_text(
            study + f'expect = [{{column = "accuracy", value = 0.5, {expectation}}}]'
        )
        assert cli(*command).code == code


@needs_data
def test_the_practical_guide_is_reproduced(cli):
    found = cli("run", "practical-guide")
    assert (found.code, found.out.splitlines()[0]) == (
        0,
        "Of 18 published or expected values, 18 were reproduced.",
    )


@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_each_version_opens_whole(version, tmp_path, cli):
    shutil.copy(SAMPLES / f"store-v{version}.sqlite", tmp_path / "store.sqlite")
    assert cli("report", tmp_path).code == 0
    then, now = (
        pd.read_csv(SAMPLES / f"store-v{version}.csv"),
        pd.read_csv(tmp_path / "results.csv"),
    )
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert list(read_results(tmp_path).verdict) == ["certified"] * 16


def test_a_folder_that_cannot_be_used_is_left_alone(tmp_path):
    store = tmp_path / "store.sqlite"
    with writing(tmp_path), pytest.raises(ValueError, match="in use"):
        run(SMALL, tmp_path)
    db = sqlite3.connect(store)
    db.execute("PRAGMA user_version = 99")
    db.close()
    whole = (SAMPLES / "store-v1.sqlite").read_bytes()
    for content, message in (
        (store.read_bytes(), "later"),
        (whole[:9000], "damaged"),
        (b"text" * 99, "damaged"),
    ):
        store.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            run(SMALL, tmp_path)
        assert store.read_bytes() == content
    store.rename(tmp_path / "results.csv")
    with pytest.raises(ValueError, match="would be lost"):
        run(SMALL, tmp_path)
