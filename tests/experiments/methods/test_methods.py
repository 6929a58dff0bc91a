import json
import sys
import time

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from marginlab.experiments import load_dataset, run
from marginlab.experiments.data.splits import folds_of
from marginlab.experiments.methods.parameters import plain
from marginlab.experiments.methods.random_features import FourierMap
from marginlab.kernels import Gaussian, Laplacian

pytestmark = pytest.mark.usefixtures("no_figures")
MOONS = {"name": "moons", "rows": 120}


def test_an_estimators_scores_are_scikit_learns_own_on_the_same_folds(tmp_path):
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9]})
    solvers = [
        {"estimator": "RandomForestClassifier", "label": "forest", "n_estimators": 5},
        {"estimator": ["PCA", "LogisticRegression"], "label": "pipe", "pca__n_components": 2},
        {"estimator": search, "label": "search"},
        "smo",
    ]
    study = {"datasets": "breast-cancer", "scale": "standard", "folds": 3, "seed": 4}
    rows = run(study | {"solvers": solvers, "C": [1, 2], "tol": [0.1, 0.01]}, tmp_path)
    data = load_dataset("breast-cancer")
    folds = folds_of(data.y, True, 3, (4, 0))
    theirs = {
        "forest": RandomForestClassifier(5, random_state=4),
        "pipe": make_pipeline(PCA(2, random_state=4), LogisticRegression()),
        "search": search,
    }
    for label, estimator in theirs.items():
        own, model = rows[rows.label == label], make_pipeline(StandardScaler(), estimator)
        for column, scoring in (("accuracy", "accuracy"), ("auc", "roc_auc")):
            expected = cross_val_score(model, data.X, data.y, cv=folds, scoring=scoring)
            assert list(own[column]) == pytest.approx(expected)
        assert own[["kkt", "verdict", "C", "tol", "kernel", "suboptimality"]].isna().all(axis=None)
    searched = rows[rows.label == "search"]
    assert list(searched.search_seconds + searched.refit_seconds) == pytest.approx(
        searched.fit_seconds
    )
    assert "n_neighbors" in searched.chosen.iloc[0]
    header, _, *lines = (tmp_path / "tables" / "accuracy.md").read_text("utf-8").splitlines()[2:]
    assert header == "| data set | setting | forest | pipe | search | smo |"
    assert len(lines) == 4
    assert all("|  |" not in line for line in lines)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "roc_auc"])
def test_a_search_chooses_what_scikit_learns_does(tmp_path, metric):
    Cs, neighbours = [0.01, 0.3, 30.0], [1, 5, 41]
    solvers = [
        {"name": "smo", "with": {"C": Cs, "select": True, "tol": 1e-6}},
        {"estimator": "KNeighborsClassifier", "grid": {"n_neighbors": neighbours}},
    ]
    data = {"name": "digits", "rows": 300, "positive": [8]}
    study = {"datasets": data, "folds": 1, "kernels": {"name": "gaussian", "gamma": 1e-4}}
    rows = run(study | {"solvers": solvers, "metric": metric}, tmp_path)
    data = load_dataset("digits", rows=300, positive=[8])
    rivals = [
        (SVC(gamma=1e-4, tol=1e-6), {"C": Cs}),
        (KNeighborsClassifier(), {"n_neighbors": neighbours}),
    ]
    for chosen, (estimator, grid) in zip(rows.chosen, rivals, strict=True):
        theirs = GridSearchCV(estimator, grid, scoring=metric, cv=folds_of(data.y, True, 5, 0))
        assert json.loads(chosen) == theirs.fit(data.X, data.y).best_params_


def test_an_estimator_that_cannot_do_it_costs_one_row(tmp_path, warm_worker):
    class Bad(ClassifierMixin, BaseEstimator):
        def __init__(self, how="raises"):
            self.how = how

        def fit(self, X, y):
            X[:] = 0
            if self.how == "raises":
                raise RuntimeError("no luck")
            time.sleep(100 * (self.how == "hangs" and len(y) > 64))
            return self

        def predict(self, X):
            return [1]

    (tmp_path / "sparse").write_text(
        "".join(f"{k % 2} {1 + k % 2}:1 {9 + k}:1\n" for k in range(140))
    )
    solvers = [Bad(), Bad("short"), Ridge(), Bad("hangs"), GaussianNB(), "liblinear"]
    study = {"datasets": {"train": str(tmp_path / "sparse")}, "folds": 1, "time_limit": 1}
    rows = run(study | {"solvers": solvers}, tmp_path / "out")
    assert list(rows.status) == [
        "failed",
        "failed",
        "skipped",
        "time_limit",
        "converged",
        "skipped",
    ]
    assert "no luck" in rows.message[0]
    assert "linear" in rows.message[5]
    assert rows.train_accuracy[4] == 1
    assert rows.label.nunique() == 6


