"""What a study file may say."""

import os
import reprlib
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from marginlab.kernels.arrays import is_frame

from ..data.dataset import Dataset
from .layout import Layout
from .values import Count, Finite, Many, Positive, Table, Word, listed

VERSION = 1


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def _source(value: Any) -> Any:
    """Return a path as text, and arrays as a data set."""
    if isinstance(value, tuple) and len(value) in (2, 4):
        return Dataset(*value)
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if not (value is None or isinstance(value, Dataset) or is_frame(value)):
        raise ValueError("data is a name, a file, a Dataset, a DataFrame or a pair (X, y)")
    return value


def _data_entry(value: Any) -> Any:
    if isinstance(value, dict | Data):
        return value
    return {"name" if isinstance(value, str) else "train": value}


def _folds(value: Any) -> Any:
    is_splitter = hasattr(value, "get_n_splits") and not isinstance(value, type)
    if not (is_splitter or (type(value) is int and 1 <= value <= 10**9)):
        raise ValueError(
            f"{reprlib.repr(value)} is neither a whole number of at least 1 nor a splitter"
        )
    return value


Source = Annotated[Any, BeforeValidator(_source)]
Named = Annotated[Any, BeforeValidator(_named)]  # a table with a name, or an object from Python
Kind = Literal["classification", "nu-classification", "regression", "nu-regression", "novelty"]


class Data(Table):
    """`load_dataset`'s arguments. Beside `train`, `name` is only what the results call it."""

    name: str | None = None
    label: str | None = None
    train: Source = None
    test: Source = None
    target: str | int | None = None
    nominal: Many[str] | None = None
    drop: Many[str] | None = None
    use: Many[str] | None = None
    missing: Many[str | float] | None = None
    header: bool | None = None
    sheet: str | None = None
    weights: bool | None = None
    rows: Count | None = None
    test_rows: Count | None = None
    features: Count | None = None
    positive: Many[Any] | None = None
    noise: Annotated[float, Field(ge=0, le=0.5, strict=True)] | None = None
    stratify: bool | None = None
    row_cap: Count | None = None
    groups: str | int | None = None
    fold_column: str | int | None = None
    order_by: str | int | None = None

    @model_validator(mode="after")
    def _has_a_source(self) -> "Data":
        if not self.name and self.train is None:
            raise ValueError("a data set needs a `name` or a `train` file")
        return self

    @property
    def options(self) -> dict[str, Any]:
        """What is given for `load_dataset`, beside the source."""
        return {k: v for k, v in self if v is not None and k not in ("name", "label", "train")}


class Expectation(Table):
    """A `value`, or else the method that this one is `above`."""

    column: str
    value: float | None = None
    above: str | None = None
    within: float = Field(0.0, ge=0)
    source: str = ""
    solver: str | None = None
    known_mismatch: str | None = None

    @model_validator(mode="after")
    def _expects_one_thing(self) -> "Expectation":
        if (self.value is None) == (self.above is None):
            raise ValueError("give either a `value` or `above`")
        if self.above and not self.solver:
            raise ValueError("`above` needs a `solver`")
        return self


class Case(Table):
    """The top level of a study, with one case's keys laid over it."""

    datasets: Many[Annotated[Data, BeforeValidator(_data_entry)]]
    solvers: Many[Named]
    kernels: Many[Named] = [{"name": "gaussian"}]
    problem: Many[Word[Kind]] | None = None
    C: Many[Positive] | None = None
    nu: Many[Annotated[Positive, Field(le=1)]] = [0.5]
    epsilon: Many[Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]] = [0.1]
    tol: Many[Finite] = [1e-3]
    class_weight: Many[Any] = ["none"]
    multiclass: Many[Word[Literal["ovo", "ovr"]]] = ["ovo"]
    scale: Many[Word[Literal["none", "standard", "minmax", "maxabs"]]] = ["none"]
    scale_target: bool = False
    folds: Many[Annotated[Any, BeforeValidator(_folds)]] = [5]
    splits: Count = 1
    sizes: Many[Annotated[int, Field(ge=2, strict=True)]] | None = None
    row_cap: Count | None = None
    select: Many[bool] = [False]
    compare: Word[Literal["solvers", "kernels"]] = "solvers"
    repeats: Count = 1
    threads: Many[Count] | None = None
    time_limit: Positive = 600
    memory_limit: Positive | None = None  # megabytes
    seed: Many[Annotated[int, Field(ge=0, strict=True)]] = [0]
    skip_missing: bool = False
    baseline: str | None = None
    control: str | None = None
    metric: Word[str] | None = None
    anytime: bool = False
    expect: Annotated[list[Expectation], BeforeValidator(listed)] = []


# What a method's `with` may set. Each changes these settings of a trial, which are then its own.
OWN_SETTINGS = {
    "kernels": ("kernel", "parameters"),
    "problem": ("problem", "C", "nu", "epsilon"),
    "select": ("parameters", "C", "nu", "epsilon"),
    **{key: (key,) for key in ("C", "nu", "epsilon", "tol", "class_weight", "multiclass")},
    **{key: (key,) for key in ("scale", "scale_target", "metric", "threads")},
    **dict.fromkeys(("time_limit", "memory_limit", "repeats", "anytime"), ()),
}


class Header(Table):
    """The keys that belong to the study as a whole."""

    version: Count = VERSION
    title: str | None = None
    description: str = ""
    plugins: Annotated[list[str], BeforeValidator(listed)] = []
    report: Layout = Layout()
    cases: list[dict[str, Any]] = []


def validated(model: Any, table: dict[str, Any], where: str) -> Any:
    try:
        return model.model_validate(table)
    except ValidationError as errors:
        error = errors.errors()[0]
        key = ".".join(part for part in error["loc"] if isinstance(part, str))
        if error["type"] == "missing":
            problem = f"`{key}` is required"
        elif error["type"] == "value_error":
            problem = (f"in `{key}`, " if key else "") + str(error["ctx"]["error"])
        else:
            rule = error["msg"][0].lower() + error["msg"][1:]
            problem = f"`{key}` is {reprlib.repr(error['input'])}, but {rule}"
        raise ValueError(f"{where}: {problem}") from None
