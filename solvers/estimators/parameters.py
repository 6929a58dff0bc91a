"""The parameters that estimators share, with scikit-learn's names and defaults.

They are dataclasses, whose `__init__` keeps each argument unchanged, as scikit-learn requires.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, repr=False, kw_only=True)
class KernelParameters:
    kernel: Any = "rbf"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-3
    solver: Any = "smo"
    time_limit: float | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class SVMParameters(KernelParameters):
    gamma: Any = "scale"
    shrinking: bool = True
    cache_size: float = 200
    verbose: Any = False
    max_iter: int = -1


@dataclass(eq=False, repr=False, kw_only=True)
class ClassParameters:
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    multiclass: str = "ovo"
