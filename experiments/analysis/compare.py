"""Did a study get worse between two runs? This pairs their trials, for the gate's own judge."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from marginlab.kernels.arrays import positive

from ..results.columns import COLUMNS
from ..results.table import Run
from ..results.words import listing, setting_of, violation_text
from .judge import RANK, Change, Judgement, Measurements, measured, trial_figures, value_text
from .rules import METRICS, Rules, Threshold, trial_and_metric
from .summary import CELL, TASK_WORDS, add_ranking_flags, by

TRIAL = [*CELL, "split", "fold"]
ENOUGH_REPEATS = 3
PORTABLE = ("track_verdict", "track_least_squares", "track_violation_over_tol", "track_inaccuracy")


@dataclass(frozen=True)
class Tolerances:
    """With no `slowdown` it is 1.3, or 2 where too few repeats leave the noise unknown."""

    slowdown: float | None
    seconds: float
    accuracy: float | None

    def __post_init__(self) -> None:
        positive("--min-seconds", self.seconds, zero=True)
        positive("--accuracy", self.accuracy or 0, zero=True)
        if self.slowdown is not None and not self.slowdown >= 1:
            raise ValueError(f"--slowdown is a ratio of at least 1, not {self.slowdown}")


@dataclass(frozen=True)
class Comparison:
    """`pairs` has a row a trial, with the old run's figures under `*_old`.

    Its columns `problems`, `doubts` and `gains` give the judgement of that trial in words.
    """

    pairs: pd.DataFrame
    warnings: list[str]
    exit_code: int

    @property
    def regressions(self) -> pd.DataFrame:
        return self.pairs[self.pairs.problems != ""]

    @property
    def unjudged(self) -> pd.DataFrame:
        return self.pairs[self.pairs.doubts != ""]

    @property
    def improvements(self) -> pd.DataFrame:
        return self.pairs[self.pairs.gains != ""]


def compare(old: Run, new: Run, tolerances: Tolerances, rules: Rules | None = None) -> Comparison:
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
    accuracy = Threshold(benchmark="track_inaccuracy", difference=tolerances.accuracy)
    rules = Rules(metric=[*(rules.metric if rules else ()), accuracy])
    judgements = [_judge(pair, tolerances, rules) for pair in pairs.itertuples()]
    words = [_words(pair, found) for pair, found in zip(pairs.itertuples(), judgements)]
    pairs["problems"], pairs["doubts"], pairs["gains"] = zip(*words)
    codes = {found.exit_code for found in judgements if found.compared or found.broken}
    return Comparison(pairs, list(_warnings(old, new, common)), min(codes - {0}, default=0))


def _over_repeats(results: pd.DataFrame) -> pd.DataFrame:
    figures = pd.DataFrame(map(trial_figures, results[list(COLUMNS)].itertuples()), results.index)
    results = add_ranking_flags(results).assign(
        method=results.solver + " " + results.options.fillna(""),
        place=results.machine.fillna("") + " " + results.threads.astype(str),
        **figures,
    )
    trials = by(results, TRIAL).agg(
        status=("status", "max"),
        verdict=("verdict", "max"),
        multiple=("multiple", "max"),
        **{name: (name, "all") for name in ("timed", "scored")},
        **{
            name: (name, "first") for name in (*TASK_WORDS, "problem", "message", "method", "place")
        },
        **{name: (name, "max" if name == "track_verdict" else "mean") for name in figures},
        fastest=("fit_seconds", "min"),
        slowest=("fit_seconds", "max"),
        repeats=("repeat", "size"),
        data=("data_hash", "first"),
        started=("started", "first"),
    )
    return trials.reset_index().astype({"status": object, "verdict": object})


def _judge(pair: Any, tolerances: Tolerances, rules: Rules) -> Judgement:
    """Counts and memory are compared only on one machine, with the same number of threads."""
    kept = METRICS if pair.place == pair.place_old else PORTABLE
    metrics = [metric for metric in kept if metric in pair._fields]

    def figures(suffix: str) -> Measurements:
        found = {metric: getattr(pair, metric + suffix) for metric in metrics}
        if pair.scored is True and pair.scored_old is True:
            found["time_fit"] = getattr(pair, f"fastest{suffix}")
        return {f"trial_000000.{metric}": value for metric, value in found.items()}

    before, after = figures("_old"), figures("")
    words = f"{pair.label} on {pair.dataset}, {setting_of(pair)}"
    score = "R²" if "regression" in str(pair.problem) else "accuracy"
    titles = {name: f"{_title(name).format(score=score)} of {words}" for name in after}
    judgement = Judgement(rules, titles)
    for name in judgement.add_figures(before, after):
        enough = min(pair.repeats, pair.repeats_old) >= ENOUGH_REPEATS
        ratio = tolerances.slowdown or (1.3 if enough else 2.0)
        rule = replace(METRICS["time_fit"].rule, ratio=ratio)
        change = Change(name, before[name], after[name], rule)
        overlap = pair.fastest <= pair.slowest_old and pair.fastest_old <= pair.slowest
        if abs(change.head - change.base) > tolerances.seconds and (change.worse or not overlap):
            judgement.add(change, in_doubt=overlap)
    return judgement


def _title(name: str) -> str:
    return METRICS[trial_and_metric(name)[1]].title


def _words(pair: Any, found: Judgement) -> tuple[str, str, str]:
    """Return what got worse, what could not be judged, and what got better."""
    doubts = [f"{_said(pair, change)}, but the repeats overlap" for change in found.unsure]
    if found.broken and not found.regressions:
        doubts.append(f"{pair.status}: {pair.message}")
    problems, gains = (
        "; ".join(_said(pair, change) for change in changes)
        for changes in (found.regressions, found.improvements)
    )
    return problems, "; ".join(doubts), gains


def _said(pair: Any, change: Change) -> str:
    metric = trial_and_metric(change.name)[1]
    before, after = (value_text(change.name, value) for value in (change.base, change.head))
    if pd.isna(pair.status):
        return "vanished"
    if pair.status == "skipped" or (metric == "track_verdict" and change.worse):
        return _lost(pair, change)
    if metric == "track_verdict":
        return f"{after}, and was {before}"
    if metric == "track_least_squares" and change.worse:
        return "solves least squares now, and not the SVM"
    if metric == "track_inaccuracy" and measured(change.head):
        verb = "lost" if change.worse else "gained"
        return f"{verb} accuracy: from {1 - change.base:.4f} to {1 - change.head:.4f}"
    if metric == "time_fit":
        return f"slowed {change.ratio:.2f}×" if change.worse else f"sped up {1 / change.ratio:.2f}×"
    return f"{_title(change.name).format(score='score')}: from {before} to {after}"


def _lost(pair: Any, change: Change) -> str:
    if pd.isna(pair.multiple) or pair.status in ("time_limit", "infeasible"):
        return f"{pair.status}: {pair.message}"
    now = f"{pair.verdict}, {violation_text(pair.multiple)}"
    return f"lost its certificate: {now}" if change.base <= RANK["close"] else now


def _warnings(old: Run, new: Run, common: pd.DataFrame) -> Iterator[str]:
    for column, what in (("machine", "machines"), ("threads", "thread counts")):
        before, after = (
            sorted(map(str, run.results[column].dropna().unique())) for run in (old, new)
        )
        if before != after:
            yield f"The {what} differ: {'; '.join(before)} against {'; '.join(after)}."
    if len(refuted := common.label[(common.verdict_old == "refuted")].unique()):
        yield f"The times of the old run's refuted results are not compared: {listing(refuted)}."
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