def test_changed_parameters_run_again_and_the_same_do_not(tmp_path, warm_worker):
    def started(C):
        pipeline = make_pipeline(FunctionTransformer(lambda X: X * C), LogisticRegression())
        return run(
            {"datasets": MOONS, "folds": 1, "solvers": pipeline}, tmp_path
        ).fit_seconds.item()

    assert started(1) == started(1) != started(2)


def test_parameters_that_differ_have_different_plain_values():
    def values():
        search = [RandomizedSearchCV(SVC(), {"C": stats.loguniform(1, top)}) for top in (9, 10)]
        arrays = [np.arange(100) + (np.arange(100) == 50) * k for k in (0, 1)]
        states = [np.random.RandomState(seed) for seed in (0, 1)]
        things = [
            *search,
            *arrays,
            *states,
            SVC(),
            SVC(C=2),
            np.sin,
            np.cos,
            lambda x: x + 1,
            lambda x: x + 2,
        ]
        return [json.dumps(plain(thing)) for thing in things]

    first = values()
    np.random.random()
    assert len({*first}) == len(first)
    assert values() == first


@pytest.mark.parametrize("kernel", [Gaussian(gamma=0.7), Laplacian(gamma=0.4)])
def test_random_features_estimate_their_kernel_and_are_nested(kernel):
    X = np.random.default_rng(0).normal(size=(30, 3)) + 1e6
    many, few = (FourierMap(kernel, 3, count, 5)(X) for count in (40_000, 7))
    assert many @ many.T == pytest.approx(kernel.gram(X), abs=0.03)
    assert few * 7**0.5 == pytest.approx(many[:, :7] * 200, abs=1e-5)


def test_approximations_come_near_the_exact_model_on_each_kind_of_problem(tmp_path):
    linear = {"with": {"kernels": "linear", "multiclass": "ovr"}}
    solvers = [
        "smo",
        {"name": "random-features", "components": 2000, "label": "random-features"},
        {"name": "liblinear"} | linear,
    ]
    solvers.append({"name": "smo", "label": "linear"} | linear)
    datasets = [
        {"name": "twonorm", "rows": 300, "features": 3},
        "wine",
        {"name": "friedman1", "rows": 200},
    ]
    study = {"datasets": datasets, "solvers": solvers, "scale": "standard", "scale_target": True}
    rows = run(study | {"folds": 2, "class_weight": "balanced"}, tmp_path)
    scores = rows.assign(score=rows.accuracy.fillna(rows.r2)).pivot_table(
        "score", "dataset", "label"
    )
    assert list(scores["random-features"]) == pytest.approx(list(scores.smo), abs=0.04)
    assert list(scores.liblinear) == pytest.approx(list(scores.linear), abs=0.04)
    assert rows.suboptimality[rows.label == "liblinear"].between(0, 0.6).all()
    assert rows.suboptimality[rows.label == "liblinear"].min() < 0.01
    assert set(rows.verdict[rows.label == "random-features"]) == {"approximate"}
    assert "penalises the bias" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('{estimator = "RandomForrestClassifier"}', "did you mean 'RandomForestClassifier'"),
        ('{estimator = "SVC", gama = 1}', "did you mean 'gamma'"),
        ('{estimator = "SVC", grid = {gama = [1, 2]}}', "did you mean 'gamma'"),
        ('{estimator = "SVC", budgets = {max_itr = [1]}}', "did you mean 'max_iter'"),
        ('{estimator = ["PCA", "SVC"], pca__components = 1}', "'pca__n_components'"),
        ('{estimator = "this.Zen"}', "--allow-plugins"),
        ('{estimator = ["PCA", "this:Zen"]}', "--allow-plugins"),
        (
            '{estimator = "BaggingClassifier", params = {estimator = {estimator = "this.Z"}}}',
            "--allow",
        ),
        ('{estimator = ["PCA", "SVC"], memory = "cache"}', "--allow-plugins"),
        ('{estimator = "PCA"}', "does not predict"),
        ('{estimator = "GridSearchCV"}', "needs `estimator`"),
        ("{estimator = 3}", "no scikit-learn estimator"),
        ('"SVC"', 'estimator = "SVC"'),
        ('"random-feature"', "did you mean 'random-features'"),
        ('{name = "nystroem", component = 5}', "did you mean 'components'"),
        ('{name = "nystroem", components = [5, 0]}', "components"),
        ('{name = "smo", with = {kernel = "linear"}}', "did you mean 'kernels'"),
        ('{name = "smo", with = {folds = 3}}', "the same for every method"),
        ('{name = "smo", with = {C = -1}}', "`C` is -1"),
        ('{name = "smo", with = 3}', "is a table"),
        ('{name = "smo", grid = {C = [1, 2]}}', "select = true"),
        ('{name = "smo", with = {metric = "acuracy"}}', "did you mean 'accuracy'"),
        ('{name = "smo", with = {metric = "neg_log_loss", select = true}}', "probabilities"),
        ('{name = "libsvm", budgets = {time_limit = [1]}}', "cannot watch the clock"),
    ],
)
def test_a_mistake_in_a_method_is_refused_before_any_trial(cli, tmp_path, entry, message):
    (tmp_path / "s.toml").write_text(f'datasets = ["moons"]\nsolvers = [{entry}]')
    result = cli("run", "s.toml")
    assert (result.code, message in result.err) == (2, True), result.err
    assert not (tmp_path / "runs").exists()
    assert "this" not in sys.modules


