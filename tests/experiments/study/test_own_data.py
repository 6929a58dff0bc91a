"""A user's own data and folds: nothing leaks across a fold, and one data set counts once."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as selection
from sklearn.svm import SVC

from helpers import clouds
from marginlab.experiments import Dataset, load_dataset, run
from marginlab.experiments.data.splits import search_folds, splits_of
from marginlab.experiments.running.description import describe_run
from marginlab.experiments.study.plan import make_plan
from marginlab.experiments.study.read import read_study

pytestmark = pytest.mark.usefixtures("no_figures")
X, y = clouds(90)


def planned(**study):
    return make_plan(read_study({"solvers": "smo"} | study))


def table(**columns):
    return pd.DataFrame(X, columns=[*"pqr"]).assign(label=y, **columns)


def test_data_in_memory_and_any_splitter_score_as_in_scikit_learn(tmp_path):
    splitters = [selection.PredefinedSplit(np.arange(90) // 30), selection.TimeSeriesSplit(2)]
    sets = [Dataset(X.tolist(), pd.Series(y), name="lists"), (X, y), {"train": table()}]
    rows = run({"datasets": sets, "solvers": "smo", "folds": splitters, "tol": 1e-6}, tmp_path)
    expected = np.concatenate([selection.cross_val_score(SVC(), X, y, cv=cv) for cv in splitters])
    assert rows.accuracy.to_numpy() == pytest.approx(np.tile(expected, 3))
    assert str(X[0, 0])[:8] not in (tmp_path / "report.html").read_text("utf-8")


def test_arrays_that_are_changed_in_place_are_new_data():
    data = Dataset(X.copy(), y)
    before = {*planned(datasets=data).trials}
    data.X[0, 0] += 1
    assert not before & {*planned(datasets=data).trials}


def test_a_splitter_with_no_seed_gives_every_method_the_same_folds():
    data, splitter = Dataset(X, y), selection.ShuffleSplit(2)
    first, second, other = (next(splits_of(data, True, splitter, (k, 0)))[1] for k in (0, 0, 1))
    assert list(first) == list(second) != list(other)


def test_neither_a_fold_nor_its_search_learns_from_a_patients_other_rows(tmp_path):
    """Each patient's rows are copies and the labels are noise, so only a leak scores well."""
    patient = np.arange(180) // 3
    frame = pd.DataFrame(X[patient] * 5, columns=[*"pqr"]).assign(
        who=patient, label=patient // 2 % 2
    )
    study = {"solvers": "smo", "C": 100, "kernels": {"name": "gaussian", "gamma": 1}}
    sets = [{"train": frame, "groups": "who", "name": "apart"}, {"train": frame, "drop": "who"}]
    rows = run(study | {"datasets": sets}, tmp_path)
    apart, leaking = rows.groupby("dataset", sort=False).accuracy.mean()
    assert apart < 0.7 < 0.9 < leaking
    assert set(rows.n_features) == {3}


@given(st.integers(0, 10**6), st.sampled_from(["groups", "order", "folds"]))
def test_folds_and_the_folds_inside_them_keep_rows_apart(seed, role):
    values = np.random.default_rng(seed).permutation(np.arange(90) % (4 if role == "folds" else 25))
    data = Dataset(X, y, **{role: values})
    outer = list(splits_of(data, True, 3, seed))
    inner = [
        (train[a], train[b]) for train, _ in outer for a, b in search_folds(data, train, True, 3, 0)
    ]
    assert len(outer) == (4 if role == "folds" else 3)
    for train, test in outer + inner:
        assert len(train) and len(test) and not {*values[train]} & {*values[test]}
        assert role != "order" or values[train].max() < values[test].min()


def test_a_search_under_a_forward_splitter_looks_forward_too():
    folds = search_folds(Dataset(X, y), np.arange(60), True, selection.TimeSeriesSplit(2), 0)
    assert all(train.max() < test.min() for train, test in folds)


