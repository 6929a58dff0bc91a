"""A folder of labelled graphs in the TU Dortmund format (Morris and others, 2020)."""

import contextlib
import gc
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from marginlab.kernels.arrays import Array, as_objects

from ..dataset import Dataset, as_targets
from .source import Request, lines


def read(request: Request) -> Dataset:
    """The targets are the graphs' labels or, where there are none, their attribute."""
    parts: list[Array | None] = []
    problem = ""
    for folder in request.paths:
        if len(found := list(folder.glob("*_graph_indicator.txt"))) != 1:
            raise ValueError(
                f"{folder} is not a folder of graphs: it needs one NAME_graph_indicator.txt"
            )
        stem = str(found[0]).removesuffix("graph_indicator.txt")
        with _no_garbage_collection():
            graphs, y = _graphs(stem), None
        if request.labelled:
            y, problem = _targets(stem, len(graphs), request.target)
        parts += [graphs, y]
    return Dataset(*parts, problem=problem, layout={"format": "graphs"})


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Every few nodes it would search all the graphs so far, which takes most of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _numbers(path: Path, kind: type = int) -> Array:
    try:
        with warnings.catch_warnings(action="ignore"):  # that it is empty
            return np.loadtxt(filter(str.strip, lines(path)), kind, delimiter=",", ndmin=2)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _targets(stem: str, count: int, column: str | None) -> tuple[Array, str]:
    labels, attributes = Path(stem + "graph_labels.txt"), Path(stem + "graph_attributes.txt")
    regresses = attributes.exists() and (column is not None or not labels.exists())
    y = _numbers(path := attributes if regresses else labels, float)
    if len(y) != count or not np.isfinite(y).all():
        raise ValueError(f"{path} must have a row of finite numbers for each of {count:,} graphs")
    choices = [str(k + 1) for k in range(y.shape[1])]
    if len(choices) > 1 and column not in choices:
        raise ValueError(
            f"{path} has {len(choices)} columns; choose one by its number, from 1, "
            "with --target or a study's `target`"
        )
    chosen = choices.index(column) if column in choices else 0
    return as_targets(y[:, chosen]), "regression" if regresses else ""


def _graphs(stem: str) -> Array:
    """A node with several labels has them as one tuple."""
    import networkx

    owner, edges = (_numbers(Path(stem + part)) - 1 for part in ("graph_indicator.txt", "A.txt"))
    if not len(owner) or owner.shape[1] > 1 or not 0 <= owner.min() <= owner.max() < len(owner):
        raise ValueError(f"{stem}graph_indicator.txt must number the graphs from 1, one a line")
    owner, outside = owner[:, 0], (edges < 0) | (edges >= len(owner))
    if len(edges) and (edges.shape[1] != 2 or outside.any() or np.ptp(owner[edges], axis=1).any()):
        raise ValueError(f"{stem}A.txt has an edge that is not between two nodes of one graph")
    node_file = Path(stem + "node_labels.txt")
    labels = _numbers(node_file) if node_file.exists() else np.zeros((len(owner), 1), int)
    if len(labels) != len(owner):
        raise ValueError(f"{node_file} must have a line for each of the {len(owner):,} nodes")
    graphs = [networkx.Graph() for _ in range(owner.max() + 1)]
    for node, (graph, label) in enumerate(zip(owner, labels.tolist())):
        graphs[graph].add_node(node, label=tuple(label) if len(label) > 1 else label[0])
    for a, b in edges.tolist():
        graphs[owner[a]].add_edge(a, b)
    return as_objects(graphs)
