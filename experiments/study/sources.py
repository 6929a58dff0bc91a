"""The entries of a study's `datasets`: one for each file, with a name that no other has."""

import glob
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from marginlab.kernels import Precomputed

from ..data.dataset import Dataset
from ..data.download import DataUnavailable
from ..data.generators import GENERATORS
from ..data.load import load_dataset
from ..data.readers.libsvm import as_kernel_matrix
from ..results.identity import numbered
from ..results.words import describe
from .read import Study
from .schema import Case, Data


@dataclass(frozen=True)
class Source:
    entry: Data
    name: str
    folder: Path
    several_seeds: bool

    @property
    def varies_by_seed(self) -> bool:
        entry = self.entry
        sampled = entry.row_cap or (entry.stratify and (entry.rows or entry.test_rows))
        return self.several_seeds and bool(sampled or entry.name in GENERATORS)

    @property
    def origins(self) -> list[str]:
        """Data sets that share one of these words count as one in a test."""
        entry, train = self.entry, self.entry.train
        file = [str(Path(self.folder, train).resolve())] if isinstance(train, str) else []
        source = file or ([] if train is None else [f"object {id(train)}"])
        named = train.name if isinstance(train, Dataset) and train.name != Dataset.name else None
        drawn = train is None and entry.name in GENERATORS  # each such entry has rows of its own
        return [*source, *filter(None, [entry.label, self.name if drawn else entry.name, named])]

    def name_for(self, seed: int) -> str:
        return self.name + f", seed {seed}" * self.varies_by_seed

    def load(self, case: Case, seed: int) -> Dataset | str:
        """Return the data set, or why it is absent."""
        source = self.entry.name if self.entry.train is None else self.entry.train
        try:
            data = load_dataset(source, **self.entry.options, seed=seed, folder=self.folder)
        except DataUnavailable as error:
            if not case.skip_missing:
                raise
            return str(error)
        precomputed = any(
            isinstance(kernel, Precomputed) or kernel == {"name": Precomputed.name}
            for kernel in case.kernels
        )
        return as_kernel_matrix(data) if precomputed else data


def sources_of(study: Study) -> list[list[Source]]:
    """Return each case's data sets. Two with one name are told apart by their settings."""
    each = [[*_entries(case, study.folder)] for case in study.cases]
    entries = {_key(entry): entry for own in each for entry in own}
    names = {key: entry.label or entry.name or _own_name(entry) for key, entry in entries.items()}
    for details in (_details, lambda entry: [entry.name] if entry.label and entry.name else []):
        uses = Counter(names.values())
        for key, entry in entries.items():
            if uses[names[key]] > 1 and (words := details(entry)):
                names[key] += f" ({', '.join(words)})"
    names = dict(zip(names, numbered(list(names.values()))))
    several = len({seed for case in study.cases for seed in case.seed}) > 1
    return [[Source(e, names[_key(e)], study.folder, several) for e in own] for own in each]


def _entries(case: Case, folder: Path) -> Iterator[Data]:
    for entry in case.datasets:
        entry = entry.model_copy(update={"row_cap": entry.row_cap or case.row_cap})
        train = entry.train
        if not (isinstance(train, str) and {*train} & {*"*?["}) or Path(folder, train).exists():
            yield entry
            continue
        if entry.test is not None:
            raise ValueError(f"{train} is a pattern of files, so it takes no `test` file")
        pattern = str(Path(train).expanduser())
        if not (files := sorted(glob.glob(pattern, root_dir=folder, recursive=True))):
            raise ValueError(f"no file in {folder} matches {train}")
        yield from (entry.model_copy(update={"train": file}) for file in files)


def _key(entry: Data) -> str:
    return json.dumps(dict(entry), default=id)


def _own_name(entry: Data) -> str:
    if isinstance(entry.train, str):
        return entry.train.replace("\\", "/").rstrip("/").split("/")[-1]
    return entry.train.name if isinstance(entry.train, Dataset) else Dataset.name


def _details(entry: Data) -> list[str]:
    given = {"train": entry.train} | entry.options
    keys = ("positive", "nominal", "drop", "missing")
    lists = [f"{key}={given.pop(key)}" for key in keys if key in given]
    words = {key: v for key, v in given.items() if isinstance(v, str | int | float | list)}
    return describe(words) + lists
