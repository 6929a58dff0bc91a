"""Methods from what a study calls them."""

import copy
import dataclasses
import functools
import inspect
import pkgutil
import sys
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

from marginlab.kernels.messages import importing
from marginlab.kernels.registry import Registry, nearest, unknown
from marginlab.solvers import Solver
from marginlab.solvers.registry import SOLVERS, make_solver

from .estimator import Estimator
from .liblinear import LibLinear
from .method import Method
from .random_features import RandomFeatures

Candidate = Solver | Method
APPROXIMATIONS = Registry("solver", [RandomFeatures, LibLinear], {})
RUNS_CODE = "runs code; if you trust it, pass --allow-plugins"


def make_method(name: Any, options: dict[str, Any]) -> Candidate:
    """Return the solver or the built-in approximation that has this name."""
    if isinstance(name, str) and name.lower() in APPROXIMATIONS.own:
        if name in SOLVERS.names():
            raise ValueError(f"{name!r} is one of marginlab's own methods; rename your solver")
        return APPROXIMATIONS.make(name, **options)
    if isinstance(name, str) and name.lower() not in SOLVERS.own and name not in SOLVERS.names():
        if name in _scikit_learns():
            raise ValueError(f'unknown solver {name!r}; write {{ estimator = "{name}" }}')
        raise ValueError(unknown("solver", name, [*SOLVERS.names(), *APPROXIMATIONS.own]))
    return make_solver(name, **options)


def with_option(method: Candidate, name: str, value: Any) -> Candidate:
    """A copy with one option changed."""
    if isinstance(method, Estimator):
        return Estimator(make_estimator(method.estimator, {name: value}, True))
    if dataclasses.is_dataclass(method) and name in (f.name for f in dataclasses.fields(method)):
        return dataclasses.replace(method, **{name: value})
    if name not in (known := [key for key in dir(method) if not key.startswith("_")]):
        raise ValueError(unknown(f"budget of {method.name}", name, ["tol", "time_limit", *known]))
    object.__setattr__(method := copy.copy(method), name, value)
    return method


def make_estimator(source: Any, parameters: dict[str, Any], trusted: bool) -> BaseEstimator:
    """From an object, a class or its name, a table with an `estimator`, or a list for a pipeline.

    Unless `trusted`, only scikit-learn's own classes can be named, and nothing is imported.
    """
    if isinstance(source, dict) and "estimator" in source:
        own = {key: value for key, value in source.items() if key not in ("estimator", "params")}
        return make_estimator(
            source["estimator"], own | source.get("params", {}) | parameters, trusted
        )
    parameters = {key: _value(key, value, trusted) for key, value in parameters.items()}
    if isinstance(source, list) and source:
        source = make_pipeline(*(make_estimator(step, {}, trusted) for step in source))
    source = _find(source, trusted) if isinstance(source, str) else source
    if inspect.isclass(source) and issubclass(source, BaseEstimator):
        source = _construct(source, parameters)
    if not isinstance(source, BaseEstimator):
        raise ValueError(f"{source!r} is no scikit-learn estimator: it is not a BaseEstimator")
    estimator = clone(source)
    for key, value in sorted(parameters.items(), key=lambda item: item[0].count("__")):
        if key not in (known := estimator.get_params()):
            raise ValueError(unknown(f"parameter of {type(estimator).__name__}", key, known))
        as_tuple = isinstance(known[key], tuple) and isinstance(value, list)  # TOML has none
        estimator.set_params(**{key: tuple(value) if as_tuple else value})
    return estimator


def _value(key: str, value: Any, trusted: bool) -> Any:
    """TOML has no None either, and an estimator inside another is a table."""
    if key.rpartition("__")[2] == "memory" and not trusted:
        raise ValueError(f"`{key}` loads pickles, which {RUNS_CODE}")
    if isinstance(value, dict):
        if isinstance(value.get("estimator"), str) or "params" in value:
            return make_estimator(value, {}, trusted)
        return {name: _value(str(name), item, trusted) for name, item in value.items()}
    if isinstance(value, list):
        return [_value(key, item, trusted) for item in value]
    return None if isinstance(value, str) and value == "None" else value


def _construct(kind: type, parameters: dict[str, Any]) -> Any:
    """With the arguments that it cannot do without. The others are checked as they are set."""
    needed = [
        name
        for name, argument in inspect.signature(kind).parameters.items()
        if argument.default is argument.empty and argument.kind < argument.VAR_KEYWORD
        if argument.kind != argument.VAR_POSITIONAL
    ]
    if missing := [name for name in needed if name not in parameters]:
        raise ValueError(f"{kind.__name__} needs `{missing[0]}`; give it in `params`")
    return kind(**{name: parameters[name] for name in needed})


@functools.cache
def _scikit_learns() -> dict[str, type]:
    return dict(all_estimators())


def _find(name: str, trusted: bool) -> Any:
    if "." not in name and ":" not in name:
        if name not in _scikit_learns():
            near = nearest(name, _scikit_learns())
            hint = f"did you mean {near!r}?" if near else "give a class name of scikit-learn's."
            own = f'For your own, put its file\'s name first, as in "mine.{name}"'
            raise ValueError(f"unknown estimator {name!r}; {hint} {own}")
        return _scikit_learns()[name]
    if not trusted:
        raise ValueError(f"the estimator {name!r} is a dotted path, and importing it {RUNS_CODE}")
    module, _, attribute = name.replace(":", ".").rpartition(".")
    with importing(f"the estimator {name!r}", "; list a file beside the study in `plugins`"):
        owner = sys.modules.get(f"plugin_{module}") or pkgutil.resolve_name(module)
    if attribute not in (known := [key for key in dir(owner) if not key.startswith("_")]):
        raise ValueError(unknown(f"estimator in {module}", attribute, known))
    return getattr(owner, attribute)
