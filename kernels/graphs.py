"""Kernels on networkx graphs whose nodes have a `label`. Edge labels and weights are ignored."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Items, as_objects, whole
from .counts import Counting


class _GraphKernel(Counting):
    def items(self, X: Any) -> Items:
        import networkx

        if isinstance(X, networkx.Graph):
            raise ValueError("this kernel takes a list of graphs, not one graph")
        return as_objects(X, networkx.Graph, "networkx graphs")


def _labels(graph: Any) -> dict[Any, str]:
    """Return each node's label, as text that is the same for labels that are equal."""
    labels = {}
    for node, label in graph.nodes(data="label"):
        if label is None:
            raise ValueError(
                f"node {node!r} has no `label`; give every node one, such as its degree"
            )
        label = label.item() if isinstance(label, np.generic) else label
        labels[node] = repr(int(label) if isinstance(label, float) and label % 1 == 0 else label)
    return labels


@functools.lru_cache(maxsize=2**16)
def _compressed(*labels: str) -> str:
    """Return a short name for a list of labels.

    A hash needs no table, so unseen labels get one too.
    """
    return hashlib.blake2b(repr(labels).encode(), digest_size=12).hexdigest()


@dataclass(frozen=True)
class WeisfeilerLehman(_GraphKernel):
    """The subtree kernel of Shervashidze and others (2011).

    It counts the original labels, and those after each of `iterations` rounds in which a node's
    label is joined with its neighbours'.
    """

    iterations: int = 3

    name = "weisfeiler-lehman"

    def __post_init__(self) -> None:
        whole("iterations", self.iterations, 0)

    def tokens(self, item: Any) -> list[str]:
        labels, neighbours = _labels(item), list(item.adjacency())
        found = list(labels.values())
        for _ in range(self.iterations):
            labels = {
                node: _compressed(labels[node], *sorted([labels[other] for other in others]))
                for node, others in neighbours
            }
            found += labels.values()
        return found


@dataclass(frozen=True)
class ShortestPath(_GraphKernel):
    """The shortest-path kernel of Borgwardt and Kriegel (2005).

    It counts (label, label, distance) over ordered pairs of different, connected nodes.
    """

    name = "shortest-path"

    def tokens(self, item: Any) -> list[str]:
        labels, neighbours = _labels(item), dict(item.adjacency())
        found = []
        for source, label in labels.items():
            seen, frontier, distance = {source}, {source}, 0
            while frontier := {far for near in frontier for far in neighbours[near]} - seen:
                seen |= frontier
                distance += 1
                found += sorted([f"{label} {distance} {labels[far]}" for far in frontier])
        return found
