"""Two features lifted to three, in which a curved boundary is a plane."""

from dataclasses import dataclass

from marginlab.kernels import Polynomial
from marginlab.solvers import Classification, Solution, solve

from .points import Generated, require_two_classes
from .program import program
from .settings import Choice, Scale, setting


@dataclass(frozen=True)
class Lift(Generated):
    data: str = setting("circles", Choice("Data", ("circles", "xor", "moons")))
    rows: int = setting(100, Scale("Points", 10, 1000))
    C: float = setting(10.0, Scale("C", 0.01, 1000.0))
    turn: int = setting(-35, Scale("Turn", -180, 180, 5))
    tilt: int = setting(15, Scale("Tilt", -90, 90, 5))

    def solved(self) -> Solution:
        require_two_classes(points := self.generated())
        return solve(Classification(points.X, points.y, Polynomial(degree=2, coef0=0), C=self.C))

    def python(self) -> str:
        imports = {
            "experiments": ["load_dataset"],
            "experiments.plots": ["plot_boundary", "plot_lift"],
            "kernels": ["Polynomial"],
            "solvers": ["Classification", "solve"],
        }
        lines = [
            *self.data_python(),
            f"solution = solve(Classification(X, y, Polynomial(degree=2, coef0=0), C={self.C}))",
            'print(f"training: {np.mean((solution.decision_function(X) > 0) == (y > 0)):.3f}")',
            'figure = plt.figure(figsize=(11, 5), layout="constrained")',
            'lifted = plot_lift(solution, figure.add_subplot(121, projection="3d"))',
            f"lifted.view_init(elev={self.tilt}, azim={self.turn})",
            'plot_boundary(solution, ax=figure.add_subplot(122, aspect="equal"))',
        ]
        return program(imports, [], lines)
