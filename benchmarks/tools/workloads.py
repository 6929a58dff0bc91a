"""The fits that `smo` is timed on: those that it was profiled on, and others."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize, scale

from marginlab.experiments import load_dataset
from marginlab.kernels import Gaussian
from marginlab.kernels.arrays import dense, is_frame
from marginlab.solvers.problems.task import Task

from .sentences import definitions, embedded

Data = tuple[Any, Any]


def named(name: str, rows: int | None = None) -> Data:
    data = load_dataset(name, rows=rows, stratify=False)
    return data.X, data.y


def standardised(name: str, rows: int | None = None) -> Data:
    X, y = named(name, rows)
    return scale(pd.get_dummies(X, dtype=float) if is_frame(X) else dense(X)), scale(y)


def even_or_odd() -> Data:
    X, y = named("fashion-mnist", 10_000)
    return X, y % 2


def flipped(name: str, rows: int, share: float) -> Data:
    X, y = named(name, rows)
    return X, np.where(np.random.default_rng(0).random(rows) < share, -y, y)


def one_hot(rows: int, columns: int, levels: int) -> Data:
    """Categories of unequal frequency as a dense array, with noisy additive labels."""
    rng, frequency = np.random.default_rng(0), 1 / np.arange(1, levels + 1)
    codes = rng.choice(levels, (rows, columns), p=frequency / frequency.sum())
    X = np.eye(levels)[codes].reshape(rows, -1)
    return X, scale(X @ rng.normal(size=X.shape[1])) + 0.4 * rng.normal(size=rows) > 0


def embeddings(rows: int, features: int, topics: int) -> Data:
    """Unit rows about overlapping topics, with a full spectrum that decays as a power law."""
    rng, spread = np.random.default_rng(0), np.arange(1, features + 1) ** -0.4
    topic, rotation = rng.integers(topics, size=rows), rng.normal(size=(features, features))
    X = (
        0.4 * rng.normal(size=(topics, features))[topic] + rng.normal(size=(rows, features))
    ) * spread
    return normalize(X @ np.linalg.qr(rotation)[0]), topic % 2


def wordnet(part_of_speech: str, rows: int, classes: int = 45) -> Data:
    texts, topics = definitions(part_of_speech, rows)
    return embedded(texts), topics % classes


def messages() -> Data:
    texts, y = named("sms")
    return embedded(list(texts)), y


def fit(kind: str, data: Callable[[], Data], gamma: float, **settings: Any) -> Callable[[], Task]:
    return lambda: Task(kind, *data(), Gaussian(gamma=gamma), **settings)


svc, svr = partial(fit, "classification"), partial(fit, "regression", epsilon=0.1)

PROFILED = {
    "twonorm": svc(partial(named, "twonorm", 30_000), 0.05, C=1),
    "checkerboard": svc(partial(named, "checkerboard", 20_000), 1, C=1000),
    "ijcnn1.val": svc(partial(named, "ijcnn1.val"), 2, C=32),
    "a9a": svc(partial(named, "a9a"), 0.05, C=1),
    "w8a": svc(partial(named, "w8a"), 0.05, C=5),
    "fashion, even or odd": svc(even_or_odd, 0.02, C=10),
    "fashion, 10 classes": svc(partial(named, "fashion-mnist", 10_000), 0.02, C=10),
    "WordNet nouns, even or odd topic": svc(partial(wordnet, "noun", 12_000, 2), 1, C=1),
    "WordNet nouns, 26 topics": svc(partial(wordnet, "noun", 12_000), 1, C=10),
    "satimage": svc(partial(named, "satimage"), 1, C=16),
    "letter": svc(partial(named, "letter"), 4, C=16),
    "cal_housing": svr(partial(standardised, "cal_housing"), 0.5, C=10),
}
HELD_OUT = {
    "moons, a tenth flipped": svc(partial(flipped, "moons", 25_000, 0.1), 2, C=10),
    "friedman1": svr(partial(standardised, "friedman1", 15_000), 0.1, C=1, epsilon=0.02),
    "abalone": svr(partial(standardised, "abalone"), 0.1, C=10),
    "one-hot, 600 columns": svc(partial(one_hot, 12_000, 50, 12), 0.02, C=1),
    "embeddings, 384": svc(partial(embeddings, 12_000, 384, 30), 1, C=1),
    "embeddings, 768": svc(partial(embeddings, 8000, 768, 20), 1, C=10),
    "WordNet verbs, even or odd topic": svc(partial(wordnet, "verb", 10_000, 2), 1, C=10),
    "SMS spam, embedded": svc(messages, 1, C=10),
    "ringnorm, ν": fit("nu-classification", partial(named, "ringnorm", 20_000), 0.05, nu=0.15),
}
