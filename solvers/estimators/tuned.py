"""A classifier that chooses C and γ by cross-validation."""

import warnings
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv

from marginlab.kernels.arrays import Array, positive
from marginlab.kernels.named import KERNELS
from marginlab.kernels.registry import parameters_of

from ..clock import Clock
from ..models.grid_search import DEFAULT_CS, DEFAULT_GAMMAS, Search, best_cell
from .classifiers import Classifier


@dataclass(eq=False, repr=False, kw_only=True)
class SVCCV(Classifier):
    """`SVC` at the C and γ with the best cross-validated accuracy, refitted on all rows.

    It finds what `GridSearchCV(SVC())` would, sharing work between the cells of the grid.

    Args:
        Cs: By default 2⁻⁵, 2⁻³, …, 2¹⁵.
        gammas: By default 2⁻¹⁵, 2⁻¹³, …, 2³. A kernel object keeps its own width unless these are
            given. Unused if the kernel has no γ.
        cv: A number of stratified folds, or any scikit-learn splitter.
        time_limit: Seconds for the search, and as many again for the last fit.

    Attributes:
        best_params_: The chosen `C`, and `gamma` if one was chosen.
        best_score_: Its mean accuracy, which is optimistic as an estimate for new data.
        cv_results_: `param_C`, `param_gamma`, `mean_test_score` and `std_test_score`, by cell.
    """

    problem_kind = "classification"

    Cs: Any = None
    gammas: Any = None
    cv: Any = 5
    verbose: Any = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and then refit. `groups` go to the splitter, for one such as `GroupKFold`."""
        given = np.ravel(DEFAULT_CS if self.Cs is None else self.Cs)
        Cs = sorted(positive("C", C, infinite=True) for C in given)
        gammas: list[Any] = [None]
        named = isinstance(self.kernel, str)
        kind: Any = KERNELS.find(self.kernel) if named else type(self.kernel)
        searched = named or (self.gammas is not None and kind in KERNELS.own.values())
        if searched and "gamma" in parameters_of(kind):
            widths = DEFAULT_GAMMAS if self.gammas is None else self.gammas
            gammas = np.array(widths, object, ndmin=1).tolist()
        if not Cs or not gammas:
            raise ValueError("Cs and gammas must each have at least one value")
        if searched and not named and gammas != [None]:
            kernels = [self.kernel.with_gamma(gamma) for gamma in gammas]
        else:
            kernels = [self._kernel_with(gamma, self.degree, X) for gamma in gammas]
        X, y = self._training_data(kernels[0], X, y)
        X, solver = kernels[0].items(X), self.configured_solver()
        self._task(kernels[0], X, y, sample_weight, C=Cs[0])  # bad input fails before any search
        splitter = check_cv(self.cv, y, classifier=True)
        folds = list(splitter.split(np.zeros((len(y), 1)), y, groups))
        options = self.task_options()
        limits = (positive("tol", self.tol), Clock(self.time_limit))
        search = Search(self.problem_kind, X, y, folds, solver, *limits, options, sample_weight)
        scores = search.scores(kernels, [{"C": C} for C in Cs])
        self.__dict__.update(best := search_results(Cs, gammas, scores, search.clock))
        task = self._task(kernels[gammas.index(best["gamma_"])], X, y, sample_weight, C=best["C_"])
        return self._adopt(self._train(task, solver))


def search_results(
    Cs: list[float], gammas: list[Any], scores: Array, clock: Clock
) -> dict[str, Any]:
    """Return the attributes of an estimator chosen by these scores: Cs × gammas × folds."""
    if clock.expired:
        text = "the search ran out of time, so some cells were not tried; raise time_limit"
        warnings.warn(text, ConvergenceWarning, stacklevel=3)
    row, column = best_cell(scores)
    C, gamma = Cs[row], gammas[column]
    return {
        "C_": C,
        "gamma_": gamma,
        "best_params_": {"C": C} | ({} if gamma is None else {"gamma": gamma}),
        "best_score_": float(scores[row, column].mean()),
        "cv_results_": {
            "param_C": [C for C, _ in product(Cs, gammas)],
            "param_gamma": [gamma for _, gamma in product(Cs, gammas)],
            "mean_test_score": scores.mean(axis=2).ravel(),
            "std_test_score": scores.std(axis=2).ravel(),
        },
    }
