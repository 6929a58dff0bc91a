"""Good inputs, ways to damage them, and uses that may end only in a result or a clear error.

Run it to fuzz one of them under coverage, which needs atheris:
`python tests/mutation.py csv FOLDER -max_total_time=300`.
"""

import contextlib
import functools
import gzip
import io
import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

STUDY = """version = 1
title = "t"
datasets = ["iris", { name = "moons", rows = 30, noise = 0.1, positive = [1], label = "m" }]
solvers = [
  "smo", { name = "nystroem", components = [5, 9], with = { C = 2 } },
  { estimator = ["StandardScaler", "SVC"], params = { svc__C = 1 }, grid = { svc__tol = [1, 2] } },
]
kernels = [{ name = "sum", of = [{ name = "linear" }, { name = "rbf", sigma = 1, factor = 2 }] }]
C = [1, inf]
folds = [1, 2]
splits = 2
class_weight = ["balanced", { 1 = 2.0 }]
seed = [0, 1]
[[cases]]
kernels = [{ name = "poly", degree = 2, coef0 = 1, normalize = true }]
select = true
metric = "accuracy"
sizes = [10]
anytime = true
expect = [{ column = "accuracy", value = 0.9, within = 0.1, solver = "smo" }]
[[cases]]
baseline = "smo"
"""
FILES = {
    "csv": (
        "t.csv",
        'Title\nseen;n;w;label\n31.01.2024;"1.234,5";a;x\n1 Feb 2024 3:04 pm;NA;B b;y\n',
    ),
    "numbers": ("t.csv", "a,b,label\n" + "1.5,-2e3,0\n,7,1\n" * 60),
    "arff": (
        "t.arff",
        "@relation r\n@attribute 'a b' real\n@attribute d date \"yyyy-MM\"\n@attribute s string\n"
        "@attribute c {x,'y'}\n@data\n1,2024-01,'q\\'',x % c\n{0 2, 2 z, 3 y},{2}\n?,?,?,y\n",
    ),
    "libsvm": ("t", "+1 qid:3 1:0.5 3:2 # c\n-1 0:1 2:1e3\n-1\n"),
    "text": ("t", "label\ttext\n" + 'ham\t"hi there"\nspam\twin, now\n' * 2),
}
GRAPHS = {"A": "1, 2\n2, 1\n", "graph_indicator": "1\n1\n2\n", "graph_labels": "0\n1\n"}
GRAPHS |= {"node_labels": "0, 1\n0, 2\n1, 1\n"}
IDX = [b"\0\0\x08\x03\0\0\0\2\0\0\0\1\0\0\0\2abcd", b"\0\0\x08\x01\0\0\0\2\0\1"]
PIECES = [
    *"\"',;:{}[]=\\%\t\n\r\0 -.?@#",
    *("1e999", "nan", "-1", "0", "9" * 25, "9" * 5000, "true", "[]", "{}", '""', "é", "²", "٣"),
]
VALUES = [None, True, -1, 0, 3, 10**30, 0.5, float("nan"), float("inf"), "", "x", [], [[]], [3], {}]


@contextlib.contextmanager
def clear_outcome():
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ValueError, FileNotFoundError) as error:
        assert 0 < len(str(error)) < 500, str(error)[:1000]


