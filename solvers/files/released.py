"""Where earlier releases had the classes that their pickled estimators name."""

import sys
from types import ModuleType

from marginlab.kernels.expansion import Machine

from ..models.fitted import Model
from ..ridge.direct import Ridge

HOMES = {"machine": Machine, "models.expansion": Machine, "model": Model, "ridge.cholesky": Ridge}


def register_old_modules() -> None:
    for home, kind in HOMES.items():
        module = sys.modules[f"marginlab.solvers.{home}"] = ModuleType(f"marginlab.solvers.{home}")
        setattr(module, kind.__name__, kind)
