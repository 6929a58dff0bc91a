"""The speed figures beyond the `speed` study, as a Markdown table. Each ratio is from one run."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from typing import Any

import numpy as np
from sklearn import kernel_ridge, svm
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import minmax_scale, scale

from marginlab.experiments import load_dataset, run
from marginlab.experiments.running.host import machine
from marginlab.kernels import use_threads
from marginlab.solvers import SVC, SVCCV, KernelRidge
from marginlab.solvers.peers.libsvm import as_csr32

Rows = Iterator[tuple[str, str]]


def fastest(work: Callable[[], Any], repeats: int = 5) -> float:
    """Of a few runs, after an untimed one. A single long run needs no warming."""
    seconds = []
    for _ in range(repeats + (repeats > 1)):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds[-repeats:])


def against(ours: float, theirs: float, peer: str) -> str:
    return f"{ours:.3g} s against {theirs:.3g} s for {peer}: **{theirs / ours:.3g}×**"


def small() -> Rows:
    data = load_dataset("twonorm", rows=200)
    ours, theirs = (fastest(partial(kind().fit, data.X, data.y), 200) for kind in (SVC, svm.SVC))
    yield "200 rows, through the estimator", against(ours, theirs, "scikit-learn")


def linear() -> Rows:
    data = load_dataset("a9a")
    X, model = as_csr32(data.X), SVC(kernel="linear", C=0.05)
    ours = fastest(lambda: model.fit(X, data.y))
    theirs = fastest(lambda: svm.SVC(kernel="linear", C=0.05, cache_size=2000).fit(X, data.y), 1)
    yield (
        "a9a, linear, C 0.05",
        f"{against(ours, theirs, 'LIBSVM')}; KKT {model.certificate_.kkt:.1e}",
    )
    peer = svm.LinearSVC(loss="hinge", C=0.05, tol=1e-3, max_iter=10**6)
    theirs = fastest(lambda: peer.fit(X, data.y))
    yield (
        "the same",
        against(ours, theirs, "LIBLINEAR, which penalises the bias and so solves another problem"),
    )


def grid() -> Rows:
    data = load_dataset("svmguide1")
    X, ours = minmax_scale(data.X.toarray(), (-1, 1)), SVCCV()
    cells = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
    theirs = GridSearchCV(svm.SVC(cache_size=2000), cells, n_jobs=2)
    times = fastest(lambda: ours.fit(X, data.y), 3), fastest(lambda: theirs.fit(X, data.y), 1)
    scores = f"best score {ours.best_score_:.2%} against {theirs.best_score_:.2%}"
    yield (
        "the default grid on scaled svmguide1",
        f"{against(*times, '`GridSearchCV(n_jobs=2)`')}; {scores}",
    )


def ridge() -> Rows:
    data = load_dataset("cal_housing")
    order = np.random.default_rng(0).permutation(len(data.y))
    (X, Z), (y, truth) = (np.split(scale(part)[order], [15000]) for part in (data.X, data.y))
    settings: dict[str, Any] = {"alpha": 0.1, "kernel": "rbf", "gamma": 0.5}
    ours, theirs = KernelRidge(**settings, solver="ridge-cg"), kernel_ridge.KernelRidge(**settings)
    times = fastest(lambda: ours.fit(X, y), 2), fastest(lambda: theirs.fit(X, y), 1)
    errors = " against ".join(
        f"{np.mean((m.predict(Z) - truth) ** 2) ** 0.5:.4f}" for m in (ours, theirs)
    )
    yield (
        "`ridge-cg`, 15,000 rows of cal_housing",
        f"{against(*times, '`KernelRidge`')}; RMSE {errors}",
    )


def threads() -> Rows:
    data = load_dataset("a9a")

    def seconds(count: int) -> float:
        with use_threads(count):
            return fastest(lambda: SVC(gamma=0.05).fit(data.X, data.y), 1)

    one, two = np.median([(seconds(1), seconds(2)) for _ in range(9)], axis=0)  # in turns
    yield "a9a on two threads", against(two, one, "one")


def predict() -> Rows:
    from sklearnex.svm import SVC as OneDAL

    data = load_dataset("a9a")
    model = SVC(gamma=0.05).fit(data.X, data.y)
    ours = fastest(lambda: model.predict(data.X_test))
    for name, kind, form, repeats in (
        ("oneDAL", OneDAL, lambda X: X.toarray().astype(np.float32), 5),
        ("LIBSVM", svm.SVC, as_csr32, 1),
    ):
        peer, Z = kind(gamma=0.05, cache_size=2000).fit(form(data.X), data.y), form(data.X_test)
        yield (
            "predicting a9a.t",
            against(ours, fastest(partial(peer.predict, Z), repeats), name),
        )


def large() -> Rows:
    study = {
        "datasets": {"name": "twonorm", "rows": 300_000},
        "solvers": "smo",
        "folds": 1,
        "repeats": 2,
    }
    study |= {"kernels": {"name": "gaussian", "gamma": 0.05}, "sizes": [30_000, 300_000]}
    with tempfile.TemporaryDirectory() as out:
        rows = run(study | {"memory_limit": 1000}, out)
    first, last = rows.groupby("size").fit_seconds.min(skipna=False)
    growth = f"time grows as M^**{np.log10(last / first):.2f}** from 30,000 rows"
    yield "twonorm, 300,000 rows", f"{last:.3g} s, in a process held under 1 GB; {growth}"


def start_up() -> Rows:
    code = "from marginlab.solvers import SVC; import numpy as np; X = np.random.rand(200, 5)"
    command = [sys.executable, "-c", code + "; SVC().fit(X, X[:, 0] > 0.5)"]
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, warm = (
            fastest(lambda: subprocess.run(command, env=env, check=True), n) for n in (1, 3)
        )
    yield (
        "a new process, to the end of a small fit",
        f"**{warm:.2g} s**, or **{cold:.2g} s** with nothing compiled",
    )


MEASURES = {f.__name__: f for f in (small, linear, grid, ridge, threads, predict, large, start_up)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"# Other speed targets\n\nMade by `make targets` on {date.today()}: {machine()}.\n")
    print("| work | measured |\n|---|---|")
    for measure in sys.argv[1:] or MEASURES:
        for row in MEASURES[measure]():
            print("| {} | {} |".format(*row), flush=True)
