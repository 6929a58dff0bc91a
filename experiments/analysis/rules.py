"""By how much each benchmark may change: the defaults, and what a user's accepted.toml says.

A benchmark goes by asv's name for it, such as `module.Class.track_error('parameter')`.
"""

import math
import re
import tomllib
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

FILE, VERSION = "accepted.toml", 2
Direction = Literal["lower", "higher", "same"]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


@dataclass(frozen=True)
class Rule:
    """A figure may get worse by `difference` if that is given, or else by `ratio`.

    The defaults are asv's. For a ratio, any value under `floor` is as good as zero.
    """

    ratio: float = 1.1
    difference: float | None = None
    floor: float = 0.0
    better: Direction = "lower"

    def scaled(self, value: float) -> float:
        """Return the value on a scale on which a step of more than 1 passes the threshold."""
        value = max(-1e300, min(value, 1e300))
        if self.difference is not None:
            return max(-1e18, min(value, 1e18)) / (self.difference + 1e-12)
        least = self.floor or 1e-300
        size = math.log(max(abs(value), least)) - math.log(least)
        return math.copysign(size, value) / (math.log(self.ratio) + 1e-9)


@dataclass(frozen=True)
class Metric:
    title: str
    unit: str
    rule: Rule


COUNT = Rule(1.05, floor=1)
METRICS = {  # of each trial of a study
    "time_fit": Metric("time", "seconds", Rule()),
    "time_predict": Metric("prediction time", "seconds", Rule()),
    "track_verdict": Metric("verdict", "1 is certified", Rule(difference=0.5, floor=1)),
    "track_least_squares": Metric("loss", "1 is least squares", Rule(difference=0.5, floor=1)),
    "track_violation_over_tol": Metric("KKT violation", "× tol", Rule(2, floor=1)),
    "track_inaccuracy": Metric("1 − {score}", "error", Rule(difference=0.005, floor=1e-3)),
    "track_mispredicted": Metric("wrong predictions", "share", Rule(difference=0.005, floor=1e-3)),
    "track_allocated_memory": Metric("allocated memory", "MB", Rule(1.2, floor=1)),
    # Under 16 MB, resident memory depends more on the allocator than on the method.
    "track_peak_memory": Metric("peak memory", "MB", Rule(1.2, floor=16)),
    "track_support_vectors": Metric("support vectors", "rows", replace(COUNT, better="same")),
    "track_iterations": Metric("iterations", "count", COUNT),
    "track_kernel_evaluations": Metric("kernel evaluations", "count", COUNT),
    "track_flops": Metric("operations", "flops", COUNT),
}


def method_name(name: str) -> str:
    """Return a benchmark's name without its module, class and parameters."""
    return name.partition("(")[0].rpartition(".")[2]


def is_time(name: str) -> bool:
    return bool(re.match(r"Time(raw)?[A-Z_].|time(raw)?_.", method_name(name)))


def trial_and_metric(name: str) -> tuple[str, str]:
    """Split the name of a study's benchmark, whose class ends in a hash. Others have no metric."""
    trial, _, metric = name.rpartition(".")
    of_study = metric in METRICS and re.search(r"[._][0-9a-f]{6}$", trial)
    return (trial, metric) if of_study else (name, "")


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class _Entry(_Table):
    benchmark: Text

    def matches(self, name: str, title: str) -> bool:
        pattern = ".*".join(map(re.escape, self.benchmark.split("*")))
        spellings = name, title, name.partition("(")[0], method_name(name)
        return any(re.fullmatch(pattern, spelling) for spelling in spellings)


class Acceptance(_Entry):
    """An intended regression. Keys of the user's own, such as a link, are allowed."""

    model_config = ConfigDict(extra="allow")
    up_to: float
    reason: Text


class Threshold(_Entry):
    """What a user changes in the rule of some benchmarks."""

    better: Direction | None = None
    ratio: float | None = Field(default=None, ge=1)
    difference: float | None = Field(default=None, ge=0)
    floor: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    def applied_to(self, rule: Rule) -> Rule:
        given = self.model_dump(exclude={"benchmark"}, exclude_none=True)
        return replace(replace(rule, difference=None) if self.ratio else rule, **given)


class Rules(_Table):
    """The contents of accepted.toml.

    Attributes:
        external: Names that the repository shares with other people's packages or programs.
    """

    version: int = 1
    external: list[str] = []
    metric: list[Threshold] = []
    accept: list[Acceptance] = []

    @classmethod
    def parse(cls, text: str, where: str = FILE) -> "Rules":
        try:
            table: dict[str, Any] = tomllib.loads(text.removeprefix("\ufeff"))
            if isinstance(version := table.get("version"), int) and version > VERSION:
                raise ValueError(f"{where} has version {version}, from a later marginlab")
            rules = cls.model_validate(table)
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"{where} is not valid TOML: {error}") from None
        except ValidationError as error:
            first = error.errors()[0]
            place = " ".join(str(p + 1 if isinstance(p, int) else p) for p in first["loc"])
            fault = "no such key" if first["type"] == "extra_forbidden" else first["msg"].lower()
            raise ValueError(
                f"{where}, {place}: {fault}. An `[[accept]]` has `benchmark`, `up_to` and "
                "`reason`. A `[[metric]]` has `benchmark`, and any of `better`, `ratio`, "
                "`difference` and `floor`."
            ) from None
        for entry in rules.metric:
            if entry.ratio is not None and entry.difference is not None:
                raise ValueError(f"{where}: give {entry.benchmark!r} a `ratio` or a `difference`")
        return rules

    def of(self, name: str, title: str) -> Rule:
        """Return the default rule, as changed by each entry that matches, in the file's order."""
        metric = trial_and_metric(name)[1]
        rule = METRICS[metric].rule if metric else Rule()
        for entry in self.metric:
            if entry.matches(name, title):
                rule = entry.applied_to(rule)
        return rule
