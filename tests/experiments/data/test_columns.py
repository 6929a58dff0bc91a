"""With no options, each column is read for what it is, and the model is the right one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from helpers import SAMPLES
from marginlab.experiments import load_dataset, run

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3)).round(4)
KIND = np.where(X[:, 0] > 0, "oak", "elm")
SORTED, COUNTER = np.sort(KIND), np.arange(1, 301)


def load(label=KIND, name="label", **columns):
    return load_dataset(pd.DataFrame({**columns, "q": X[:, 1], name: label}), target=name)


def held_out(cli, *flags, **columns):
    """Fit on every other row, and return the predictions for the rest."""
    rows = pd.DataFrame(columns)
    rows[::2].to_csv("old.csv", index=False)
    rows[1::2].to_csv("new.csv", index=False)
    fitted = cli("fit", "old.csv", "--model", "m", *flags)
    assert fitted.code == 0, fitted.err
    return np.array(cli("predict", "new.csv", "--model", "m").out.splitlines())


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["yes", "Yes", "YES", "no", "No", "NO"], 2),
        (["no", "NO", "yes"], 2),
        (["New York", "NEW YORK", "new york", "New\xa0York"], 1),
        (["Z\u00fcrich", "Zu\u0308rich", "Bern"], 2),
        (["EU", "eu", "Asia", "ASIA"], 2),
        (["hid", "hId", "had", "hAd", "hEd"], 5),
        (["mW", "MW"], 2),
        (["AA", "Aa", "aa"], 3),
        (["AABB", "AaBb", "Aabb", "aabb"], 4),
        (["AAA", "Aaa"], 2),
        (["a", "A", "yes", "YES"], 3),
    ],
)
def test_spellings_are_merged_only_if_they_mean_the_same(words, count):
    data = load(np.resize(words, 300), x=np.resize(words, 300))
    assert data.X["x"].nunique() == len(set(data.y)) == count


def test_a_later_file_matches_categories_by_the_same_rule(cli):
    pd.DataFrame({"x": ["yes", "mW", "sand"] * 9, "label": [*"abc"] * 9}).to_csv("t.csv")
    pd.DataFrame({"x": ["yes", "YES", "mW", "MW", "new"]}).to_csv("new.csv")
    cli("fit", "t.csv", "--model", "m")
    said = cli("predict", "new.csv", "--model", "m", "--decision").out.splitlines()[1:]
    assert said[0] == said[1] != said[2] != said[3] == said[4]


@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [
            "{} kg",
            "{}kg",
            "{} CC",
            "{}%",
            "{} %",
            "${}",
            "{} €",
            "£ {}",
            "USD {}",
            "{} m²",
            "{} km/h",
        ]
    ),
    st.booleans(),
)
def test_numbers_with_one_unit_are_numbers(seed, form, decimal_comma):
    values = np.random.default_rng(seed).normal(size=300).round(5) * 1000
    marks = str.maketrans(".,", ",.") if decimal_comma else {}
    cells = [form.format(f"{value:,.2f}".translate(marks)) for value in values]
    np.testing.assert_allclose(load(x=cells).X[:, 0], values)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$5.50", "-$2", "($1,200.00)"], [5.5, -2, -1200]),
        (["1 year", "2 Years", "0"], [1, 2, 0]),
        (["00:30", "9:00 am", "6:00 PM", "23:15:00"], [1 / 48, 0.375, 0.75, 93 / 96]),
    ],
)
def test_amounts_and_times_by_hand(cells, values):
    assert load(x=np.resize(cells, 300)).X[: len(cells), 0].tolist() == pytest.approx(values)


@pytest.mark.parametrize("words", [["1st", "2nd", "3rd"], ["2WD", "4WD", "AWD"], ["3a", "3b"]])
def test_codes_that_start_with_a_digit_stay_categories(words):
    assert set(load(x=np.resize(words, 300)).X["x"]) == set(words)


def test_a_later_file_must_not_change_the_unit():
    def later(trained, given):
        frames = (pd.DataFrame({"x": [x, x], "label": [*"ab"]}) for x in (trained, given))
        return load_dataset(*frames).X_test[0, 0]

    assert later("3 kg", "5 KG") == later("3 kg", "5") == 5
    for trained, given_ in (("3 kg", "5 g"), ("3 mW", "5 MW"), ("3%", "0.5"), ("3", "5 kg")):
        with pytest.raises(ValueError, match=given_):
            later(trained, given_)


def test_a_missing_category_is_one_of_its_own(cli):
    regions = np.repeat(["EU", "EU", "NA", "AS"], 20)
    right = np.where(regions == "NA", "usd", "other")
    assert held_out(cli, region=regions, label=right).tolist() == right[1::2].tolist()


@pytest.mark.parametrize(
    "name", ["Id", "PassengerId", "customer_id", "Serial No.", "row", "X", "#"]
)
def test_a_row_id_is_left_out_and_can_be_asked_for(name):
    frame = pd.DataFrame({"q": X[:, 1], name: COUNTER, "label": SORTED})
    assert load_dataset(frame).X.shape == (300, 1)
    assert load_dataset(frame, use=[name]).X[:, 1].tolist() == COUNTER.tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"weeks": COUNTER},
        {"week_no": COUNTER},
        {"store_id": COUNTER % 7},
        {"paid": COUNTER * 37 % 9001},
        {"index": X[:, 2]},
    ],
)
def test_a_measurement_is_no_row_id(columns):
    assert load(SORTED, **columns).X.shape == (300, 2)


def test_a_counter_of_unknown_meaning_is_asked_about_only_if_it_could_leak(tmp_path):
    assert load(KIND, plot=COUNTER).X.shape == (300, 2)
    with pytest.raises(ValueError, match=r"'plot' counts the rows.*--drop.*--use"):
        load(SORTED, plot=COUNTER)
    pd.DataFrame({"q": X[:, 1], "c": SORTED}).to_csv(tmp_path / "t.csv", header=False)
    assert load_dataset(tmp_path / "t.csv", target=3).X.shape == (300, 1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rows", "order"), [(225, np.sort), (225, np.array), (60, np.array)])
def test_row_numbers_are_still_known_in_a_split_of_a_file(tmp_path, rows, order, seed):
    kept = order(np.random.default_rng(seed).permutation(300)[:rows])
    pd.DataFrame({"q": X[:, 1], "c": SORTED}).iloc[kept].to_csv(tmp_path / "t.csv", header=False)
    assert load_dataset(tmp_path / "t.csv", target=3).X.shape == (rows, 1)
    with pytest.raises(ValueError, match="'plot' counts the rows"):
        load_dataset(pd.DataFrame({"plot": kept, "q": X[kept, 1], "label": SORTED[kept]}))
    ages = np.random.default_rng(seed).integers(18, 90, rows)
    pd.DataFrame({"a": ages, "c": SORTED[kept]}).to_csv(
        tmp_path / "a.csv", header=False, index=False
    )
    assert load_dataset(tmp_path / "a.csv", target=2).X[:, 0].tolist() == ages.tolist()


def test_row_numbers_with_wide_gaps_do_not_give_the_class_away():
    assert load(SORTED, No=COUNTER * 17).X.shape == (300, 1)
    assert load(KIND, cases=COUNTER * 17).X.shape == (300, 2)
    for name in ("sample", "orderid"):
        with pytest.raises(ValueError, match=f"'{name}' counts the rows"):
            load(SORTED, **{name: COUNTER * 17})


def test_new_categories_are_reported_and_a_column_of_them_is_refused(cli):
    rows = pd.DataFrame({"smoker": np.where(KIND == "oak", "yes", "no"), "label": KIND})
    held_out(cli, **rows)
    assert "knows nothing" not in cli("predict", "new.csv", "--model", "m").err
    rows.assign(smoker=["YES", "No", "never"] * 100).to_csv("some.csv")
    said = cli("predict", "some.csv", "--model", "m")
    assert (said.code, "100 cells of 'smoker', such as 'never'" in said.err) == (0, True)
    rows.replace({"yes": "Y", "no": "N"}).to_csv("all.csv")
    for command in ("predict", "score"):
        said = cli(command, "all.csv", "--model", "m")
        assert (said.code, said.out, "had only 'no', 'yes'" in said.err) == (2, "", True)
    with pytest.raises(ValueError, match="column 'smoker' has"):
        load_dataset("old.csv", test="all.csv")


@pytest.mark.parametrize("summed", [["price"], ["price", "p", "q"]])
def test_a_last_row_of_totals_is_named(tmp_path, summed):
    rows = pd.DataFrame({"p": X[:, 0], "q": COUNTER % 9, "kind": KIND, "price": 9 + X[:, 1]})
    rows.loc[300] = rows[summed].sum().round(2).to_dict() | {"kind": "Total"}
    rows.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match=r"t\.csv:302: the last row is the sum"):
        load_dataset(tmp_path / "t.csv", target="price")
    assert len(load(counts=[1] * 5 + [0] * 294 + [5], p=X[:, 0]).y) == 300


def test_a_later_file_without_names_says_what_was_assumed(cli):
    rows = pd.DataFrame({"p": X[:, 0], "q": X[:, 1], "label": KIND})
    held_out(cli, **rows)
    rows.to_csv("bare.csv", header=False, index=False)
    rows[["p", "q"]].to_csv("short.csv", header=False, index=False)
    assert "has no header, but the training" in cli("predict", "short.csv", "--model", "m").err
    cli("fit", "bare.csv", "--target", "3", "--model", "m")
    assert "taken to be the target, column 3" in cli("predict", "short.csv", "--model", "m").err


@pytest.mark.parametrize("flags", [[], ["--scale", "standard"]])
@pytest.mark.parametrize("distinct", [400, 10**6])
def test_a_category_that_seldom_repeats_does_no_harm(cli, flags, distinct):
    tags = [f"t{k}" for k in np.random.default_rng(1).integers(distinct, size=300)]
    said = held_out(cli, *flags, p=X[:, 0], q=X[:, 1], tag=tags, label=np.sin(2 * X[:, 0]))
    alone = held_out(cli, *flags, p=X[:, 0], q=X[:, 1], label=np.sin(2 * X[:, 0]))
    errors = [np.abs(each.astype(float) - np.sin(2 * X[1::2, 0])).mean() for each in (said, alone)]
    assert errors[0] < errors[1] + 0.05


def test_free_text_is_used_as_text_or_asked_about(cli):
    ways = np.where(KIND == "oak", "late and torn", "early and whole")
    notes = [f"parcel {k % 280} came {way}" for k, way in enumerate(ways)]
    said = held_out(cli, "--kernel", "bag-of-words", id=COUNTER, remark=notes, label=KIND)
    assert said.tolist() == KIND[1::2].tolist()
    assert "--kernel bag-of-words" in cli("fit", "old.csv", "--model", "m").err
    with pytest.raises(ValueError, match=r"'remark' is free text.*--drop"):
        load(remark=notes)


@pytest.mark.parametrize(
    ("name", "values", "problem"),
    [
        ("rent", 900 + 200 * X[:, 0], "regression"),
        ("label", 900 + 200 * X[:, 0], "regression"),
        ("Miete", (900 + 200 * X[:, 0]).round(-1), "regression"),
        ("age", RNG.integers(18, 40, 300), "regression"),
        ("n_visits", RNG.poisson(1.5, 300), "regression"),
        ("calls", RNG.poisson(30, 300), "regression"),
        ("cultivar", COUNTER % 3 + 1, "classification"),
        ("price_class", COUNTER % 4, "classification"),
        ("sales", COUNTER % 2, "classification"),
        ("label", COUNTER % 26, "classification"),
        ("type", COUNTER % 15 * 100 + 101, "classification"),
        ("outcome", COUNTER % 15 * 100 + 101, "undecided"),
        ("quality", np.repeat(range(3, 9), [2, 10, 130, 120, 35, 3]), "undecided"),
    ],
)
def test_a_target_of_whole_numbers(name, values, problem):
    assert load(values.astype(int), name).problem == problem


def test_an_undecided_target_stops_until_the_problem_is_named(cli):
    pd.DataFrame({"p": X[:, 0], "outcome": COUNTER % 15 * 3 + 7}).to_csv("t.csv", index=False)
    for command in ("fit", "tune"):
        assert "--problem" in cli(command, "t.csv", "--target", "outcome", "--model", "m").err
    study = {"datasets": [{"train": "t.csv", "target": "outcome"}], "solvers": ["smo"], "folds": 2}
    with pytest.raises(ValueError, match="`problem`"):
        run(study, "out")
    assert run(study | {"problem": "regression"}, "out").rmse.notna().all()


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_table_is_scaled_as_scikit_learns_pipeline_would(cli, unit):
    rows, y = X * [1, 1e4, 1e-3] + 50, unit * (np.sin(X[:, 0]) + X[:, 2] + 30.5)
    said = held_out(cli, "-C", 3, "--tol", 1e-8, **dict(zip("pqr", rows.T)), label=y)
    peer = make_pipeline(StandardScaler(), svm.SVR(C=3, tol=1e-8))
    peer = TransformedTargetRegressor(peer, transformer=StandardScaler()).fit(rows[::2], y[::2])
    np.testing.assert_allclose(said.astype(float), peer.predict(rows[1::2]), atol=1e-4 * unit)


def test_a_libsvm_file_or_scale_none_is_not_scaled(cli):
    y = (900 + 200 * X[:, 0]).round()
    right = svm.SVR(tol=1e-8).fit(X[::2], y[::2]).predict(X[1::2])
    said = held_out(cli, "--scale", "none", "--tol", 1e-8, **dict(zip("pqr", X.T)), label=y)
    np.testing.assert_allclose(said.astype(float), right, atol=1e-4)
    dump_svmlight_file(X[::2], y[::2], "old")
    dump_svmlight_file(X[1::2], y[1::2], "new")
    cli("fit", "old", "--tol", 1e-8, "--model", "m")
    said = cli("predict", "new", "--model", "m").out.split()
    np.testing.assert_allclose(np.array(said, float), right, atol=1e-4)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_model_reads_an_awkward_file_as_its_release_did(cli, version):
    model = SAMPLES / f"model-v{version}-parcels.mlab"
    said = cli("predict", SAMPLES / "parcels-new.csv", "--model", model).out.split()
    right = np.loadtxt(model.with_suffix(".predictions"))
    np.testing.assert_allclose(np.array(said, float), right, atol=1e-9)
