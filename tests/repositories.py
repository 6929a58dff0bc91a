"""Small git repositories for the tests of tracking."""

import itertools
import subprocess
from pathlib import Path

NUMBERS = itertools.count()  # so that no two commits have the same hash
GIT_SETTINGS = {
    "user.name": "test",
    "user.email": "test@example.invalid",
    "protocol.file.allow": "always",
    "uploadpack.allowFilter": "true",
}
ESTIMATOR = """import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
{}
class Means(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == c, :WIDTH].mean(0) for c in self.classes_])
        return self
    def predict(self, X):
        return self.classes_[((X[:, None, :WIDTH] - self.means_) ** 2).sum(2).argmin(1)]
"""
GOOD, BAD = "WIDTH = 20", "WIDTH = 1"  # accuracies of about 0.97 and 0.67
DATA = 'datasets = [{ name = "twonorm", rows = 200, test_rows = 400 }]\n'
STUDY = 'solvers = [{ estimator = "means.Means" }]\n' + DATA
PLAIN = {"means.py": ESTIMATOR.format(GOOD), "study.toml": STUDY}
BACKEND = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'


def project(name, *requires):
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {list(requires)}\n'


def git(folder, *words):
    done = subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout.strip()


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    return root


def commit(root, files=None):
    git(write(root, files or {}), "add", "--all")
    git(root, "commit", "--allow-empty", "-m", f"Change {next(NUMBERS)}")
    return git(root, "rev-parse", "HEAD")


def change(root, name, old=GOOD, new=BAD):
    text = (root / name).read_text("utf-8")
    assert old in text
    return commit(root, {name: text.replace(old, new)})


def repository(root, files):
    Path(root).mkdir(parents=True, exist_ok=True)
    git(root, "init", "-b", "main")
    commit(root, files)
    return root


def state(root):
    """Every file of a working tree and of its repository, but for objects and what is in .asv."""
    common = root / git(root, "rev-parse", "--git-common-dir")
    files = {*root.rglob("*"), *common.rglob("*")}
    kept = (file for file in files if file.is_file() and not {".asv", "objects"} & {*file.parts})
    return {file: file.read_bytes() for file in kept}
