"""Did a study get worse between two runs?"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from marginlab.kernels.arrays import positive

from ..results.table import Run
from .summary import CELL, FINISHED, STATUSES, by

TRIAL = [*CELL, "problem", "split", "fold"]
ENOUGH_REPEATS = 3


@dataclass(frozen=True)
class Tolerances:
    """With no `slowdown` it is 1.3, or 2 where too few repeats leave the noise unknown."""

    slowdown: float | None
    seconds: float
    accuracy: float

    def __post_init__(self) -> None:
        positive("--min-seconds", self.seconds, zero=True)
        positive("--accuracy", self.accuracy, zero=True)
        if self.slowdown is not None and not self.slowdown >= 1:
            raise ValueError(f"--slowdown is a ratio of at least 1, not {self.slowdown}")


@dataclass(frozen=True)
class Comparison:
    """`pairs` has a row a trial, with the old run's figures under `*_old`, and its `problems`."""

    pairs: pd.DataFrame
    warnings: list[str]

    @property
    def regressions(self) -> pd.DataFrame:
        return self.pairs[self.pairs.problems != ""]


def compare(old: Run, new: Run, tolerances: Tolerances) -> Comparison:
    """Trials are matched by their settings and solver's label, whatever the code's version."""
    before, after = _over_repeats(old.results), _over_repeats(new.results)
    pairs = before.merge(after, "outer", TRIAL, suffixes=("_old", ""))
    common = pairs[pairs.repeats.notna() & pairs.repeats_old.notna()]
    if not (common.status_old != "skipped").any():
        raise ValueError(
            "the two runs have no trial in common; run the same study for both, "
            "and if you change a solver's options, keep its `label`"
        )
    pairs["problems"] = ["; ".join(_problems(pair, tolerances)) for pair in pairs.itertuples()]
    return Comparison(pairs, list(_warnings(old, new, common)))


def _over_repeats(results: pd.DataFrame) -> pd.DataFrame:
    results = results.assign(
        status=pd.Categorical(results.status, STATUSES, ordered=True),
        score=results.accuracy.fillna(results.r2),
        method=results.solver + " " + results.options.fillna(""),
    )
    trials = by(results, TRIAL).agg(
        status=("status", "max"),
        message=("message", "first"),
        kkt=("kkt", "max"),
        score=("score", "mean"),
        fastest=("fit_seconds", "min"),
        slowest=("fit_seconds", "max"),
        repeats=("repeat", "size"),
        data=("data_hash", "first"),
        method=("method", "first"),
    )
    return trials.reset_index().astype({"status": object})


def _problems(pair: pd.Series, tolerances: Tolerances) -> Iterator[str]:
    if pd.isna(pair.status):
        yield "vanished"
    elif pair.status == "failed" or (pair.status_old in FINISHED and pair.status not in FINISHED):
        yield f"{pair.status}: {pair.message}"
    elif pair.status_old in FINISHED:
        if pair.kkt_old <= pair.tol and not pair.kkt <= pair.tol:
            yield f"lost its certificate: KKT violation {pair.kkt:.2g}, tol {pair.tol:g}"
        if pair.score < pair.score_old - tolerances.accuracy - 1e-12:
            yield f"lost accuracy: from {pair.score_old:.4f} to {pair.score:.4f}"
        enough = min(pair.repeats, pair.repeats_old) >= ENOUGH_REPEATS
        ratio = tolerances.slowdown or (1.3 if enough else 2.0)
        noise = max(pair.slowest_old, pair.fastest_old + tolerances.seconds)
        if pair.fastest > max(ratio * pair.fastest_old, noise):
            yield f"slowed {pair.fastest / pair.fastest_old:.2f}×"


def _warnings(old: Run, new: Run, common: pd.DataFrame) -> Iterator[str]:
    for column, what in (("machine", "machines"), ("threads", "thread counts")):
        before, after = (
            sorted(map(str, run.results[column].dropna().unique())) for run in (old, new)
        )
        if before != after:
            yield f"The {what} differ: {'; '.join(before)} against {'; '.join(after)}."
    if any(run.results.shared.isin([True]).any() for run in (old, new)):
        yield "Some trials shared their machine with others, so their times are noisy."
    if len(
        changed := common.dataset[common.data.fillna("") != common.data_old.fillna("")].unique()
    ):
        yield f"The data has changed: {', '.join(changed)}."
    for pair in common[common.method != common.method_old].drop_duplicates("label").itertuples():
        yield f"{pair.label} has changed from {pair.method_old.strip()} to {pair.method.strip()}."
    if (common[["repeats", "repeats_old"]] < ENOUGH_REPEATS).any(axis=None):
        yield f"With under {ENOUGH_REPEATS} `repeats` the noise of a time is unknown."
    for name, run in (("old", old), ("new", new)):
        if len(run.results) < run.planned:
            yield f"The {name} run is unfinished."
