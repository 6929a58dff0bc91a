"""The entries of a study's `solvers` as methods, each with its words in the results."""

import functools
import json
import math
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import BaseEstimator

from marginlab.kernels.arrays import positive
from marginlab.kernels.registry import parameters_of, unknown
from marginlab.solvers import Solver
from marginlab.solvers.registry import SOLVERS, is_exact

from ..methods.estimator import Estimator
from ..methods.named import Candidate, make_estimator, make_method, with_option
from ..methods.parameters import changed, plain
from ..results.identity import SEEDS
from ..results.words import describe
from .choices import Variants, combinations, name_and_rest, plain_settings, value_lists
from .schema import OWN_SETTINGS, Case, validated
from .trial import distributions_of, library_versions, users_code
from .values import listed

Budget = tuple[str, float]


@dataclass(frozen=True)
class MethodChoice:
    """One method of a study. There is one candidate, unless a search chooses among several.

    Attributes:
        searched: Each candidate's values of the options that are searched.
        grouping: The labels under which its seeds are averaged and its swept option is one curve.
    """

    candidates: list[Candidate]
    searched: list[dict[str, Any]]
    label: str
    options: str
    code: str
    libraries: dict[str, str]
    grouping: dict[str, str]
    budgets: list[Budget]

    @property
    def method(self) -> Candidate:
        return self.candidates[0]


@dataclass(frozen=True)
class Entry:
    """A solver's name or object, or an estimator, with all that the study says of it."""

    source: Any
    is_estimator: bool = False
    trusted: bool = False
    label: str | None = None
    options: dict[str, list[Any]] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # its `with`
    budgets: dict[str, Any] | None = None

    @property
    def count(self) -> int:
        """How many methods and candidates it makes, without making them."""
        return math.prod(map(len, (self.options | self.grid).values()))

    @functools.cached_property
    def first(self) -> Candidate:
        return self._make({key: values[0] for key, values in (self.options | self.grid).items()})

    def choices(self, select: bool, known: Variants) -> list[MethodChoice]:
        """Labels may repeat. Trials are told apart by method and options, and so are results."""
        # An exact solver's options do not change its model, so its lists are there to be timed.
        searches = select and ("select" in self.settings or not is_exact(self.first))
        lists = {k: v for k, v in self.options.items() if searches and len(v) > 1 and not _seed(k)}
        swept = {key: values for key, values in self.options.items() if key not in lists}
        versions = functools.cache(library_versions)
        found: list[MethodChoice] = []
        first_seeds: dict[str, str] = {}
        for options in combinations(swept):
            searched = combinations(grid := lists | self.grid)
            candidates = [self._make(options | values) for values in searched]
            method, label = candidates[0], self._label(options, swept)
            settings = known.mark(
                self._settings(method, options, grid), f"{label} {method.name}", method
            )
            text = json.dumps(settings, sort_keys=True, default=repr) if settings else ""
            named = isinstance(self.source, str) or self.is_estimator
            code = "".join(dict.fromkeys(users_code(one, named) for one in candidates))
            libraries = versions(tuple(sorted({*distributions_of(*candidates)})))
            grouping = self._grouping(options, swept)
            if "label" in grouping:  # methods that share it are told apart by their first seed's
                others = repr([value for key, value in options.items() if not _seed(key)])
                grouping["options"] = first_seeds.setdefault(others, text)
            # An option that is swept makes a curve already.
            budgets = [b for b in self.budgets_of(method) if len(swept.get(b[0], ())) < 2]
            searched = plain(searched)
            found.append(
                MethodChoice(candidates, searched, label, text, code, libraries, grouping, budgets)
            )
        return found

    def _make(self, options: dict[str, Any]) -> Candidate:
        if not self.is_estimator:
            return make_method(self.source, options)
        method = Estimator(make_estimator(self.source, options, self.trusted))
        if not hasattr(method.estimator, "predict"):
            raise ValueError(
                f"{method.name} does not predict; end a pipeline with one that does, "
                'as in estimator = ["Nystroem", "LinearSVC"]'
            )
        return method

    def _settings(self, method: Candidate, options: dict[str, Any], grid: dict[str, Any]) -> Any:
        if isinstance(method, Estimator):
            return changed(method.estimator) | plain(grid)
        return (options if isinstance(self.source, str) else plain_settings(method)) | grid

    def _label(self, options: dict[str, Any], swept: dict[str, list[Any]]) -> str:
        words = describe({key: "false" if v is False else v for key, v in options.items()})
        if self.is_estimator:
            words = [f"{key}={plain(value)}" for key, value in options.items()]
        suffix = f" ({', '.join(words)})" if options else ""
        if self.label:
            return self.label + suffix * any(len(swept[key]) > 1 for key in options)
        return self.first.name + suffix

    def _grouping(self, options: dict[str, Any], swept: dict[str, list[Any]]) -> dict[str, str]:
        varying = {key: values for key, values in swept.items() if len(values) > 1}
        seeds = {*filter(_seed, varying)}
        numbers = {k for k, values in varying.items() if {*map(type, values)} <= {int, float}}
        return {
            name: self._label({k: v for k, v in options.items() if k not in dropped}, swept)
            for name, needed, dropped in (
                ("label", seeds, seeds),
                ("curve", numbers - seeds, numbers | seeds),
            )
            if needed
        }

    def budgets_of(self, method: Candidate) -> list[Budget]:
        given = method.budgets if self.budgets is None else self.budgets
        budgets = [(kind, value) for kind, values in given.items() for value in listed(values)]
        for kind, value in budgets:
            positive(f"a budget of `{kind}`", value)
            if kind == "time_limit" and not method.interruptible:
                raise ValueError(f"{method.name} cannot watch the clock, so give it another budget")
            if kind not in ("tol", "time_limit") or isinstance(method, Estimator):
                with_option(method, kind, value)
        return budgets


