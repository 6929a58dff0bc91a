"""From a study to its trials. What can be known to be wrong is refused here, before any runs."""

import functools
import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from marginlab.kernels import Precomputed
from marginlab.kernels.messages import about
from marginlab.kernels.registry import unknown

from ..analysis.expectations import EXPECTABLE
from ..data.dataset import Dataset
from ..data.download import DataUnavailable
from ..data.generators import GENERATORS
from ..data.load import load_dataset
from ..data.readers.libsvm import as_kernel_matrix
from ..results.columns import MEASURES
from ..results.identity import numbered
from ..results.words import describe
from . import choices
from .datasets import Datasets
from .entries import Entry, read_entry
from .imported import imported_code
from .metric import check_metric
from .read import Study
from .schema import Case, Data
from .sweep import Sweep, sweeps_of
from .trial import Trial

MAX_TRIALS = 1_000_000


@dataclass
class Plan:
    study: Study
    datasets: Datasets = field(default_factory=Datasets)
    trials: dict[str, Trial] = field(default_factory=dict)  # by key, in order
    cases: list[tuple[int, str]] = field(default_factory=list)  # which case asked for which key


def make_plan(study: Study) -> Plan:
    with about("the study", "use fewer rows or trials"):
        return _plan(study)


def _plan(study: Study) -> Plan:
    imported_code.cache_clear()
    entries = [[read_entry(e, study.trusted) for e in case.solvers] for case in study.cases]
    for case, own in zip(study.cases, entries):  # mistakes that need no data come first
        for entry in own:
            kernels = entry.settings.get("kernels", case.kernels)
            _refuse_if_too_many(choices.count(kernels) * entry.count)
            choices.kernel_choices(kernels, False, choices.Variants())
            if metric := entry.settings.get("metric", case.metric):
                check_metric(metric)
        _refuse_if_too_many(choices.count(case.kernels) * sum(entry.count for entry in own))
    _check_labels(study, entries)
    plan, variants, total = Plan(study), choices.Variants(), 0
    for number, sweeps in _sweeps(study, entries, plan.datasets, 1):  # any seed has as many
        total += len(study.cases[number].seed) * sum(sweep.count() for sweep in sweeps)
        _refuse_if_too_many(total)
    for number, sweeps in _sweeps(study, entries, plan.datasets, None):
        checked: set[str] = set()
        each = [sweep.trials(variants, checked) for sweep in sweeps]
        # Methods alternate, so that a slow minute of the machine falls on all of them.
        for _, trial in heapq.merge(*each, key=lambda placed: placed[0]):
            plan.trials.setdefault(trial.key, trial)
            plan.cases.append((number, trial.key))
    return plan


def _refuse_if_too_many(count: int) -> None:
    if count > MAX_TRIALS:
        raise ValueError(
            f"this study has at least {count:,} trials, and the limit is {MAX_TRIALS:,}; split it"
        )


def _check_labels(study: Study, entries: list[list[Entry]]) -> None:
    labels = [
        [
            name
            for entry in own
            for select in {False, *entry.settings.get("select", case.select)}
            for choice in entry.choices(select, choices.Variants())
            for name in (
                choice.label,
                choice.method.name,
                *map(choice.grouping.get, ("label", "curve")),
            )
            if name
        ]
        for case, own in zip(study.cases, entries)
    ]
    everywhere = [name for names in labels for name in names]
    for case, own in zip(study.cases, labels):
        for key, name in (("baseline", case.baseline), ("control", case.control)):
            if name is not None and name not in everywhere:
                raise ValueError(unknown(key, name, everywhere))
        for expectation in case.expect:
            for name in (expectation.solver, expectation.above):
                if name is not None and name not in own:
                    raise ValueError("in `expect`, " + unknown("solver", name, own))
            known = MEASURES if expectation.above else EXPECTABLE
            if expectation.column not in known:
                raise ValueError("in `expect`, " + unknown("column", expectation.column, known))


def _load(study: Study, case: Case, entry: Data, seed: int) -> Dataset | str:
    """The data set, or why it is absent."""
    options = entry.model_dump(exclude={"name", "label", "train"}, exclude_none=True)
    try:
        data = load_dataset(
            entry.train or entry.name or "", **options, seed=seed, folder=study.folder
        )
    except DataUnavailable as error:
        if not case.skip_missing:
            raise
        return str(error)
    precomputed = any(
        isinstance(kernel, Precomputed) or kernel == {"name": Precomputed.name}
        for kernel in case.kernels
    )
    return as_kernel_matrix(data) if precomputed else data


def _names(study: Study) -> dict[str, str]:
    """What the results call each data set. Two with one name are told apart by their settings."""
    entries = {e.model_dump_json(): e for case in study.cases for e in case.datasets}
    names = {
        key: e.label or e.name or (e.train or "").replace("\\", "/").rstrip("/").split("/")[-1]
        for key, e in entries.items()
    }
    for details in (_details, lambda entry: [entry.name] if entry.label and entry.name else []):
        uses = Counter(names.values())
        for key, entry in entries.items():
            if uses[names[key]] > 1 and (words := details(entry)):
                names[key] += f" ({', '.join(words)})"
    return dict(zip(names, numbered(list(names.values()))))


def _details(entry: Data) -> list[str]:
    given = entry.model_dump(exclude={"name", "label"}, exclude_none=True)
    keys = ("positive", "nominal", "drop", "missing")
    lists = [f"{key}={given.pop(key)}" for key in keys if key in given]
    return describe(given) + lists


def _sweeps(
    study: Study, entries: list[list[Entry]], datasets: Datasets, seeds: int | None
) -> Iterator[tuple[int, list[Sweep]]]:
    """For each case, data set and its first `seeds`: the case's number, and its methods' sweeps."""
    names, several = _names(study), len({seed for c in study.cases for seed in c.seed}) > 1
    for number, case in enumerate(study.cases):
        for entry, seed in product(case.datasets, case.seed[:seeds]):
            drawn = several and entry.name in GENERATORS
            name = names[entry.model_dump_json()] + f", seed {seed}" * drawn
            found = datasets.add(name, functools.partial(_load, study, case, entry, seed), drawn)
            each = (sweeps_of(case, own, name, found, seed) for own in entries[number])
            yield number, [sweep for sweeps in each for sweep in sweeps]
