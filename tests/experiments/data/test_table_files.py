"""One table gives the same data in every kind of file, with or without its header."""

import io
import pickle
import sqlite3
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from marginlab.experiments import load_dataset

X = np.random.default_rng(1).normal(size=(60, 3)).round(3)
KIND = np.where(X[:, 0] > 0, "oak", "elm")
TREES = pd.DataFrame(X, columns=list("pqr")).assign(label=KIND)
ROWS = TREES.astype(str).to_numpy().tolist()
KEEL = [
    "@relation trees",
    "@attribute Kind{oak, elm}",
    *(f"@attribute {name} real[-9.0, 9.0]" for name in "pqr"),
    "@inputs p, q, r",
    "@outputs Kind",
    "@data",
]


def joined(separator, rows=ROWS):
    return [separator.join(row) for row in rows]


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


@pytest.mark.parametrize(
    ("lines", "target"),
    [
        (joined(","), 4),
        (["Trees of the park", "", *joined(",")], "4"),
        ([f"{line};" for line in joined(";")], 4),
        (joined(" "), 4),
        (["p q r class", *joined(" ")], None),
        (["Trees of the old park", "p q r class", *joined(" ")], None),
        (["p q r class", *(line.replace(".", ",") for line in joined(" "))], None),
        (TREES.to_string(index=False).splitlines(), None),
        (TREES.to_string().splitlines(), None),
        ([f'{p:>7} {q:>8} {r:>8}\t"{kind}"' for p, q, r, kind in ROWS], 4),
        (["p\tq\tr\tclass", *(f'"{k}"\t{row}' for k, row in enumerate(joined("\t")))], None),
        (["Trees of the park", "p\tq\tr\tclass", *joined("\t")], None),
        (["Trees, May 2024", "Source:,the park,,", "p,q,r,class", *joined(",")], None),
        (["p,q,r,class", *(f"{line}," for line in joined(","))], None),
        (["0,1,2,3", *joined(",")], 3),
        (["450,500,700,tree", *joined(",")], "tree"),
        (["Axis,axis,r,class", *joined(",")], None),
        ([*KEEL, *joined(", ", [[row[3], *row[:3]] for row in ROWS])], None),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "t.dat"])
def test_ordinary_files_open(tmp_path, lines, target, name):
    data = load_dataset(write(tmp_path / name, lines), target=target)
    np.testing.assert_array_equal(data.X, X)
    assert data.y.tolist() == KIND.tolist()


@given(st.integers(0, 10**6), st.sampled_from(",;\t "), st.booleans())
def test_the_first_row_is_the_header_exactly_if_one_was_written(
    tmp_path_factory, seed, separator, header
):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("d") / "t.csv"
    kinds = [
        lambda: rng.normal(size=40).round(2),
        lambda: rng.integers(4, size=40),
        lambda: rng.choice(["low", "mid", "high"], 40),
        lambda: rng.choice(["y", "n", "?"], 40),
        lambda: [f"2024-0{k}-15" for k in rng.integers(1, 10, 40)],
    ]
    frame = pd.DataFrame({f"c{k}": kinds[rng.integers(5)]() for k in range(rng.integers(2, 6))})
    frame = frame.assign(tree=KIND[:40])
    frame.to_csv(path, sep=separator, header=header, index=False)
    data = load_dataset(path, target="tree" if header else frame.shape[1])
    assert data.y.tolist() == KIND[:40].tolist()


def test_the_user_can_say_whether_there_is_a_header(tmp_path):
    path = write(tmp_path / "t.csv", ["7,3,1,9", *joined(",", [[*row[:3], "1"] for row in ROWS])])
    assert len(load_dataset(path, target=9, header=True).y) == 60
    with pytest.raises(ValueError, match=r"no header .*--header"):
        load_dataset(path, target=9)


def test_a_later_file_with_no_header_may_lack_the_target(cli, tmp_path):
    write(tmp_path / "old", joined(",", [[row[3], *row[:3]] for row in ROWS]))
    write(tmp_path / "new", joined(",", [row[:3] for row in ROWS]))
    write(tmp_path / "short", joined(",", [row[:2] for row in ROWS]))
    assert cli("fit", "old", "--target", 1, "-C", 1000, "--model", "m").code == 0
    for name in ("old", "new"):
        assert cli("predict", name, "--model", "m").out.split() == KIND.tolist()
    assert "the training file had 4" in cli("predict", "short", "--model", "m").err


