"""Opening sentences on what a study varies besides its methods. Each gives all sides, or none."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..analysis.summary import by
from ..results.verdict import score_counts
from ..results.words import counted, listing, setting_of, significant
from .section import Evidence
from .table import Table, without_shared_settings

FEW = 4  # data sets that can each have a sentence, and settings that one can list
SCHEMES = {"ovo": "one-against-one", "ovr": "one-against-rest"}


def contrasts(evidence: Evidence) -> Iterator[str]:
    """A study with `sizes` has their growth for its answer."""
    if evidence.cells["size"].notna().any():
        return
    results = evidence.results[evidence.results.own.isna() & score_counts(evidence.results)]
    scored = results[results.accuracy.notna() & (results.verdict != "approximate")]
    yield from _schemes(scored)
    for (name,), own in by(scored, ["dataset"]) if scored.dataset.nunique() <= FEW else ():
        yield from _settings(name, own)
    yield from _sparsity(evidence)
    yield from _iterations(evidence)


def _schemes(results: pd.DataFrame) -> Iterator[str]:
    means = results.groupby(["dataset", "multiclass"]).accuracy.mean().unstack().dropna()
    if len(means) > FEW and means.shape[1] > 1:
        each = listing(f"{mean:.2%} {SCHEMES[scheme]}" for scheme, mean in means.mean().items())
        yield f"Over {len(means)} data sets, the mean test accuracy is {each}."


def _settings(name: str, results: pd.DataFrame) -> Iterator[str]:
    """Give the accuracy with each kernel, or else with each of a few settings."""
    tasks = results.drop_duplicates("task")
    if results.kernel.nunique() > 1:
        means = by(results, ["kernel"]).accuracy.mean()
        name += ", averaging the other settings" * (len(tasks) > len(means))
    elif 1 < len(tasks) <= FEW:
        rows = [[setting_of(task)] for task in tasks.itertuples()]
        differing = without_shared_settings(Table("", "", ["setting"], rows)).rows
        means = by(results, ["task"]).accuracy.mean().set_axis(["".join(row) for row in differing])
    else:
        return
    each = "; ".join(f"{mean:.2%} with {what or 'nothing more'}" for what, mean in means.items())
    yield f"On {name}, the mean test accuracy is {each}."


def _sparsity(evidence: Evidence) -> Iterator[str]:
    """Beside least squares, which keeps every row, say how few an SVM keeps."""
    cells = evidence.cells[evidence.cells.timed]
    shares = cells.assign(share=cells.n_support / cells.n_train)
    shares = shares.pivot(index="task", columns="label", values="share")
    labels = cells.label.unique()
    squared = np.isin(labels, evidence.results.label[evidence.results.loss == "squared"])
    pair = [*labels[~squared][:1], *labels[squared][:1]]
    if len(pair) == 2 and len(both := shares[pair].dropna()):
        (svm, few), (ridge, many) = both.mean().items()
        yield (
            f"On average {svm} keeps {few:.0%} of the training rows as support vectors, where "
            f"{ridge} keeps {many:.0%}."
        )


def _iterations(evidence: Evidence) -> Iterator[str]:
    """Two variants of one solver count their iterations alike, so those can be compared."""
    cells = evidence.cells[evidence.cells.timed & (evidence.cells.iterations > 0)]
    for _, own in by(cells[cells.own.isna()], ["solver"]):
        counts = own.pivot(index="task", columns="label", values="iterations").dropna()
        if counts.shape[1] == 2 and len(counts):
            means = np.exp(np.log(counts).mean()).sort_values()
            (fewer, least), (more, most) = means.items()
            yield (
                f"As a geometric mean over {counted(len(counts), 'task')}, {more} takes "
                f"{significant(most / least, 2)}× the iterations of {fewer}."
            )
