"""Kernel values: blocks and products on each kind of data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .common import Timed, blobs, gaussian, indicators, public

ROWS: dict[str, Callable[[], Any]] = {
    "narrow": partial(blobs, 2500),
    "wide": partial(blobs, 1200, 300),
    "sparse": partial(indicators, 2500),
}


class Block(Timed):
    params, param_names = list(ROWS), ["rows"]

    def prepare(self, rows: str) -> Callable[[], Any]:
        gram = gaussian(0.01).bind(ROWS[rows]()[0])
        return lambda: [gram.block(np.arange(100)) for _ in range(20)]

    def time_block(self, rows: str) -> None:
        self.call()


class Product(Timed):
    def prepare(self) -> Callable[[], Any]:
        return partial(gaussian(0.01).bind(blobs(5000, 4)[0]).product, np.ones(5000))

    def time_product(self) -> None:
        self.call()


def _kernel(name: str, *parts: Any, **settings: Any) -> Any:
    return public(f"kernels.{name}")(*parts, **settings)


def _with_widths() -> Any:
    public("kernels.Matern")  # they came in the same commit
    return _kernel("Gaussian", sigma=tuple(range(1, 21)))


KERNELS: dict[str, Callable[[], Any]] = {
    "Laplacian": partial(_kernel, "Laplacian", gamma=0.05),
    "Sigmoid": partial(_kernel, "Sigmoid", gamma=0.01),
    "Matern": partial(_kernel, "Matern", sigma=4, nu=0.5),
    "NTK": partial(_kernel, "NTK"),
    "Radial": partial(_kernel, "Radial", lambda d: 1 / (1 + d * d), sigma=4),
    "widths": _with_widths,
    "sum": lambda: gaussian(0.05) + _kernel("Linear"),
    "product": lambda: gaussian(0.05) * _kernel("Polynomial", gamma=0.05),
    "normalised": lambda: _kernel("Normalized", _kernel("Polynomial", gamma=0.05)),
}


class OtherKernels(Timed):
    params, param_names = list(KERNELS), ["kernel"]

    def prepare(self, name: str) -> Callable[[], Any]:
        return partial(KERNELS[name]().bind(blobs(3000)[0]).product, np.ones(3000))

    def time_product(self, name: str) -> None:
        self.call()


def _strings(count: int) -> list[str]:
    return ["".join(row) for row in np.random.default_rng(0).choice([*"ACGT "], (count, 60))]


def _graphs(count: int) -> list[Any]:
    import networkx

    graphs = [networkx.gnm_random_graph(18, 24, seed) for seed in range(count)]
    for graph in graphs:
        networkx.set_node_attributes(graph, dict(graph.degree), "label")
    return graphs


ITEMS = {
    "Spectrum": partial(_strings, 600),
    "Subsequence": partial(_strings, 40),
    "BagOfWords": partial(_strings, 1000),
    "Subsets": partial(_strings, 600),
    "WeisfeilerLehman": partial(_graphs, 150),
    "ShortestPath": partial(_graphs, 80),
}


class Structured(Timed):
    params, param_names = list(ITEMS), ["kernel"]

    def prepare(self, name: str) -> Callable[[], Any]:
        return partial(public(f"kernels.{name}")().gram, ITEMS[name]())

    def time_gram(self, name: str) -> None:
        self.call()


class Density(Timed):
    params, param_names = ["DensityProduct", "Mixture"], ["kernel"]

    def prepare(self, name: str) -> Callable[[], Any]:
        X, _ = blobs(2000, 4)
        return partial(public(f"kernels.{name}")().fit(X).gram, X)

    def time_gram(self, name: str) -> None:
        self.call()
