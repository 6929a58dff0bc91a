"""The section on how each method solved its problems."""

from marginlab.solvers.problems.base import BESIDE, THEN

from ..analysis.summary import by
from ..results.words import counted, listing
from .section import Evidence, Section
from .table import Table


def routes(evidence: Evidence) -> Section | None:
    """It says among the findings where a solver changed its method, or a search's fits stalled."""
    if not len(trials := evidence.trials.dropna(subset="route")):
        return None
    findings, rows = [], []
    for (label, route), own in by(trials, ["label", "route"]):
        rows.append([label, route, listing(own.dataset.unique()), f"{len(own):,}"])
    parts = trials.assign(route=trials.route.str.split(BESIDE)).explode("route")
    for (label, route), own in by(parts[parts.route.str.contains(THEN)], ["label", "route"]):
        count = counted(len(own), "trial")
        findings.append(f"In {count}, {label} changed its method on the way: {route}.")
    for (label,), own in by(trials.dropna(subset="search_message"), ["label"]):
        count, example = counted(len(own), "trial"), own.search_message.iloc[0].rstrip(".")
        findings.append(
            f"In {count}, {label}'s search scored fits that did not converge or failed: {example}."
        )
    header = ["method", "route", "data sets", "trials"]
    table = Table("routes", "How each method solved its problems.", header, rows, keys=3)
    return Section("Routes", findings, details=[table])
