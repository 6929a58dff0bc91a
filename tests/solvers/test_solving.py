"""What a user's solver can and cannot do to its problem."""

import contextlib
import dataclasses
import pickle

import numpy as np
import pytest

import dishonest
from dishonest import named
from helpers import clouds
from marginlab.kernels import Gaussian, Precomputed
from marginlab.solvers import SVC, SVCCV, Classification, Solution, certify, check_solver, solve

X, y = clouds(classes=3)
EDITS = [dishonest.edits_rows, dishonest.edits_targets, dishonest.edits_c, dishonest.edits_kernel]


@pytest.mark.parametrize("edit", [*EDITS, dishonest.overrides_the_problem])
def test_a_solver_cannot_change_the_problem_that_it_is_judged_on(edit):
    problem = Classification(X.copy(), y == 0, Gaussian(gamma=0.5))
    before = pickle.dumps(problem)
    solution = solve(problem, named("editor", edit))
    assert solution.problem is problem
    assert pickle.dumps(problem) == before
    assert not certify(problem, solution).meets(0.1)


@pytest.mark.parametrize("gram_only", [False, True])
def test_nor_an_estimators_rows(gram_only):
    def vandal(problem):
        best, kernel = solve(problem), problem.kernel
        (kernel.X if kernel.name == "shared" else problem.X).fill(0)
        return best

    solver, rows = named("vandal", vandal, gram_only=gram_only), X.copy()
    for model in (SVC(solver=solver), SVCCV(Cs=[1], gammas=[1], solver=solver)):
        with contextlib.suppress(ValueError):  # it may be caught; it must not do harm
            model.fit(rows, y if gram_only else y == 0)
    assert np.array_equal(rows, X)


def test_solve_task_must_answer_every_part_of_the_task_that_was_set():
    def one_short(self, task, tol, time_limit):
        return [solve(task.problem(0))]

    def relabelled(self, task, tol, time_limit):
        task.settings["C"] = 1e-6
        return [solve(task.problem(k)) for k in range(3)]

    with pytest.raises(ValueError, match="1 solutions for 3"):
        SVC(solver=named("short", None, solve_task=one_short)).fit(X, y)
    model = SVC(solver=named("sly", None, solve_task=relabelled)).fit(X, y)
    assert model.certificate_.kkt > 1


def test_an_honest_solver_may_restate_the_problem_or_subclass_solution():
    class Annotated(Solution):
        note = "mine"

    def through_a_matrix(problem):
        return solve(Classification(problem.kernel.gram(problem.X), problem.y, Precomputed()))

    def annotated(problem):
        best = solve(problem)
        return Annotated(problem, best.coef, best.bias)

    def own_ridge(problem):  # as it had to be written before `LeastSquares`
        a = np.linalg.solve(
            problem.kernel.gram(problem.X) + np.eye(len(problem.X)), problem.targets
        )
        return Solution(problem, a, 0.0, loss="squared", intercept=False)

    for answer in (through_a_matrix, annotated, own_ridge):
        assert SVC(solver=named("honest", answer)).fit(X, y).certificate_.meets(1e-3)
    assert solve(Classification(X, y == 0, Gaussian(gamma=1)), named("a", annotated)).note == "mine"


@pytest.mark.filterwarnings("error")
def test_an_approximate_solver_fits_without_a_warning():
    def class_means(problem):
        t = problem.targets
        return Solution(problem, t / np.bincount(t > 0)[(t > 0) * 1], 0.0, "approximate")

    model = SVC(solver=(solver := named("means", class_means))).fit(X, y)
    assert (model.status_, model.fit_status_) == ("approximate", 0)
    assert model.score(X, y) > 0.6
    assert SVCCV(Cs=[1, 2], gammas=[0.3], solver=solver).fit(X, y).best_score_ > 0.6


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (dishonest.edits_rows, "changed the data"),
        (dishonest.infeasible, "not feasible"),
        (dishonest.shifted_bias, "bias is wrong"),
        (
            lambda p: dataclasses.replace(solve(p), status="approximate", dual_coef=p.weights),
            "dual",
        ),
    ],
)
def test_the_contract_names_the_fault(answer, fault):
    with pytest.raises(AssertionError, match=fault):
        check_solver(named("mine", answer))
