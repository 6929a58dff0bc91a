"""The time and memory of reading files, as Markdown: against pandas, and as the rows grow."""

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

from marginlab.experiments import load_dataset
from marginlab.experiments.running.host import machine
from marginlab.experiments.running.meter import metered
from marginlab.kernels.arrays import Array

from .timing import in_turns, seconds

RNG = np.random.default_rng(0)
CELLS: dict[str, Callable[[tuple[int, int]], Array]] = {
    "17 digits": lambda shape: RNG.normal(size=shape),
    "3 decimals": lambda shape: RNG.normal(size=shape).round(3),
    "integers": lambda shape: RNG.integers(256, size=shape),
    "1% gaps": lambda shape: np.where(RNG.random(shape) < 0.01, np.nan, RNG.random(shape).round(5)),
}
EXCEL: dict[str, Any] = {"sep": ";", "decimal": ","}
Table = tuple[int, int, str, dict[str, Any]]
PROFILED: list[Table] = [
    (100_000, 20, "17 digits", {}),
    (100_000, 20, "3 decimals", {}),
    (100_000, 20, "integers", {}),
    (500_000, 2, "17 digits", {}),
    (2000, 1000, "17 digits", {}),
    (5000, 784, "integers", {}),
    (40, 20_000, "17 digits", {}),
]
HELD_OUT: list[Table] = [
    (1_000_000, 8, "3 decimals", {}),
    (200_000, 30, "1% gaps", {}),
    (50_000, 60, "3 decimals", EXCEL),
    (500, 5000, "3 decimals", {}),
    (200, 10_000, "integers", {}),
    (100, 50_000, "3 decimals", {}),
]


def frame(rows: int, width: int, cells: str) -> pd.DataFrame:
    X = pd.DataFrame(CELLS[cells]((rows, width)), columns=[f"x{k}" for k in range(width)])
    return X.assign(label=RNG.integers(2, size=rows))


def peak_megabytes(path: Path, small: Path) -> float:
    load_dataset(small)  # for the imports
    return metered(lambda _: load_dataset(path), lambda _: None, np.inf)[1].megabytes or np.nan


def against_pandas(tables: list[Table], folder: Path) -> Iterator[str]:
    yield "| rows × columns | cells | marginlab | pandas | ratio | peak memory ÷ the array's |"
    yield "|---|---|---|---|---|---|"
    path, small = folder / "table.csv", folder / "small.csv"
    frame(1000, 3, "17 digits").to_csv(small, index=False)
    for rows, width, cells, style in tables:
        frame(rows, width, cells).to_csv(path, index=False, **style)
        ours, theirs = in_turns(partial(load_dataset, path), partial(pd.read_csv, path, **style))
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            memory = 1e6 * fresh.apply(peak_megabytes, (path, small)) / (8 * rows * (width + 1))
        yield (
            f"| {rows:,} × {width:,} | {cells}{', with `;` and decimal commas' * bool(style)} "
            f"| {ours:.3f} s | {theirs:.3f} s | {ours / theirs:.1f} | {memory:.1f} |"
        )


def write_csv(path: Path, rows: int) -> None:
    frame(rows, 10, "17 digits").to_csv(path, index=False)


def write_mixed(path: Path, rows: int) -> None:
    seen = pd.to_datetime(RNG.integers(10**9, 17 * 10**8, rows), unit="s").strftime(
        "%d/%m/%Y %H:%M"
    )
    sums = [f"{value:,.2f}" for value in RNG.random(rows) * 1e6]
    towns = [f"town {k}" for k in RNG.integers(50, size=rows)]
    frame(rows, 4, "1% gaps").assign(seen=seen, sum=sums, town=towns).to_csv(path, index=False)


def write_arff(path: Path, rows: int) -> None:
    table = frame(rows, 10, "17 digits")
    kinds = [f"@attribute {name} {'{0,1}' if name == 'label' else 'real'}\n" for name in table]
    body = table.to_csv(index=False, header=False)
    path.write_text("".join(["@relation r\n", *kinds, "@data\n", body]))


def write_libsvm(path: Path, rows: int) -> None:
    dump_svmlight_file(RNG.normal(size=(rows, 10)), np.arange(rows) % 2, str(path))


def write_text(path: Path, rows: int) -> None:
    path.write_text("".join(f"{'ab'[k % 2]}\tthe text of line {k}\n" for k in range(rows)))


def write_npz(path: Path, rows: int) -> None:
    np.savez_compressed(path, X=RNG.normal(size=(rows, 10)), y=np.arange(rows) % 2)


def write_graphs(path: Path, rows: int) -> None:
    """Paths of five nodes."""
    nodes = np.arange(1, 5 * rows + 1)
    starts = nodes[nodes % 5 > 0]
    parts = {"A": np.c_[starts, starts + 1], "graph_indicator": (nodes + 4) // 5}
    parts |= {"node_labels": nodes % 3, "graph_labels": np.arange(rows) % 2}
    path.mkdir()
    for name, values in parts.items():
        np.savetxt(path / f"G_{name}.txt", values, "%d", ", ")


FORMATS: dict[str, tuple[Callable[[Path, int], None], str, int]] = {
    "CSV, numbers": (write_csv, ".csv", 20_000),
    "CSV, with dates, thousands marks and words": (write_mixed, ".csv", 20_000),
    "ARFF": (write_arff, ".arff", 20_000),
    "LIBSVM": (write_libsvm, ".txt", 20_000),
    "labelled text": (write_text, ".tsv", 50_000),
    "NumPy": (write_npz, ".npz", 20_000),
    "graphs": (write_graphs, "", 5000),
}


def read_seconds(path: Path, times: int) -> float:
    return sum(seconds(partial(load_dataset, path)) for _ in range(times)) / times


def growth(folder: Path) -> Iterator[str]:
    yield "| format | rows | time | for ten times the rows | ratio |"
    yield "|---|---|---|---|---|"
    for name, (write, suffix, rows) in FORMATS.items():
        write(few := folder / f"few{suffix}", rows)
        write(many := folder / f"many{suffix}", 10 * rows)
        load_dataset(few)
        # Both sides run about as long, since the least of short runs would catch a quick moment.
        turns = [(read_seconds(few, 10), read_seconds(many, 1)) for _ in range(3)]
        short, long = np.median(turns, axis=0)
        yield f"| {name} | {rows:,} | {short:.3f} s | {long:.3f} s | {long / short:.1f} |"


def main() -> None:
    print("# Reading files\n")
    print(f"Made by `make reading` on {date.today()}: {machine()}.\n")
    print(
        f"`load_dataset` and `read_csv` of pandas {pd.__version__} take turns on a file of random "
        "numbers that is in the\nsystem's cache. Memory is the rise in a fresh process's resident "
        "peak. The targets are five times pandas' time,\nthree times the array's memory, and "
        "twelve times as long for ten times the rows."
    )
    with tempfile.TemporaryDirectory() as folder:
        for title, lines in {
            "Numeric CSV": against_pandas(PROFILED, Path(folder)),
            "Numeric CSV that was kept out of profiling": against_pandas(HELD_OUT, Path(folder)),
            "Ten times the rows": growth(Path(folder)),
        }.items():
            print(f"\n## {title}\n", *lines, sep="\n")


if __name__ == "__main__":
    main()