def archive(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


@functools.cache
def models():
    """Each one's header and arrays, and a file to predict on."""
    from sklearn.pipeline import Pipeline

    from marginlab import kernels, solvers
    from marginlab.experiments import load_dataset
    from marginlab.experiments.data.preparation import preparation
    from marginlab.experiments.data.readers.libsvm import as_kernel_matrix

    table = "a,w,d,label\n" + "".join(f"{k},{'pq'[k % 2]},2024-01-1{k},{k % 3}\n" for k in range(9))
    rows = "".join(f"{k % 2} 1:{k} 3:{k * k}\n" for k in range(8))
    matrix = "1 0:1 1:2 2:1\n2 0:2 1:1 2:2\n"
    mixed = kernels.Linear() + 2 * kernels.Gaussian(sigma=1.0)
    cases = [
        ("t.csv", table, "standard", solvers.SVC(probability=True)),
        ("t.csv", table, "minmax", solvers.KernelRidge(kernel="poly")),
        ("t", rows, "maxabs", solvers.NuSVC(kernel=mixed)),
        ("t", FILES["text"][1], None, solvers.SVC(kernel=kernels.Normalized(kernels.Spectrum(2)))),
        ("t", matrix, None, solvers.SVC(kernel="precomputed")),
    ]
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for name, text, scale, estimator in cases:
            (path := Path(folder, name)).write_text(text)
            data = load_dataset(path)
            if text is matrix:
                data = as_kernel_matrix(data)
            model = Pipeline([*(preparation(scale, data.X) if scale else ()), ("model", estimator)])
            model.fit(data.X, data.y)[-1].layout_ = data.layout
            solvers.save_model(model, Path(folder, "m"))
            with np.load(Path(folder, "m")) as stored:
                arrays = dict(stored)
            found.append((arrays.pop("header").tobytes(), arrays, name, text))
    return found


def use_model(folder, content, which):
    from marginlab.experiments.cli.predicting import Saved, write_predictions

    _, _, name, text = models()[which]
    (folder / "m").write_bytes(content)
    (folder / name).write_text(text)
    with clear_outcome():
        saved = Saved(folder / "m")
        more = hasattr(saved.last, "calibration_")
        write_predictions(saved, str(folder / name), out := io.StringIO(), [], more, more)
        return out.getvalue()


def packed(header, arrays):
    return archive(header=np.frombuffer(header, np.uint8), **arrays)


def use(kind, folder, content):
    from marginlab.experiments import load_dataset
    from marginlab.experiments.study.plan import make_plan
    from marginlab.experiments.study.read import read_study

    if kind == "model":  # the first byte says which model's arrays go with the header
        which = content[0] % len(models()) if content else 0
        return use_model(folder, packed(content[1:], models()[which][1]), which)
    if kind == "archive":
        return use_model(folder, content, 0)
    name = {"study": "s.toml", "npz": "t.npz", "idx": "images-idx3.gz", "graphs": ""}.get(kind)
    path = folder / (FILES[kind][0] if name is None else name)
    if kind == "graphs":
        for part, text in zip(GRAPHS, [*content.split(b"|"), *[b""] * 4]):
            (folder / f"G_{part}.txt").write_bytes(text)
    elif kind == "idx":
        for file, part in zip((path, folder / "labels-idx1.gz"), content.partition(b"|")[::2]):
            file.write_bytes(gzip.compress(part))
    else:
        path.write_bytes(content)
    with clear_outcome():
        return make_plan(read_study(path)) if kind == "study" else load_dataset(path).digest


def originals(kind):
    if kind == "model":
        return [bytes([k]) + header for k, (header, *_) in enumerate(models())]
    if kind == "archive":
        return [packed(*models()[0][:2])]
    texts = {name: text for name, (_, text) in FILES.items()}
    texts |= {"study": STUDY, "graphs": "|".join(GRAPHS.values())}
    binary = {"npz": archive(X=np.eye(2), y=["a", "b"]), "idx": b"|".join(IDX)}
    return [binary[kind] if kind in binary else texts[kind].encode()]


KINDS = [*FILES, "graphs", "npz", "idx", "study", "model", "archive"]


def damaged(content, rng):
    """Bytes are cut, repeated, or replaced by something that matters to a parser."""
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(content) + 1)
        end = start + rng.choice([0, 1, 1, 2, 5, 30, len(content)])
        choices = [PIECES[rng.integers(len(PIECES))].encode()] * 3
        choices += [b"", rng.bytes(1), content[start:end] * 2]
        content = content[:start] + choices[rng.integers(len(choices))] + content[end:]
    return content


def restructured(tree, rng):
    """A copy that still parses, in which one value is gone or is another."""
    tree, places = json.loads(json.dumps(tree)), []

    def visit(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            if isinstance(node[key], dict | list):
                visit(node[key])

    visit(tree)
    (node, key), (other, its) = (places[k] for k in rng.integers(len(places), size=2))
    node[key] = [*VALUES, *[json.loads(json.dumps(other[its]))] * 4][rng.integers(len(VALUES) + 4)]
    if rng.random() < 0.15:
        del node[key]
    return tree


def with_another_array(arrays, rng):
    key = rng.choice(sorted(arrays))
    old = arrays[key]
    others = [old[:-1], old[..., :-1], old[::-1], old.T, old[None], old.astype(str), old[:0]]
    if old.dtype.kind in "fi":
        others += [
            old + 1,
            -old,
            0 * old,
            old * np.nan,
            old.astype(np.int8),
            old.astype(np.float32),
        ]
    return arrays | {key: others[rng.integers(len(others))]}


if __name__ == "__main__":
    import atheris

    kind, corpus = sys.argv.pop(1), Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    scratch = Path(tempfile.mkdtemp())
    for number, original in enumerate(originals(kind)):
        (corpus / str(number)).write_bytes(original)
        use(kind, scratch, original)
    for module in [module for name, module in sys.modules.items() if name.startswith("marginlab")]:
        if any(part in module.__name__ for part in (".data.", ".study.", ".files.", ".methods.")):
            members = [*vars(module).values()]
            members += [m for c in members if isinstance(c, type) for m in vars(c).values()]
            for member in members:
                if getattr(member, "__module__", "") == module.__name__ and hasattr(
                    member, "__code__"
                ):
                    atheris.instrument_func(member)
    atheris.Setup(sys.argv, functools.partial(use, kind, scratch))
    atheris.Fuzz()
