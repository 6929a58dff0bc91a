"""A study's data sets, by name. Many seeds of a generator take the memory of one."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..data.dataset import Dataset

Load = Callable[[], Dataset | str]  # the data set, or why it is absent


class Datasets(Mapping[str, Dataset]):
    def __init__(self) -> None:
        self._loads: dict[str, Load] = {}
        self._absent: dict[str, str] = {}
        self.origins: dict[str, list[str]] = {}  # words that data sets of one family share
        self._recent: Any = functools.lru_cache(maxsize=2)(lambda name: self._loads[name]())

    def add(self, name: str, load: Load, again: bool) -> Dataset | str:
        """Load it, unless the name is known. It is kept, unless it may be loaded `again`."""
        if name in self._absent:
            return self._absent[name]
        self._loads.setdefault(name, load if again else functools.cache(load))
        if isinstance(found := self._recent(name), str):
            self._absent[name] = found
            del self._loads[name]
        return found

    def __getitem__(self, name: str) -> Dataset:
        return self._recent(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._loads)

    def __len__(self) -> int:
        return len(self._loads)
