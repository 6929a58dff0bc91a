"""The verdict on a fit, and advice that names only controls which are on the page."""

import numpy as np

from marginlab.solvers import Certificate, Solution

from .margins import LARGEST_GAP, TOL, Margins, has_no_margin
from .points import Points


def is_certified(found: Certificate) -> bool:
    return found.meets(TOL) and abs(found.gap) <= LARGEST_GAP


def advice(settings: Margins, solution: Solution, found: Certificate) -> str:
    """Return what to do about a fit that is not certified, or nothing for one that is."""
    if is_certified(found):
        return ""
    if settings.may_lose_margin and solution.status == "converged" and has_no_margin(found):
        return f"This boundary is arbitrary. {why_no_nu(settings, None)}"
    remedies = {
        "choose smo": settings.solver != "smo",
        "lower C": settings.uses("C"),
        "raise ν": settings.may_lose_margin,
        "lower Degree": settings.uses("degree"),
        "choose the soft margin": settings.problem == "hard margin",
        "lower Points": settings.uses("rows") and solution.status == "time_limit",
    }
    cause = "ran out of time" if solution.status == "time_limit" else "stopped"
    offered = [remedy for remedy, helps in remedies.items() if helps]
    return f"The solver {cause} before it proved the optimum. {_either(*offered)}"


def why_no_nu(settings: Margins, largest: float | None) -> str:
    """Say that ν is over the `largest` feasible value or, given None, that it is too small."""
    if largest is not None:
        return f"The smaller class has too few points for a ν over {largest:.3g}. Lower ν."
    return f"ν is so small that no margin is left. {_either('raise ν', *_more_flexible(settings))}"


def why_no_hard_margin(settings: Margins, points: Points) -> str:
    soft = "choose the soft margin"
    labelled = np.unique(np.column_stack([points.X, points.y]), axis=0)
    if len(labelled) > len(np.unique(points.X, axis=0)):
        cause = "No hard margin exists, because points of both classes lie in the same place."
        return f"{cause} {_either('delete one', soft)}"
    if settings.uses("sigma"):
        cause = (
            "This kernel can separate any distinct points, but here the margin is too thin for "
            "the computer's arithmetic."
        )
    elif settings.uses("degree"):
        cause = "No hard margin was found with a polynomial of this degree."
    else:
        cause = "No hard margin exists, because no straight line separates these points."
    return f"{cause} {_either(*_more_flexible(settings), soft)}"


def _more_flexible(settings: Margins) -> list[str]:
    if settings.uses("sigma"):
        return ["lower σ"] * (settings.sigma > 0.01)
    return ["raise Degree" if settings.uses("degree") and settings.degree < 8 else "change Kernel"]


def _either(*remedies: str) -> str:
    text = ", or ".join(remedies)
    return f"{text[0].upper()}{text[1:]}." if text else ""
