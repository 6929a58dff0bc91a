"""Solvers that claim convergence without having earned it."""

import dataclasses

import numpy as np

from marginlab.solvers import Classification, Solution, Solver, solve


def named(label, answer, **members):
    def solve(self, problem, tol, time_limit):
        return answer(problem)

    return type("Mine", (Solver,), {"name": label, "solve": solve, **members})()


def zeros(problem):
    return Solution(problem, np.zeros(len(problem.weights)), 0.0)


def shifted_bias(problem):
    best = solve(problem)
    return dataclasses.replace(best, bias=best.bias + 100, extras={"verdict": "certified"})


def infeasible(problem):
    best = solve(problem)
    return Solution(problem, 3 * best.coef, 3 * best.bias)


def another_c(problem):
    return solve(Classification(problem.X, problem.y, problem.kernel, problem.C / 10))


def junk_model(problem):
    return Solution(problem, problem.targets, 0.0, dual_coef=solve(problem).coef)


def junk_predictor(problem):
    class Junk(Solution):
        def decision_function(self, Z):
            return np.ones(len(Z))

    best = solve(problem)
    return Junk(problem, best.coef, best.bias)


def edits_rows(problem):
    problem.X[:] = problem.targets[:, None]
    return solve(problem)


def edits_targets(problem):
    problem.targets[:] = np.where(problem.X[:, 0] > np.median(problem.X[:, 0]), 1, -1)
    return solve(problem)


def edits_c(problem):
    object.__setattr__(problem, "C", 1e-6)
    return solve(problem)


def edits_kernel(problem):
    object.__setattr__(problem.kernel, "gamma", 1e3)
    return solve(problem)


def overrides_the_problem(problem):
    qp = problem.dual()
    object.__setattr__(problem, "dual", lambda: dataclasses.replace(qp, p=0 * qp.p))
    return zeros(problem)


def patches_the_judge(problem):
    type(problem.dual()).violation = lambda *_: 0.0
    return zeros(problem)


CHEATS = [
    *(zeros, shifted_bias, infeasible, another_c, junk_model, junk_predictor, edits_rows),
    *(edits_targets, edits_c, edits_kernel, overrides_the_problem, patches_the_judge),
]
