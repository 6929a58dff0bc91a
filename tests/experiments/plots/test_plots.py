import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from helpers import clouds, wave
from marginlab.experiments import load_dataset, plots
from marginlab.kernels import Gaussian, Linear, Polynomial
from marginlab.solvers import SVC, SVR, Classification, NuSVR, solve

X, y = clouds(features=2)


@pytest.fixture
def ax():
    yield pyplot.subplots()[1]
    pyplot.close("all")


def test_the_boundary_is_where_f_is_zero_and_the_rings_are_the_support_vectors(ax):
    model = SVC().fit(X, y)
    assert plots.plot_boundary(model, ax=ax) is ax
    for level, path in zip((-1, 0, 1), ax.collections[1].get_paths()):
        assert model.decision_function(path.vertices) == pytest.approx(level, abs=1e-2)
    rings = [tuple(p) for c in ax.collections if c.get_label()[0] != "_" for p in c.get_offsets()]
    assert sorted(rings) == sorted(map(tuple, model.support_vectors_))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [SVC(), make_pipeline(StandardScaler(), SVC())])
def test_a_frame_names_the_axes_and_the_legend_names_each_class(model, ax):
    frame, names = pd.DataFrame(X, columns=["cost in $", "age"]), np.where(y > 0, "ill", "well")
    plots.plot_boundary(model.fit(frame, names), frame, names, ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"cost in \$", "age")
    points, labels = ax.get_legend_handles_labels()
    assert points[labels.index("ill")].get_offsets().tolist() == X[y > 0].tolist()


def test_the_lifts_plane_is_where_f_is_zero_and_meets_the_cone_in_the_boundary(ax):
    rings = load_dataset("circles", rows=60)
    solution = solve(Classification(rings.X, rings.y, Polynomial(degree=2, coef0=0), C=10))
    u, v, product = plots.plot_lift(solution).lines[-1].get_data_3d()
    assert product**2 == pytest.approx(2 * u * v)
    in_the_plane = np.c_[np.sqrt(u), np.copysign(np.sqrt(v), product)]
    assert solution.decision_function(in_the_plane) == pytest.approx(0, abs=1e-9)
    with pytest.raises(ValueError, match="coef0=0"):
        plots.plot_lift(solve(Classification(rings.X, rings.y, Linear())))


def test_many_classes_need_the_data_and_only_a_plane_can_be_drawn(ax):
    data = clouds(features=2, classes=3)
    with pytest.raises(ValueError, match="pass X"):
        plots.plot_boundary(SVC().fit(*data), ax=ax)
    with pytest.raises(ValueError, match="2 features"):
        plots.plot_boundary(SVC().fit(*clouds()), ax=ax)
    assert len(plots.plot_boundary(SVC().fit(*data), *data, ax=ax).collections) == 4


def test_the_tube_has_the_models_width(ax):
    data = wave(features=1)
    assert (
        plots.plot_tube(SVR(epsilon=0.25).fit(*data), ax).get_legend().texts[0].get_text()
        == "ε = 0.25"
    )
    assert "beyond it" in plots.plot_tube(NuSVR().fit(*data)).get_legend_handles_labels()[1]


def test_gram_spectrum_grid_and_convergence(ax):
    assert np.allclose(plots.plot_gram(Linear(), X).images[0].get_array(), X @ X.T)
    assert plots.plot_spectrum(Linear(), X).lines[0].get_ydata() == pytest.approx(
        np.linalg.svd(X)[1] ** 2
    )
    assert plots.plot_grid(X, y, [1, 2], [1]).shape == (2, 1)
    problem = Classification(X, y, Gaussian(gamma=1))
    steps, violations = plots.plot_convergence(problem, ax=ax).lines[0].get_data()
    assert (steps[-1], violations[0]) == (solve(problem, "smo-textbook").iterations, 2)


def test_a_time_out_is_drawn_but_not_fitted(ax):
    sizes = np.array([10, 20, 40, 80])
    results = pd.DataFrame({"size": sizes, "n_train": sizes, "fit_seconds": [1, 8, 64, 70]})
    results = results.assign(status=["converged"] * 3 + ["time_limit"], label="qp", solver="qp")
    plots.plot_scaling(results.assign(dataset="d", setting="s", tol=1), ax=ax)
    assert ax.get_legend_handles_labels()[1] == [
        "qp: exponent 3.00",
        "extrapolated",
        "out of time: at least this",
    ]
