"""A status is true of the model that the user gets."""

from fractions import Fraction

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

from helpers import clouds
from marginlab.solvers import SVC, SVCCV, SVR, OneClassSVM
from marginlab.solvers.registry import make_solver


def exact_outputs(model, X):
    """f from the attributes, in exact arithmetic."""
    degree, constant = (model.degree, 1) if model.kernel == "poly" else (1, 0)
    terms = [
        (Fraction(c), [*map(Fraction, z)])
        for c, z in zip(model.dual_coef_[0], model.support_vectors_)
    ]

    def output(x):
        dots = ((c, sum(Fraction(a) * b for a, b in zip(x, z))) for c, z in terms)
        return float(
            sum(c * (dot + constant) ** degree for c, dot in dots) + Fraction(model.intercept_[0])
        )

    return np.array(list(map(output, X)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("options", "spread", "offset", "status"),
    [
        ({"kernel": "poly", "degree": 2}, 10, 2000, "stalled"),
        ({"kernel": "poly", "degree": 2}, 1, 20, "converged"),
        ({"kernel": "linear"}, 1, 6e6, "converged"),
        ({"kernel": "linear"}, 30, 1.6e9, "converged"),
        ({"kernel": "linear"}, 1e8, 1.6e9, "stalled"),
    ],
)
def test_a_converged_models_attributes_give_its_predictions(options, spread, offset, status):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(80, 3))
        y, X[:, 0] = X[:, 1] + 0.3 * rng.normal(size=80), offset + spread * X[:, 0]
        model = SVR(gamma=1, coef0=1, **options).fit(X, y)
        assert (model.status_, model.certificate_.meets(1e-3)) == (status, status == "converged")
        assert model.score(X, y) > 0.8
        if status == "converged":
            np.testing.assert_allclose(
                exact_outputs(model, X[:15]), model.predict(X[:15]), atol=1e-3
            )


@pytest.mark.parametrize("seed", range(2))
def test_one_class_on_raw_pixels_converges(seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (1000, 784)) * 1.0
    with pytest.warns(UserWarning, match="scale the features"):
        model = OneClassSVM(kernel="linear", nu=0.05).fit(pixels)
    assert model.status_ == "converged"
    assert (model.predict(pixels) == -1).mean() <= 0.05


def test_a_search_says_that_fits_stalled_and_scores_the_models_that_they_give():
    (X, y), solver = clouds(100), make_solver("smo-textbook", max_iter=2)
    with pytest.warns(ConvergenceWarning) as caught:
        search = SVCCV(Cs=[10], gammas=[5], solver=solver).fit(X, y)
        scores = cross_val_score(SVC(C=10, gamma=5, solver=solver), X, y)
    assert "in some fits of the search, first at C = 10" in str(caught[0].message)
    assert search.best_score_ == pytest.approx(scores.mean())
