"""Counts, exponents and forecasts, against hand calculations and machines of known speed."""

import math
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from helpers import SAMPLES
from marginlab.experiments import forecast, load_dataset, run
from marginlab.experiments.analysis.curve import Curve, crossings
from marginlab.experiments.analysis.scaling import fit_power_law, power_law
from marginlab.experiments.report import build
from marginlab.experiments.results.table import from_public_table
from marginlab.experiments.results.words import duration, memory
from marginlab.solvers import Solver, solve

DRIFT = 1.12  # what the manual says is added for caches, which these machines lack
SIZES = 250 * 2 ** np.arange(5)
COLUMNS = "dataset label setting rows seconds seconds_low seconds_high peak_mb fits_in_memory note"


def trials(sizes, seconds, label="mine", **columns):
    rows = {"size": sizes, "n_train": sizes, "fit_seconds": seconds, "status": "converged"}
    words = {"dataset": "d", "setting": "s", "tol": 1e-3, "label": label, "solver": label}
    words["task"] = [f"size {size}" for size in sizes]
    return from_public_table(pd.DataFrame(rows | words | columns))


def cholesky_machine(M):
    """K at 5 ns a value, and a factorisation whose rate rises towards 100 GFLOP/s."""
    M = np.asarray(M, float)
    counts = {"factor_flops": M**3 / 3, "kernel_evaluations": M**2, "flops": M**3 / 3 + 22 * M**2}
    timed = {"factor_seconds": M**3 / 3e11 * (1 + 500 / M), "kernel_seconds": 5e-9 * M**2}
    seconds = 5e-4 + 1e-9 * M**2 + sum(timed.values())
    return {"seconds": seconds, "peak_mb": 1 + 8 * M**2 / 2**20} | counts | timed


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sizes")


@pytest.fixture(scope="module")
def results(folder):
    cases = [
        {"solvers": ["qp", "ridge", "smo", "smo-textbook", "libsvm"], "sizes": SIZES[:4].tolist()},
        {"solvers": ["ridge-cg"], "sizes": [250, 500]},
    ]
    data = {"name": "twonorm", "rows": 2000, "test_rows": 50, "features": 10, "noise": 0.1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "files_of", lambda picture, _: {f"figures/{picture.name}.png": b""})
        return run({"datasets": [data], "cases": cases}, folder)


def test_the_counts_are_those_of_a_hand_calculation(results):
    ridge = results[results.solver == "ridge"]
    M = ridge.n_train.to_numpy(float)
    # K is computed once. Two sides are solved for, and one product gives the residual.
    assert ridge.kernel_evaluations.tolist() == [*M**2]
    assert ridge.factor_flops.to_numpy() == pytest.approx(M**3 / 3)
    assert ridge.flops.to_numpy() == pytest.approx(M**3 / 3 + M**2 * (2 * 10 + 2) + 6 * M**2)
    textbook = results[results.solver == "smo-textbook"]
    steps = 11 * textbook.n_train * textbook.iterations
    assert textbook.flops.tolist() == [*22 * textbook.kernel_evaluations + steps]
    qp = results[results.solver == "qp"]
    extra = qp.factor_flops / (M**3 / 3) - qp.iterations  # to start, and in the crossover
    assert extra.between(0.99, 3).all()
    assert (qp.factor_seconds + qp.kernel_seconds < qp.fit_seconds).all()
    assert results[results.solver == "libsvm"].flops.isna().all()


@pytest.mark.parametrize(("solver", "order"), [("qp", 3), ("ridge", 3), ("smo-textbook", 2)])
def test_the_counts_show_the_order_at_small_sizes(results, solver, order):
    own = results[results.solver == solver]
    assert order - 0.2 < np.polyfit(np.log(own.n_train), np.log(own.flops), 1)[0] < order + 0.3


@dataclass(frozen=True)
class Counting(Solver):
    name = "counting"

    def solve(self, problem, tol, time_limit):
        return replace(solve(problem, "smo", tol=tol), extras={"flops": 7.0})


def test_a_users_solver_reports_counts_for_each_of_its_problems(tmp_path, warm_worker, no_figures):
    rows = run({"datasets": ["iris"], "solvers": [Counting()], "folds": 1}, tmp_path)
    assert rows.flops.tolist() == [3 * 7]
    assert rows.factor_flops.isna().all()


def test_noise_flips_that_share_of_the_labels_and_raises_the_bayes_error():
    clean, noisy = (load_dataset("twonorm", rows=50_000, noise=noise) for noise in (0, 0.2))
    assert np.array_equal(clean.X, noisy.X)
    assert np.mean(clean.y != noisy.y) == pytest.approx(0.2, abs=0.006)
    best = np.sign(noisy.X.sum(axis=1))
    assert np.mean(best != noisy.y) == pytest.approx(noisy.bayes_error, abs=0.006)
    with pytest.raises(ValueError, match="noise"):
        load_dataset("friedman1", noise=0.1)


