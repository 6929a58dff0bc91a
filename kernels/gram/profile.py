"""The scalar map that turns a dot product into a kernel value."""

from typing import NamedTuple

from ..arrays import Array
from ..compute.jit import inline
from ..compute.lanes import Lanes, exp2, full_like

GAUSSIAN = -1  # in place of a degree


class Shape(NamedTuple):
    """k(x, z) is (a·b + constant)^degree.

    If `degree` is GAUSSIAN it is 2^(a·b − ½‖a‖² − ½‖b‖²), which is 2^(−½‖a − b‖²).
    """

    degree: int
    constant: float


class Profile(NamedTuple):
    """A kernel as a `Shape` on a = scale·(x − centre), and on b likewise for z."""

    centre: Array
    scale: float
    degree: int
    constant: float = 0.0

    @property
    def shape(self) -> Shape:
        return Shape(self.degree, self.constant)


@inline
def kernel_values(dots: Lanes, unit: float, own: float, others: Lanes, shape: Shape) -> Lanes:
    """Return kernel values, from dot products in this unit and the two operands' ½‖a‖²."""
    if shape.degree == GAUSSIAN:
        return exp2(dots * unit - (others + own))
    power = full_like(dots, 1.0)
    for _ in range(shape.degree):
        power = power * (dots * unit + shape.constant)
    return power
