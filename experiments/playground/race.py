"""A study of fit time against M, and its picture."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .program import program
from .settings import Choice, Scale, Settings, Several, setting

SOLVERS = ("smo", "smo-textbook", "libsvm", "qp", "ridge")
SIZES = [125 * 2**k for k in range(11)]
TIME_LIMIT = 20
# The first fit of a size can take 10 ms longer than the next, which is more than a small fit takes.
REPEATS = {M: 3 if M <= 1000 else 1 for M in SIZES}


@dataclass(frozen=True)
class Race(Settings):
    data: str = setting("twonorm", Choice("Data", ("twonorm", "ringnorm", "moons", "checkerboard")))
    noise: float = setting(0.1, Scale("Noise", 0.0, 0.5, 0.01))
    largest: str = setting("4000", Choice("Up to M", tuple(map(str, SIZES[2:]))))
    solvers: tuple[str, ...] = setting(
        ("smo", "libsvm", "qp", "ridge"), Several("Solvers", SOLVERS)
    )
    at: int = setting(100_000, Scale("Forecast at M", 1000, 10_000_000))

    @property
    def title(self) -> str:
        return f"{self.data}, with {self.noise:.0%} of its labels flipped"

    def heats(self, left_at: Mapping[str, int]) -> dict[int, list[str]]:
        """Return the solvers of each size. `left_at` has the last size of any that dropped out."""
        sizes = (size for size in SIZES if size <= int(self.largest))
        found = {M: [name for name in self.solvers if left_at.get(name, M) >= M] for M in sizes}
        return {size: solvers for size, solvers in found.items() if solvers}

    def study(self, left_at: Mapping[str, int]) -> dict[str, Any]:
        """Return the study. Every fit has one thread, which is all that LIBSVM uses."""
        data = {"name": self.data, "rows": int(self.largest), "test_rows": 200, "noise": self.noise}
        cases = [
            {"sizes": [M], "solvers": names, "repeats": REPEATS[M]}
            for M, names in self.heats(left_at).items()
        ]
        return {"datasets": [data], "threads": 1, "time_limit": TIME_LIMIT, "cases": cases}

    def python(self, left_at: Mapping[str, int] | None = None) -> str:
        study = self.study(left_at or {})
        cases = "".join(f"    {case},\n" for case in study.pop("cases"))
        text = f"""\
study = {study}
study["cases"] = [
{cases}]
rows = run(study, "runs/race")
for solver, own in rows[rows.status == "converged"].groupby("label", sort=False):
    print(f"{{solver}} M: {{own.n_train.iloc[-1]:.0f}}")
    print(f"{{solver}} kept: {{own.n_support.iloc[-1]:.0f}}")

# Times differ a little from run to run, and the forecasts differ with them.
ahead = forecast("runs/race", rows={self.at})
print(ahead[["label", "seconds", "peak_mb", "note"]].to_csv(index=False))
_, ax = plt.subplots(figsize=(9, 5), layout="constrained")
draw_race(ax, rows, ahead, {self.at}).set_title("{self.title}")"""
        return program({"experiments": ["forecast", "run"]}, [draw_race], [text])


def draw_race(ax: Any, rows: Any, ahead: Any, last: float) -> Any:
    """Draw each solver's median times, and a dotted line to its forecast and interval."""
    looks = {
        "smo": {"color": "#0072B2", "marker": "o"},
        "smo-textbook": {"color": "#56B4E9", "marker": "P"},
        "libsvm": {"color": "#E69F00", "marker": "X"},
        "qp": {"color": "#D55E00", "marker": "s"},
        "ridge": {"color": "#009E73", "marker": "^"},
    }
    for name, own in rows.groupby("label", sort=False):
        done, late = own[own.status == "converged"], own[own.status == "time_limit"]
        done = done.groupby("size", as_index=False).fit_seconds.median()
        ax.plot(done["size"], done.fit_seconds, label=name, **looks[name])
        ax.plot(late["size"], late.time_limit, markerfacecolor="white", **looks[name])
        for guess in ahead[(ahead.label == name) & ahead.seconds.notna()].itertuples():
            M, seconds, colour = (
                done["size"].iloc[-1],
                done.fit_seconds.iloc[-1],
                looks[name]["color"],
            )
            ax.plot([M, guess.rows], [seconds, guess.seconds], ":", color=colour)
            ax.vlines(guess.rows, guess.seconds_low, guess.seconds_high, colour, lw=6, alpha=0.6)
    ends = np.array([125, max([last, *rows["size"]])], float)
    for power, name, dashes in (
        (2, "M²", "--"),
        (3, "M³", "-."),
    ):  # these show a slope, and nothing else
        seconds = 2e-6 * (ends / 125) ** power
        ax.plot(ends, seconds, dashes, color="grey", lw=1, label=f"the slope of {name}")
    ax.set(xscale="log", yscale="log", xlabel="training points, M", ylabel="seconds to fit")
    ax.legend()
    return ax