def test_the_exponent_ignores_small_sizes_and_time_outs():
    sizes = 100 * 2 ** np.arange(8)
    law = power_law(
        trials(sizes, 1e-3 + 1e-9 * sizes**3.0, status=["converged"] * 7 + ["time_limit"])
    )
    assert law.fitted == [1600, 3200, 6400]
    assert law.exponent == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize("count", [3, 4, 5, 6, 8])
@pytest.mark.parametrize("repeats", [1, 5, 15])
def test_the_interval_covers_the_exponent_when_each_size_has_its_own_effect(count, repeats):
    rng, sizes = np.random.default_rng(0), 100.0 * 2 ** np.arange(count)
    errors = rng.normal(0, 0.08, (400, count)) + rng.normal(0, 0.03, (repeats, 400, count)).mean(0)
    laws = [fit_power_law(pd.Series(sizes**2 * np.exp(error), sizes)) for error in errors]
    assert 0.9 <= np.mean([law.low < 2 < law.high for law in laws]) < 0.995


def test_more_trials_of_the_same_sizes_do_not_narrow_the_interval():
    seconds = SIZES**2 * np.array([1, 1.1, 0.9, 1.05, 1])
    once, often = (power_law(trials(np.tile(SIZES, n), np.tile(seconds, n))) for n in (1, 15))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_counts_priced_at_their_rates_predict_where_a_slope_falls_short():
    curve, truth = (
        Curve(trials(SIZES[:4], **cholesky_machine(SIZES[:4])), 3),
        cholesky_machine(8000),
    )
    assert curve.seconds(8000) == pytest.approx(DRIFT * truth["seconds"], rel=0.1)
    assert power_law(curve.trials)(8000) < truth["seconds"] / 1.5
    assert curve.megabytes(8000) == pytest.approx(truth["peak_mb"], rel=0.1)
    assert curve.law.verdict(3) == "agrees with M³"
    half = cholesky_machine(curve.takeover)
    assert half["factor_seconds"] / half["seconds"] == pytest.approx(0.5, abs=0.02)
    assert curve.shares(1e5).sum(axis=1).to_numpy() == pytest.approx(1)


def test_the_law_is_that_of_the_counts_whatever_order_the_solver_claims():
    assert (
        Curve(trials(SIZES, **cholesky_machine(SIZES)), 2).law.verdict(2) == "grows faster than M²"
    )


def test_a_peer_is_modelled_by_its_support_vectors_unless_its_times_grow_faster():
    def seconds(M):
        return 2e-5 * M + 1e-7 * M * M**0.8

    peer = Curve(trials(SIZES, seconds(SIZES), n_support=SIZES**0.8), 2)
    assert peer.law.exponent == pytest.approx(1.8)
    assert peer.seconds(16000) == pytest.approx(DRIFT * seconds(16000), rel=0.1)
    cubic = Curve(trials(SIZES, 1e-9 * SIZES**3.0, n_support=SIZES**0.8), 2)
    assert cubic.law is None
    assert cubic.seconds(16000) == pytest.approx(DRIFT * 1e-9 * 16000**3, rel=0.2)


def test_a_caches_size_bounds_the_memory():
    peaks = {"peak_mb": 1e-5 * SIZES**2, "n_support": SIZES, "n_features": 2}
    for options, most in ((None, 2000), ('{"cache_mb": 300}', 300)):
        curve = Curve(trials(SIZES, 1e-7 * SIZES**2, "libsvm", options=options, **peaks), 2)
        assert most <= curve.megabytes(100_000) < most + 50


def test_overhead_has_no_exponent_and_its_forecast_is_a_guess():
    curve = Curve(trials(SIZES, [0.012, 0.010, 0.011, 0.010, 0.009], n_support=SIZES), 2)
    assert curve.law is None
    assert "all overhead" in curve.caveat(8000)
    assert curve.interval(40_000)[1] > 0.009 * 10**2


@pytest.mark.parametrize("seed", range(25))
def test_no_forecast_falls_with_M_whatever_was_measured(seed):
    rng = np.random.default_rng(seed)
    sizes = np.sort(rng.choice(np.arange(10, 5000), rng.integers(4, 8), replace=False))
    figures = {
        name: values * rng.lognormal(0, 1, len(sizes)) / sizes ** rng.uniform(0, 3)
        for name, values in (cholesky_machine(sizes) | {"n_support": sizes}).items()
        if name in ("seconds", "peak_mb") or rng.random() < 0.6
    }
    status = ["converged"] * (len(sizes) - 1) + [rng.choice(["converged", "time_limit"])]
    curve = Curve(trials(sizes, status=status, **figures), rng.choice([1, 2, 3, math.nan]))
    grid = np.geomspace(sizes[0], 1e9, 60)
    found = np.array([[curve.seconds(M), *curve.interval(M), curve.megabytes(M)] for M in grid])
    assert (np.diff(found, axis=0) >= -1e-12 * found[1:]).all()
    assert ((found[:, 1] < found[:, 0]) & (found[:, 0] < found[:, 2])).all()


