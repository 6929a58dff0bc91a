"""When each of smo's routes is taken, that it is right, and that watching changes nothing."""

import numpy as np
import pytest

from helpers import clouds, wave
from marginlab.kernels import Gaussian, Linear
from marginlab.solvers import (
    SVC,
    Classification,
    Solver,
    Task,
    certify,
    check_solver,
    solve,
    solve_task,
)
from marginlab.solvers.problems.certify import certify_all
from marginlab.solvers.problems.scaled_features import factorisation_flops
from marginlab.solvers.smo import batch_grid, guess, route, solver

ON_DEMAND = "a batch with kernel rows on demand"
STORED = "a batch with a stored kernel matrix"
TILED = "a batch with a kernel matrix in tiles"
DESCENT = "linear coordinate descent"
SAMPLED = "working sets from a sample's solution"
PRIMAL = "working sets, then cvxopt on the scaled primal"


def classes(rows, features, count, seed, kernel=None, apart=1.5, sizes=1):
    X, y = clouds(rows, features, seed, count, apart)
    return Task("classification", X * sizes, y, kernel or Gaussian(gamma=1 / features))


TASKS = {
    ON_DEMAND: lambda seed: classes(300, 4, 2, seed),
    STORED: lambda seed: classes(200, 5, 5, seed),
    TILED: lambda seed: classes(3030, 30, 30, seed),
    "working sets": lambda seed: Task("regression", *wave(700, 2, seed), Gaussian(gamma=1)),
    SAMPLED: lambda seed: classes(6100, 2, 2, seed, apart=0.7),
    DESCENT: lambda seed: classes(2100, 5, 2, seed, Linear()),
    f"{DESCENT}, then working sets": lambda seed: classes(
        1500, 3, 2, seed, Linear(), 1.5, [1, 30, 1e3]
    ),
    PRIMAL: lambda seed: classes(150, 3, 2, seed, Linear(), sizes=[1, 1e3, 1e8]),
}


@pytest.mark.parametrize("name", TASKS)
def test_each_route_is_named_and_reaches_another_solvers_optimum(name):
    for seed in range(2):
        task = TASKS[name](seed)
        found = solve_task(task)
        assert {solution.route for solution in found[:5]} == {found.route} == {name}
        if "then" in name:  # LIBSVM would take hours on these columns, so weak duality judges
            assert abs(certify_all(found).gap) < 1e-4
        else:
            ours, theirs = certify_all(found), certify_all(solve_task(task, "libsvm"))
            assert (found.status, ours.meets(1e-3)) == ("converged", True)
            assert ours.dual_objective == pytest.approx(theirs.dual_objective, rel=1e-4)


@pytest.mark.parametrize("name", TASKS)
def test_a_callback_changes_neither_the_route_nor_a_bit(name):
    task, reports = TASKS[name](0), []
    quiet, watched = solve_task(task), solve_task(task, callback=reports.append)
    assert (watched.route, watched.coef.tobytes()) == (quiet.route, quiet.coef.tobytes())
    assert max(report.iterations for report in reports) > 0


def test_a_batch_reports_the_problems_own_variables():
    problem, reports = Classification(*clouds(80), Gaussian(gamma=1), C=3), []
    solution = solve(problem, callback=reports.append)
    assert solution.route == ON_DEMAND
    np.testing.assert_allclose(reports[-1].beta, solution.coef)
    assert reports[-1].violation == pytest.approx(certify(problem, solution).kkt)
    assert (reports[0].violation, reports[-1].iterations) == (2, solution.iterations)


@pytest.mark.parametrize("count", [2, 3])
def test_solve_and_the_estimator_run_the_same_code_verbose_or_not(count, capsys):
    task = classes(90, 3, count, 0)
    found = solve_task(task) if count > 2 else [solve(task.problem(0))]
    for verbose in (False, True):
        model = SVC(kernel=task.kernel, verbose=verbose).fit(task.X, task.y)
        assert model.route_ == found[0].route
        assert [s.coef.tobytes() for s in model.solutions_] == [s.coef.tobytes() for s in found]
    assert model.route_ in capsys.readouterr().err


ALONE = (batch_grid, "batch_route", lambda *_: None)
FORCED = {  # what makes even the contract's tiny problems take a route
    ON_DEMAND: [],
    STORED: [(route, "FEW_FITS", 0)],
    TILED: [(route, "STORED_ROWS", 0)],
    "working sets": [ALONE],
    SAMPLED: [
        ALONE,
        (guess, "SHARE", 0.5),
        (guess, "may_use_sample", lambda rows, _: rows > 20),
        (guess, "mostly_bound", lambda *_: True),
    ],
    DESCENT: [ALONE, (route, "whole_block", lambda _: 0)],
    PRIMAL: [
        ALONE,
        (
            solver,
            "steps_before_primal",
            lambda p, _: 1 if p.balanced and factorisation_flops(p) else None,
        ),
    ],
}


@pytest.mark.parametrize("name", FORCED)
def test_each_route_keeps_the_contract(name, monkeypatch):
    taken = set()

    class Recording(Solver):
        name = "recording"

        def solve_task(self, task, tol, time_limit):
            taken.add((found := solve_task(task, "smo", tol, time_limit)).route)
            return found

    for change in FORCED[name]:
        monkeypatch.setattr(*change)
    check_solver(Recording())
    assert name in taken