def test_the_first_rows_of_a_sorted_file_are_refused(cli, tmp_path):
    (tmp_path / "s.toml").write_text('solvers = "smo"\ndatasets = [{name = "iris", rows = 30}]')
    assert "set `stratify` to true" in cli("run", "s.toml").err
    with pytest.raises(ValueError, match=r"only 2 of the 3 classes.*`stratify`"):
        load_dataset("iris", rows=90)
    assert load_dataset("iris", rows=90, stratify=False).y.max() == 1
    sample = load_dataset("iris", rows=30, stratify=True)
    assert (list(np.unique(sample.y, return_counts=True)[1]), sample.notes) == ([10, 10, 10], ())


@pytest.mark.end_to_end
def test_a_run_is_repeated_from_its_folder_alone(cli, tmp_path):
    (home := tmp_path / "paper").mkdir()
    lines = [f"{k % 2} 1:{k % 2 + k / 40}\n" for k in range(40)]
    (home / "mine").write_text("".join(lines))
    (home / "own.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\nclass Model(GaussianNB): ..."
    )
    study = 'plugins = "own.py"\nfolds = 2\ndatasets = [{train = "mine"}]\n'
    (home / "s.toml").write_text(study + 'solvers = [{estimator = "own.Model"}]')
    assert cli("run", "paper/s.toml", "--out", "paper/first", "--allow-plugins").code == 0
    (home / "s.toml").unlink()
    home = home.rename(tmp_path / "moved")
    assert "--allow-plugins" in cli("run", "moved/first", "--out", "again").err
    for out in ([], ["--out", "moved/first"]):
        assert "give a new folder" in cli("run", "moved/first", "--allow-plugins", *out).err
    (home / "mine").write_text("".join(lines[:-2]))
    again = cli("run", "moved/first", "--out", "again", "--allow-plugins")
    assert again.code == 0
    assert "The data differs: mine (40 rows then, 38 now)" in again.out
    assert "The versions are the same" in again.out
    assert "40 rows then" in (tmp_path / "again" / "report.html").read_text("utf-8")
    (home / "own.py").write_text((home / "own.py").read_text() + "\nclass Model(Model): 'edited'")
    edited = cli("run", "moved/first", "--out", "edited", "--allow-plugins")
    assert "Versions differ: the code of Model" in edited.out
    (home / "own.py").unlink()
    assert "own.py is not in" in cli("run", "moved/first", "--out", "x", "--allow-plugins").err
