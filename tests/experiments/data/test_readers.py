import bz2
import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file

from helpers import DATA, needs_data
from marginlab.experiments import load_dataset

CSV = "size,colour,kind\n1.5,red,a\n2.25,blue,b\n,red,a\n4,green,b\n"
LIBSVM = "+1 1:0.5 3:2\n-1 2:1\n-1\n"


@pytest.fixture
def read(tmp_path):
    def load(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_dataset(
            tmp_path / name, **{"target": "kind"} if "sv" in name else {}, **options
        )

    return load


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CSV,
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", ", "),
        CSV.replace("\n", "\n\n"),
        CSV + ",,\n,,\n",
        "Plants in May\n\n" + CSV,
        "Plants,,\n" + CSV,
        "sep=,\n" + CSV,
        CSV.strip(),
        CSV.replace("kind", "Kind"),
        CSV.replace("1.5", '"1,5"').replace("2.25", '"2,25"'),
        CSV.replace("\n", ",\n"),
        CSV.replace("\n,", "\nNA,"),
    ],
)
def test_a_table_saved_another_way_reads_the_same(read, saved):
    clean, other = read(CSV), read(saved)
    assert clean.X["size"].tolist() == pytest.approx([1.5, 2.25, np.nan, 4], nan_ok=True)
    assert other.digest == clean.digest


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(read, suffix, pack):
    for name, text in (("t.csv", CSV), ("t", LIBSVM)):
        packed = pack.compress(text.encode())
        assert read(packed, f"{name}.{suffix}").digest == read(text, name).digest
        with pytest.raises(ValueError, match="incomplete"):
            read(packed[:-9], f"{name}.{suffix}")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", CSV.replace("2.25", "two"), r"t\.csv:3: 'two' in column 'size'"),
        ("t.csv", CSV + "1,red\n", r":6: 2 values"),
        ("t.csv", CSV + "1,red,\n", r":6: .* missing target"),
        ("t.csv", CSV + "inf,red,a\n", "infinite"),
        ("t.csv", CSV.replace("kind", "kinds"), "did you mean 'kinds'"),
        ("t.csv", 'size,kind\n"1,234",a\n5,b\n', "thousands"),
        ("t.csv", CSV.encode("utf-16"), "UTF-8"),
        ("t.csv", "1,2,3\n4,5,6\n", "header"),
        ("t", LIBSVM + "1 9:1 5:1\n", "t:4: index 5 follows 9"),
        ("t", LIBSVM + "1 1:nan\n", "t:4: .* NaN"),
        ("t", LIBSVM + "1 1:0,5\n", "t:4: .* point"),
        ("t", LIBSVM + "1 99999999999:1\n", "t:4: .* limit"),
        ("t", LIBSVM + "1 67108865:1\n", "t:4: .* limit"),
        ("t", LIBSVM + "1 1:1_0\n", "t:4: the value '1_0'"),
        pytest.param("t", LIBSVM * 2000 + "\n1 2\n", "t:6002: expected index:value", id="late"),
        ("t", "", "no rows"),
        ("t", "Inbox\t\n" + "ham\thi\nspam\twin\n" * 2, "title or a header"),
        ("t", "kind\tmessage\n" + "ham\thi\nspam\twin\n" * 2, "title or a header"),
        ("t", "".join(f"note {k}\tham\n" for k in range(5)), "label must come first"),
        ("t.npz", "text", r"t\.npz"),
    ],
)
def test_an_error_names_its_place_and_cause(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


@given(st.integers(0, 10**6), st.booleans())
def test_libsvm_files_that_scikit_learn_wrote(tmp_path_factory, seed, zero_based):
    X, path = (
        sparse.random_array((9, 6), density=0.4, rng=seed).toarray(),
        tmp_path_factory.mktemp("d") / "t",
    )
    X[0] = 1
    dump_svmlight_file(X, np.arange(9) % 3, str(path), zero_based=zero_based)
    data = load_dataset(path)
    np.testing.assert_allclose(data.X.toarray(), X)
    assert list(data.y) == [0, 1, 2] * 3


def test_training_and_test_files_share_their_width_and_index_base(read, tmp_path):
    (tmp_path / "test").write_text("1 0:7 5:1\n")
    data = read(LIBSVM, "t", test=tmp_path / "test")
    assert data.X.toarray()[0].tolist() == [0, 0.5, 0, 2, 0, 0]
    assert data.X_test.toarray()[0].tolist() == [7, 0, 0, 0, 0, 1]


def test_labelled_text_keeps_its_quotation_marks(read):
    data = read('ham\the said "hi\nspam\twin, now\n', "messages")
    assert (list(data.X), list(data.y)) == (['he said "hi', "win, now"], ["ham", "spam"])
    assert read('"ham"\t"he said ""hi"\n"spam"\t"win, now"\n', "messages").digest == data.digest


def test_an_archive_never_unpickles(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(2), y=[0.5, 1])
    assert load_dataset(tmp_path / "a.npz").problem == "regression"
    np.savez(tmp_path / "a.npz", X=np.array([{}, {}]), y=[0, 1])
    with pytest.raises(ValueError, match="pickle"):
        load_dataset(tmp_path / "a.npz")


@needs_data
def test_arff_agrees_with_scipy():
    theirs, ours = arff.loadarff(DATA / "credit-a.arff")[0], load_dataset(DATA / "credit-a.arff")
    assert list(ours.y) == [label.decode() for label in theirs[theirs.dtype.names[-1]]]
    for name in ours.X.select_dtypes("number"):
        np.testing.assert_array_equal(ours.X[name], theirs[name])
