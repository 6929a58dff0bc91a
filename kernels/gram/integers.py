"""Recognising data that is whole multiples of one step: indicators, counts and pixels.

Their dot products are exact in integers, of which a register holds two or four times as many.
"""

import numpy as np

from ..arrays import Array, PackedRows, read_only, sample
from ..compute.jit import jit

LARGEST = 2**15 - 1  # what an int16 holds
FEWEST_VALUES = 5e6  # in K, below which looking for a step would cost more than it saves


def likely_step(values: Array) -> float | None:
    """Return the step that this sample's values are whole multiples of, if int16 can hold those."""
    sizes = np.abs(values[values != 0])
    if not len(sizes) or not sizes.max() <= LARGEST * sizes.min():
        return None
    step = float(sizes.max() / round(sizes.max() / sizes.min()))  # the largest has most digits
    multiples = sizes / step
    return step if np.abs(multiples - multiples.round()).max() < 1e-9 else None


def as_multiples(X: Array, centre: Array, step: float, out: Array) -> bool:
    """Write (X − centre) / step into `out`. False if that is not whole, to float64's rounding."""
    error, largest = _round(X, centre, 1 / step, out)
    return bool(largest <= LARGEST and error <= 4 * np.finfo(float).eps * largest)


def sparse_integers(operands: list[PackedRows]) -> tuple[float, list[Array]] | None:
    """Return a step and each operand's values in steps, if their dot products fit in 16 bits.

    Packed rows are (starts, indices, values, ½‖a‖²). If all features are indicators, the values are
    all 1 in uint8, since a sign that a feature always has cancels in every product.
    """
    step = likely_step(sample(operands[-1][2][: operands[-1][0][-1]], 1000))
    if step is None:
        return None
    longest = 2 * max(packed[3].max() for packed in operands) / step**2  # bounds every dot product
    if not longest < LARGEST:
        return None
    found, origin = (
        [np.empty(len(packed[2]), np.int16) for packed in operands],
        read_only(np.zeros(1)),
    )
    signs = np.zeros(
        (3, 1 + max(int(packed[1][: packed[0][-1]].max(initial=0)) for packed in operands)), bool
    )
    for (starts, indices, values, _), out in zip(operands, found):
        used = slice(starts[-1])
        if not as_multiples(read_only(values[used, None]), origin, step, out[used, None]):
            return None
        _note_signs(indices[used], out[used], signs)
    if longest < 255.5 and not (signs[2].any() or (signs[0] & signs[1]).any()):
        return step, [np.ones(len(values), np.uint8) for values in found]
    return step, found


@jit
def _note_signs(indices: Array, values: Array, signs: Array) -> None:
    """Record whether each feature has had the value 1, the value −1, and any other."""
    for k in range(len(values)):
        signs[0 if values[k] == 1 else 1 if values[k] == -1 else 2, indices[k]] = True


@jit
def _round(X: Array, centre: Array, factor: float, out: Array) -> tuple[float, float]:
    """Return the greatest distance from a whole number, and the greatest size."""
    error = largest = np.int64(0)  # sizes have the order of their bits, whose maximum is vectorised
    for i in range(len(X)):
        for k in range(len(centre)):
            value = factor * (X[i, k] - centre[k])
            whole = np.rint(value)
            error = max(error, np.float64(abs(value - whole)).view(np.int64))
            largest = max(largest, np.float64(abs(whole)).view(np.int64))
            out[i, k] = np.int32(whole)
    return np.int64(error).view(np.float64), np.int64(largest).view(np.float64)
