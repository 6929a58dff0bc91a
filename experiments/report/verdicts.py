"""The sections on what the certificates found: refuted claims, and trials that did not finish."""

from collections.abc import Iterator

import pandas as pd

from ..analysis.summary import add_ranking_flags, another_problem, by
from ..results.words import counted, listing, setting_of, violation_text
from .section import Evidence, Section
from .table import Table

ENDINGS = {
    "failed": "failed",
    "time_limit": "ran out of time",
    "stalled": "stalled",
    "infeasible": "found no hard margin",
    "skipped": "{} skipped",
}


def refuted(evidence: Evidence) -> Section | None:
    results = evidence.trials
    if not len(trials := add_ranking_flags(results[results.verdict == "refuted"])):
        return None
    counts, totals = trials.label.value_counts(sort=False), results.label.value_counts()
    who = (
        f"{label} ({count:,} of {counted(totals[label], 'trial')})"
        for label, count in counts.items()
    )
    finding = (
        f"Refuted: {listing(who, 100)}. The solver claimed convergence, and the certificate shows "
        "otherwise. These results win nothing, and have no speed-up or rank."
    )
    rows = []
    for _, cell in by(trials, ["task", "label"]):
        worst = next(cell.nlargest(1, "multiple").itertuples())
        measure = "bias error" if worst.bias_error > 2 * worst.kkt else "KKT violation"
        evidence_against = violation_text(worst.multiple)
        if not pd.isna(worst.dual_objective) and worst.multiple < float("inf"):
            evidence_against = f"{measure} of {evidence_against}"
        rows.append(
            [worst.dataset, setting_of(worst), worst.label, evidence_against, f"{len(cell):,}"]
        )
    header = ["data set", "setting", "solver", "at worst", "trials"]
    table = Table("refuted", "Trials whose claim to have converged is false.", header, rows, keys=4)
    return Section("Refuted claims", answers=[finding], tables=[table], leads=True)


def findings(results: pd.DataFrame) -> Iterator[str]:
    """What a reader must know of the verdicts before comparing figures."""
    done = add_ranking_flags(results[results.verdict.notna() & results.kkt.notna()])
    certified = int((done.verdict == "certified").sum())
    if len(done) and certified == len(done):
        whose = " of a solver" * bool((results.status[results.kkt.isna()] == "converged").any())
        meaning = "in float64, its KKT violation is within tol"
        yield f"Every finished trial{whose} is certified: {meaning}."
    elif len(done):
        others = []
        for (verdict, label), own in done[done.verdict != "certified"].groupby(
            ["verdict", "curve"], observed=True
        ):
            worst = f" (up to {violation_text(own.multiple.max())})" * (verdict == "close")
            others.append(f"{len(own):,} {verdict} from {label}{worst}")
        yield (
            f"{certified:,} of {len(done):,} solutions are certified to tol in float64; "
            f"the rest are {listing(others, 8)}."
        )
    if len(
        labels := results.label[results.differs.notna() & (results.status != "skipped")].unique()
    ):
        yield (
            f"{listing(labels)} {'was' if len(labels) == 1 else 'were'} not given the other "
            "solvers' problem (§). Accuracy and time can be compared, but the time is no speed-up."
        )
    squared = another_problem(results) & results.differs.isna() & results.loss.notna()
    if len(labels := results.label[squared].unique()):
        yield (
            f"{listing(labels)} {'solves' if len(labels) == 1 else 'solve'} another problem, least "
            "squares (§). Accuracy can be compared with the SVM's; the objective cannot, and the "
            "time is no speed-up."
        )


def unfinished(evidence: Evidence) -> Section | None:
    budgets = evidence.table_rows[
        evidence.table_rows.budget.notna() & (evidence.table_rows.status == "failed")
    ]
    results = pd.concat([evidence.trials, budgets.drop_duplicates("trial")])
    rest = results[results.status.isin(ENDINGS) & (results.verdict != "certified")]
    if not len(rest):
        return None
    whose = rest.label.where(rest.data_hash.notna(), "for lack of " + rest.dataset)
    parts = listing(
        f"{len(own):,} {text.format('was' if len(own) == 1 else 'were')} ({listing(own.unique())})"
        for status, text in ENDINGS.items()
        if len(own := whose[rest.status == status])
    )
    counts = by(rest.fillna({"message": ""}), ["dataset", "label", "status", "message"]).size()
    rows = [[*key, f"{count:,}"] for key, count in counts.items()]
    header = ["data set", "solver", "status", "reason", "trials"]
    table = Table("unfinished", "Trials that did not converge.", header, rows, keys=4)
    finding = f"Of {counted(len(results), 'trial')}, {parts}."
    if len(reasons := rest.message[rest.status == "skipped"].dropna().unique()) == 1:
        finding += f" The reason for skipping: {reasons[0].rstrip('.')}."
    return Section("Trials that did not converge", [finding], tables=[table])
