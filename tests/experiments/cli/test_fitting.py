import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file

from helpers import DATA, SAMPLES, clouds, needs_data, wave
from marginlab.experiments import load_dataset
from marginlab.solvers import load_model

PLANTS = SAMPLES / "plants.csv"


def test_predict_matches_columns_by_name_and_prints_the_users_labels(cli, tmp_path):
    fitted = cli(
        "fit", PLANTS, "--model", "m", "--target", "kind", "--scale", "standard", "-C", 100
    )
    assert (fitted.code, fitted.out) == (0, "")
    for text in ("one-hot", "imputed", "KKT violation"):
        assert text in fitted.err
    table = pd.read_csv(PLANTS)
    table.iloc[:, ::-1].drop(columns="kind").rename(columns=str.upper).to_csv(
        tmp_path / "new.csv", sep=";", index=False
    )
    for file in (PLANTS, "new.csv"):
        assert cli("predict", file, "--model", "m").out.splitlines() == list(table.kind)
    table.drop(columns="height").to_csv(tmp_path / "new.csv", index=False)
    assert "height" in cli("predict", "new.csv", "--model", "m").err


@pytest.mark.parametrize("width", [2, 3, 5])
def test_a_libsvm_file_of_another_width_is_padded_with_zeros(cli, width):
    (X, y), Z = wave(features=3), clouds(features=width)[0]
    dump_svmlight_file(X, y, "train", zero_based=False)
    dump_svmlight_file(Z, y, "test", zero_based=False)
    assert cli("fit", "train", "--model", "m", "--gamma", 0.3, "--tol", 1e-7).code == 0
    X, Z = (np.pad(rows, [(0, 0), (0, 5 - rows.shape[1])]) for rows in (X, Z))
    expected = svm.SVR(gamma=0.3, tol=1e-7).fit(X, y).predict(Z)
    assert [*map(float, cli("predict", "test", "--model", "m").out.split())] == pytest.approx(
        expected, abs=1e-4
    )


def test_text_from_the_command_line(cli, tmp_path):
    (tmp_path / "notes").write_text(
        "good\tfine day\nbad\tfoul day\ngood\tfine work\nbad\tfoul play\n"
    )
    (tmp_path / "new").write_text("a fine unseen thing\nfoul, foul\n")
    assert "bag-of-words" in cli("fit", "notes", "--model", "m").err
    assert (
        cli(
            "fit",
            "notes",
            "--model",
            "m",
            "--kernel",
            "spectrum",
            "-p",
            "k=4",
            "-p",
            "normalize=true",
        ).code
        == 0
    )
    assert cli("predict", "new", "--model", "m").out == "good\nbad\n"


def test_tune_and_export(cli, tmp_path):
    found = cli(
        "tune", "xor", "--model", "m", "-C", 0.001, "-C", 100, "--gamma", 1e-6, "--gamma", 2
    )
    assert found.out.startswith("C = 100, gamma = 2:")
    assert cli("export", "m", "m.libsvm").out == "m.libsvm\n"
    assert (tmp_path / "m.libsvm").read_text().startswith("svm_type c_svc")


@needs_data
@pytest.mark.parametrize(
    ("name", "options"),
    [("credit-a.arff", ["--scale", "standard"]), ("MUTAG", ["--kernel", "weisfeiler-lehman"])],
)
def test_real_files_need_no_preparation(cli, name, options):
    from marginlab.experiments import load_dataset

    assert cli("fit", DATA / name, "--model", "m", *options).code == 0
    guesses = cli("predict", DATA / name, "--model", "m").out.split()
    assert np.mean(load_dataset(DATA / name).y.astype(str) == guesses) > 0.85


