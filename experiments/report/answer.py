"""The sentences that open a report: who won, by how much, and whether that is significant."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..analysis import statistics
from ..analysis.statistics import ALPHA, FEWEST_DATA_SETS
from ..analysis.summary import by, comparable_times
from ..results.words import counted, listing, significant
from .contrasts import contrasts
from .section import Evidence, Section
from .significance import LAST, MOST_METHODS, scores_by_task, tested

LEVEL = 1.05  # a ratio of times that is too small to call, on a machine whose speed drifts


def answer(evidence: Evidence) -> Section:
    parts = contrasts, _accuracy, _speed
    return Section("", answers=[sentence for part in parts for sentence in part(evidence)])


def _accuracy(evidence: Evidence) -> Iterator[str]:
    """The methods are compared by their means over all settings, so no test row chooses one."""
    if (by_task := scores_by_task(evidence, "score")) is None:
        return
    ranked = tested(evidence, by_task)
    scores = ranked.loc[:, (ranked > LAST / 1e6).all()]  # a mean needs every data set's score
    if scores.empty:
        return
    cells = evidence.cells[evidence.cells.score.notna() & evidence.cells.label.isin(scores)]
    cells = cells[cells.dataset.map(evidence.families).isin(scores.index)]
    percent, means = cells.accuracy.notna().all(), scores.mean().sort_values(ascending=False)
    what = "accuracy" if percent else "score" if cells.accuracy.notna().any() else "R²"
    shown = {name: f"{100 * v:.2f}%" if percent else f"{v:.4f}" for name, v in means.items()}
    where = _where(evidence, scores, cells.task.nunique())
    best, exact = means.index[0], _exact_solvers(cells)
    tied = [name for name in scores if shown[name] == shown[best] or {name, best} <= exact]
    if len({shown[name] for name in tied}) > 1:
        least = shown[means[tied].idxmin()]
        figure = f"{least} to {shown[best]}, which differ only within the solvers' tolerance"
    else:
        figure = shown[best]
    if {*scores} <= exact and cells.task.nunique() > len(scores):  # their mean would say little
        if len(tied) > 1:
            yield f"{listing(tied)} solve the same problems exactly, so they tie in {what}."
        return
    if len(tied) == len(means):
        who = f"{listing(tied)} tie, with" if len(tied) > 1 else f"{best} has"
        yield f"{where}, {who} a mean test {what} of {figure}."
        return
    rival = next(name for name in means.index if name not in tied)
    lead = round(means[best], 4) - round(means[rival], 4)  # as they are shown
    gap = f"{100 * lead:.2f} points" if percent else f"{lead:.4f}"
    who = f"{listing(tied)} tie for" if len(tied) > 1 else f"{best} has"
    yield (
        f"{where}, {who} the best mean test {what}, {figure}. That is {gap} above the next, "
        f"{rival} ({shown[rival]}). {_significance(evidence, ranked, tied, rival)}"
    )


def _where(evidence: Evidence, scores: pd.DataFrame, tasks: int) -> str:
    alone = len(scores) == 1 and [*evidence.families.values()].count(scores.index[0]) == 1
    where = f"On {scores.index[0]}" if alone else f"Over {counted(len(scores), 'data set')}"
    if (count := sum(own in scores.index for own in evidence.families.values())) > len(scores):
        where = (
            f"Over {count:,} data sets, which count as {len(scores):,} since some share their rows"
        )
    return where + f", averaging all {tasks:,} tasks" * (tasks > count)


def _exact_solvers(cells: pd.DataFrame) -> set[str]:
    """Return the methods that all find the optimum of the same problems, and so the same model."""
    exact = cells.verdict.isin(["certified", "close"]) & ~cells.another_problem
    always = exact.groupby(cells.label).all()
    cells = cells[cells.label.isin(always.index[always])]
    return {*cells.label} if (by(cells, ["task"]).instance.nunique() <= 1).all() else set()


def _significance(evidence: Evidence, scores: pd.DataFrame, best: list[str], rival: str) -> str:
    """Judge a lead by the test that the tables show. A control's comparisons were planned."""
    count, methods = scores.shape
    if methods > MOST_METHODS:
        return "There are too many methods to test whether that is significant."
    control = evidence.control if evidence.control in (*best, rival) else None
    planned = control is not None and control in scores
    needed = statistics.data_sets_needed(methods - 1 if planned else methods * (methods - 1) // 2)
    if count < max(needed, FEWEST_DATA_SETS):
        shared = " in common" * (count < len({*evidence.families.values()}))
        return (
            f"With only {counted(count, 'data set')}{shared} this cannot be significant, since a "
            f"test of {methods} methods takes at least {needed}."
        )
    first = str(control) if control in best else best[0]
    tests = _against(scores, first, control if planned else None)
    beaten = list(tests.index[tests.differs & (tests.wins > tests.losses)])
    test = next(tests.loc[[rival]].itertuples())
    sentence = (
        f"The lead is {'significant' if rival in beaten else 'not significant'}: {first} is ahead "
        f"of {rival} on {counted(test.wins, 'data set')} and behind on {test.losses} (Wilcoxon's "
        f"test, corrected for {'the control' if planned else 'all pairs'}, p = {test.holm:.3g})."
    )
    if beaten and rival not in beaten:
        sentence += f" Its lead over {listing(beaten)} is significant."
    return sentence


def _against(scores: pd.DataFrame, method: str, control: str | None) -> pd.DataFrame:
    """Return, for each rival that the method was tested against, its record and the test's p."""
    if control:
        tests = statistics.against_control(scores, control)
        tests = tests.assign(first=control, second=tests.method, differs=tests.holm < ALPHA)
    else:
        tests = statistics.pairwise(scores, statistics.friedman(scores))
    tests = tests[(tests["first"] == method) | (tests.second == method)]
    tests.index = tests.second.where(tests["first"] == method, tests["first"])
    lead = (tied := statistics.with_ties(scores))[tests.index].rsub(tied[method], axis=0)
    return tests.assign(wins=(lead > 0).sum(), losses=(lead < 0).sum())


def _speed(evidence: Evidence) -> Iterator[str]:
    results, cells = evidence.results, evidence.cells
    everything = comparable_times(results[results.label.isin(evidence.leading)])
    times = everything[(everything.notna().sum(axis=1) > 1) & np.isfinite(everything).any(axis=1)]
    if not len(times):
        return
    wins = times.idxmin(axis=1).value_counts()
    leader = wins.index[0]
    entered = int(times[leader].count())  # a task that it was not run on is no loss
    tasks = counted(entered, "task") + " that it was run on" * (entered < len(times))
    times = times.replace(np.inf, np.nan)
    ratios = times.drop(columns=leader).div(times[leader], axis=0).dropna(axis=1, how="all")
    gains = np.exp(np.log(ratios).mean()).sort_values()
    others = (cells.verdict == "approximate") | cells.differs.notna() | cells.another_problem
    among = " exact solver" * bool(others.any())
    sentence = f"{leader} was the fastest{among} on {wins.iloc[0]:,} of {tasks}."
    rivals = list(dict.fromkeys([*gains.index[:1], *{evidence.baseline} & {*gains.index}]))
    if rivals and 1 / LEVEL < gains.iloc[0] < LEVEL:
        sentence = f"In time, {leader} and {rivals.pop(0)} tie: they are within 5% on average."
    if words := [_gain(name, gains[name], ratios[name].dropna()) for name in rivals]:
        sentence += f" As a geometric mean, {leader} is {listing(words)}."
    scores = tested(evidence, (-np.log(everything)).clip(lower=LAST))
    for name in rivals:
        if unsolved := int(np.isinf(everything[name]).sum()):
            sentence += f" That leaves out {counted(unsolved, 'task')} which {name} did not solve."
    if (
        len(scores) > 1
        and rivals
        and gains.iloc[0] > 1  # or else the lead is not one of speed
        and rivals[0] == gains.index[0]
        and {leader, rivals[0]} <= {*scores}
    ):
        sentence += f" {_significance(evidence, scores, [leader], rivals[0])}"
    own = cells[cells.finished & (cells.label == leader)]
    if not (own.verdict.dropna() == "certified").all():
        sentence += " Not all of its results are certified."
    yield " ".join([sentence, *_conditions(evidence, [leader, *gains.index])])


def _gain(name: str, mean: float, ratios: pd.Series) -> str:
    extremes = f" ({significant(ratios.min(), 2)} to {significant(ratios.max(), 2)})"
    return f"{significant(mean, 2)}× as fast as {name}" + extremes * (len(ratios) > 1)


def _conditions(evidence: Evidence, labels: list[str]) -> Iterator[str]:
    """Say what else went into these methods' times."""
    results = evidence.results[evidence.results.label.isin(labels)]
    if results.search_seconds.notna().any():
        yield "These times include each search."
    yield from evidence.thread_note(labels)
