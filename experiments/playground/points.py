"""The data that the views show: a generated set, less the points removed and with those added."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from marginlab.experiments import load_dataset

from .program import arguments
from .settings import Choice, Scale, Settings, setting

CLASSES = ("moons", "circles", "xor", "checkerboard", "spirals", "twonorm", "ringnorm")
CURVES: dict[str, Any] = {"sinc": np.sinc, "sign": np.sign}
TEST_ROWS, MOST_EDITS = 1000, 300
ONE_CLASS = "All the points are of one class. Raise Points, or choose other data."
Limits = tuple[float, float, float, float]  # left, right, bottom and top


class Points(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any

    @property
    def plane(self) -> Any:
        """Where each training point is drawn."""
        return self.X if self.X.shape[1] == 2 else np.column_stack([self.X, self.y])

    @property
    def limits(self) -> Limits:
        """What a picture shows of the plane. With two features it is a square."""
        if not len(self.y):
            return -2.0, 2.0, -2.0, 2.0
        both = np.vstack([self.plane, Points(self.X_test, self.y_test, None, None).plane])
        centre, reach = (both.min(axis=0) + both.max(axis=0)) / 2, 0.54 * np.ptp(both, axis=0)
        reach = np.full(2, reach.max()) if self.X.shape[1] == 2 else reach
        (left, bottom), (right, top) = np.round([centre - reach, centre + reach], 2).tolist()
        return left, right, bottom, top


@dataclass(frozen=True)
class Numbers:
    """A list of numbers, taken `width` at a time."""

    width: int

    def parse(self, text: str) -> tuple[tuple[float, ...], ...]:
        try:
            values = [float(word) for word in text.split(",") if word]
        except ValueError:
            values = [math.nan]
        fits = len(values) <= MOST_EDITS * self.width and not len(values) % self.width
        if not (fits and all(abs(value) < 1e4 for value in values)):
            raise ValueError(f"numbers between commas, {self.width} to a point")
        return tuple(zip(*[iter(values)] * self.width))

    def widget(self) -> None:
        return None


@dataclass(frozen=True)
class Generated(Settings):
    data: str = setting("moons", Choice("Data", CLASSES))
    rows: int = setting(200, Scale("Points", 10, 5000))
    noise: float = setting(0.0, Scale("Noise", 0.0, 0.5, 0.01))

    @property
    def _arguments(self) -> dict[str, Any]:
        found = {"rows": self.rows, "test_rows": TEST_ROWS, "noise": self.noise}
        return found | ({"features": 2} if self.data.endswith("norm") else {})

    def generated(self) -> Points:
        if self.data not in CURVES:
            data = load_dataset(self.data, **self._arguments)
            return Points(data.X, data.y, data.X_test, data.y_test)
        rng, rows = np.random.default_rng(0), self.rows
        x = rng.uniform(-3, 3, (rows + TEST_ROWS, 1))
        t = CURVES[self.data](x[:, 0]) + rng.normal(0, self.noise, len(x))
        return Points(x[:rows], t[:rows], x[rows:], t[rows:])

    def data_python(self) -> list[str]:
        if self.data not in CURVES:
            return [
                f'data = load_dataset("{self.data}", {arguments(self._arguments)})',
                "X, y, X_test, y_test = data.X, data.y, data.X_test, data.y_test",
            ]
        rows = self.rows
        return [
            "rng = np.random.default_rng(0)",
            f"x = rng.uniform(-3, 3, ({rows + TEST_ROWS}, 1))",
            f"t = np.{self.data}(x[:, 0]) + rng.normal(0, {self.noise}, len(x))",
            f"X, y, X_test, y_test = x[:{rows}], t[:{rows}], x[{rows}:], t[{rows}:]",
        ]


@dataclass(frozen=True)
class Edited(Generated):
    """An added point is its place in the plane and its class, which a regression ignores."""

    data: str = setting("moons", Choice("Data", (*CLASSES, *CURVES, "blank")))
    removed: tuple[tuple[float], ...] = setting((), Numbers(1))
    added: tuple[tuple[float, float, float], ...] = setting((), Numbers(3))

    @property
    def regresses(self) -> bool:
        return self.data in CURVES

    @property
    def _gone(self) -> list[int]:
        return sorted({int(row) for (row,) in self.removed if 0 <= row < self.rows})

    def generated(self) -> Points:
        if self.data != "blank":
            return super().generated()
        X, y = np.empty((0, 1 if self.regresses else 2)), np.empty(0)
        return Points(X, y, X, y)

    def points(self) -> Points:
        X, y, X_test, y_test = self.generated()
        if len(y):
            X, y = np.delete(X, self._gone, axis=0), np.delete(y, self._gone)
        new = np.reshape(self.added, (-1, 3))
        targets = new[:, 1] if self.regresses else np.where(new[:, 2] > 0, 1, -1)
        return Points(np.vstack([X, new[:, : X.shape[1]]]), np.append(y, targets), X_test, y_test)

    def limits(self) -> Limits:
        """Return the generated points' limits, widened for any point that was added elsewhere."""
        left, right, bottom, top = self.generated().limits
        u, v = ([point[k] for point in self.added] for k in (0, 1))
        return min([left, *u]), max([right, *u]), min([bottom, *v]), max([top, *v])

    def without(self, row: int) -> Self:
        """Return these settings less this row of `points`."""
        kept = np.delete(np.arange(self.rows), self._gone) if self.data != "blank" else np.empty(0)
        if row < len(kept):
            return self.changed(removed=(*self.removed, (int(kept[row]),)))
        row -= len(kept)
        return self.changed(added=self.added[:row] + self.added[row + 1 :])

    def with_point(self, u: float, v: float, label: float) -> Self:
        return self.changed(added=(*self.added, (round(u, 3), round(v, 3), label)))

    def data_python(self) -> list[str]:
        width, lines = 1 if self.regresses else 2, []
        if self.data == "blank":
            lines.append(f"X, y = np.empty((0, {width})), np.empty(0)")
        else:
            lines += super().data_python()
            if gone := self._gone:
                lines += [f"gone = {gone}", "X, y = np.delete(X, gone, axis=0), np.delete(y, gone)"]
        if self.added:
            targets = "new[:, 1]" if self.regresses else "np.where(new[:, 2] > 0, 1, -1)"
            lines.append(f"new = np.array({list(map(list, self.added))})")
            lines.append(f"X, y = np.vstack([X, new[:, :{width}]]), np.append(y, {targets})")
        return lines


def require_two_classes(points: Points) -> None:
    if len(np.unique(points.y)) < 2:
        raise ValueError(ONE_CLASS)
