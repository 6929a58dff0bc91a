import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm

from helpers import clouds, wave
from marginlab.kernels import Gaussian, Sigmoid
from marginlab.solvers import (
    SVC,
    SVCCV,
    SVR,
    Classification,
    Declined,
    KernelRidge,
    LeastSquares,
    NuSVC,
    NuSVR,
    OneClassSVM,
    Regression,
    certify,
    check_solver,
    load_model,
    save_model,
    solve,
)
from marginlab.solvers.approximate.nystroem import Nystroem

KERNEL = Gaussian(gamma=0.5)


def problem_of(kind, seed):
    X, y = clouds(120, seed=seed) if kind is Classification else wave(120, seed=seed)
    return kind(X, y, KERNEL, C=3.0)


@given(
    st.sampled_from([Classification, Regression, LeastSquares]),
    st.sampled_from(["uniform", "pivoted"]),
    st.integers(0, 1000),
)
def test_suboptimality_is_never_negative_and_falls_to_nothing(kind, landmarks, seed):
    problem = problem_of(kind, seed)
    exact = solve(problem, "ridge" if kind is LeastSquares else "qp", 1e-8)
    optimum, excess = certify(problem, exact).dual_objective, []
    for components in (3, 10, 30, 120):
        options = {"components": components, "landmarks": landmarks, "seed": seed}
        solution = solve(problem, "nystroem", 1e-5, **options)
        found = certify(problem, solution)
        assert found.feasible
        assert found.n_support <= components
        assert found.dual_objective <= optimum * (1 + 1e-7)
        excess.append(found.primal_objective / optimum - 1)
    assert excess[0] > 0.01
    assert (np.diff(excess) < 1e-4).all()
    assert -1e-9 < excess[-1] < 1e-3


def test_it_is_libsvm_on_the_projected_kernel():
    problem = problem_of(Classification, 0)
    solution = solve(problem, "nystroem", 1e-6, components=12)
    side = KERNEL.gram(problem.X, problem.X[solution.coef != 0])
    K = side @ np.linalg.solve(side[solution.coef != 0], side.T)
    theirs = svm.SVC(kernel="precomputed", C=3.0, tol=1e-8).fit(K, problem.targets)
    assert solution.decision_function(problem.X) == pytest.approx(
        theirs.decision_function(K), abs=1e-3
    )


def test_least_squares_is_the_normal_equations_on_the_landmarks():
    problem = problem_of(Regression, 1)
    solution = solve(problem, "nystroem", components=15, loss="squared")
    chosen = solution.coef != 0
    A = np.c_[KERNEL.gram(problem.X, problem.X[chosen]), np.ones(120)]
    penalty = np.pad(KERNEL.gram(problem.X[chosen]), (0, 1)) / 3.0
    weights = np.linalg.solve(A.T @ A + penalty, A.T @ problem.targets)
    assert solution.loss == "squared"
    assert solution.decision_function(problem.X) == pytest.approx(A @ weights, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"landmarks": "pivoted"}, {"loss": "squared"}])
def test_it_keeps_the_contract(options):
    check_solver(Nystroem(components=10, **options))


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_many_classes_share_the_landmarks(multiclass):
    X, y = clouds(200, classes=4, features=4, apart=3)
    model = SVC(solver=Nystroem(components=24), multiclass=multiclass).fit(X, y)
    assert len(model.support_) == 24
    assert model.score(X, y) > SVC().fit(X, y).score(X, y) - 0.05
    assert SVCCV(Cs=[0.1, 1], solver=Nystroem(components=24)).fit(X, y).best_score_ > 0.85


def test_repeated_rows_and_weights_of_zero_do_no_harm():
    X, y = clouds(20)
    problem = Classification(np.tile(X, (4, 1)), np.tile(y, 4), KERNEL, weights=np.arange(80) > 9)
    found, exact = (certify(problem, solve(problem, name, 1e-6)) for name in ("nystroem", "smo"))
    assert found.primal_objective == pytest.approx(exact.dual_objective, rel=1e-4)


def test_it_declines_what_it_cannot_approximate():
    X, y = clouds()
    for problem in (Classification(X, y, KERNEL, C=np.inf), Classification(X, y, Sigmoid())):
        with pytest.raises(Declined):
            solve(problem, "nystroem")


@pytest.mark.parametrize("loss", ["svm", "squared"])
def test_class_pairs_are_certified_on_their_own_problems(loss, tmp_path):
    X, y = clouds(90, classes=3)
    exact = SVC(gamma=0.5, tol=1e-7, solver="smo" if loss == "svm" else "ridge").fit(X, y)
    few, every = (
        SVC(gamma=0.5, tol=1e-6, solver=Nystroem(n, loss=loss)).fit(X, y) for n in (6, 90)
    )
    optimum = exact.certificate_.dual_objective
    assert few.certificate_.dual_objective < optimum < few.certificate_.primal_objective
    assert every.certificate_.primal_objective == pytest.approx(optimum, rel=1e-5)
    assert every.decision_function(X) == pytest.approx(exact.decision_function(X), abs=1e-3)
    assert (few.certificate_.n_support, list(few.n_support_)) == (6, [2, 2, 2])
    save_model(few, tmp_path / "model")
    assert list(load_model(tmp_path / "model").predict(X)) == list(few.predict(X))


def test_class_pairs_are_libsvm_on_the_projected_kernel():
    X, y = clouds(120, classes=4, features=4)
    model = SVC(gamma=0.5, tol=1e-6, solver=Nystroem(12), decision_function_shape="ovo").fit(X, y)
    side = KERNEL.gram(X, X[model.support_])
    K = side @ np.linalg.solve(side[model.support_], side.T)
    theirs = svm.SVC(kernel="precomputed", tol=1e-8, decision_function_shape="ovo").fit(K, y)
    assert model.decision_function(X) == pytest.approx(theirs.decision_function(K), abs=1e-3)


def test_every_estimator_takes_it():
    (X, y), t = clouds(60, classes=3), wave(60, 3)[1]
    for kind, target in ((NuSVC, y), (SVR, t), (NuSVR, t), (OneClassSVM, y), (KernelRidge, t)):
        settings = {"kernel": "rbf", "gamma": 0.5}
        own = {"loss": "squared", "intercept": False} if kind is KernelRidge else {}
        exact = kind(**settings).fit(X, target).certificate_
        found = kind(**settings, solver=Nystroem(60, **own)).fit(X, target).certificate_
        assert found.primal_objective == pytest.approx(exact.dual_objective, rel=0.01), kind
