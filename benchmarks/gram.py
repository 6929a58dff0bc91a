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