def test_one_column_is_not_taken_for_two_that_differ_in_case(cli, tmp_path):
    write(tmp_path / "old.csv", ["Axis,axis,r,class", *joined(",")])
    write(tmp_path / "new.csv", ["axis,r", "1,2"])
    cli("fit", "old.csv", "--model", "m")
    assert "lacks columns that the training data has: 'Axis'" in (
        cli("predict", "new.csv", "--model", "m").err
    )


def mixed():
    times = pd.Timestamp("2024-01-13 06:00") + pd.to_timedelta(np.arange(60) % 17, unit="D")
    return TREES.assign(
        q=TREES.q.mask(TREES.index == 3),
        seen=times,
        at=[pd.Timestamp(2024, 1, 1, k % 24, 30).time() for k in range(60)],
        soil=["clay", "Clay", None, "clay", "sand", "NA"] * 10,
        mass=[f"{k % 13} kg" for k in range(60)],
        wet=X[:, 1] > 0,
        Id=np.arange(60),
    )


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "no extension"])
def test_typed_files_and_dataframes_are_read_as_csv_is(cli, tmp_path, name):
    frame = mixed()
    frame.to_csv("t.csv", index=False)
    if name == "t.xlsx":
        with pd.ExcelWriter(name) as book:
            frame.to_excel(book, sheet_name="May", startrow=2, startcol=1, index=False)
            book.sheets["May"]["A1"] = "Trees of the park"
    else:
        frame.to_parquet(name)
    right = load_dataset("t.csv")
    assert list(right.X) == ["p", "q", "r", "seen", "at", "soil", "mass", "wet"]
    assert load_dataset(name).digest == load_dataset(frame).digest == right.digest
    cli("fit", "t.csv", "--model", "m")
    said = [
        cli("predict", f, "--model", "m", "--decision", "--keep", "id") for f in ("t.csv", name)
    ]
    assert said[0].out == said[1].out != ""


def test_a_workbook_of_several_sheets_asks_which(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        TREES[:20].to_excel(book, sheet_name="May", index=False)
        TREES.astype(object).replace(X[30, 1], "tall").to_excel(book, sheet_name="June")
    with pytest.raises(ValueError, match=r"'May', 'June' with --sheet"):
        load_dataset(path)
    assert len(load_dataset(path, sheet="may").y) == 20
    with pytest.raises(ValueError, match=r"t\.xlsx:32: 'tall' in column 'q'"):
        load_dataset(path, sheet="June")


def test_a_missing_library_or_a_damaged_file_is_named(tmp_path, monkeypatch):
    TREES.to_parquet(path := tmp_path / "t.parquet")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pyarrow.parquet", None)
        with pytest.raises(ValueError, match="`tables` extra"):
            load_dataset(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="damaged"):
        load_dataset(path)


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t.csv", TREES.to_csv())


def tarred(path):
    with tarfile.open(path, "w") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"), io.BytesIO())


@pytest.mark.parametrize(
    ("save", "what"),
    [
        (zipped, "zip archive"),
        (tarred, "tar archive"),
        (lambda path: path.write_bytes(pickle.dumps(TREES)), "pickle"),
        (lambda path: savemat(path, {"X": X}, appendmat=False), "MATLAB"),
        (lambda path: TREES.to_sql("t", sqlite3.connect(path)), "SQLite"),
        (lambda path: TREES.to_feather(path), "Feather"),
        (lambda path: TREES.to_stata(path, version=118), "Stata"),
        (lambda path: TREES.to_csv(path, compression="gzip"), "compressed"),
        (lambda path: np.zeros(99).tofile(path), "a binary file"),
    ],
)
def test_a_binary_file_is_named_for_what_it_is(tmp_path, save, what):
    save(tmp_path / "t.csv")
    with pytest.raises(ValueError, match=what):
        load_dataset(tmp_path / "t.csv")
