"""Memory on 12,000 rows, whose whole kernel matrix would take 1.2 GB."""

import tracemalloc

from .common import blobs, gaussian, public


def _work(solver: str, rows: int) -> None:
    X, y = blobs(rows, 4, apart=4)
    problem = public("solvers.Classification")(X, y, gaussian(0.2))
    solution = public("solvers.solve")(problem, solver)
    public("solvers.certify")(problem, solution)
    solution.decision_function(X)


class Memory:
    params, param_names = ["smo", "ridge-cg"], ["solver"]

    def setup_cache(self) -> None:
        """asv runs this in a process of its own, so the compiler's memory is not counted."""
        for solver in self.params:
            _work(solver, 12000)

    def peakmem_solve_certify_predict(self, solver: str) -> None:
        _work(solver, 12000)

    def track_allocated_megabytes(self, solver: str) -> float:
        """Unlike resident memory, this sees an array that is allocated and hardly touched."""
        _work(solver, 500)
        tracemalloc.start()
        _work(solver, 12000)
        return tracemalloc.get_traced_memory()[1] / 2**20


class ManyClasses:
    def track_allocated_megabytes(self) -> float:
        """The values of all 1,770 class pairs on these rows would take 283 MB."""
        model, Z = public("solvers.SVC")().fit(*blobs(300, 60, 60)), blobs(20000, 60)[0]
        model.predict(Z[:10])
        tracemalloc.start()
        model.predict(Z)
        return tracemalloc.get_traced_memory()[1] / 2**20
