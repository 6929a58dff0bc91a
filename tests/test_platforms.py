"""Other processors, and platforms on which cvxopt or asv has no wheel."""

import sys

import numpy as np
import pytest

from helpers import clouds
from marginlab.kernels import Gaussian, Linear
from marginlab.solvers import Classification, Declined, certify, solve
from marginlab.solvers.precompile import ROWS, kinds_of_rows

CLASSES = np.arange(ROWS) % 5
KINDS = kinds_of_rows(np.random.default_rng(0), CLASSES)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_rows_reaches_another_solvers_optimum(kind):
    """Each has arithmetic of its own, which `make aarch64` compiles for ARM."""
    problem = Classification(KINDS[kind][:1500], CLASSES[:1500] < 2, Gaussian(gamma="scale"))
    ours, theirs = (certify(problem, solve(problem, solver)) for solver in ("smo", "libsvm"))
    assert ours.meets(1e-3)
    assert ours.dual_objective == pytest.approx(theirs.dual_objective, rel=1e-4)


@pytest.fixture
def no_cvxopt(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxopt", None)


@pytest.mark.parametrize("solver", ["qp", "qp-primal"])
def test_a_solver_that_needs_cvxopt_says_so(no_cvxopt, solver):
    with pytest.raises(Declined, match="cvxopt is not installed"):
        solve(Classification(*clouds(), Linear()), solver)


def test_smo_claims_no_optimum_that_only_cvxopt_could_reach(no_cvxopt):
    X, y = clouds(150)
    assert solve(Classification(X, y, Linear())).status == "converged"
    raw = solve(Classification(X * [1, 1e3, 1e8], y, Linear()))
    assert (raw.status, "cvxopt is not installed" in raw.message) == ("stalled", True)


def test_tracking_says_that_it_needs_asv(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "asv", None)
    found = cli("track", "gate")
    assert (found.code, "tracking needs asv" in found.err) == (2, True)
