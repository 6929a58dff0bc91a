"""`tune`, `score`, and what `predict` can add, against scikit-learn."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, svm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from helpers import SAMPLES
from marginlab.experiments import load_dataset
from marginlab.experiments.data.splits import folds_of
from marginlab.experiments.running import measurement
from marginlab.experiments.running.measure import measuring
from marginlab.experiments.study.plan import make_plan
from marginlab.experiments.study.read import read_study
from marginlab.solvers import load_model

RNG = np.random.default_rng(3)
X = RNG.standard_t(2, size=(150, 3))  # its outliers make each fold's scaling differ
RARE = (X[:, 0] + RNG.normal(size=150) > 2).astype(int)
AMOUNT = 500 * np.tanh(X[:, 1]) + 20 * RNG.normal(size=150)
GRID = ("-C", 1, "-C", 100, "--gamma", 1, "--gamma", 30, "--scale", "minmax", "--tol", 1e-7)


def write(y, name="t.csv", **columns):
    pd.DataFrame(X, columns=list("abc")).assign(**columns, label=y).to_csv(name, index=False)
    return name


def searched(estimator, y, metric, classes=True):
    step = type(estimator).__name__.lower()
    return GridSearchCV(
        make_pipeline(MinMaxScaler((-1, 1)), estimator),
        {f"{step}__C": [1, 100], f"{step}__gamma": [1, 30]},
        scoring=metric,
        cv=folds_of(y, classes, 5, 0),
    ).fit(X, y)


@pytest.mark.parametrize(
    ("flags", "estimator", "y", "metric"),
    [
        ([], svm.SVC(tol=1e-7), RARE, "accuracy"),
        (["--balanced"], svm.SVC(tol=1e-7, class_weight="balanced"), RARE, "balanced_accuracy"),
        (["--metric", "roc_auc"], svm.SVC(tol=1e-7), RARE, "roc_auc"),
        ([], svm.SVR(tol=1e-7), AMOUNT / AMOUNT.std(), "neg_mean_squared_error"),
    ],
)
def test_tune_scores_each_cell_as_a_pipeline_would(cli, flags, estimator, y, metric):
    said = cli("tune", write(y), *GRID, *flags, "--model", "m").out
    theirs = searched(estimator, y, metric, y is RARE).cv_results_["mean_test_score"]
    np.testing.assert_allclose(load_model("m")[-1].cv_results_["mean_test_score"], theirs, 1e-4)
    assert metric.removeprefix("neg_").replace("_", " ") in said


def test_select_scales_in_each_fold_and_balances_its_score(cli, monkeypatch):
    seen = []
    monkeypatch.setattr(measurement, "best_cell", lambda scores: seen.append(scores) or (0, 0))
    study = {
        "datasets": [{"train": write(RARE), "test": "t.csv"}],
        "kernels": [{"name": "gaussian", "gamma": [1, 30]}],
        "solvers": ["smo"],
        "C": [1, 100],
        "select": True,
        "tol": 1e-7,
        "scale": "minmax",
        "class_weight": "balanced",
    }
    (trial,) = make_plan(read_study(study)).trials.values()
    with measuring(trial, load_dataset("t.csv", "t.csv"), 1, lambda *_: None, {}) as one:
        one.timed_fit()
    theirs = searched(svm.SVC(tol=1e-7, class_weight="balanced"), RARE, "balanced_accuracy")
    np.testing.assert_allclose(seen[0].mean(axis=2).ravel(), theirs.cv_results_["mean_test_score"])


def test_a_regression_is_tuned_alike_in_any_unit(cli):
    found = []
    for unit in (2.0**-20, 2.0**10):
        cli("tune", write(AMOUNT * unit), "--gamma", 0.1, "--folds", 2, "--model", "m")
        found.append(load_model("m").score(X, AMOUNT * unit))
    assert found[0] == pytest.approx(found[1], abs=1e-3)
    assert found[0] > 0.8


def figures(text):
    rows = (line.rsplit(maxsplit=2) for line in text.split("\n\n")[0].splitlines()[2:])
    return {row[0]: [float(row[1]), float(row[2])] for row in rows if row[1][-1].isdigit()}


def test_score_gives_the_metrics_the_constants_and_the_confusions(cli):
    words = np.array(["no", "yes"])[RARE]
    cli("fit", write(words), "--model", "m")
    model = load_model("m")
    guess, said = model.predict(X), cli("score", write(np.char.upper(words)), "--model", "m").out
    right = {
        "accuracy": [np.mean(guess == words), 1 - RARE.mean()],
        "balanced accuracy": [metrics.balanced_accuracy_score(words, guess), 0.5],
        "F1": [metrics.f1_score(words, guess, pos_label="yes"), 0],
        "AUC": [metrics.roc_auc_score(words, model.decision_function(X)), 0.5],
    }
    assert figures(said) == {key: pytest.approx(pair, abs=1e-4) for key, pair in right.items()}
    matrix = [list(map(int, line.split()[1:])) for line in said.splitlines()[-2:]]
    assert matrix == metrics.confusion_matrix(words, guess).tolist()
    assert "none of the model's" in cli("score", write(RARE), "--model", "m").err


def test_score_of_a_regression(cli):
    cli("fit", write(AMOUNT), "-C", 1000, "--model", "m")
    errors = load_model("m").predict(X) - AMOUNT
    found = figures(cli("score", "t.csv", "--model", "m").out)
    assert found["RMSE"] == pytest.approx([np.sqrt(np.mean(errors**2)), AMOUNT.std()], rel=1e-3)


def test_a_useless_model_and_unequal_columns_are_warned_of(cli):
    with pytest.warns(UserWarning, match="no better than a constant, by its accuracy on the train"):
        cli("fit", write(RARE), "-C", 1e-4, "--model", "m")
    with pytest.warns(UserWarning, match="no better than a constant, by its accuracy on this file"):
        cli("score", "t.csv", "--model", "m")
    with pytest.warns(UserWarning, match="no better than a constant") as warned:
        cli("tune", "t.csv", "-C", 1e-4, "--gamma", 1, "--model", "m")
    assert "cross-validated" in str(warned[0].message)
    with pytest.warns(UserWarning, match="need scaling: 'pay' spans .* --scale standard"):
        cli("fit", write(RARE, pay=1e5 * RARE), "--scale", "none", "--model", "m")
    with warnings.catch_warnings(action="error"):
        assert cli("fit", "t.csv", "--model", "m").code == 0


@pytest.mark.parametrize("classes", [2, 3])
def test_predict_adds_scores_probabilities_and_kept_cells_that_stay_text(cli, classes):
    names = ["=1+1", "007", "-5", "@x", "a,b"] * 30
    write(np.array(["=p", "q", "r"])[np.arange(150) % classes], id=names)
    cli("fit", "t.csv", "--drop", "id", "--probability", "--model", "m")
    said = cli("predict", "t.csv", "--model", "m", "--proba", "--decision", "--keep", "ID").out
    table, model = pd.read_csv(io.StringIO(said), dtype={"id": str}), load_model("m")
    assert table["id"][:5].tolist() == ["'=1+1", "007", "-5", "'@x", "a,b"]
    assert table["prediction"].tolist() == [c.replace("=", "'=") for c in model.predict(X)]
    np.testing.assert_allclose(table.filter(like="probability"), model.predict_proba(X))
    np.testing.assert_allclose(table.filter(like="decision").squeeze(), model.decision_function(X))


def test_a_gap_in_a_later_file_takes_the_training_median(cli, tmp_path):
    cli("fit", write(AMOUNT), "-C", 100, "--model", "m")
    (tmp_path / "new.csv").write_text(f"a,b,c\n1,,2\n1,{np.median(X[:, 1])},2\n")
    first, second = cli("predict", "new.csv", "--model", "m").out.split()
    assert first == second


@pytest.mark.parametrize("name", ["model-v1-dates", "model-v2"])
def test_a_stored_model_with_a_date_column_predicts_as_it_did(cli, name):
    said = cli("predict", SAMPLES / "visits.csv", "--model", SAMPLES / f"{name}.mlab").out
    right = np.loadtxt(SAMPLES / f"{name}.predictions")
    np.testing.assert_allclose(np.array(said.split(), float), right, atol=1e-9)


def test_a_file_that_counts_from_another_index_than_training_is_refused(cli, tmp_path):
    def write(name, first, extra=""):
        lines = (f"{k % 2} {first}:{k % 2 + 1} {first + 1}:{k + 1}" for k in range(20))
        (tmp_path / name).write_text("\n".join(lines) + extra)

    write("zero", 0), write("one", 1), write("meant", 1, "\n0 0:0 1:1")
    for trained, other in ("zero", "one"), ("one", "zero"):
        assert cli("fit", trained, "--model", "m").code == 0
        assert cli("predict", trained, "--model", "m").code == 0
        found = cli("predict", other, "--model", "m")
        assert (found.code, "the training file counted from" in found.err) == (2, True)
    cli("fit", "zero", "--model", "m")
    assert cli("predict", "meant", "--model", "m").code == 0
