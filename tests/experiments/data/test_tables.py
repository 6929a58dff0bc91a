"""A table of numbers, words and dates is read right however it was saved, or refused by name."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marginlab.experiments import load_dataset
from marginlab.experiments.data.readers import dates, delimited

SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%b-%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y"),
    *("%m/%d/%Y", "%m/%d/%y", "%d-%m-%Y", "%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y"),
    *("%d. %B %Y", "%A, %B %d, %Y", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%d.%m.%Y %H:%M"),
    *("%m/%d/%Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%Y-%m-%dT%H:%MZ"),
]
MARKS = [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\xa0", ","), ("’", ".")]


def days(times):
    return ((pd.to_datetime(times) - pd.Timestamp(0)) / pd.Timedelta(days=1)).tolist()


@pytest.fixture
def read(tmp_path):
    def load(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return load_dataset(tmp_path / "t.csv", **options)

    return load


def table(*cells, separator=","):
    out = io.StringIO()
    rows = [(cell, "ab"[k % 2]) for k, cell in enumerate(cells)]
    csv.writer(out, delimiter=separator).writerows([("x", "label"), *rows])
    return out.getvalue()


@given(
    st.integers(0, 10**6),
    st.sampled_from(SPELLINGS),
    st.sampled_from(MARKS),
    st.sampled_from(",;\t|"),
    st.sampled_from([str, str.upper, str.lower]),
)
def test_any_way_of_saving_gives_the_values(tmp_path_factory, seed, form, marks, separator, case):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("d") / "t.csv"
    times = pd.to_datetime(rng.integers(16 * 10**6, 29 * 10**6, 40), unit="m")
    times = times if "%M" in form else times.normalize()
    sums, counts = rng.normal(size=40).round(6) * 10**4, rng.integers(10**4, size=40)
    towns = rng.choice(["New York", "Bonn"], 40)
    style = str.maketrans({",": marks[0], ".": marks[1], "-": "−" if marks[0] else "-"})
    written = {
        "seen": [case(time.strftime(form)) for time in times],
        "sum": [f"{value:,.2f}".translate(style) for value in sums],
        "count": [f"{value:,}".translate(style) for value in counts],
        "town": [name.replace(" ", rng.choice([" ", "\xa0"])) + "\xa0" for name in towns],
        "label": np.arange(40) % 2,
    }
    pd.DataFrame(written).to_csv(path, sep=separator, index=False)
    X = load_dataset(path).X
    assert X["seen"].tolist() == pytest.approx(days(times), abs=1e-9)
    assert X["sum"].tolist() == pytest.approx(sums, abs=1e-9)
    assert (X["count"].tolist(), X["town"].tolist()) == (list(counts), list(towns))


@pytest.mark.parametrize(
    ("word", "time"),
    [
        ("2024-03-01T00:30:00+01:00", "2024-02-29 23:30"),
        ("2024-03-01 00:30 -0530", "2024-03-01 06:00"),
        ("March 1st, 2024 at 12:05 a.m.", "2024-03-01 00:05"),
        ("2024-03-01 10:00 EST", "2024-03-01 15:00"),
        ("2024-07-01 10:00 CEST", "2024-07-01 08:00"),
        ("2024-03-01 10:00 GMT+2", "2024-03-01 08:00"),
        ("1 Sept 2024", "2024-09-01"),
        ("2024-03", "2024-03-01"),
        ("Mar 2024", "2024-03-01"),
        ("31/12/69", "1969-12-31"),
    ],
)
def test_a_date_by_hand(word, time):
    assert dates.both_ways(word)[0] == pytest.approx(days([time])[0], abs=1e-9)


@pytest.mark.parametrize(
    "words", [("1.2.x", "may", "12-34-56"), ("March", "May", "Mon"), ("A1", "B2")]
)
def test_words_that_are_no_dates_stay_categories(read, words):
    assert read(table(*words)).X["x"].tolist() == list(words)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("01/02/2024", "03/04/2024"), r":2: '01/02/2024' .* day and month swapped"),
        (table("13/02/2024", "02/13/2024", "03/04/2024"), r":4: .* both orders"),
        (table("24-01-15", "24-01-16", "24-02-17"), "year first or last"),
        (table("2024-01-01", "2024-01-02", "2024-02-30"), r":4: '2024-02-30' .* not a date"),
        (table("1 März 2024", "2 Mai 2024"), "not a date"),
        (table("1,234", "5"), "thousands"),
        (table("1.234", "5", separator=";"), "thousands"),
        (table("1,5", "2.5", "1,234"), "thousands"),
        (table("5%", "6%", "7"), r":4: '7' .* not in '%'"),
        (table("$5", "$6", "€7"), r":4: '€7' .* not in '\$'"),
        (table(*(f"{k} kg" for k in range(1, 20)), "500 g"), r":21: '500 g' .* not in 'kg'"),
        (table("1", "2", "3 kg"), r":4: '3 kg' .* not a bare number"),
        (table("2024-01-01 10:00 IST", "2024-01-01 11:00 IST"), r"IST' .* \+01:00"),
        (table("59:30", "1:02:03", "58:10"), "not a time of day"),
        ("x,y2,label\n1,2,a\n3,b\n4,5,6,a\n", ":3: 2 values"),
        ("label,x,y2\na,1,2\nb,3\n", ":3: 2 values"),
        ('label,x,y2\na,p,q\nb,"p,q"\n', ":3: 2 values"),
        ("x,label\np,a\nx,label\nq,b\n", ":3: the header appears again"),
        ('x,label\n1,a\n2,"b\n3,a\n', "quotation mark"),
        ("x,label\n1,5,a\n1,25,b\n2,5,a\n", "decimal commas, quote them"),
        ("x,x,label\n1,2,a\n", "two columns are named 'x'"),
        (table("1", "2", "-"), "--missing"),
        ("x,label\n1,EU\n2,NA\n", "missing target.*--missing"),
    ],
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_another_column_settles_the_order_and_dots_put_the_day_first(read):
    data = read("a,b,label\n01/02/2024,12/31/2024,x\n03/04/2024,01/01/2024,y\n")
    assert data.X[:, 0].tolist() == days(["2024-01-02", "2024-03-04"])
    data = read(table("01.02.2024", "03.04.2024"))
    assert data.X[:, 0].tolist() == days(["2024-02-01", "2024-04-03"])
    assert "day and month could be swapped in 'x'" in data.notes[0]


def test_a_test_file_is_read_as_its_training_file_was(read, tmp_path):
    (tmp_path / "test.csv").write_text('LABEL,n,seen\nYES,"2,000",01/02/2024\n')
    text = 'seen,n,label\n12/31/2023,"1,000,000",yes\n12/30/2023,"1,500",no\n'
    data = read(text, test=tmp_path / "test.csv")
    assert data.X_test.tolist() == [[*days(["2024-01-02"]), 2000]]
    assert data.y_test.tolist() == ["yes"]
    assert "as in the training file" in data.notes[-1]


def test_the_user_says_which_words_mean_missing(read):
    text = "region,n,label\nNA,-999.0,NA\nUnknown,2,EU\nEU,,EU\n"
    data = read(text, missing=["unknown", -999])
    assert data.X.isna().to_numpy().tolist() == [[False, True], [True, False], [False, True]]
    assert data.y.tolist() == ["NA", "EU", "EU"]
    assert data.notes[-2].endswith("region (1)") and data.notes[-1].endswith("n (2)")


FAULTS = [
    "",
    "NA",
    " ",
    "1_0",
    "x",
    "inf",
    '"7"',
    '"1,5"',
    "1,2",
    "1.234",
    "\n",
    "007",
    '"a\nb"',
    '"',
]


@given(st.integers(0, 10**6), st.lists(st.sampled_from(FAULTS), max_size=2), st.sampled_from(",;"))
def test_numbers_from_pandas_agree_with_those_from_text(tmp_path_factory, seed, faults, separator):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("d") / "t.csv"
    cells = rng.normal(size=(150, 4)).round(rng.choice([0, 2, 17])).astype(object)
    cells[:, 1] = rng.choice(["a", '"b c"', "a rather long word"], 150)
    cells[:, 3] = rng.integers(2, size=150)
    for fault in faults:  # below the rows that are sampled
        cells[rng.integers(110, 150), rng.integers(4)] = fault
    rows = [["p", "q", "r", "label"], *cells.tolist(), *[[""] * 4] * rng.integers(2)]
    ending = rng.choice(["\n", "\r\n", separator + "\n"])
    path.write_bytes(ending.join(separator.join(map(str, row)) for row in rows).encode())

    def outcome(module, name, value):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(module, name, value)
            try:
                return load_dataset(path).digest
            except ValueError as error:
                return str(error)

    quick = outcome(delimited, "BLOCK_CELLS", (50, 50))
    assert quick == outcome(delimited, "_plain_columns", lambda *_: (".", []))


@pytest.mark.parametrize("shape", [(3000, 3), (6, 9000)])
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"quoting": csv.QUOTE_ALL}])
def test_plain_numbers_are_exact_and_never_held_as_text(tmp_path, monkeypatch, shape, style):
    X = np.random.default_rng(0).normal(size=shape)
    X[1, 1] = np.nan
    frame = pd.DataFrame(X).add_prefix("x").assign(label=["a", "b"] * (shape[0] // 2))
    frame.to_csv(tmp_path / "t.csv", **style)
    monkeypatch.delattr("marginlab.experiments.data.readers.table.Readings")
    np.testing.assert_array_equal(load_dataset(tmp_path / "t.csv").X, X)
