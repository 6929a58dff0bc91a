"""Did a study get worse between two runs?"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from marginlab.kernels.arrays import positive

from ..results.table import Run
from ..results.verdict import VERDICTS
from ..results.words import listing, violation_text
from .summary import CELL, TASK_WORDS, by, with_standing

TRIAL = [*CELL, "split", "fold"]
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
    """`pairs` has a row a trial, with the old run's figures under `*_old`, and its `problems`.

    Its `gains` say what got better.
    """

    pairs: pd.DataFrame
    warnings: list[str]

    @property
    def regressions(self) -> pd.DataFrame:
        return self.pairs[self.pairs.problems != ""]

    @property
    def improvements(self) -> pd.DataFrame:
        return self.pairs[self.pairs.gains != ""]


def compare(old: Run, new: Run, tolerances: Tolerances) -> Comparison:
    """Trials are matched by their settings and solver's label, whatever the code's version."""
    before, after = _over_repeats(old.results), _over_repeats(new.results)
    pairs = before.merge(after, "outer", TRIAL, suffixes=("_old", ""))
    for name in TASK_WORDS:
        pairs[name] = pairs[name].where(pairs.repeats.notna(), pairs[f"{name}_old"])
    pairs = pairs.sort_values([*TASK_WORDS, *TRIAL])
    common = pairs[pairs.repeats.notna() & pairs.repeats_old.notna()]
    if not (common.status_old != "skipped").any():
        raise ValueError(
            "the two runs have no trial in common; run the same study for both, "
            "and if you change a solver's options, keep its `label`"
        )
    pairs["problems"] = ["; ".join(_problems(pair, tolerances)) for pair in pairs.itertuples()]
    pairs["gains"] = ["; ".join(_gains(pair, tolerances)) for pair in pairs.itertuples()]
    return Comparison(pairs, list(_warnings(old, new, common)))


def _over_repeats(results: pd.DataFrame) -> pd.DataFrame:
    results = with_standing(results).assign(
        score=results.accuracy.fillna(results.r2),
        squared=results.loss == "squared",
        method=results.solver + " " + results.options.fillna(""),
    )
    trials = by(results, TRIAL).agg(
        status=("status", "max"),
        verdict=("verdict", "max"),
        multiple=("multiple", "max"),
        squared=("squared", "any"),
        **{name: (name, "all") for name in ("timed", "scored")},
        **{name: (name, "first") for name in (*TASK_WORDS, "message")},
        score=("score", "mean"),
        fastest=("fit_seconds", "min"),
        slowest=("fit_seconds", "max"),
        repeats=("repeat", "size"),
        data=("data_hash", "first"),
        method=("method", "first"),
        started=("started", "first"),
    )
    return trials.reset_index().astype({"status": object, "verdict": object})


def _problems(pair: pd.Series, tolerances: Tolerances) -> Iterator[str]:
    scored_before, timed_before = pair.scored_old is True, pair.timed_old is True
    if pd.isna(pair.status):
        yield "vanished"
    elif pair.status == "failed" or (scored_before and pd.isna(pair.verdict) and not pair.scored):
        yield f"{pair.status}: {pair.message}"
    elif _verdict_is_worse(pair):
        yield _lost(pair)
    if scored_before and pair.score < pair.score_old - tolerances.accuracy - 1e-12:
        yield f"lost accuracy: from {pair.score_old:.4f} to {pair.score:.4f}"
    if timed_before and pair.squared is True and not pair.squared_old:
        yield "solves least squares now, and not the SVM"
    if _slower(pair, pair.fastest, pair.fastest_old, pair.slowest_old, tolerances):
        yield f"slowed {pair.fastest / pair.fastest_old:.2f}×"


def _gains(pair: pd.Series, tolerances: Tolerances) -> Iterator[str]:
    ranked = pair.verdict in VERDICTS and pair.verdict_old in VERDICTS
    if ranked and VERDICTS.index(pair.verdict) < VERDICTS.index(pair.verdict_old):
        yield f"{pair.verdict}, and was {pair.verdict_old}"
    elif pair.scored is True and pair.scored_old is False and pair.status_old != "skipped":
        yield f"finishes, and was {pair.status_old}"
    if pair.scored is True and pair.score > pair.score_old + tolerances.accuracy + 1e-12:
        yield f"gained accuracy: from {pair.score_old:.4f} to {pair.score:.4f}"
    if _slower(pair, pair.fastest_old, pair.fastest, pair.slowest, tolerances):
        yield f"sped up {pair.fastest_old / pair.fastest:.2f}×"


def _slower(
    pair: pd.Series, seconds: float, fastest: float, slowest: float, tolerances: Tolerances
) -> bool:
    """Is one run's best time beyond the other's range of times, and by enough?"""
    if not (pair.scored_old is True and pair.scored is True and pair.timed == pair.timed_old):
        return False
    enough = min(pair.repeats, pair.repeats_old) >= ENOUGH_REPEATS
    ratio = tolerances.slowdown or (1.3 if enough else 2.0)
    return seconds > max(ratio * fastest, slowest, fastest + tolerances.seconds)


def _verdict_is_worse(pair: pd.Series) -> bool:
    if pair.verdict not in VERDICTS:
        return False
    if pair.verdict_old not in VERDICTS:
        return pair.verdict == "refuted"
    return VERDICTS.index(pair.verdict) > VERDICTS.index(pair.verdict_old)


def _lost(pair: pd.Series) -> str:
    if pd.isna(pair.multiple) or pair.status in ("time_limit", "infeasible"):
        return f"{pair.status}: {pair.message}"
    change = f"{pair.verdict}, {violation_text(pair.multiple)}"
    return f"lost its certificate: {change}" if pair.timed_old is True else change


def _warnings(old: Run, new: Run, common: pd.DataFrame) -> Iterator[str]:
    for column, what in (("machine", "machines"), ("threads", "thread counts")):
        before, after = (
            sorted(map(str, run.results[column].dropna().unique())) for run in (old, new)
        )
        if before != after:
            yield f"The {what} differ: {'; '.join(before)} against {'; '.join(after)}."
    if len(refuted := common.label[(common.verdict_old == "refuted")].unique()):
        yield f"The old run's refuted results are not compared: {listing(refuted)}."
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
        if len(run.rows) < run.planned:
            yield f"The {name} run is unfinished."
    same = (common.fastest == common.fastest_old) & (common.slowest == common.slowest_old)
    if reused := (same & (common.started.fillna("") == common.started_old.fillna(""))).sum():
        yield (
            f"{reused:,} of {len(common):,} trials are the same measurements in both runs, so they "
            "can show no change. Measure them again with `marginlab run --fresh`."
        )