@pytest.mark.parametrize(
    "arguments",
    [
        "fit absent --model m",
        "fit moons --model no/m",
        "fit moons --model m -C 0",
        "fit moons --model m --sigma 1 --gamma 1",
        "fit moons --model m --solver x",
        "fit moons --model m --scale x",
        "fit moons --model m -C inf --kernel linear",
        "fit data --model data",
        "predict moons --model absent",
        "predict moons --model data",
        "tune diabetes --metric accuracy --model m",
        "tune iris --metric acuracy --model m",
        "fit diabetes --probability --model m",
        "report .",
        "init x",
    ],
)
def test_bad_input_is_one_line_and_exit_2(cli, tmp_path, arguments):
    (tmp_path / "data").write_text("1 1:1\n-1 1:2\n")
    found = cli(*arguments.split())
    assert (found.code, found.err[:7], found.err.count("\n")) == (2, "error: ", 1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["1 1:1\n-1 1:2\n"]


@pytest.mark.parametrize(
    ("what", "name"),
    [("solvers", "ridge-cg"), ("kernels", "spectrum"), ("datasets", "a9a"), ("studies", "quick")],
)
def test_list(cli, what, name):
    assert name in [line.split()[0] for line in cli("list", what).out.splitlines()]


def test_the_list_of_solvers_says_which_library_is_not_installed(cli, monkeypatch):
    monkeypatch.setattr("marginlab.solvers.qp.dual.QP.distributions", ("numpy", "no-such-library"))
    lines = {line.split()[0]: line for line in cli("list", "solvers").out.splitlines()}
    assert lines["qp"].endswith("(not installed: no-such-library)")
    assert "not installed" not in lines["smo"]


def test_an_identifier_is_left_out_and_any_column_can_be(cli, tmp_path):
    table = pd.read_csv(PLANTS)
    table.assign(Tag=[f"p{k}" for k in table.index]).to_csv(tmp_path / "t.csv", index=False)
    fit = ("fit", "t.csv", "--model", "m", "--target", "kind")
    assert cli(*fit, "--use", "tag").code == 0
    assert "the training data has: 'Tag'" in cli("predict", PLANTS, "--model", "m").err
    assert "unless you --use them: Tag" in cli(*fit).err
    assert cli("predict", PLANTS, "--model", "m").code == 0
    assert "Tag" not in cli(*fit, "--drop", "tag").err
    assert (
        load_dataset("t.csv", target="kind", drop=["Tag"]).digest
        == load_dataset(PLANTS, target="kind").digest
    )
    for wrong in (
        (*fit, "--drop", "kind"),
        (*fit, "--drop", "tog"),
        ("fit", "moons", "--model", "m", "--drop", "x"),
    ):
        assert cli(*wrong).code == 2


@pytest.mark.filterwarnings("ignore:smo did not reach")
def test_fit_says_how_many_class_pairs_time_ran_out_for(cli, tmp_path):
    X, y = clouds(240, classes=80)
    np.savetxt(tmp_path / "many.csv", np.c_[X, y], "%g", ",", header="a,b,c,class", comments="")
    done = cli(
        "fit", "many.csv", "--model", "m", "--problem", "classification", "--time-limit", "1e-9"
    )
    assert "3,159 of 3,160 two-class problems are unsolved" in done.err


@pytest.mark.parametrize("solver", [["ridge"], ["falkon", "--components", 60]])
@pytest.mark.parametrize("command", [["fit", "-C", 10], ["tune", "--gamma", 0.5]])
def test_least_squares_is_the_same_in_any_unit_of_the_target(cli, tmp_path, solver, command):
    X, predictions = np.random.default_rng(0).normal(size=(80, 2)), []
    for unit in 1, 1000:
        rows = np.c_[X, unit * np.sin(X.sum(axis=1))]
        np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="a,b,target", comments="")
        assert cli(*command, "t.csv", "--model", "m", "--solver", *solver).code == 0
        predictions.append(
            np.array(cli("predict", "t.csv", "--model", "m").out.split(), float) / unit
        )
    assert predictions[0] == pytest.approx(predictions[1], abs=1e-3)
    assert len(load_model(tmp_path / "m")[-1].support_) == (60 if solver[1:] else 80)
