import bz2
import dataclasses
import http.server
import threading
import zipfile

import numpy as np
import pytest

from helpers import needs_data
from marginlab.experiments import load_dataset
from marginlab.experiments.data import download
from marginlab.experiments.data.catalogue import BUNDLED, CATALOGUE
from marginlab.experiments.data.generators import GENERATORS
from marginlab.experiments.data.splits import folds_of, subset

BODY = b"1 1:1\n-1 2:1\n"


@needs_data
@pytest.mark.parametrize("name", CATALOGUE)
def test_each_set_has_its_stated_shape(name, monkeypatch):
    entry = CATALOGUE[name]
    monkeypatch.setattr(
        download, "_download", lambda *_: pytest.skip(f"{name} is not on this machine")
    )
    data = load_dataset(name)
    assert (len(data.y), data.features) == (entry.rows, entry.features)
    assert entry.classes in (None, len(np.unique(data.y)))


@pytest.mark.parametrize("name", GENERATORS)
def test_generators_follow_their_seed(name):
    first, again, other = (load_dataset(name, rows=37, seed=seed) for seed in (1, 1, 2))
    assert len(first.y) == 37
    assert first.digest == again.digest != other.digest


def test_twonorm_has_breimans_bayes_error():
    data = load_dataset("twonorm", rows=200_000)
    assert np.mean(np.sign(data.X.sum(axis=1)) != data.y) == pytest.approx(0.023, abs=0.001)


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_sets_have_their_stated_shape(name):
    assert BUNDLED[name].startswith("{:,} × {}".format(*load_dataset(name).X.shape))


def test_folds_and_subsets_are_stratified_and_nested():
    y = np.repeat([0, 1], [90, 10])
    tests = [test for _, test in folds_of(y, True, 5, 0)]
    assert sorted(np.concatenate(tests)) == list(range(100))
    assert [y[test].sum() for test in tests] == [2] * 5
    small, large = subset(y, True, 20, 0), subset(y, True, 50, 0)
    assert {*small} < {*large}
    assert (y[small].sum(), y[large].sum()) == (2, 5)


class Publisher(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = bz2.compress(BODY) if self.path.endswith(".bz2") else BODY
        self.send_response(404 if self.path == "/gone" else 200)
        self.send_header("Content-Length", str(len(body) + 5 * (self.path == "/cut")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def publish(tmp_path, monkeypatch):
    server = http.server.HTTPServer(("127.0.0.1", 0), Publisher)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(download, "cache_folder", lambda: tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def at(path):
        files = {"tiny": f"http://127.0.0.1:{server.server_port}/{path}"}
        entry = dataclasses.replace(CATALOGUE["a1a"], name="tiny", rows=2, features=2, files=files)
        monkeypatch.setitem(CATALOGUE, "tiny", entry)

    yield at
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("path", ["tiny", "tiny.bz2"])
def test_a_download_is_cached(publish, path):
    publish(path)
    assert list(load_dataset("tiny").y) == [1, -1]
    publish("gone")
    assert list(load_dataset("tiny").y) == [1, -1]


@pytest.mark.parametrize("path", ["gone", "cut"])
def test_a_failed_download_leaves_nothing_and_says_where_the_file_goes(publish, path, tmp_path):
    publish(path)
    with pytest.raises(ValueError, match=f"tiny is not on this machine.*put it in {tmp_path}"):
        load_dataset("tiny")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "published"),
    [("tiny", "tiny.bz2"), ("tiny", "a+b.zip"), ("a_b.arff", "a.b.arff"), ("t.tsv", "t.data")],
)
def test_the_file_that_a_failed_download_asks_for_is_taken_as_it_comes(
    name, published, tmp_path, monkeypatch
):
    monkeypatch.setattr(download, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(download, "_download", lambda *_: pytest.fail("it tried to download"))
    monkeypatch.setenv("MARGINLAB_DATA", str(tmp_path))
    path, body = tmp_path / published, b"EI\tACGT\n" if name == "t.tsv" else BODY
    path.write_bytes(
        {"tiny.bz2": bz2.compress(BODY), "t.data": b"EI, a, ACGT\n"}.get(published, BODY)
    )
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, BODY)
    assert download.locate(name, f"http://127.0.0.1/{published}").read_bytes() == body
