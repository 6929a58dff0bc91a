"""The scalar map that turns a dot product into a kernel value."""

from typing import NamedTuple

from ..arrays import Array
from ..compute.jit import inline
from ..compute.lanes import Lanes, exp2, full_like

GAUSSIAN = -1  # in place of a degree


class Profile(NamedTuple):
    """With a = scale·(x − centre) and b likewise for z, k(x, z) is (a·b + constant)^degree.

    If `degree` is GAUSSIAN it is 2^(a·b − ½‖a‖² − ½‖b‖²), which is 2^(−½‖a − b‖²).
    """

    centre: Array
    scale: float
    degree: int
    constant: float = 0.0


@inline
def kernel_values(
    dots: Lanes, unit: float, own: float, others: Lanes, degree: int, constant: float
) -> Lanes:
    """Return kernel values, from dot products in this unit and the two operands' ½‖a‖²."""
    if degree == GAUSSIAN:
        return exp2(dots * unit - (others + own))
    power = full_like(dots, 1.0)
    for _ in range(degree):
        power = power * (dots * unit + constant)
    return power