def test_columns_of_a_file_give_the_order_and_the_folds(tmp_path):
    days = pd.date_range("2024-01-01", periods=90)[::-1]
    table(when=days.strftime("%d %b %Y"), part=np.arange(90) % 3 - 1).to_csv(
        tmp_path / "t.csv", index=False
    )
    ordered = load_dataset(tmp_path / "t.csv", order_by="When", drop=["part"])
    assert np.allclose(ordered.X, X[::-1]) and (np.diff(ordered.order) == 1).all()
    plan = planned(datasets={"train": tmp_path / "t.csv", "fold_column": "part", "drop": "when"})
    assert len(plan.trials) == 2  # the fold −1 is never tested


@pytest.mark.parametrize(
    ("entry", "folds", "message"),
    [
        ({"groups": "g"}, selection.KFold(3), "a group has rows on both sides"),
        ({"order_by": "g"}, selection.KFold(3), "later rows than it tests"),
        ({"groups": "g"}, 11, "10 groups cannot make 11 folds"),
        ({"groups": "label"}, 3, "is the target"),
        ({"groups": "gap"}, 3, "is missing, but gives the groups"),
        ({"order_by": "word"}, 3, "no numbers or dates"),
        ({}, selection.GroupKFold(3), "needs `groups` in the data set"),
        ({}, "five", "neither a whole number"),
    ],
)
def test_folds_that_would_leak_or_cannot_be_made_are_refused(entry, folds, message):
    frame = table(g=np.arange(90) % 10, gap=[np.nan, *[1] * 89], word=["a", "b", "c"] * 30)
    with pytest.raises(ValueError, match=message):
        planned(datasets={"train": frame} | entry, folds=folds)


def test_each_seed_draws_its_own_sample_and_small_sets_pass_a_cap():
    sampled = {"name": "wine", "rows": 100, "stratify": True}
    plan = planned(datasets=[sampled, "breast-cancer", "iris"], seed=[0, 1, 2], row_cap=200)
    sizes = [len(data.y) for data in {d.digest: d for d in plan.datasets.values()}.values()]
    assert sorted(sizes) == [100] * 3 + [150] + [200] * 3


def test_a_weight_counts_as_that_many_copies_of_its_row(tmp_path):
    copies, held_out = np.arange(90) % 3 + 1, clouds(200, seed=1)
    sets = [
        Dataset(X, y, *held_out, weights=copies, name="weighted"),
        Dataset(X.repeat(copies, axis=0), y.repeat(copies), *held_out, name="repeated"),
    ]
    linear = {"name": "liblinear", "with": {"kernels": "linear"}}
    methods = ["smo", linear, {"estimator": "GaussianNB"}, {"estimator": "KNeighborsClassifier"}]
    rows = run({"datasets": sets, "solvers": methods, "tol": 1e-5}, tmp_path)
    weighted, repeated = rows[:3], rows[4:7]
    for column in ("primal_objective", "train_accuracy", "accuracy"):
        np.testing.assert_allclose(weighted[column], repeated[column], rtol=1e-3)
    assert (rows.status[3], "no row weights" in rows.message[3]) == ("skipped", True)


def test_every_bad_data_set_is_named_at_once():
    sets = ["iris", "wien", {"train": "absent.csv"}, Dataset(X, y * 0, name="one class")]
    with pytest.raises(ValueError, match=r"(?s)3 data sets.*wien.*absent\.csv.*one class"):
        planned(datasets=sets)


def test_folds_and_samples_of_one_table_are_one_family(tmp_path):
    for k, (train, _) in enumerate(selection.KFold(3).split(X)):
        table().iloc[train].to_csv(tmp_path / f"fold{k}.csv", index=False)
        for name, seed in (("part", k + 1), ("other", k + 10)):
            own = pd.DataFrame(clouds(40, seed=seed)[0], columns=[*"pqr"]).assign(label=y[:40])
            own.to_csv(tmp_path / f"{name}{k}.csv", index=False)
    sets = [
        {"train": f"{tmp_path}/fold*.csv"},
        {"train": f"{tmp_path}/part?.csv", "label": "parts"},
        {"train": f"{tmp_path}/other*.csv"},
        *({"name": "iris", "positive": k, "label": f"iris {k}"} for k in (0, 1)),
    ]
    shapes = describe_run(planned(datasets=sets), tmp_path)["datasets"].values()
    families = pd.factorize(np.array([shape["family"] for shape in shapes]))[0]
    assert list(families) == [0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 5]