def test_a_time_out_is_a_floor_under_the_forecast():
    status = ["converged"] * 4 + ["time_limit"]
    curve = Curve(trials(SIZES, [*1e-7 * SIZES[:4] ** 2, 60], status=status), 2)
    assert curve.seconds(4000) == pytest.approx(60)


def test_a_budget_and_a_crossing_are_where_the_forecasts_say():
    cubic = Curve(trials(SIZES, label="a", **cholesky_machine(SIZES)), 3)
    square = Curve(trials(SIZES, 5e-8 * SIZES**2, "b", n_support=SIZES), 2)
    M = cubic.rows_within(60)
    assert cubic.seconds(M) <= 60 < cubic.seconds(M + 1)
    assert cubic.rows_within(1e-6) is None
    [(first, second, M)] = crossings([square, cubic])
    assert (first, second) == (cubic, square)
    assert cholesky_machine(M)["seconds"] == pytest.approx(5e-8 * M**2, rel=0.15)


def test_a_run_gives_a_row_for_each_curve(results, folder):
    found = forecast(folder, rows=10**7).set_index("label", drop=False)
    assert list(found) == COLUMNS.split()
    assert found.label.tolist() == list(results.label.unique())
    assert not found.fits_in_memory[["qp", "ridge"]].any()
    assert found.peak_mb["ridge"] >= 8e14 / 2**20
    assert "guess" in found.note["qp"]
    assert "three finished sizes" in found.note["ridge-cg"]
    near = forecast(folder, 4000).dropna(subset="seconds")
    assert near.fits_in_memory.all()
    assert not near.note.str.contains("30 times").any()
    assert (forecast(folder, seconds=600).seconds.dropna() <= 600).all()


def test_the_report_judges_the_leading_term_and_checks_itself(results, folder):
    exponents = (folder / "tables" / "exponents.md").read_text("utf-8")
    assert "| ridge | factorising | 3.00 | agrees with M³ |" in exponents
    assert "× at 2,000" in (folder / "tables" / "forecast.md").read_text("utf-8")
    page = (folder / "report.html").read_text("utf-8")
    assert "qp and ridge grow about as M³" in page
    assert "twice the Bayes error is 24%" in page


def test_the_command(results, folder, cli):
    done = cli("forecast", folder, "--rows", "1,000,000", "--seconds", "3600")
    assert done.code == 0
    for text in ("At 1,000,000 rows", "within 60 minutes", "a guess", " TB "):
        assert text in done.out


@pytest.mark.parametrize(
    ("rows", "message"),
    [(100, "below the smallest size"), (0, "positive"), (math.nan, "positive"), ("9", "positive")],
)
def test_bad_rows_get_a_plain_message(results, folder, rows, message):
    with pytest.raises(ValueError, match=message):
        forecast(folder, rows)


@pytest.mark.parametrize(
    ("sizes", "message"), [({}, "no sweep over M"), ({"sizes": [20, 40]}, "smo has 2 sizes")]
)
def test_too_few_sizes_get_a_plain_message(tmp_path, sizes, message):
    run({"datasets": ["iris"], "solvers": ["smo"], "folds": 1} | sizes, tmp_path)
    with pytest.raises(ValueError, match=message):
        forecast(tmp_path, 1000)


def test_a_store_of_the_first_release_has_a_report_and_a_forecast(tmp_path, cli):
    shutil.copy(SAMPLES / "store-v1-sizes.sqlite", tmp_path / "store.sqlite")
    found = forecast(tmp_path, 4000).set_index("label")
    assert list(found.index) == ["qp", "ridge", "smo", "libsvm"]
    assert (found.seconds_low < found.seconds_high).all()
    assert cli("report", tmp_path).code == 0
    assert "slowly than M³" not in (tmp_path / "tables" / "exponents.md").read_text("utf-8")


def test_times_and_memory_in_words():
    assert [*map(duration, (0.0123, 1.26, 119, 7300, 9e7))] == [
        *("12 ms", "1.3 s", "120 s", "2.0 hours", "2.9 years")
    ]
    assert [*map(memory, (0.5, 8e10 / 2**20, 1e9))] == ["0.52 MB", "80 GB", "1,000 TB"]
