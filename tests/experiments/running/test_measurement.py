"""A row says how its problem was solved, and is about the model that an estimator would give."""

import numpy as np
import pytest
from sklearn.metrics import root_mean_squared_error

from dishonest import named
from helpers import clouds
from marginlab.experiments import read_results, run
from marginlab.solvers import SVC, SVR, Solution, solve

MOONS = {"name": "moons", "rows": 200, "test_rows": 50}


def saved(path, X, y):
    np.savez(path, X=X, y=y, X_test=X, y_test=y)
    return {"train": str(path)}


def test_every_kind_of_method_has_a_route(tmp_path):
    def bare(problem):
        return Solution(problem, (best := solve(problem)).coef, best.bias)

    methods = [
        "smo",
        "qp",
        named("bare", bare),
        "random-features",
        SVC(),
        {"estimator": "GaussianNB"},
    ]
    rows = run({"datasets": MOONS, "solvers": methods}, tmp_path)
    batch = "a batch with kernel rows on demand"
    assert list(rows.route.drop(3)) == [batch, "cvxopt on the dual", "bare", batch, "GaussianNB"]
    assert rows.route[3].startswith("random features")
    assert "cvxopt on the dual" in (tmp_path / "tables" / "routes.md").read_text("utf-8")


def test_the_report_says_that_smo_handed_its_work_on(tmp_path, cli):
    X, y = clouds(100)
    data = saved(tmp_path / "raw.npz", X * [1, 1e3, 1e8], y)
    rows = run({"datasets": data, "solvers": "smo", "kernels": "linear"}, tmp_path / "out")
    assert rows.route[0] == "working sets, then cvxopt on the scaled primal"
    assert (
        f"smo changed its method on the way: {rows.route[0]}" in cli("report", tmp_path / "out").out
    )


@pytest.mark.filterwarnings("ignore")
def test_an_unfinished_fit_is_the_same_model_as_the_estimators(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 3)) * [1, 1e3, 1e8], rng.normal(size=120)
    study = {"datasets": saved(tmp_path / "raw.npz", X, y), "kernels": "linear"}
    (row,) = run(
        study | {"solvers": {"name": "libsvm", "max_iter": 3}}, tmp_path / "out"
    ).itertuples()
    model = SVR(kernel="linear", solver="libsvm", max_iter=3).fit(X, y)
    assert (row.status, "moved towards one" in row.message) == ("stalled", True)
    assert row.rmse == pytest.approx(root_mean_squared_error(y, model.predict(X)))


def test_a_search_with_unfinished_fits_is_reported(tmp_path, cli):
    solvers = [{"name": "smo-textbook", "max_iter": 200}, "smo"]
    study = {"datasets": MOONS, "solvers": solvers, "C": [0.01, 1e6], "select": True}
    rows = run(study, tmp_path)
    assert "C = 1e+06" in rows.search_message[0]
    assert list(rows.search_message.isna()) == [False, True]
    assert "search scored fits that did not converge" in cli("report", tmp_path).out


def test_qp_has_an_anytime_curve(tmp_path):
    final = run({"datasets": MOONS, "solvers": "qp", "C": 10, "anytime": True}, tmp_path)
    rows = read_results(tmp_path, early_stopped=True)
    assert rows.iterations.nunique() > 3
    assert rows.suboptimality.max() > 100 * final.suboptimality.abs().item()
    assert set(rows.verdict) == {"certified"}
