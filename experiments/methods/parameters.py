"""An estimator's parameters as plain values, which are the same in every process."""

import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.stats.distributions import rv_frozen
from sklearn.base import BaseEstimator

from .fingerprint import fingerprint


def changed(estimator: BaseEstimator) -> dict[str, Any]:
    """The parameters that are not at their defaults."""
    defaults = inspect.signature(type(estimator)).parameters
    given = {key: plain(value) for key, value in estimator.get_params(deep=False).items()}
    return {
        key: value
        for key, value in given.items()
        if key not in defaults or repr(value) != repr(plain(defaults[key].default))
    }


def plain(value: Any) -> Any:
    """For JSON. Values that differ get different ones; what has no short form gets a hash."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, BaseEstimator):
        return {type(value).__name__: changed(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range) or (np.ndim(value) == 1 and len(value) <= 32):
        return list(map(plain, value))
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, rv_frozen):  # it holds the process's random state, which is no parameter
        return {value.dist.name: plain([value.args, value.kwds])}
    if isinstance(value, functools.partial):
        return plain([value.func, value.args, value.keywords])
    if inspect.isclass(value):
        return f"{value.__module__}.{value.__qualname__}"
    name = value.__name__ if inspect.isfunction(value) else type(value).__name__
    found = fingerprint(value)
    return f"{name} {found.digest[:8]}" if found.is_known else name


def code_owners(value: Any) -> Iterator[Any]:
    """The classes and functions that an estimator is made of."""
    if isinstance(value, BaseEstimator):
        yield type(value)
        value = value.get_params(deep=False)
    if inspect.isfunction(value):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from code_owners(part)
