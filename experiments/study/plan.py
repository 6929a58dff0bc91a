"""From a study to its trials. What can be known to be wrong is refused here, before any runs."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from marginlab.kernels.registry import unknown
from marginlab.solvers.models.grid_search import DEFAULT_CS
from marginlab.solvers.problems.formulations import PROBLEMS

from ..analysis.expectations import EXPECTABLE
from ..data.dataset import Dataset
from ..data.download import DataUnavailable
from ..data.generators import GENERATORS
from ..data.load import load_dataset
from ..results.identity import numbered, short_hash
from ..results.words import describe
from . import choices
from .checks import check_data, class_weights
from .read import Study
from .schema import Case, Data
from .trial import Trial, code_version

MAX_TRIALS = 1_000_000


@dataclass
class Plan:
    study: Study
    datasets: dict[str, Dataset] = field(default_factory=dict)  # by name
    trials: dict[str, Trial] = field(default_factory=dict)  # by key, in order
    cases: list[tuple[int, str]] = field(default_factory=list)  # which case asked for which key


@dataclass(frozen=True)
class _Sweep:
    """One case on one data set as one problem. Its trials are the product of `axes`."""

    number: int
    case: Case
    name: str
    data: Dataset | None
    axes: dict[str, Any]
    grid: dict[str, list[float]]
    select: bool
    absent: str | None

    def count(self) -> int:
        kernels = len(self.case.kernels) if self.select else choices.count(self.case.kernels)
        sizes = [*self.axes.values(), *(() if self.select else self.grid.values())]
        runs = sum(self.axes["folds"]) // len(self.axes["folds"]) * self.case.repeats
        return math.prod(map(len, sizes)) * runs * kernels * choices.count(self.case.solvers)


def make_plan(study: Study) -> Plan:
    for case in study.cases:  # mistakes that need no data come first
        _refuse_if_too_many(choices.count(case.kernels) * choices.count(case.solvers))
        choices.kernel_choices(case, False, choices.Variants())
    _check_labels(study)
    plan, sweeps, variants = Plan(study), list(_sweeps(study)), choices.Variants()
    _refuse_if_too_many(sum(sweep.count() for sweep in sweeps))
    for sweep in sweeps:
        if sweep.data:
            plan.datasets[sweep.name] = sweep.data
        for trial in _trials(sweep, variants):
            plan.trials.setdefault(trial.key, trial)
            plan.cases.append((sweep.number, trial.key))
    return plan


def _refuse_if_too_many(count: int) -> None:
    if count > MAX_TRIALS:
        raise ValueError(
            f"this study has {count:,} trials, and the limit is {MAX_TRIALS:,}; split it"
        )


def _check_labels(study: Study) -> None:
    labels = {
        number: [
            name
            for choice in choices.solver_choices(case, choices.Variants())
            for name in (choice.label, choice.solver.name)
        ]
        for number, case in enumerate(study.cases)
    }
    everywhere = [name for names in labels.values() for name in names]
    for number, case in enumerate(study.cases):
        if case.baseline is not None and case.baseline not in everywhere:
            raise ValueError(unknown("baseline", case.baseline, everywhere))
        for expectation in case.expect:
            if expectation.solver is not None and expectation.solver not in labels[number]:
                raise ValueError(
                    "in `expect`, " + unknown("solver", expectation.solver, labels[number])
                )
            if expectation.column not in EXPECTABLE:
                raise ValueError(
                    "in `expect`, " + unknown("column", expectation.column, EXPECTABLE)
                )


def _load(study: Study, entry: Data, seed: int, skip_missing: bool) -> Dataset | str:
    """The data set, or why it is absent."""
    options = entry.model_dump(exclude={"name", "label", "train"}, exclude_none=True)
    try:
        return load_dataset(
            entry.train or entry.name or "", **options, seed=seed, folder=study.folder
        )
    except DataUnavailable as error:
        if not skip_missing:
            raise
        return str(error)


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
    lists = [f"{key}={given.pop(key)}" for key in ("positive", "nominal", "drop") if key in given]
    return describe(given) + lists


def _sweeps(study: Study) -> Iterator[_Sweep]:
    names, loaded = _names(study), {}
    for number, case in enumerate(study.cases):
        for entry, seed in product(case.datasets, case.seed):
            name = names[entry.model_dump_json()]
            if entry.name in GENERATORS and len({s for c in study.cases for s in c.seed}) > 1:
                name += f", seed {seed}"
            if name not in loaded:
                loaded[name] = _load(study, entry, seed, case.skip_missing)
            found = loaded[name]
            data, absent = (None, found) if isinstance(found, str) else (found, None)
            kinds = case.problem or (data.problem if data else "classification",)
            for kind, select in product(kinds, case.select):
                Cs = case.C or (list(DEFAULT_CS) if select else [1.0])
                grid = {
                    key: Cs if key == "C" else getattr(case, key)
                    for key in PROBLEMS[kind].setting_names
                }
                axes = _axes(case, data, kind) | {"seed": [seed], "select": [select]}
                yield _Sweep(number, case, name, data, axes, grid, select, absent)


def _axes(case: Case, data: Dataset | None, kind: str) -> dict[str, Any]:
    classifying = PROBLEMS[kind].classifies
    many = classifying and data is not None and len(np.unique(data.y)) > 2
    folded = data is not None and data.y_test is None
    return {
        "problem": [kind],
        "scale": case.scale,
        "scale_target": [case.scale_target and PROBLEMS[kind].regresses],
        "size": case.sizes or [None],
        "folds": case.folds if folded else [1],
        "split": range(case.splits if folded or case.sizes else 1),
        "class_weight": case.class_weight if classifying else ["none"],
        "multiclass": case.multiclass if many else [None],
        "threads": case.threads or [None],
        "tol": case.tol,
    }


def _code(solver: choices.SolverChoice, kernel: choices.KernelChoice) -> str:
    users = (
        f" with {short_hash(solver.code, kernel.code)[:8]}" if solver.code or kernel.code else ""
    )
    return f"{code_version()}{users} on {short_hash(solver.libraries)[:8]}"


def _trials(sweep: _Sweep, variants: choices.Variants) -> Iterator[Trial]:
    case, data = sweep.case, sweep.data
    solvers = choices.solver_choices(case, variants)
    kernels = choices.kernel_choices(case, sweep.select, variants)
    if data:
        check_data(dataclasses.replace(data, name=sweep.name), sweep.axes, sweep.grid, kernels)
    cells = choices.combinations(sweep.grid)
    lists = {key: values if len(values) > 1 else values[0] for key, values in sweep.grid.items()}
    grids = [(cells, lists)] if sweep.select else [([cell], cell) for cell in cells]
    codes = {(id(s), id(k)): _code(s, k) for s, k in product(solvers, kernels)}
    for axis in choices.combinations(sweep.axes):
        class_weights(axis["class_weight"], data.y if data else None)
        # Solvers alternate, so that a slow minute of the machine falls on all of them.
        runs = product(range(axis["folds"]), kernels, grids, range(case.repeats), solvers)
        for fold, kernel, (grid, asked), repeat, solver in runs:
            settings = {
                "dataset": sweep.name,
                "solver": solver.solver.name,
                "label": solver.label,
                "options": solver.options,
                "kernel": kernel.name,
                "parameters": kernel.parameters,
                "grid": asked,
                **axis,
                "fold": fold,
                "repeat": repeat,
            }
            yield Trial(
                settings,
                data.digest if data else "",
                codes[id(solver), id(kernel)],
                solver.solver,
                kernel.kernels,
                kernel.candidates,
                grid,
                case.time_limit,
                case.memory_limit,
                skipped=sweep.absent,
            )
