"""What a study file may say."""

import reprlib
from typing import Annotated, Any, Literal, Protocol, TypeVar, runtime_checkable

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from marginlab.kernels.registry import unknown

VERSION = 1
T = TypeVar("T")


@runtime_checkable
class _Listable(Protocol):
    """An array or a scalar of NumPy or pandas."""

    def tolist(self) -> Any: ...


def listed(value: Any) -> Any:
    value = value.tolist() if isinstance(value, _Listable) else value
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


Many = Annotated[list[T], BeforeValidator(listed), Field(min_length=1)]
Word = Annotated[T, BeforeValidator(_lower)]
Count = Annotated[int, Field(ge=1, le=10**9, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Finite = Annotated[Positive, Field(allow_inf_nan=False)]
Named = Annotated[Any, BeforeValidator(_named)]  # a table with a name, or an object from Python
Kind = Literal["classification", "nu-classification", "regression", "nu-regression", "novelty"]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return table


class Data(Table):
    """`load_dataset`'s arguments. Beside `train`, `name` is only what the results call it."""

    name: str | None = None
    label: str | None = None
    train: str | None = None
    test: str | None = None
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

    @model_validator(mode="after")
    def _has_a_source(self) -> "Data":
        if not (self.name or self.train):
            raise ValueError("a data set needs a `name` or a `train` file")
        return self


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

    datasets: Many[Annotated[Data, BeforeValidator(_named)]]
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
    folds: Many[Count] = [5]
    splits: Count = 1
    sizes: Many[Annotated[int, Field(ge=2, strict=True)]] | None = None
    select: Many[bool] = [False]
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