def _seed(option: str) -> bool:
    return option.rpartition("__")[2] in SEEDS


def read_entry(given: Any, trusted: bool) -> Entry:
    """`trusted` lets it name code by a dotted path."""
    if isinstance(given, type) and not issubclass(given, BaseEstimator):
        given = given()
    if isinstance(given, Solver):
        return Entry(given)
    if isinstance(given, type | BaseEstimator):
        return Entry(given, True, trusted)
    if is_estimator := isinstance(given, dict) and "estimator" in given and "name" not in given:
        table = dict(given)
        source = {"estimator": table.pop("estimator"), "params": _table(table, "params")}
    else:
        source, table = name_and_rest(given, "solvers")
        source = source() if isinstance(source, type) else source
    label, settings = table.pop("label", None), _own_settings(_table(table, "with"))
    grid = _table(table, "grid")
    budgets = _table(table, "budgets") if "budgets" in table else None
    for key in () if is_estimator else grid:
        if key in OWN_SETTINGS and key not in _own_options(source):
            raise ValueError(
                f"`grid` is for a method's options; to choose its {key}, "
                f"write with = {{ {key} = [...], select = true }}"
            )
    options, grid = value_lists(table), value_lists(grid)
    if empty := [key for key, values in (options | grid).items() if not values]:
        raise ValueError(f"`{empty[0]}` is an empty list")
    if both := [key for key in grid if key in options]:
        raise ValueError(f"`{both[0]}` is given both by itself and in `grid`")
    label = str(label) if label else None
    return Entry(source, is_estimator, trusted, label, options, grid, settings, budgets)


def _own_options(source: Any) -> list[str]:
    """Return a solver's options, one of which may be named like one of the study's settings."""
    if isinstance(source, str) and source not in SOLVERS.names():
        return []
    kind: Any = SOLVERS.find(source) if isinstance(source, str) else type(source)
    return parameters_of(kind)


def _table(table: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(found := table.pop(key, {}), dict):
        raise ValueError(f"a method's `{key}` is a table, as in {key} = {{ … }}, not {found!r}")
    return found


def _own_settings(given: dict[str, Any]) -> dict[str, Any]:
    for key in given:
        if key in Case.model_fields and key not in OWN_SETTINGS:
            raise ValueError(f"`{key}` is the same for every method, so it cannot be in `with`")
        if key not in OWN_SETTINGS:
            raise ValueError("in `with`, " + unknown("key", key, OWN_SETTINGS))
    case = validated(Case, {"datasets": "-", "solvers": "-"} | given, "in `with`")
    return {key: getattr(case, key) for key in given}
