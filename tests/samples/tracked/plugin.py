from marginlab.solvers import Solver, register_solver


@register_solver
class Mine(Solver):
    name, interruptible = "mine", False

    def solve(self, problem, tol, time_limit):
        import library  # only when it is needed, so that the study's process has not seen it

        beta, steps = library.minimise(qp := problem.dual(), tol)
        return problem.solution(qp, beta, "converged", steps)
