"""A folder of labelled graphs in the TU Dortmund format (Morris and others, 2020)."""

from pathlib import Path
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array, as_objects

from ..dataset import Dataset, as_targets
from .source import Request, lines


def read(request: Request) -> Dataset:
    parts = [part for path in request.paths for part in _folder(path, not request.layout)]
    return Dataset(*parts, layout={"format": "graphs"})


def _numbers(path: Path, columns: int = 1, kind: type = int) -> Array:
    try:
        rows = filter(str.strip, lines(path))
        return np.loadtxt(rows, kind, delimiter=",", ndmin=2).reshape(-1, columns)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _folder(folder: Path, labelled: bool) -> tuple[Array, Any]:
    import networkx

    if len(found := list(folder.glob("*_graph_indicator.txt"))) != 1:
        raise ValueError(
            f"{folder} is not a folder of graphs: it needs one NAME_graph_indicator.txt"
        )
    stem = str(found[0]).removesuffix("graph_indicator.txt")
    owner, edges = _numbers(found[0])[:, 0] - 1, _numbers(Path(stem + "A.txt"), 2) - 1
    if not len(owner) or not 0 <= owner.min() <= owner.max() < len(owner):
        raise ValueError(f"{found[0]} must number the graphs from 1")
    if ((edges < 0) | (edges >= len(owner))).any() or np.ptp(owner[edges], axis=1).any():
        raise ValueError(f"{stem}A.txt has an edge that is not between two nodes of one graph")
    node_file, graph_file = Path(stem + "node_labels.txt"), Path(stem + "graph_labels.txt")
    labels = _numbers(node_file)[:, 0] if node_file.exists() else np.zeros(len(owner), int)
    y = as_targets(_numbers(graph_file, 1, float)[:, 0]) if labelled else None
    graphs = [networkx.Graph() for _ in range(owner.max() + 1)]
    if len(labels) != len(owner) or (y is not None and len(y) != len(graphs)):
        raise ValueError(f"{folder}: there must be one label for each node and one for each graph")
    for node, (graph, label) in enumerate(zip(owner, labels.tolist())):
        graphs[graph].add_node(node, label=label)
    for a, b in edges.tolist():
        graphs[owner[a]].add_edge(a, b)
    return as_objects(graphs), y
