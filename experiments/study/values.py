"""The kinds of value that a study's keys take."""

from typing import Annotated, Any, Protocol, TypeVar, runtime_checkable

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from marginlab.kernels.registry import unknown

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


Many = Annotated[list[T], BeforeValidator(listed), Field(min_length=1)]
Word = Annotated[T, BeforeValidator(_lower)]
Count = Annotated[int, Field(ge=1, le=10**9, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Finite = Annotated[Positive, Field(allow_inf_nan=False)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return table
