"""Each solver and formulation: its time, and the counts and errors that have no noise."""

import traceback
from collections.abc import Callable
from typing import Any

from .common import CASES, Timed, case, public

Figures = dict[str, Any]


class Solve(Timed):
    params, param_names = CASES, ["case"]

    def prepare(self, name: str) -> Callable[[], Any]:
        return case(name)[1]

    def time_solve(self, name: str) -> None:
        self.call()


def _figures(name: str) -> Figures:
    problem, call = case(name)
    solution, certify = call(), public("solvers.certify")
    found = certify(problem, solution)
    # The optimum is another solver's, so that a wrong answer cannot agree with itself.
    other = "ridge" if solution.loss == "squared" else "smo" if name == "libsvm" else "libsvm"
    optimum = certify(problem, public("solvers.solve")(problem, other, 1e-5)).dual_objective
    return {
        "evaluations": solution.kernel_evaluations or 0,
        "iterations": solution.iterations or 0,
        "support": found.n_support,
        "kkt": found.kkt,
        "error": abs(found.dual_objective / optimum - 1),
    }


class Counters:
    params, param_names = CASES, ["case"]

    def setup_cache(self) -> Figures:
        """Each case is solved once for all five figures. One that breaks does not hide the rest."""
        cache: Figures = {}
        for name in CASES:
            try:
                cache[name] = _figures(name)
            except NotImplementedError:
                continue
            except Exception:
                cache[name] = traceback.format_exc()
        return cache

    def setup(self, cache: Figures, name: str) -> None:
        if name not in cache:
            raise NotImplementedError(name)
        if isinstance(cache[name], str):
            raise RuntimeError(cache[name])

    def track_kernel_evaluations(self, cache: Figures, name: str) -> float:
        return cache[name]["evaluations"]

    def track_iterations(self, cache: Figures, name: str) -> float:
        return cache[name]["iterations"]

    def track_support_vectors(self, cache: Figures, name: str) -> float:
        return cache[name]["support"]

    def track_kkt_violation(self, cache: Figures, name: str) -> float:
        return cache[name]["kkt"]

    def track_objective_error(self, cache: Figures, name: str) -> float:
        return cache[name]["error"]
